"""The distribution of a GP's observations, with the function values integrated out."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints

from gausszoo.numerics import Array
from gausszoo.numerics.conjugate import integrate_mean, normal_log_density, student_log_density
from gausszoo.numerics.gaussian import Gram, cholesky


class Level(NamedTuple):
    """mean ~ N(loc, variance / precision); known to be `loc` if `precision` is None."""

    loc: Array
    precision: float | None


class Scale(NamedTuple):
    """variance ~ InverseGamma(shape, value); known to be `value` if `shape` is None."""

    value: Array
    shape: float | None


class Marginal(dist.Distribution):
    """y ~ N(mean·1, variance·K), with the mean and the variance integrated out where they have priors.

    Args:
        gram: takes a value to the Gram pair of K and the vectors (y - centre, 1).
        matrix: gives K itself, for simulation.
        log: whether the values are exp(y).
    """

    support = constraints.real_vector

    def __init__(
        self,
        n: int,
        centre: float,
        gram: Callable[[Array], Gram],
        matrix: Callable[[], Array],
        level: Level,
        scale: Scale,
        log: bool,
    ) -> None:
        self.centre, self.gram, self.matrix = centre, gram, matrix
        self.level, self.scale, self.log = level, scale, log
        super().__init__(event_shape=(n,))

    def condition(self, gram: Gram) -> tuple[Array, Array, Array, Array]:
        """The mean's posterior location and precision, then the quadratic form and log determinant left."""
        shift = self.level.loc - self.centre
        if self.level.precision is None:
            weights = jnp.array([1.0, -shift])
            return self.level.loc, jnp.inf, weights @ gram.matrix @ weights, gram.log_det
        loc, *rest = integrate_mean(gram, shift, self.level.precision)
        return self.centre + loc, *rest

    def log_prob(self, value: Array) -> Array:
        if jnp.ndim(value) > 1:
            return jax.lax.map(self.log_prob, value)
        n, (_, _, quadratic, log_det) = self.event_shape[0], self.condition(self.gram(value))
        if self.log:
            log_det = log_det + 2 * (np if isinstance(value, np.ndarray) else jnp).log(value).sum()
        if self.scale.shape is None:
            return normal_log_density(n, quadratic, log_det, self.scale.value)
        return student_log_density(n, quadratic, log_det, self.scale.shape, self.scale.value)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        keys, one = jax.random.split(key, 3), (*sample_shape, 1)
        white = jax.random.normal(keys[0], (*sample_shape, *self.event_shape)) @ cholesky(self.matrix()).T
        if self.level.precision is not None:
            white += jax.random.normal(keys[1], one) / jnp.sqrt(self.level.precision)
        divisor = 1.0 if self.scale.shape is None else jax.random.gamma(keys[2], self.scale.shape, one)
        y = self.level.loc + jnp.sqrt(self.scale.value / divisor) * white
        return jnp.exp(y) if self.log else y
