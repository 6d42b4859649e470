"""Correlation functions.

Each takes two sets of points as lists with one array per input dimension, and broadcasts them against
each other. So one function gives a matrix (columns against rows), its diagonal, or a vector of lags.
Summing one dimension at a time never builds an N x N x D array.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp

from gausszoo.numerics import Array

Points = Sequence[Array]


def _squared_distance(a: Points, b: Points, lengthscale: Array) -> Array:
    precision = lengthscale**-2.0
    return sum((p - q) ** 2 * precision[d] for d, (p, q) in enumerate(zip(a, b, strict=True)))


def _root(squared: Array) -> Array:
    """The floor keeps the derivative finite where two points coincide."""
    return jnp.sqrt(jnp.maximum(squared, 1e-100))


@jax.custom_jvp
def _matern32(squared: Array) -> Array:
    s = _root(3 * squared)
    return (1 + s) * jnp.exp(-s)


@jax.custom_jvp
def _matern52(squared: Array) -> Array:
    s = _root(5 * squared)
    return (1 + s + s**2 / 3) * jnp.exp(-s)


# In r² these two have simple derivatives, which spares several passes over the matrix.
_matern32.defjvps(lambda tangent, _, squared: -1.5 * jnp.exp(-_root(3 * squared)) * tangent)
_matern52.defjvps(lambda tangent, _, squared: -5 / 6 * (1 + (s := _root(5 * squared))) * jnp.exp(-s) * tangent)

PROFILES: dict[str, Callable[[Array], Array]] = {
    "se": lambda squared: jnp.exp(-0.5 * squared),
    "matern12": lambda squared: jnp.exp(-_root(squared)),
    "matern32": _matern32,
    "matern52": _matern52,
}
"""Correlation as a function of r², the squared distance in lengthscales."""


def se(a: Points, b: Points, lengthscale: Array) -> Array:
    """exp(-r²/2)."""
    return PROFILES["se"](_squared_distance(a, b, lengthscale))


def matern12(a: Points, b: Points, lengthscale: Array) -> Array:
    """exp(-r)."""
    return PROFILES["matern12"](_squared_distance(a, b, lengthscale))


def matern32(a: Points, b: Points, lengthscale: Array) -> Array:
    """(1 + √3 r) exp(-√3 r)."""
    return _matern32(_squared_distance(a, b, lengthscale))


def matern52(a: Points, b: Points, lengthscale: Array) -> Array:
    """(1 + √5 r + 5r²/3) exp(-√5 r)."""
    return _matern52(_squared_distance(a, b, lengthscale))


class Local(NamedTuple):
    """Points, with the logs of the factors on each input's lengthscale and on the amplitude at each."""

    points: Points
    log_stretch: Array
    log_amplitude: Array


def gibbs(a: Local, b: Local, lengthscale: Array, profile: Callable[[Array], Array]) -> Array:
    """Gibbs (1997), with any profile (Paciorek and Schervish, 2006). The prefactor makes it positive definite."""
    first, second = (jnp.exp(2 * side.log_stretch) / 2 for side in (a, b))
    inverses = [1 / (p + q) for p, q in zip(first, second, strict=True)]
    squared = sum(
        (a.points[d] - b.points[d]) ** 2 * lengthscale[d] ** -2.0 * inverse for d, inverse in enumerate(inverses)
    )
    left, right = (jnp.exp(side.log_amplitude + side.log_stretch.sum(axis=0) / 2) for side in (a, b))
    return left * right * (jnp.sqrt(prod(inverses)) * profile(squared))


def rq(a: Points, b: Points, lengthscale: Array, alpha: Array) -> Array:
    """(1 + r²/2α)^-α."""
    return jnp.exp(-alpha * jnp.log1p(_squared_distance(a, b, lengthscale) / (2 * alpha)))


def _waves(phase: Array) -> tuple[Array, Array]:
    """XLA would take a sine again for every entry that it is broadcast to. It keeps a quotient, even by one."""
    sine, cosine = jnp.sin(phase), jnp.cos(phase)
    one = sine**2 + cosine**2
    return sine / one, cosine / one


@jax.custom_jvp
def _phase_difference(p: Array, q: Array, frequency: Array) -> tuple[Array, Array]:
    """Sine and cosine of frequency·(p - q). The addition formulas need N sines where a matrix needs N²."""
    (sin_p, cos_p), (sin_q, cos_q) = _waves(frequency * p), _waves(frequency * q)
    return sin_p * cos_q - cos_p * sin_q, cos_p * cos_q + sin_p * sin_q


@_phase_difference.defjvp
def _phase_difference_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Through the phase itself, a gradient is one sum over the matrix; through the formulas it is four."""
    sine, cosine = _phase_difference(*primals)
    _, d_phase = jax.jvp(lambda p, q, frequency: frequency * (p - q), primals, tangents)
    return (sine, cosine), (cosine * d_phase, -sine * d_phase)


def periodic(a: Points, b: Points, lengthscale: Array, period: Array) -> Array:
    """exp(-2 Σ sin²(π (x - x′)/period) / lengthscale²). This lengthscale has no unit."""
    sines = (_phase_difference(a[d], b[d], jnp.pi / period[d])[0] for d in range(len(a)))
    return jnp.exp(-2 * sum(sine**2 * lengthscale[d] ** -2.0 for d, sine in enumerate(sines)))


def cosine(a: Points, b: Points, period: Array) -> Array:
    """∏ cos(2π (x - x′)/period)."""
    return prod(_phase_difference(a[d], b[d], 2 * jnp.pi / period[d])[1] for d in range(len(a)))


def linear(a: Points, b: Points, lengthscale: Array) -> Array:
    """Σ x x′ / lengthscale²."""
    return sum(a[d] * b[d] * lengthscale[d] ** -2.0 for d in range(len(a)))


def constant(a: Points, b: Points) -> Array:
    """1."""
    return 1.0
