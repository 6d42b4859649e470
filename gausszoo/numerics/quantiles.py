"""Maps from the unit cube to NumPyro distributions, which nested sampling needs.

NumPyro's own `icdf` is missing for multivariate, expanded and reinterpreted distributions, and needs
TensorFlow Probability for several others. Each map takes exactly as many uniforms as its distribution has
unconstrained coordinates, in that shape.
"""

from collections.abc import Callable
from functools import singledispatch
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import ndtri
from numpyro.distributions.transforms import CorrCholeskyTransform, biject_to
from scipy import special

from gausszoo.numerics import Array


def _scipy(function: Callable[..., Array], *arguments: Array) -> Array:
    arrays = jnp.broadcast_arrays(*(jnp.asarray(argument, dtype=float) for argument in arguments))
    result = jax.ShapeDtypeStruct(arrays[0].shape, arrays[0].dtype)
    return jax.pure_callback(
        lambda *values: function(*map(np.asarray, values)), result, *arrays, vmap_method="broadcast_all"
    )


@singledispatch
def quantile(distribution: Any, u: Array) -> Array:
    """Turn uniforms into a draw of `distribution`. Raises NotImplementedError where no map is known."""
    if distribution.event_shape:
        raise NotImplementedError
    try:
        return distribution.icdf(u)
    except (NotImplementedError, ImportError):
        return _invert_cdf(distribution, u)


def _invert_cdf(distribution: Any, u: Array) -> Array:
    constrain = biject_to(distribution.support)

    def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (bounds[0] + bounds[1]) / 2
        below = distribution.cdf(constrain(jnp.sinh(middle))) < u
        return jnp.where(below, middle, bounds[0]), jnp.where(below, bounds[1], middle)

    low, _ = jax.lax.fori_loop(0, 60, halve, (jnp.full(u.shape, -60.0), jnp.full(u.shape, 60.0)))
    return constrain(jnp.sinh(low))


@quantile.register(dist.ExpandedDistribution)
@quantile.register(dist.Independent)
def _wrapped(distribution: Any, u: Array) -> Array:
    return quantile(distribution.base_dist, u)


@quantile.register(dist.TransformedDistribution)
def _transformed(distribution: Any, u: Array) -> Array:
    base = distribution.base_dist
    own, inner = (biject_to(d.support).inverse_shape(d.event_shape) for d in (distribution, base))
    if prod(own) != prod(inner):
        raise NotImplementedError
    value = quantile(base, u.reshape(u.shape[: u.ndim - len(own)] + tuple(inner)))
    for transform in distribution.transforms:
        value = transform(value)
    return value


@quantile.register(dist.Gamma)
def _gamma(distribution: Any, u: Array) -> Array:
    return _scipy(special.gammaincinv, distribution.concentration, u) / distribution.rate


@quantile.register(dist.Beta)
def _beta(distribution: Any, u: Array) -> Array:
    return _scipy(special.betaincinv, distribution.concentration1, distribution.concentration0, u)


@quantile.register(dist.StudentT)
def _student(distribution: Any, u: Array) -> Array:
    return distribution.loc + distribution.scale * _scipy(special.stdtrit, distribution.df, u)


@quantile.register(dist.MultivariateNormal)
@quantile.register(dist.LowRankMultivariateNormal)
def _multivariate_normal(distribution: Any, u: Array) -> Array:
    return distribution.loc + (distribution.scale_tril @ ndtri(u)[..., None])[..., 0]


@quantile.register(dist.GaussianRandomWalk)
def _random_walk(distribution: Any, u: Array) -> Array:
    return jnp.asarray(distribution.scale)[..., None] * jnp.cumsum(ndtri(u), axis=-1)


@quantile.register(dist.Dirichlet)
def _dirichlet(distribution: Any, u: Array) -> Array:
    """Stick breaking: each piece takes a Beta share of what is left."""
    alpha = distribution.concentration
    rest = jnp.cumsum(alpha[..., :0:-1], axis=-1)[..., ::-1]
    share, one = _scipy(special.betaincinv, alpha[..., :-1], rest, u), jnp.ones((*u.shape[:-1], 1))
    return jnp.concatenate([share, one], -1) * jnp.concatenate([one, jnp.cumprod(1 - share, -1)], -1)


@quantile.register(dist.LKJCholesky)
def _lkj(distribution: Any, u: Array) -> Array:
    """Independent Beta partial correlations on a C-vine (Lewandowski, Kurowicka and Joe, 2009)."""
    m = distribution.dimension
    shape = jnp.asarray(distribution.concentration)[..., None] + (m - 2 - np.tril_indices(m, -1)[1]) / 2
    return CorrCholeskyTransform()(jnp.arctanh(2 * _scipy(special.betaincinv, shape, shape, u) - 1))


def _bartlett(df: Array, u: Array, m: int) -> Array:
    """The Cholesky factor of a Wishart(I, df) matrix: chi on the diagonal, standard normal below."""
    chi = jnp.sqrt(2 * _scipy(special.gammaincinv, (jnp.asarray(df)[..., None] - np.arange(m)) / 2, u[..., :m]))
    rows, columns = np.tril_indices(m, -1)
    return (chi[..., None] * jnp.eye(m)).at[..., rows, columns].set(ndtri(u[..., m:]))


@quantile.register(dist.WishartCholesky)
def _wishart(distribution: Any, u: Array) -> Array:
    return distribution.scale_tril @ _bartlett(distribution.concentration, u, distribution.event_shape[0])


@quantile.register(dist.InverseWishartCholesky)
def _inverse_wishart(distribution: Any, u: Array) -> Array:
    # Reversing rows and columns of A⁻ᵀ gives a lower factor of an InverseWishart(I, df) matrix.
    bartlett = _bartlett(distribution.concentration, u, distribution.event_shape[0])
    return distribution.scale_tril @ jnp.linalg.inv(bartlett).mT[..., ::-1, ::-1]
