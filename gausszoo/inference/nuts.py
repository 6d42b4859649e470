"""The No-U-Turn sampler, from NumPyro."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gausszoo.errors import InputError
from gausszoo.inference import natural
from gausszoo.inference.chains import Chains, Plan
from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Method, Problem, Result, graded
from gausszoo.inference.modes import Mode, find_modes, shares
from gausszoo.inference.target import Target
from gausszoo.numerics import Array, convergence

_BUDGET = 0.6
"""Divided by the cost of an evaluation, the default number of draws in many dimensions."""


@dataclass(frozen=True, kw_only=True)
class NUTS(Method):
    """Chains in parallel, in coordinates whitened by the main mode or, in many dimensions, by a fitted Gaussian.

    Attributes:
        draws: kept from each chain. Default: 1000, and down to 150 for a dear model of many dimensions. A cheap
            model whose chains have nearly converged goes on to at most 4000.
        warmup: default: 250 up to ten dimensions and 500 above; 1000 if the density has no clear peak. With a
            fitted Gaussian, 0.4 of the draws.
        target_accept, max_tree_depth: default: 0.9 (0.95 in many dimensions) and 10;
            0.8 and 5 for a dear model with fewer than 1000 draws.
    """

    name = "nuts"
    least: ClassVar = {"draws": 8}
    chains: int = 4
    draws: int | None = None
    warmup: int | None = None
    target_accept: float | None = None
    max_tree_depth: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.target_accept or 0) >= 1:
            raise InputError(f"nuts.target_accept must be below 1, not {self.target_accept}")

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        fitted = natural.suits(target.structure)
        target.warm_up()
        modes = [] if fitted and target.model.searched else find_modes(target, rng)
        # A peak below a higher point that is no peak, as in a funnel, says little about the posterior.
        peaks = [mode for mode, share in shares(modes) if share > 0.01] if modes and modes[0].peaked else []
        plan = self._plan(target, fitted, bool(peaks))
        if fitted and len(peaks) < 2:
            gaussian = natural.fit_gaussian(target, natural.start_from(target, modes), rng, target.cost.pick(12, 8, 5))
            peaks = [Mode(gaussian.centre, 0.0, gaussian.root, True, True)]
        centre, root = (peaks[0].z, peaks[0].root) if peaks else target.prior_frame
        chains = Chains(target, centre, root, _starts(target, peaks, self.chains, rng), plan, rng)

        for draws in range(plan.draws, plan.draws * (1 if self.draws else target.cost.pick(4, 1, 1)) + 1, plan.draws):
            stats = chains.draws(draws)
            z = stats.pop("z")
            series = np.column_stack([z, stats["energy"]]).reshape(self.chains, draws, -1)
            r_hat, ess = convergence.r_hat(series), convergence.ess(series).min()
            if (r_hat.max() <= 1.01 and ess >= 400) or r_hat.max() > 1.1:
                break

        points, worst = target.evaluate(z), [*target.labels, "the energy"][r_hat.argmax()]
        message = f"The chains disagree about {worst} (R-hat {r_hat.max():.3f}; it should be below 1.01)."
        advice = "The posterior has several peaks: use nested." if len(peaks) > 1 else "Raise nuts.draws."
        problems = graded(r_hat.max(), 1.01, 1.05, message, advice) + enough_draws(ess, "Raise nuts.draws.")
        problems += self._trajectories(stats, plan) + covers_modes(target, modes, points, "Use nested.")
        if self.chains < 2:
            problems.append(Problem("warn", "One chain cannot show that it has converged.", "Run four."))
        summary = f"{self.chains} chains of {draws:,} draws, after {plan.warmup:,} of warm-up."
        details = {"r_hat": r_hat.max(), "divergences": stats["diverging"].sum(), "gradients": stats["n_steps"].sum()}
        return Result(points, "markov", summary, ess, problems, chains=self.chains, details=details, stats=stats)

    def _plan(self, target: Target, fitted: bool, peaked: bool) -> Plan:
        draws = int(np.clip(round(_BUDGET / target.cost.seconds, -1), 150, 1000)) if fitted else 1000
        draws = max(draws, min(self.draws or 0, 1000))
        short = draws < 1000
        warmup = int(0.4 * draws) if fitted else 1000 if not peaked else 250 if target.dim <= 10 else 500
        accept, depth = (
            self.target_accept or (0.8 if short else 0.95 if fitted else 0.9),
            self.max_tree_depth or (5 if short else 10),
        )
        return Plan(self.draws or draws, self.warmup or warmup, accept, depth)

    def _trajectories(self, stats: dict[str, Array], plan: Plan) -> list[Problem]:
        diverged, energy = stats["diverging"], stats["energy"].reshape(self.chains, -1)
        bfmi = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1))
        # A low cap of our own choosing is an economy, whose price shows in the ESS.
        capped = np.mean(stats["n_steps"] >= 2**plan.depth - 1) if self.max_tree_depth or plan.depth == 10 else 0.0
        lost = f"{diverged.sum()} of {len(diverged):,} steps diverged, so part of the posterior may be unexplored."
        slow = f"The chains move slowly between energy levels (BFMI {bfmi:.2f})."
        return [
            *graded(diverged.mean(), 0, 0.01, lost, "Set nuts.target_accept=0.99, or use nested."),
            *graded(bfmi, 0.3, 0.1, slow, "Reparameterise the model, or use nested."),
            *graded(capped, 0.1, np.inf, f"{capped:.0%} of steps were cut short.", "Raise nuts.max_tree_depth."),
        ]


def _starts(target: Target, peaks: list[Mode], count: int, rng: np.random.Generator) -> Array:
    """Deal the chains out among the peaks, so that R-hat shows whether they move between them."""
    starts = []
    for i in range(count):
        if peaks:
            mode = peaks[i % len(peaks)]
            candidates = np.vstack([mode.z + rng.normal(size=(7, target.dim)) @ mode.root.T, mode.z])
        else:
            centre, width = target.prior_frame
            candidates = np.vstack([centre + width * rng.uniform(-1, 1, (8, target.dim)), target.from_prior(rng, 100)])
        starts.append(next((z for z in candidates if np.isfinite(target.value_and_grad(z)[0])), candidates[-1]))
    return np.array(starts)
