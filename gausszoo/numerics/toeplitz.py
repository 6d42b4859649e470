"""The Gaussian algebra for a Toeplitz covariance, in O(N²) time and O(N) memory.

The Schur algorithm gives the columns of the Cholesky factor one by one, as stably as Cholesky's own
(Bojanczyk, Brent, de Hoog and Sweet, 1995). Its reflections also build the rows of the factor's inverse. The
last of those rows gives all of K⁻¹ = AAᵀ - BBᵀ, with A and B lower triangular and Toeplitz (Gohberg and
Semencul, 1972).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from scipy.fft import next_fast_len

from gausszoo.numerics import Array
from gausszoo.numerics.gaussian import Gram


class Inverse(NamedTuple):
    """K⁻¹, by the first columns of A and B."""

    a: Array
    b: Array

    def quadratic(self, rows: Array) -> Array:
        """rᵀK⁻¹r for each row of an (M, N) array."""
        a, b = (jnp.sum(_correlate(part, rows) ** 2, axis=1) for part in self)
        return a - b

    @property
    def diagonal(self) -> Array:
        return jnp.cumsum(self.a**2 - self.b**2)

    @property
    def diagonal_sums(self) -> Array:
        """The sum along each diagonal, from the main one outwards."""
        a, b = (_correlate(part, part * jnp.arange(len(part), 0, -1)) for part in self)
        return a - b


def _spectrum(series: Array) -> Array:
    return jnp.fft.rfft(series, 2 * next_fast_len(series.shape[-1]))


def _convolve(first: Array, series: Array) -> Array:
    """The product with the lower-triangular Toeplitz matrix of this first column, along the last axis."""
    return jnp.fft.irfft(_spectrum(first) * _spectrum(series))[..., : len(first)]


def _correlate(first: Array, series: Array) -> Array:
    """The product with that matrix's transpose."""
    return jnp.fft.irfft(jnp.conj(_spectrum(first)) * _spectrum(series))[..., : len(first)]


def _up(array: Array) -> Array:
    return jnp.concatenate([array[..., 1:], jnp.zeros_like(array[..., :1])], axis=-1)


def _down(array: Array) -> Array:
    return jnp.concatenate([jnp.zeros(1), array[:-1]])


def _sweep(column: Array, vectors: Array) -> tuple[Gram, Array, Inverse]:
    """The Gram pair, K⁻¹V and K⁻¹. The compiler drops the work for any that is not used."""

    def step(carry: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], tuple[Array, Array]]:
        # u is this column of the factor and `rest` what is left of V, both from the diagonal down.
        u, v, rest, forward, backward, alpha = carry
        pivot, white = u[0], rest[:, 0] / u[0]
        rest, alpha = _up(rest - white[:, None] * u), alpha + white[:, None] * backward
        v, backward = _up(v), _down(backward)
        rho = v[0] / pivot
        cosine = jnp.sqrt((1 - rho) * (1 + rho))
        u = (u - rho * v) * (1 / cosine)
        forward, backward = ((forward - rho * backward) * (1 / cosine), (backward - rho * forward) * (1 / cosine))
        return (u, cosine * v - rho * u, rest, forward, backward, alpha), (pivot, white)

    n, root = len(column), jnp.sqrt(column[0])
    first = jnp.zeros(n).at[0].set(1 / root)
    start = (column / root, column / root, vectors.T, first, first, jnp.zeros(vectors.T.shape))
    (u, _, rest, forward, backward, alpha), (pivots, white) = jax.lax.scan(step, start, length=n - 1)
    last = rest[:, 0] / u[0]
    gram = Gram(white.T @ white + jnp.outer(last, last), 2 * (jnp.sum(jnp.log(pivots)) + jnp.log(u[0])))
    return gram, (alpha + last[:, None] * backward).T, Inverse(forward, _down(backward))


def solve(column: Array, vectors: Array) -> tuple[Array, Inverse]:
    """K⁻¹V and K⁻¹, where `column` is the first column of K."""
    return _sweep(column, vectors)[1:]


@jax.custom_jvp
def toeplitz_gram(column: Array, vectors: Array) -> Gram:
    """The Gram pair of the covariance with this first column, and (N, K) vectors."""
    return _sweep(column, vectors)[0]


@toeplitz_gram.defjvp
def _toeplitz_gram_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Gram, Gram]:
    gram, alpha, inverse = _sweep(*primals)
    lower = tangents[0] * jnp.where(jnp.arange(len(alpha)) == 0, 0.5, 1.0)  # dK is this triangle and its transpose
    half = (tangents[1].T - _convolve(lower, alpha.T)) @ alpha
    return gram, Gram(half + half.T, 2 * inverse.diagonal_sums @ lower)
