"""The truth, where it can be had: in closed form, or by quadrature in up to three dimensions."""

from dataclasses import dataclass

import numpy as np

from gausszoo.inference import quadrature
from gausszoo.inference.checks import enough_draws
from gausszoo.inference.method import Evidence, Method, Result, graded
from gausszoo.inference.modes import find_modes
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure

_MOST_DIMENSIONS = 3


@dataclass(frozen=True, kw_only=True)
class Exact(Method):
    """Independent draws from the model's reference, or from quadrature of its density.

    Attributes:
        tolerance: refine the quadrature until its error, in log evidence and in posterior sds, is below this.
        max_nodes: the most evaluations of the density that the quadrature may take.
    """

    name = "exact"
    draws: int = 4000
    tolerance: float = 1e-3
    max_nodes: int = 300_000

    def refuse(self, structure: Structure) -> str | None:
        if structure.closed_form or not (structure.latents or structure.params or structure.minibatch):
            return None
        if structure.dim > _MOST_DIMENSIONS:
            return f"there is no closed form, and quadrature serves {_MOST_DIMENSIONS} unknowns, not {structure.dim}"
        return super().refuse(structure)

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        problems = enough_draws(self.draws, "Raise exact.draws.")
        if reference := target.model.reference():
            points = target.evaluate(target.unconstrain(reference.posterior.sample(rng, self.draws)))
            evidence = Evidence(reference.log_evidence, 0.0, "exact")
            return Result(points, "independent", "The closed-form posterior.", self.draws, problems, evidence)

        if not target.dim:
            point = target.evaluate(np.zeros((1, 0)))
            evidence = Evidence(float(point.log_likelihood[0]), 0.0, "exact")
            return Result(point, "point", "Nothing is unknown, so there is one answer.", None, [], evidence)

        grid = quadrature.integrate(target, find_modes(target, rng), self.tolerance, self.max_nodes)
        message = f"The quadrature's error is still {grid.error:.2g} after {grid.nodes:,} nodes."
        problems += graded(grid.error, 0.02, 0.1, message, "Raise exact.max_nodes, or use nested.")
        return Result(
            grid.sample(rng, self.draws),
            "independent",
            f"Quadrature on {grid.nodes:,} nodes, with an error of {grid.error:.1g} in the log evidence "
            "and in means and sds, as a fraction of the sd.",
            self.draws,
            problems,
            Evidence(grid.log_evidence, grid.error, "exact"),
            details={"nodes": grid.nodes, "error": grid.error},
        )
