"""NumPyro's No-U-Turn chains, run in threads and continued on demand."""

from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from gausszoo.inference.batches import concatenate
from gausszoo.inference.target import Target
from gausszoo.numerics import Array
from gausszoo.numerics.compilation import compiled
from gausszoo.runtime import parallel, progress, stop_if_cancelled


class Plan(NamedTuple):
    draws: int
    warmup: int
    target_accept: float
    depth: int


class Chains:
    """Chains that move in w, where z = centre + root·w. `root` is a matrix or its diagonal."""

    def __init__(
        self, target: Target, centre: Array, root: Array, starts: Array, plan: Plan, rng: np.random.Generator
    ) -> None:
        def place(w: Array) -> Array:
            return centre + (root @ w if root.ndim == 2 else root * w)

        initialise, transition = hmc(lambda w: -target.log_density(place(w)), algo="NUTS")
        options = {
            "target_accept_prob": plan.target_accept,
            "max_tree_depth": plan.depth,
            "trajectory_length": None,
            # A short warm-up cannot estimate a large matrix, and a very short one none at all.
            "dense_mass": target.dim <= 20,
            "adapt_mass_matrix": plan.warmup >= 200,
        }
        begin = compiled(lambda info, seed: initialise(info, plan.warmup, 0.5, rng_key=jax.random.key(seed), **options))

        def step(state: Any, _: None) -> tuple[Any, dict[str, Array]]:
            state = transition(state)
            return state, {
                "z": place(state.z),
                "diverging": state.diverging,
                "energy": state.energy,
                "n_steps": state.num_steps,
                "acceptance_rate": state.accept_prob,
                "step_size": state.adapt_state.step_size,
            }

        self._states = []
        for z in starts:
            value, gradient = target.value_and_grad(z)
            dense = root.ndim == 2
            w = np.linalg.solve(root, z - centre) if dense else (z - centre) / root
            slope = gradient @ root if dense else gradient * root
            self._states.append(begin(ParamInfo(w, np.float64(-value), -slope), rng.integers(2**31)))
        self._block, self._warmup = target.cost.pick(25, 5, 1), plan.warmup
        self._advance = compiled(lambda state: jax.lax.scan(step, state, length=self._block))
        self._drawn: list[list[dict[str, Array]]] = [[] for _ in starts]

    def draws(self, count: int) -> dict[str, Array]:
        """Run until each chain has `count` draws after its warm-up. Gives `z` and statistics, chain after chain."""
        total = self._warmup + count
        with progress("nuts", len(self._states) * (total - self._block * len(self._drawn[0])), "draws") as bar:

            def run(i: int) -> dict[str, Array]:
                while self._block * len(self._drawn[i]) < total:
                    stop_if_cancelled()
                    self._states[i], drawn = self._advance(self._states[i])
                    self._drawn[i].append(jax.device_get(drawn))
                    bar.update(self._block)
                return jax.tree.map(lambda array: array[self._warmup : total], concatenate(self._drawn[i]))

            return concatenate(parallel(run, range(len(self._states))))
