"""Adaptive importance sampling from a heavy-tailed mixture on the modes."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp

from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Evidence, Method, Problem, Result, graded
from gausszoo.inference.modes import default_restarts, find_modes, shares
from gausszoo.inference.proposal import Proposal, pool
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure
from gausszoo.numerics import Array, weights
from gausszoo.runtime import parallel, progress

MOST_DIMENSIONS = 25


@dataclass(frozen=True, kw_only=True)
class Importance(Method):
    """Importance sampling from an adaptive Student-t mixture on the modes, in independent repeats.

    Attributes:
        ess: the effective sample size to reach. Default: 10,000, and down to 500 where an evaluation is dear.
        restarts: of each repeat's own search for modes. Default: 16, and fewer where an evaluation is dear.
        rounds: the most batches that a proposal spends on learning, before it keeps any.
        effort: give up after this many evaluations for each effective draw wanted.
    """

    name = "importance"
    least: ClassVar = {"ess": 20}
    ess: int | None = None
    repeats: int = 2
    restarts: int | None = None
    rounds: int = 10
    effort: int = 10

    def refuse(self, structure: Structure) -> str | None:
        if structure.dim > MOST_DIMENSIONS:
            return f"it serves {MOST_DIMENSIONS} dimensions, not {structure.dim}"
        return super().refuse(structure)

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        wanted = self.ess or target.cost.pick(10_000, 2000, 500)
        restarts = self.restarts or (None if target.model.searched else default_restarts(target) // 2)
        size = max(wanted // 6, target.cost.pick(60, 40, 25) * target.dim, 150)
        with progress(self.name, None, "evaluations") as bar:

            def prepare(own: np.random.Generator) -> Proposal:
                modes = find_modes(target, own, restarts)
                proposal = Proposal(target, modes, own, bar)
                proposal.learn(size, self.rounds)
                return proposal

            target.warm_up()
            repeats = parallel(prepare, rng.spawn(self.repeats))
            while True:
                points, log_weights = pool([batch for repeat in repeats for batch in repeat.kept])
                smoothed, k = weights.pareto_smooth(log_weights)
                mass, spare = weights.normalise(smoothed), self.effort * wanted - len(smoothed)
                if weights.kish(mass) >= wanted or spare <= 0:
                    break
                more = int(len(mass) * min(1.05 * wanted / weights.kish(mass) - 1, 1.2))
                parallel(partial(Proposal.extend, n=min(more, spare) // self.repeats + 8), repeats)

        chosen = weights.resample(mass, max(2 * wanted, 2000), rng)
        ess = min(weights.kish(mass), weights.kish(np.bincount(chosen)))
        problems, table, scatter = self._compare(repeats, points.z, mass)
        error = max(np.sqrt(max(1 / weights.kish(mass) - 1 / len(mass), 0.0)), scatter)
        message = f"A few draws carry too much weight (Pareto k {k:.2f}; it should be below 0.7)."
        # A tail whose largest weight is below 0.2% of the total moves no estimate, whatever its shape.
        problems += graded(k if mass.max() > 2e-3 else 0, 0.7, 1.0, message, "Use nuts or nested.")
        modes = max((repeat.modes for repeat in repeats), key=len)
        problems += covers_modes(target, modes, points.take(chosen), "Use nested.") + enough_draws(
            ess, "Use nuts or nested."
        )
        return Result(
            points.take(chosen),
            "weighted",
            f"{len(mass):,} weighted draws from {self.repeats} independently adapted proposals.",
            ess,
            problems,
            Evidence(float(logsumexp(smoothed) - np.log(len(mass))), float(error), "estimate"),
            details={"pareto_k": k, "peaks": max(row["peaks"] for row in table), "repeats": table},
        )

    def _compare(
        self, repeats: list[Proposal], z: Array, mass: Array
    ) -> tuple[list[Problem], list[dict[str, Any]], float]:
        """What each repeat would have said alone. Returns problems, a table, and the evidence's scatter."""
        table, means = [], []
        for i, repeat in enumerate(repeats):
            points, log_weights = pool(repeat.kept)
            smoothed, k = weights.pareto_smooth(log_weights)
            own = weights.normalise(smoothed)
            means.append(own @ points.z)
            peaks = sum(share > 0.01 for _, share in shares(repeat.modes))
            evidence = logsumexp(smoothed) - np.log(len(own))
            table.append(
                {
                    "repeat": i + 1,
                    "log evidence": evidence,
                    "ESS": weights.kish(own),
                    "Pareto k": k,
                    "peaks": peaks,
                    "refits": repeat.refits,
                }
            )
        if len(repeats) < 2:
            return (
                [Problem("warn", "One repeat cannot show that it found every peak.", "Raise importance.repeats.")],
                table,
                0.0,
            )
        evidences, chance = (
            np.array([row["log evidence"] for row in table]),
            np.sqrt(2 / min(row["ESS"] for row in table)),
        )
        shift = np.ptp(means, axis=0) / weights.moments(z, mass)[1]
        advice = "One may have missed a peak: raise importance.restarts, or use nested."
        limit = min(4.3 * chance, 0.3)  # a repeat with few effective draws excuses nothing
        problems = graded(
            np.ptp(evidences),
            max(0.05, limit),
            0.5,
            f"Independent repeats differ in log evidence by {np.ptp(evidences):.2f}.",
            advice,
        )
        label = repeats[0].target.labels[shift.argmax()]
        problems += graded(
            shift.max(),
            max(0.15, limit),
            0.5,
            f"Independent repeats differ in the mean of {label} by {shift.max():.2f} sds.",
            advice,
        )
        return problems, table, evidences.std(ddof=1) / np.sqrt(len(repeats))
