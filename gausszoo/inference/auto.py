"""Choosing a method."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from gausszoo.errors import InferenceError
from gausszoo.inference import natural
from gausszoo.inference.exact import Exact
from gausszoo.inference.importance import Importance
from gausszoo.inference.map import MAP
from gausszoo.inference.method import VERDICTS, Method, Problem, Result, verdict
from gausszoo.inference.modes import default_restarts
from gausszoo.inference.nested import Nested
from gausszoo.inference.nuts import NUTS
from gausszoo.inference.svi import SVI
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure

_MOST_FOR_CHAINS = 0.015
"""The cost of an evaluation times the dimensions, above which chains take more than a few minutes."""


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Tries the methods that apply, fastest first, until one passes its checks. Failing that, keeps the best."""

    name = "auto"
    learns_params = True
    minibatches = True

    def refuse(self, structure: Structure) -> str | None:
        return Exact().refuse(structure) and super().refuse(structure)

    def ladder(self, target: Target) -> list[Method]:
        """The methods to try, in order. Where an evaluation is very dear, a sampler would take hours."""
        structure, cost = target.structure, target.cost
        if structure.params or structure.minibatch:
            return [SVI() if structure.dim else MAP()]
        methods: list[Method] = [Exact()] if structure.closed_form or structure.dim <= cost.pick(2, 1, 1) else []
        methods += [Importance(), Importance(restarts=2 * default_restarts(target), rounds=20, effort=20)]
        methods = [method for method in methods if method.refuse(structure) is None]
        if not structure.dim:
            return methods
        if not methods:
            if natural.suits(structure) and cost.seconds * min(structure.dim, 150) > _MOST_FOR_CHAINS:
                return cost.pick([SVI(), NUTS()], [SVI()], [SVI()])
            return [NUTS()]
        samplers: list[Method] = cost.pick([NUTS(), Nested()], [NUTS()], [])
        return methods + [method for method in samplers if method.refuse(structure) is None]

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        results: list[tuple[str, Result]] = []
        attempts: list[dict[str, Any]] = []
        ladder = self.ladder(target)
        for method in ladder:
            several_peaks = any(result.details.get("peaks", 1) > 1 for _, result in results)
            if several_peaks and isinstance(method, NUTS) and method is not ladder[-1]:
                continue  # chains cannot weigh separate peaks
            began = time.perf_counter()
            try:
                results.append((method.name, method.run(target, rng)))
                problems = results[-1][1].problems
            except (InferenceError, ArithmeticError, ValueError) as error:
                problems = [Problem("fail", str(error), "")]
            why = " ".join(problem.message for problem in problems)
            attempts.append(
                {
                    "method": method.name,
                    "verdict": verdict(problems),
                    "seconds": time.perf_counter() - began,
                    "why": why,
                }
            )
            # In many dimensions svi cannot pass, so it stands unless it fails.
            if not problems or (isinstance(method, SVI) and verdict(problems) == "warn"):
                break
        if not results:
            raise InferenceError(attempts[0]["why"])
        name, best = min(results, key=lambda pair: (VERDICTS.index(verdict(pair[1].problems)), -(pair[1].ess or 0)))
        tried = f", the best of {len(attempts)} attempts ({', '.join(row['method'] for row in attempts)})"
        best.summary = f"Used {name}{tried * (len(attempts) > 1)}. {best.summary}"
        best.details = {"used": name, "attempts": attempts} | best.details
        return best
