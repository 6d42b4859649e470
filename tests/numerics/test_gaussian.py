"""Every exact route against plain linear algebra, in value and derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

from gausszoo.numerics import gaussian, toeplitz


def column(theta, n):
    return jnp.exp(-((jnp.arange(n) / theta[0]) ** 2)) + theta[1] * (jnp.arange(n) == 0)


def matrix(theta, n):
    return column(theta, n)[np.abs(np.subtract.outer(range(n), range(n)))]


def plain(theta, vectors):
    k = matrix(theta, len(vectors))
    return vectors.T @ jnp.linalg.solve(k, vectors), jnp.linalg.slogdet(k)[1]


def in_strips(theta, vectors):
    k = matrix(theta, len(vectors))
    return gaussian.dense_gram([k[s:e, s:] for s, e in ((0, 5), (5, 14), (14, len(k)))], vectors)


def by_schur(theta, vectors):
    return toeplitz.toeplitz_gram(column(theta, len(vectors)), vectors)


@pytest.mark.parametrize("route", [in_strips, by_schur])
@pytest.mark.parametrize("transform", [lambda f: f, jax.grad, jax.hessian], ids=["value", "gradient", "hessian"])
def test_route_matches_plain_algebra_under_jit_and_vmap(route, transform, rng):
    vectors, mix = rng.normal(size=(20, 2)), rng.normal(size=(2, 2))
    thetas = np.array([[3.0, 0.1, 1.0], [8.0, 0.01, -2.0]])

    def results(function):
        def scalar(theta):
            gram, log_det = function(theta, vectors + theta[2])
            return jnp.sum(mix * gram) + log_det

        return jax.jit(jax.vmap(transform(scalar)))(thetas)

    assert_allclose(results(route), results(plain), rtol=1e-9)


@given(st.floats(0.5, 300), st.floats(-7, 1))
def test_schur_is_as_accurate_as_cholesky_when_ill_conditioned(lengthscale, log_noise):
    theta, vectors = np.array([lengthscale, 10**log_noise]), np.random.default_rng(0).normal(size=(200, 2))
    k = np.asarray(matrix(theta, 200))
    gram, tolerance = jax.jit(by_schur)(theta, vectors), 1e-14 * np.linalg.cond(k) + 1e-12
    assert_allclose(np.diag(gram.matrix), np.diag(vectors.T @ linalg.solve(k, vectors, assume_a="pos")), rtol=tolerance)
    assert_allclose(gram.log_det, np.linalg.slogdet(k)[1], atol=200 * tolerance)


def test_inverse_diagonals(rng):
    theta, n = np.array([4.0, 0.05]), 300
    k = np.asarray(matrix(theta, n))
    precision, rows = np.linalg.inv(k), rng.normal(size=(3, n))
    assert len(gaussian.spans(n)) > 1
    assert_allclose(gaussian.inverse_diagonal(np.linalg.cholesky(k)), np.diag(precision))
    alpha, inverse = toeplitz.solve(k[0], rows.T)
    assert_allclose(alpha, precision @ rows.T, atol=1e-9)
    assert_allclose(inverse.diagonal, np.diag(precision))
    assert_allclose(inverse.quadratic(rows), np.diag(rows @ precision @ rows.T))


@pytest.mark.parametrize("route", [in_strips, by_schur])
def test_an_indefinite_matrix_gives_nan(route):
    assert np.isnan(route(np.array([5.0, -0.5]), np.ones((20, 1))).log_det)
