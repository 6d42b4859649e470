"""The Gaussian algebra under every GP model.

A Gaussian density with an unknown mean and scale depends on its covariance K through two things only:
log det K, and the Gram matrix VᵀK⁻¹V of a few vectors V. Each route computes that pair.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular

from gausszoo.numerics import Array


class Gram(NamedTuple):
    """VᵀK⁻¹V and log det K."""

    matrix: Array
    log_det: Array


def cholesky(covariance: Array) -> Array:
    """The lower factor of a matrix known to be symmetric; NaN if it is not positive definite."""
    return jax.lax.linalg.cholesky(covariance, symmetrize_input=False)


def log_det_from(factor: Array) -> Array:
    """log det K from its Cholesky factor."""
    return 2 * jnp.sum(jnp.log(jnp.diagonal(factor, axis1=-2, axis2=-1)), axis=-1)


@jax.custom_jvp
def inverse(covariance: Array) -> tuple[Array, Array]:
    """K⁻¹ and log det K, differentiable to any order without going through the Cholesky factor."""
    factor = cholesky(covariance)
    return cho_solve((factor, True), jnp.eye(len(factor))), log_det_from(factor)


@inverse.defjvp
def _inverse_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    precision, log_det = inverse(*primals)
    return (precision, log_det), (-precision @ tangents[0] @ precision, jnp.sum(precision * tangents[0]))


def dense_gram(covariance: Array, vectors: Array) -> Gram:
    """The Gram pair of an (N, N) covariance and (N, K) vectors."""
    factor = cholesky(covariance)
    white = solve_triangular(factor, vectors, lower=True)
    return Gram(white.T @ white, log_det_from(factor))


def conditional(covariance: Array, residual: Array, cross: Array, variance: Array) -> tuple[Array, Array]:
    """Mean and variance of M new points, given their (N, M) covariance with the data and their own variance."""
    factor = cholesky(covariance)
    white = solve_triangular(factor, jnp.column_stack([residual, cross]), lower=True)
    return white[:, 0] @ white[:, 1:], jnp.maximum(variance - jnp.sum(white[:, 1:] ** 2, axis=0), 0.0)


def leave_one_out(covariance: Array, residual: Array) -> tuple[Array, Array]:
    """Mean and variance of each residual given all the others (Rasmussen and Williams, 2006, §5.4.2)."""
    precision, _ = inverse(covariance)
    variance = 1 / jnp.diagonal(precision)
    return residual - variance * (precision @ residual), variance
