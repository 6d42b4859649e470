"""Point estimates, from many restarts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gausszoo.inference.method import Method, Problem, Result
from gausszoo.inference.modes import Mode, find_modes
from gausszoo.inference.target import Target
from gausszoo.models.base import Model


@dataclass(frozen=True, kw_only=True)
class _PointEstimate(Method):
    learns_params = True
    restarts: int | None = None

    def view(self, model: Model) -> Model:
        return model.explicit()

    def _result(self, target: Target, modes: list[Mode], summary: str, height: str) -> Result:
        points, best = target.evaluate(np.array([mode.z for mode in modes])), modes[0]
        sample = "Use auto for error bars."
        problems = [
            Problem("warn", "A point estimate has no error bars, and its predictions are overconfident.", sample)
        ]
        if not best.converged:
            problems.append(Problem("fail", "The optimiser did not converge; the density may have no maximum.", sample))
        elif best.root is not None and not best.peaked:
            problems.append(Problem("warn", "The optimum is flat in some direction, or lies on a boundary.", sample))
        if len(modes) > 1 and best.value - modes[1].value < 3:
            problems.append(
                Problem("warn", f"Another optimum is only {best.value - modes[1].value:.2g} nats lower.", sample)
            )
        if best.starts == 1 and not target.model.searched:
            problems.append(
                Problem(
                    "warn",
                    "Only one start reached the best optimum; a better one may exist.",
                    f"Raise {self.name}.restarts.",
                )
            )

        def row(i: int, mode: Mode) -> dict[str, Any]:
            small = {site.name: points.values[site.name][i] for site in target.sites if site.size <= 12}
            return {height: mode.value, "starts": mode.starts} | small

        return Result(
            points.take([0]),
            "point",
            summary,
            None,
            problems,
            details={"optima": [row(*pair) for pair in enumerate(modes)]},
        )


@dataclass(frozen=True, kw_only=True)
class MAP(_PointEstimate):
    """The joint mode of the posterior density of the variables as the model declares them.

    Attributes:
        restarts: default: 32, and fewer where an evaluation is dear.
        jacobian: find the mode of the unconstrained variables (log variance, not variance) instead.
    """

    name = "map"
    jacobian: bool = False

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        modes = find_modes(target, rng, self.restarts, jacobian=self.jacobian)
        space = (
            "unconstrained variables, with the Jacobian" if self.jacobian else "variables as declared, with no Jacobian"
        )
        return self._result(target, modes, f"The joint posterior mode of the {space}.", "log posterior")


@dataclass(frozen=True, kw_only=True)
class ML2(_PointEstimate):
    """Type-II maximum likelihood: the priors only choose the starts, and bound the search if they are bounded.

    Attributes:
        restarts: default: 32, and fewer where an evaluation is dear.
    """

    name = "ml2"

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        modes = find_modes(target, rng, self.restarts, prior=False, jacobian=False)
        result = self._result(target, modes, "The maximum of the likelihood, ignoring the priors.", "log likelihood")
        for name in target.structure.factors:
            message = f"The factor {name!r} was counted as likelihood."
            result.problems.append(Problem("warn", message, "If it is a prior, write it with numpyro.sample."))
        return result
