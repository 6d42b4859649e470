"""Choosing a method."""

from dataclasses import dataclass

import numpy as np

from gausszoo.errors import InferenceError
from gausszoo.inference.exact import Exact
from gausszoo.inference.map import MAP
from gausszoo.inference.method import VERDICTS, Method, Result, verdict
from gausszoo.inference.nested import Nested
from gausszoo.inference.nuts import NUTS
from gausszoo.inference.svi import SVI
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure



@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Tries the methods that apply, fastest first, until one passes its checks. Failing that, keeps the best."""

    name = "auto"
    learns_params = True

    def ladder(self, structure: Structure) -> list[Method]:
        """The methods to try, in order."""
        methods: list[Method] = [Exact(), NUTS(), Nested()]
        if structure.params:
            methods = [SVI() if structure.dim else MAP()]
        return [method for method in methods if method.refuse(structure) is None]

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        results: list[tuple[str, Result]] = []
        tried = []
        for method in self.ladder(target.structure):
            try:
                result = method.run(target, rng)
            except InferenceError as error:
                tried.append({"method": method.name, "verdict": "fail", "why": f"{error}."})
                continue
            results.append((method.name, result))
            why = " ".join(problem.message for problem in result.problems)
            tried.append({"method": method.name, "verdict": verdict(result.problems), "why": why})
            if not result.problems:
                break
        if not results:
            raise InferenceError(tried[0]["why"].rstrip("."))
        name, best = min(results, key=lambda pair: (VERDICTS.index(verdict(pair[1].problems)), -(pair[1].ess or 0)))
        others = ", ".join(row["method"] for row in tried if row["verdict"] != "pass")
        after = f", the best of {len(tried)} attempts ({others} did not pass)" if len(tried) > 1 else ""
        best.summary = f"Used {name}{after}. {best.summary}"
        best.details = {"used": name, "attempts": tried} | best.details
        return best
