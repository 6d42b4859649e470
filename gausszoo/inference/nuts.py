"""The No-U-Turn sampler, from NumPyro."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from gausszoo.errors import InputError
from gausszoo.inference.batches import concatenate
from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Method, Problem, Result, graded
from gausszoo.inference.modes import Mode, find_modes, shares
from gausszoo.inference.target import Target
from gausszoo.numerics import Array, convergence
from gausszoo.numerics.compilation import compiled
from gausszoo.runtime import parallel, progress, stop_if_cancelled


@dataclass(frozen=True, kw_only=True)
class NUTS(Method):
    """Chains in parallel, started from the modes, in coordinates whitened by the main one.

    Attributes:
        draws: kept from each chain.
        warmup: default: 250 up to ten dimensions and 500 above; 1000 if the density has no clear peak.
    """

    name = "nuts"
    least: ClassVar = {"draws": 8}
    chains: int = 4
    draws: int = 1000
    warmup: int | None = None
    target_accept: float = 0.9
    max_tree_depth: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_accept >= 1:
            raise InputError(f"nuts.target_accept must be below 1, not {self.target_accept}")

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        modes = find_modes(target, rng)
        # A peak below a higher point that is no peak, as in a funnel, says little about the posterior.
        peaks = [mode for mode, share in shares(modes) if share > 0.01] if modes[0].peaked else []
        warmup = self.warmup or (1000 if not peaks else 250 if target.dim <= 10 else 500)
        centre, root = (peaks[0].z, peaks[0].root) if peaks else target.prior_frame
        z, stats = self._sample(target, centre, root, _starts(target, peaks, self.chains, rng), warmup, rng)

        points = target.evaluate(z)
        series = np.column_stack([z, points.log_density]).reshape(self.chains, self.draws, -1)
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
            *self._trajectories(stats),
            *covers_modes(modes, z, "Use nested."),
        ]
        if self.chains < 2:
            problems.append(Problem("warn", "One chain cannot show that it has converged.", "Run four."))
        summary = f"{self.chains} chains of {self.draws:,} draws, after {warmup:,} of warm-up."
        details = {"r_hat": r_hat.max(), "divergences": stats["diverging"].sum(), "gradients": stats["n_steps"].sum()}
        return Result(points, "markov", summary, ess, problems, chains=self.chains, details=details, stats=stats)

    def _sample(
        self, target: Target, centre: Array, root: Array, starts: Array, warmup: int, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """Run the chains in w, where z = centre + root·w. `root` is a matrix or its diagonal."""

        def place(w: Array) -> Array:
            return centre + (root @ w if root.ndim == 2 else root * w)

        initialise, transition = hmc(lambda w: -target.log_density(place(w)), algo="NUTS")

        @compiled
        def begin(info: ParamInfo, seed: Array) -> Any:
            options = {"target_accept_prob": self.target_accept, "max_tree_depth": self.max_tree_depth}
            dense = target.dim <= 20  # a short warm-up cannot estimate a larger matrix
            return initialise(
                info, warmup, 0.5, dense_mass=dense, trajectory_length=None, rng_key=jax.random.key(seed), **options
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
        block, total = target.structure.cost.pick(25, 5, 1), warmup + self.draws
        advance = compiled(lambda state: jax.lax.scan(step, state, length=block))

        with progress(self.name, self.chains * total, "draws") as bar:

            def chain(state: Any) -> Any:
                blocks = []
                for _ in range(0, total, block):
                    stop_if_cancelled()
                    state, drawn = advance(state)
                    blocks.append(jax.device_get(drawn))
                    bar.update(block)
                return jax.tree.map(lambda array: array[warmup:total], concatenate(blocks))

            return concatenate(parallel(chain, states))

    def _trajectories(self, stats: dict[str, Array]) -> list[Problem]:
        diverged, energy = stats["diverging"], stats["energy"].reshape(self.chains, -1)
        bfmi = np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1))
        capped = np.mean(stats["n_steps"] >= 2**self.max_tree_depth - 1)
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
