"""The algebra of inducing points, for every sparse model.

The function at the M inducing points is L·v, where LLᵀ is their covariance and v ~ N(0, I). A row then
sees aᵀv, with features a = L⁻¹k, and a remainder of variance k(x, x) - aᵀa.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gausszoo.numerics import Array
from gausszoo.numerics.gaussian import Gram, cholesky, log_det_from, solve, whiten

_JITTER = 1e-9
"""Of the mean variance. It makes the inducing values slightly noisy, under which every bound still holds."""


def inducing_factor(covariance: Array) -> Array:
    """L, from the covariance of the inducing points."""
    return cholesky(covariance + _JITTER * jnp.mean(jnp.diagonal(covariance)) * jnp.eye(len(covariance)))


class Rows(NamedTuple):
    """(N, M) features, and the (N,) variance of the function that they leave out."""

    features: Array
    remainder: Array

    @classmethod
    def project(cls, factor: Array, cross: Array, variance: Array) -> "Rows":
        """From the rows' (N, M) covariance with the inducing points, and their own variance."""
        features = whiten(factor, cross.T).T
        return cls(features, jnp.maximum(variance - jnp.sum(features**2, axis=1), 0.0))


@jax.custom_jvp
def _square(features: Array) -> Array:
    return features.T @ features


@_square.defjvp
def _square_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    half = primals[0].T @ tangents[0]  # one product where the plain rule takes two
    return _square(*primals), half + half.T


class Sums(NamedTuple):
    """All that the collapsed bound needs of the rows. Sums over parts of a table add up."""

    features: Array
    cross: Array
    vectors: Array
    log_det: Array

    @classmethod
    def of(cls, rows: Rows, vectors: Array, noise: Array, counted: Array = 1.0) -> "Sums":
        """`noise` is each row's noise variance, and `counted` is zero for rows that only pad."""
        weight = (counted / jnp.sqrt(noise))[:, None]
        a, v = rows.features * weight, vectors * weight
        # Titsias (2009) charges remainder/noise for each row. Its log1p is a tighter bound (Titsias, 2025).
        return cls(_square(a), a.T @ v, v.T @ v, jnp.sum(counted * jnp.log(noise + rows.remainder)))

    def collapse(self) -> tuple[Gram, "Belief"]:
        """The Gram pair whose Gaussian density is the collapsed bound, and the belief that attains it."""
        factor = cholesky(jnp.eye(len(self.features)) + self.features)
        white = whiten(factor, self.cross)
        return Gram(self.vectors - white.T @ white, self.log_det + log_det_from(factor)), Belief(
            solve(factor, self.cross), factor
        )


class Belief(NamedTuple):
    """A Gaussian over v: an (M, K) mean, one for each vector, and the Cholesky factor of its precision."""

    mean: Array
    factor: Array

    def at(self, features: Array) -> tuple[Array, Array]:
        """The (N, K) means and (N,) variances of aᵀv."""
        return features @ self.mean, jnp.sum(whiten(self.factor, features.T) ** 2, axis=0)

    def misfit(self, rows: Rows, vectors: Array, noise: Array) -> Gram:
        """These rows' part of the uncollapsed bound (Hensman, Fusi and Lawrence, 2013), as a Gram pair."""
        mean, variance = self.at(rows.features)
        residual = (vectors - mean) / jnp.sqrt(noise)[:, None]
        return Gram(residual.T @ residual, jnp.sum(jnp.log(noise + rows.remainder) + variance / noise))


def choose_inducing(
    column: Callable[[int], Array], variance: Array, noise: Array, most: int, enough: float, rng: np.random.Generator
) -> Array:
    """Rows to serve as inducing points, by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2025).

    Each is drawn in proportion to the variance that is still unexplained. It stops at `most`, or once the mean
    of remainder/noise is below `enough`. `column` gives the covariance of all rows with one.
    """
    remainder, chosen = np.array(variance), list[int]()
    features = np.empty((most, len(remainder)))
    while len(chosen) < most:
        share = np.where(remainder > 100 * _JITTER * np.mean(variance), remainder / noise, 0.0)
        if chosen and share.mean() <= enough:
            break
        i, m = rng.choice(len(share), p=share / share.sum()), len(chosen)
        features[m] = (np.asarray(column(i)) - features[:m, i] @ features[:m]) / np.sqrt(remainder[i])
        remainder = remainder - features[m] ** 2
        chosen.append(i)
    return np.array(chosen)
