import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import stats

import gausszoo as gz
from gausszoo.models import GP, GaussGamma, GaussInverseWishart, LinearGaussian

RNG = np.random.default_rng(1)
X, SCALES = RNG.normal(size=(15, 2)), RNG.uniform(0.5, 2, 15)
Y = 8 + X @ [1.0, -0.5] + 0.3 * RNG.normal(size=15)
NOISE = 0.6 ** np.abs(np.subtract.outer(range(15), range(15)))
MODELS = {
    "gauss-gamma": lambda: GaussGamma(Y),
    "scaled": lambda: GaussGamma(Y, scales=SCALES * np.sign(X[:, 0])),
    "inverse-wishart": lambda: GaussInverseWishart(np.column_stack([X, Y])),
    "linear": lambda: LinearGaussian(X, Y, offset=SCALES, scales=SCALES),
    "correlated": lambda: LinearGaussian(X, Y, noise_covariance=NOISE),
    "gp": lambda: GP(X, Y, "matern32 + linear", conjugate=True),
    "log-gp": lambda: GP(X, Y, transform="log", conjugate=True),
}


@pytest.mark.parametrize("name", MODELS)
def test_log_joint_minus_log_posterior_is_the_evidence(name, rng):
    model = MODELS[name]()
    posterior, evidence = model.reference()
    for point in (posterior.mode, {k: v[0] for k, v in posterior.sample(rng, 2).items()}):
        assert_allclose(log_density(model, (), {}, point)[0] - posterior.log_density(point), evidence, rtol=1e-9)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "log-gp"])
def test_closed_form_predictive_is_the_mixture_over_the_posterior(name, rng):
    model, n = MODELS[name](), 20_000
    x, y = model.data.x[:3] + 0.1, model.data.y[:3]
    each = np.exp(model.predictive(model.reference().posterior.sample(rng, n), x).component_log_density(y))
    error = np.abs(each.mean(axis=0) - np.exp(model.predictive(None, x).log_density(y)))
    assert (error < 4 * each.std(axis=0) / np.sqrt(n)).all()


@given(st.integers(1, 14))
def test_batches_equal_one_update(split):
    prior = {"mu0": 1.0, "lambda0": 0.5, "a0": 2.0, "b0": 3.0}
    whole, first = (GaussGamma(Y, scales=SCALES, **prior), GaussGamma(Y[:split], scales=SCALES[:split], **prior))
    second = first.update(Y[split:], SCALES[split:])
    assert vars(second.posterior) == pytest.approx(vars(whole.posterior))
    assert_allclose(first.log_evidence + second.log_evidence, whole.log_evidence)

    first = GaussInverseWishart(X[:split], mu0=0.0, w0=1.0)
    whole, second = GaussInverseWishart(X, mu0=0.0, w0=1.0), first.update(X[split:])
    assert_allclose(second.posterior.w, whole.posterior.w)
    assert_allclose(first.log_evidence + second.log_evidence, whole.log_evidence)


def test_linear_evidence_is_a_multivariate_student():
    k0, m0 = np.array([[2.0, 0.3], [0.3, 1.0]]), np.array([0.5, 0.0])
    model = LinearGaussian(X, Y, intercept=False, offset=8.0, noise_covariance=NOISE, m0=m0, k0=k0, a0=3.0, b0=2.0)
    truth = stats.multivariate_t(X @ m0 + 8, 2 / 3 * (X @ k0 @ X.T + NOISE), df=6)
    assert_allclose(model.log_evidence, truth.logpdf(Y))


@pytest.mark.parametrize("kind", [LinearGaussian, lambda x, y: GP(x, y, conjugate=True)], ids=["linear", "gp"])
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0.0), (1e8, 3e11)])
def test_units_change_nothing_else(kind, unit, origin):
    plain, moved = kind(X, Y), kind(X / unit + 7 / unit, Y * unit + origin)
    assert_allclose(moved.reference().log_evidence + 15 * np.log(unit), plain.reference().log_evidence, atol=1e-6)
    before, after = (plain.predict(None, X[:2] + 1, None, False), moved.predict(None, (X[:2] + 8) / unit, None, False))
    assert_allclose((after["q95"] - origin) / unit, before["q95"], rtol=1e-7)


def test_rows_with_a_missing_target_are_left_out_and_counted():
    model = GaussGamma.from_table(pd.DataFrame({"level": [1.0, np.nan, 2.0, 4.0, np.nan]}))
    assert model.log_evidence == GaussGamma([1.0, 2.0, 4.0]).log_evidence
    assert "left out 2 rows" in model.notes()[0]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: GaussGamma([2.0, 2.0, 2.0]), "constant"),
        (lambda: GaussGamma([1.0, np.inf]), "infinite"),
        (lambda: GaussGamma(Y, a0=-1), "a0"),
        (lambda: GaussInverseWishart(X[:2]), "too few rows"),
        (lambda: GaussInverseWishart(X, w0=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: LinearGaussian(X, Y[:5]), "15 rows"),
    ],
)
def test_bad_input_is_named(build, cause):
    with pytest.raises(gz.InputError, match=cause):
        build()
