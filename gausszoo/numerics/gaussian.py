"""The Gaussian algebra under every GP model, for a dense covariance.

A Gaussian density with an unknown mean and scale depends on its covariance K through two things only:
log det K, and the Gram matrix VᵀK⁻¹V of a few vectors V. Each route computes that pair.

K travels as `strips`: blocks of rows from the diagonal rightwards, K[s:e, s:]. Only they are ever evaluated
or inverted, which brings the work close to that of LAPACK's potrf and potri, in pure JAX.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import triangular_solve

from gausszoo.numerics import Array


class Gram(NamedTuple):
    """VᵀK⁻¹V and log det K."""

    matrix: Array
    log_det: Array


def cholesky(covariance: Array) -> Array:
    """The lower factor of a symmetric matrix; NaN if it is not positive definite."""
    return jax.lax.linalg.cholesky(covariance.T, symmetrize_input=False)  # LAPACK's layout, with no copy


def log_det_from(factor: Array) -> Array:
    """log det K from its Cholesky factor."""
    return 2 * jnp.sum(jnp.log(jnp.diagonal(factor)))


def whiten(factor: Array, vectors: Array) -> Array:
    """L⁻¹V."""
    return triangular_solve(factor, vectors, left_side=True, lower=True)


def solve(factor: Array, vectors: Array) -> Array:
    """K⁻¹V."""
    return triangular_solve(factor, whiten(factor, vectors), left_side=True, lower=True, transpose_a=True)


def spans(n: int) -> list[tuple[int, int]]:
    """The rows of each strip. More strips save arithmetic and cost compilation."""
    count = 1 if n < 256 else 3 if n < 450 else 4 if n < 1200 else 6
    return list(pairwise(np.linspace(0, n, count + 1).astype(int).tolist()))


def _upper(strips: Sequence[Array]) -> Array:
    n = strips[0].shape[1]
    return jnp.concatenate([jnp.pad(strip, ((0, 0), (n - strip.shape[1], 0))) for strip in strips])


def assemble(strips: Sequence[Array]) -> Array:
    """The whole symmetric matrix."""
    upper = _upper(strips)
    return jnp.triu(upper) + jnp.triu(upper, 1).T


@jax.custom_jvp
def factorise(strips: Sequence[Array]) -> Array:
    """The lower Cholesky factor."""
    return cholesky(_upper(strips))


@factorise.defjvp
def _factorise_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Only second derivatives of the Gram pair come here. JAX's rule needs the whole symmetric tangent."""
    return jax.jvp(cholesky, (assemble(primals[0]),), (assemble(tangents[0]),))


def _inverse_strips(factor: Array, strips: Sequence[Array]) -> list[Array]:
    """The same strips of K⁻¹, from the last one up. Nearly all the work is in matrix products, which are fastest."""
    if len(strips) == 1:
        return [solve(factor, jnp.eye(len(factor)))]
    found: list[Array] = []
    below = jnp.zeros((0, 0))  # the trailing block of K⁻¹ so far
    for height, width in reversed([strip.shape for strip in strips]):
        rows = factor.T[-width:, -width:][:height]
        root = whiten(rows[:, :height].T, jnp.eye(height)).T
        ratio = root @ rows[:, height:]
        side = -(ratio @ below)
        found.append(jnp.hstack([root @ root.T - side @ ratio.T, side]))
        below = jnp.vstack([found[-1], jnp.hstack([side.T, below])])
    return found[::-1]


@jax.custom_jvp
def dense_gram(strips: Sequence[Array], vectors: Array) -> Gram:
    """The Gram pair of a covariance and (N, K) vectors."""
    factor = factorise(strips)
    white = whiten(factor, vectors)
    return Gram(white.T @ white, log_det_from(factor))


@dense_gram.defjvp
def _dense_gram_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Gram, Gram]:
    """d log det K = ⟨K⁻¹, dK⟩ and d(VᵀK⁻¹V) = -αᵀ dK α. In reverse that is the gradient ½(ααᵀ - K⁻¹)."""
    (strips, vectors), (d_strips, d_vectors) = primals, tangents
    factor = factorise(strips)
    white, alpha = whiten(factor, vectors), solve(factor, vectors)
    half, d_log_det = alpha.T @ d_vectors, jnp.zeros(())
    for inverse, d_strip in zip(_inverse_strips(factor, strips), d_strips, strict=True):
        height, width = inverse.shape
        both_halves = d_strip * jnp.where(jnp.arange(width) < height, 1.0, 2.0)
        d_log_det += jnp.sum(inverse * both_halves)
        half -= alpha[-width:][:height].T @ (both_halves @ alpha[-width:]) / 2
    return Gram(white.T @ white, log_det_from(factor)), Gram(half + half.T, d_log_det)


def inverse_diagonal(factor: Array) -> Array:
    """The diagonal of K⁻¹."""
    n = len(factor)
    return jnp.concatenate([jnp.sum(whiten(factor[s:, s:], jnp.eye(n - s, e - s)) ** 2, axis=0) for s, e in spans(n)])
