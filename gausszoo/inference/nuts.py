"""The No-U-Turn sampler, from NumPyro."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from gausszoo.errors import InputError
from gausszoo.inference import natural
from gausszoo.inference.batches import concatenate
from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Method, Problem, Result, graded
from gausszoo.inference.modes import Mode, find_modes, shares
from gausszoo.inference.target import Target
from gausszoo.numerics import Array, convergence
from gausszoo.numerics.compilation import compiled
from gausszoo.runtime import parallel, progress, stop_if_cancelled

_BUDGET = 0.7
"""Divided by the cost of an evaluation, the default number of draws in many dimensions."""


class _Plan(NamedTuple):
    draws: int
    warmup: int
    target_accept: float
    depth: int


@dataclass(frozen=True, kw_only=True)
class NUTS(Method):
    """Chains in parallel, in coordinates whitened by the main mode or, in many dimensions, by a fitted Gaussian.

    Attributes:
        draws: kept from each chain. Default: 1000, and down to 150 for a dear model of many dimensions.
        warmup: default: 250 up to ten dimensions and 500 above; 1000 if the density has no clear peak. With a
            fitted Gaussian, 0.4 of the draws.
        target_accept, max_tree_depth: default: 0.9 and 10; 0.8 and 5 where the draws are fewer than 1000 by default.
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
            centre, root, _, _ = natural.fit_gaussian(
                target, natural.start_from(target, modes), rng, target.cost.pick(12, 6, 5)
            )
            starts = _starts(target, [Mode(centre, 0.0, root, True, True)], self.chains, rng)
        else:
            centre, root = (peaks[0].z, peaks[0].root) if peaks else target.prior_frame
            starts = _starts(target, peaks, self.chains, rng)
        z, stats = self._sample(target, centre, root, starts, plan, rng)

        points = target.evaluate(z)
        series = np.column_stack([z, points.log_density]).reshape(self.chains, plan.draws, -1)
        r_hat, ess = convergence.r_hat(series), convergence.ess(series).min()
        worst = [*target.labels, "the log density"][r_hat.argmax()]
        problems = [
            *graded(
                r_hat.max(),
                1.01,
                1.05,
                f"The chains disagree about {worst} (R-hat {r_hat.max():.3f}; it should be below 1.01).",
                "The posterior has several peaks: use nested."
                if len(peaks) > 1
                else "Raise nuts.draws and nuts.warmup.",
            ),
            *enough_draws(ess, "Raise nuts.draws."),
            *self._trajectories(stats, plan),
            *covers_modes(modes, z, "Use nested."),
        ]
        if self.chains < 2:
            problems.append(Problem("warn", "One chain cannot show that it has converged.", "Run four."))
        summary = f"{self.chains} chains of {plan.draws:,} draws, after {plan.warmup:,} of warm-up."
        details = {"r_hat": r_hat.max(), "divergences": stats["diverging"].sum(), "gradients": stats["n_steps"].sum()}
        return Result(points, "markov", summary, ess, problems, chains=self.chains, details=details, stats=stats)

    def _plan(self, target: Target, fitted: bool, peaked: bool) -> _Plan:
        draws = int(np.clip(round(_BUDGET / target.cost.seconds, -1), 150, 1000)) if fitted else 1000
        short = draws < 1000
        warmup = int(0.4 * draws) if fitted else 1000 if not peaked else 250 if target.dim <= 10 else 500
        accept, depth = self.target_accept or (0.8 if short else 0.9), self.max_tree_depth or (5 if short else 10)
        return _Plan(self.draws or draws, self.warmup or warmup, accept, depth)

    def _sample(
        self, target: Target, centre: Array, root: Array, starts: Array, plan: _Plan, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """Run the chains in w, where z = centre + root·w. `root` is a matrix or its diagonal."""

        def place(w: Array) -> Array:
            return centre + (root @ w if root.ndim == 2 else root * w)

        initialise, transition = hmc(lambda w: -target.log_density(place(w)), algo="NUTS")

        @compiled
        def begin(info: ParamInfo, seed: Array) -> Any:
            options = {"target_accept_prob": plan.target_accept, "max_tree_depth": plan.depth}
            options["adapt_mass_matrix"] = plan.warmup >= 200
            dense = target.dim <= 20  # a short warm-up cannot estimate a larger matrix
            return initialise(
                info,
                plan.warmup,
                0.5,
                dense_mass=dense,
                trajectory_length=None,
                rng_key=jax.random.key(seed),
                **options,
            )

        def step(state: Any, _: None) -> tuple[Any, tuple[Array, dict[str, Array]]]:
            state = transition(state)
            stats = {"diverging": state.diverging, "energy": state.energy, "n_steps": state.num_steps}
            return state, (
                place(state.z),
                stats | {"acceptance_rate": state.accept_prob, "step_size": state.adapt_state.step_size},
            )

        states = []
        for z in starts:
            value, gradient = target.value_and_grad(z)
            w, slope = (
                (np.linalg.solve(root, z - centre), gradient @ root)
                if root.ndim == 2
                else ((z - centre) / root, gradient * root)
            )
            states.append(begin(ParamInfo(w, np.float64(-value), -slope), rng.integers(2**31)))
        block, total = target.structure.cost.pick(25, 5, 1), plan.warmup + plan.draws
        advance = compiled(lambda state: jax.lax.scan(step, state, length=block))

        with progress(self.name, self.chains * total, "draws") as bar:

            def chain(state: Any) -> Any:
                blocks = []
                for _ in range(0, total, block):
                    stop_if_cancelled()
                    state, drawn = advance(state)
                    blocks.append(jax.device_get(drawn))
                    bar.update(block)
                return jax.tree.map(lambda array: array[plan.warmup : total], concatenate(blocks))

            return concatenate(parallel(chain, states))

    def _trajectories(self, stats: dict[str, Array], plan: _Plan) -> list[Problem]:
        diverged, energy = stats["diverging"], stats["energy"].reshape(self.chains, -1)
        bfmi = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1))
        # A cap of our own choosing is an economy, whose price shows in the ESS.
        capped = np.mean(stats["n_steps"] >= 2**plan.depth - 1) if self.max_tree_depth or plan.depth == 10 else 0.0
        harder = "Set nuts.target_accept=0.99, or use nested."
        return [
            *graded(
                diverged.mean(),
                0,
                0.01,
                f"{diverged.sum()} of {len(diverged):,} steps diverged, so part of the posterior may be unexplored.",
                harder,
            ),
            *graded(
                bfmi,
                0.3,
                0.1,
                f"The chains move slowly between energy levels (BFMI {bfmi:.2f}).",
                "Reparameterise the model, or use nested.",
            ),
            *graded(capped, 0.1, np.inf, f"{capped:.0%} of steps were cut short.", "Raise nuts.max_tree_depth."),
        ]


def _starts(target: Target, peaks: list[Mode], count: int, rng: np.random.Generator) -> Array:
    """Deal the chains out among the peaks, so that R-hat shows whether they move between them."""
    starts = []
    for i in range(count):
        if peaks:
            mode = peaks[i % len(peaks)]
            candidates = np.vstack([mode.z + rng.normal(size=(7, target.dim)) @ np.transpose(mode.root), mode.z])
        else:
            centre, width = target.prior_frame
            candidates = np.vstack([centre + width * rng.uniform(-1, 1, (8, target.dim)), target.from_prior(rng, 100)])
        starts.append(next((z for z in candidates if np.isfinite(target.value_and_grad(z)[0])), candidates[-1]))
    return np.array(starts)
