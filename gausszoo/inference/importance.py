"""Adaptive importance sampling from a heavy-tailed mixture on the modes."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import optimize, stats
from scipy.special import logsumexp

from gausszoo.inference.batches import concatenate
from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Evidence, Method, Problem, Result, graded
from gausszoo.inference.mixture import Mixture
from gausszoo.inference.modes import Mode, default_restarts, extend_modes, find_modes, shares
from gausszoo.inference.target import Points, Target
from gausszoo.models.tracing import Structure
from gausszoo.numerics import Array, weights
from gausszoo.runtime import parallel, progress

MOST_DIMENSIONS = 25
_DEFENCE = 0.04
"""The share of draws from a distribution as wide as the prior, which bounds the weights."""
_GOOD_ENOUGH = 0.55
_MOST_COMPONENTS = 16


@dataclass
class _Repeat:
    """One independent search, and the proposal that it led to. It works in units of the prior's width."""

    target: Target
    rng: np.random.Generator
    modes: list[Mode]
    mixture: Mixture
    rounds: int = 0
    kept: list[Points] = field(default_factory=list)

    def scaled(self, z: Array) -> Array:
        centre, width = self.target.prior_frame
        return (z - centre) / width

    def log_proposal(self, z: Array, mixture: Mixture | None = None) -> Array:
        w = self.scaled(z)
        learned, wide = (mixture or self.mixture).log_density(w), _defence(w.shape[1]).log_density(w)
        total = np.logaddexp(np.log1p(-_DEFENCE) + learned, np.log(_DEFENCE) + wide)
        return total - np.log(self.target.prior_frame[1]).sum()

    def draw(self, n: int, bar: Any) -> Points:
        wide, (centre, width) = self.rng.binomial(n, _DEFENCE), self.target.prior_frame
        w = np.vstack([self.mixture.sample(self.rng, n - wide), _defence(len(centre)).sample(self.rng, wide)])
        points = self.target.evaluate(centre + width * w)
        bar.update(n)
        return points

    def adapt(self, n: int, most_rounds: int, bar: Any) -> None:
        """Refit to all draws so far, adding components where the weights are largest, while that helps."""
        drawn, mixtures, efficiencies = [], [], []
        while True:
            drawn.append(self.draw(n, bar))
            mixtures.append(self.mixture)
            efficiencies.append(weights.kish(weights.normalise(self.log_weights(drawn[-1]))) / n)
            stalled = (
                len(drawn) > 3 and min(efficiencies[-2:]) > 0.15 and efficiencies[-1] < 1.1 * max(efficiencies[:-1])
            )
            if efficiencies[-1] > _GOOD_ENOUGH and len(drawn) > self.target.cost.pick(2, 1, 0):
                break
            if stalled or len(drawn) > most_rounds:
                break
            # A draw that outweighs many others may lie on a peak that the search missed.
            last = weights.normalise(self.log_weights(drawn[-1]))
            if last.max() > 0.1 and extend_modes(self.target, self.modes, drawn[-1].z[last.argmax()]):
                self.mixture = _on_modes(self.target, self.modes)
                continue
            points = concatenate(drawn)
            # Weighed against the average of all proposals, old draws stay useful (Cornuet et al., 2012).
            proposals = [self.log_proposal(points.z, mixture) for mixture in mixtures]
            mass = _tempered(points.log_density - logsumexp(proposals, axis=0), min(20 * self.target.dim, n / 8))
            heavy = np.argsort(-mass)[:4000]
            w, mass = self.scaled(points.z[heavy]), mass[heavy] / mass[heavy].sum()
            room = min(_MOST_COMPONENTS - len(self.mixture.shares), int(weights.kish(mass) / (8 * self.target.dim)), 2)
            if room > 0:
                starved = mass * weights.normalise(points.log_density[heavy] - proposals[-1][heavy])
                picked = np.argsort(-np.log(starved + 1e-300) - self.rng.gumbel(size=len(w)))[:room]
                self.mixture = self.mixture.grown(w[picked], 0.1 * room)
            self.mixture = self.mixture.refitted(w, mass)
        self.rounds, self.kept = len(drawn) - 1, drawn[-1:]

    def log_weights(self, points: Points) -> Array:
        return points.log_density - self.log_proposal(points.z)


@dataclass(frozen=True, kw_only=True)
class Importance(Method):
    """Importance sampling from an adaptive Student-t mixture on the modes, in independent repeats.

    Attributes:
        ess: the effective sample size to reach. Default: 10,000, and down to 500 where an evaluation is dear.
        restarts: of each repeat's own search for modes. Default: 16, and fewer where an evaluation is dear.
        rounds: the most times that a proposal is refitted.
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
        size = max(wanted // 6, target.cost.pick(60, 40, 25) * target.dim, 150)
        with progress(self.name, None, "evaluations") as bar:

            def prepare(own: np.random.Generator) -> _Repeat:
                modes = find_modes(target, own, self.restarts or default_restarts(target) // 2)
                repeat = _Repeat(target, own, modes, _on_modes(target, modes))
                repeat.adapt(size, self.rounds, bar)
                return repeat

            target.warm_up()
            repeats = parallel(prepare, rng.spawn(self.repeats))
            while True:
                points = concatenate([part for repeat in repeats for part in repeat.kept])
                # Against the average of the proposals, a peak that only one repeat found still gets its due.
                average = logsumexp([repeat.log_proposal(points.z) for repeat in repeats], axis=0) - np.log(
                    self.repeats
                )
                smoothed, k = weights.pareto_smooth(points.log_density - average)
                mass, spare = weights.normalise(smoothed), self.effort * wanted - len(smoothed)
                if weights.kish(mass) >= wanted or spare <= 0:
                    break
                more = (
                    int(min(1.05 * len(mass) * (wanted / weights.kish(mass) - 1), spare, 3 * len(mass))) // self.repeats
                    + 8
                )
                parallel(lambda repeat: repeat.kept.append(repeat.draw(more, bar)), repeats)  # noqa: B023

        chosen = weights.resample(mass, max(2 * wanted, 2000), rng)
        ess = min(weights.kish(mass), weights.kish(np.bincount(chosen)))
        problems, table, scatter = self._compare(repeats, points.z, mass)
        error = max(np.sqrt(max(1 / weights.kish(mass) - 1 / len(mass), 0.0)), scatter)
        message = f"A few draws carry too much weight (Pareto k {k:.2f}; it should be below 0.7)."
        # A tail whose largest weight is below a thousandth of the total moves no estimate, whatever its shape.
        problems += graded(k if mass.max() > 1e-3 else 0, 0.7, 1.0, message, "Use nuts or nested.")
        modes = max((repeat.modes for repeat in repeats), key=len)
        problems += covers_modes(modes, points.z[chosen], "Use nested.") + enough_draws(ess, "Use nuts or nested.")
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
        self, repeats: list[_Repeat], z: Array, mass: Array
    ) -> tuple[list[Problem], list[dict[str, Any]], float]:
        """What each repeat would have said alone. Returns problems, a table, and the evidence's scatter."""
        table, means = [], []
        for i, repeat in enumerate(repeats):
            points = concatenate(repeat.kept)
            smoothed, k = weights.pareto_smooth(repeat.log_weights(points))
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
                    "rounds": repeat.rounds,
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
        limit = stats.norm.isf(1e-5) * chance
        problems = graded(
            np.ptp(evidences),
            max(0.05, limit),
            max(0.5, limit),
            f"Independent repeats differ in log evidence by {np.ptp(evidences):.2f}.",
            advice,
        )
        label = repeats[0].target.labels[shift.argmax()]
        problems += graded(
            shift.max(),
            max(0.15, limit),
            max(0.5, limit),
            f"Independent repeats differ in the mean of {label} by {shift.max():.2f} sds.",
            advice,
        )
        return problems, table, evidences.std(ddof=1) / np.sqrt(len(repeats))


def _defence(dim: int) -> Mixture:
    return Mixture(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None], df=4.0)


def _on_modes(target: Target, modes: list[Mode]) -> Mixture:
    """Laplace approximations, no wider than twice the prior. Small ones get more than their share at first."""
    centre, width = target.prior_frame
    roots, masses = [], []
    for mode in modes:
        axes, sds, _ = np.linalg.svd(mode.root / width[:, None])
        roots.append(axes * np.minimum(sds, 2.0))
        masses.append(mode.value + np.log(np.minimum(sds, 2.0)).sum())
    mass = weights.normalise(np.array(masses))
    keep = mass > 1e-5
    centres = np.array([(mode.z - centre) / width for mode in modes])
    return Mixture(np.sqrt(mass[keep]) / np.sqrt(mass[keep]).sum(), centres[keep], np.array(roots)[keep])


def _tempered(log_weights: Array, least: float) -> Array:
    """Normalised weights, flattened until they are worth `least` draws, so that a refit moves in small steps."""

    def excess(power: float) -> float:
        return weights.kish(weights.normalise(power * log_weights)) - least

    power = 1.0 if excess(1.0) >= 0 else 1e-6 if excess(1e-6) <= 0 else optimize.brentq(excess, 1e-6, 1.0, rtol=0.01)
    return weights.normalise(power * log_weights)
