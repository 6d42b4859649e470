import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from gausszoo.numerics import kernels

X = np.random.default_rng(0).normal(size=(2, 12))
A, B, SCALE = list(X[:, :, None]), list(X[:, None, :]), np.array([0.7, 2.0])
LAG = X[:, :, None] - X[:, None, :]
R = np.sqrt(np.sum((LAG / SCALE[:, None, None]) ** 2, axis=0))


@pytest.mark.parametrize(("name", "nu"), [("matern12", 0.5), ("matern32", 1.5), ("matern52", 2.5)])
def test_matern_is_the_bessel_form(name, nu):
    s = np.sqrt(2 * nu) * np.maximum(R, 1e-12)
    assert_allclose(getattr(kernels, name)(A, B, SCALE), 2 ** (1 - nu) / special.gamma(nu) * s**nu * special.kv(nu, s))


def test_rq_tends_to_se():
    assert_allclose(kernels.se(A, B, SCALE), np.exp(-(R**2) / 2))
    assert_allclose(kernels.rq(A, B, SCALE, 1e9), np.exp(-(R**2) / 2), atol=1e-8)


def test_periodic_kernels_and_their_derivatives_in_the_period():
    def direct(period):
        return np.exp(-2 * np.sum((np.sin(np.pi * LAG / period[:, None, None]) / SCALE[:, None, None]) ** 2, axis=0))

    period = np.array([1.3, 0.4])
    value, slope = jax.jvp(lambda p: kernels.periodic(A, B, SCALE, p), (period,), (np.ones(2),))
    assert_allclose(value, direct(period))
    assert_allclose(slope, (direct(period + 1e-7) - direct(period - 1e-7)) / 2e-7, atol=1e-6)
    assert_allclose(
        kernels.cosine(A, B, period), np.cos(2 * np.pi * LAG / period[:, None, None]).prod(axis=0), atol=1e-13
    )


@given(st.sampled_from(["se", "matern12", "matern32", "matern52", "linear"]), st.floats(0.01, 100))
def test_positive_semidefinite(name, lengthscale):
    eigenvalues = np.linalg.eigvalsh(getattr(kernels, name)(A, B, lengthscale * SCALE))
    assert eigenvalues.min() > -1e-12 * eigenvalues.max()


def test_matern_gradient_is_finite_where_points_coincide():
    assert np.isfinite(jax.grad(lambda scale: kernels.matern12(A, B, scale).sum())(SCALE)).all()
