"""A GP's predictions: one Gaussian for each draw of its hyperparameters."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gausszoo.models.base import Draws
from gausszoo.models.gp.covariance import Theta
from gausszoo.models.gp.hyperparameters import Hyperparameters
from gausszoo.models.gp.solver import Solver
from gausszoo.numerics import Array
from gausszoo.numerics.compilation import compiled
from gausszoo.numerics.conjugate import GaussGamma
from gausszoo.numerics.predictive import Predictive
from gausszoo.runtime import parallel, stop_if_cancelled

_BLOCK = 512
_LOG_DRAWS = 2000


class Predictor:
    """Keeps what it compiles, so that several fits of one model share it."""

    def __init__(self, solver: Solver, hyper: Hyperparameters, centre: float, log: bool) -> None:
        self.solver, self.hyper, self.centre, self.log = solver, hyper, centre, log
        self._compiled: dict[tuple[int, ...], Callable[..., Array]] = {}

    def mixture(self, draws: Draws, new: Array, latent: bool) -> Predictive:
        """At (D, M) points."""
        return self._combine(draws, *self._each(draws, partial(self._conditional, new=new, latent=latent)))

    def left_out(self, draws: Draws, rows: Array) -> Predictive:
        return self._combine(draws, *self._each(draws, compiled(partial(self.solver.leave_one_out, rows=rows))))

    def conjugate(self, posterior: GaussGamma, new: Array, latent: bool) -> Predictive:
        """The Student-t. Its exponential has no mean or sd, so log targets mix log-normals as other methods do."""
        if self.log:
            return self.mixture(posterior.sample(np.random.default_rng(0), _LOG_DRAWS), new, latent)
        means, variance = self._conditional(self.hyper.theta({}), new, latent)
        loc = posterior.mu + means @ [1.0, self.centre - posterior.mu]
        scale = np.sqrt(posterior.b / posterior.a * (variance + (1 - means[:, 1]) ** 2 / posterior.lam))
        return Predictive(loc[None, :, None], scale[None, :, None], df=2 * posterior.a)

    def _conditional(self, theta: Theta, new: Array, latent: bool) -> tuple[Array, Array]:
        """Pads the points to whole blocks, so that few shapes are ever compiled."""
        count = new.shape[1]
        size = min(_BLOCK, 1 << max(count - 1, 15).bit_length())
        blocks = new.take(np.arange(-(-count // size) * size).reshape(-1, size), axis=1, mode="clip").swapaxes(0, 1)
        function = self._compiled.setdefault(blocks.shape, compiled(self._blocks))
        means, variance, noise = (np.concatenate(np.asarray(part))[:count] for part in function(theta, blocks))
        return means, variance if latent else variance + noise

    def _blocks(self, theta: Theta, blocks: Array) -> tuple[Array, Array, Array]:
        at = self.solver.conditional(theta)
        (means, variance), noise = jax.lax.map(lambda new: (at(new), self.solver.covariance.noise(theta, new)), blocks)
        return means, jnp.maximum(variance, 0.0), noise

    def _each(self, draws: Draws, one: Callable[[Theta], tuple[Array, Array]]) -> tuple[Array, Array]:
        """Apply `one` at unit variance to each draw, and only once to draws that share their hyperparameters."""
        count = max(map(len, draws.values()), default=1)
        free = {h.name: draws[h.name] for h in self.hyper.kernel if h.free}
        flat = np.column_stack([np.zeros(count), *(value.reshape(count, -1) for value in free.values())])
        _, first, index = np.unique(flat, axis=0, return_index=True, return_inverse=True)

        def evaluate(i: int) -> tuple[Array, Array]:
            stop_if_cancelled()
            theta = self.hyper.theta({name: value[i] for name, value in free.items()})
            return jax.device_get(one({name: np.asarray(value) for name, value in theta.items()}))

        means, variance = map(np.array, zip(*parallel(evaluate, first), strict=True))
        return means[index], variance[index]

    def _combine(self, draws: Draws, means: Array, variance: Array) -> Predictive:
        """Put each draw's mean and variance back."""
        level, scale = (
            np.reshape(draws[name] if h is None or h.free else h.value, (-1, 1))
            for name, h in (("mean", self.hyper.mean), ("variance", self.hyper.variance))
        )
        loc = level + means[..., 0] + (self.centre - level) * means[..., 1]
        return Predictive(loc[..., None], np.sqrt(scale * variance)[..., None], log=self.log)
