"""Every method on every conjugate model, against the closed form."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gausszoo as gz
from gausszoo.analysis.agreement import measure
from gausszoo.models import GP, GaussGamma, GaussInverseWishart, LinearGaussian

pytestmark = pytest.mark.slow
MODELS = {
    "gauss-gamma": lambda: GaussGamma(gz.example("nile")["volume"]),
    "gauss-inverse-wishart": lambda: GaussInverseWishart(gz.example("iris").iloc[:, :2]),
    "linear-gaussian": lambda: LinearGaussian.from_table(gz.example("stackloss")),
    "gp": lambda: GP.from_table(gz.example("co2"), kernel="se * periodic(period=1y) + se", conjugate=True),
}


@cache
def truth(name):
    return gz.fit(MODELS[name](), "exact", draws=100_000)


def assert_agrees(fit, reference):
    assert fit.verdict == "pass", fit
    errors = measure(fit, reference)
    assert (abs(errors["mean_error"]) < 4 * errors["mean_chance"]).all()
    assert (abs(np.log(errors["sd_ratio"])) < 4 * errors["sd_chance"]).all()
    if fit.log_evidence:
        assert abs(fit.log_evidence.value - reference.log_evidence.value) < 3 * fit.log_evidence.error


@pytest.mark.parametrize("method", ["nuts", "nested", "importance"])
@pytest.mark.parametrize("name", MODELS)
def test_samplers_match_the_closed_form(name, method):
    assert_agrees(gz.fit(truth(name).model, method), truth(name))


def test_dynamic_nested_sampling():
    assert_agrees(gz.fit(truth("gauss-gamma").model, "nested", dynamic=True, live=100), truth("gauss-gamma"))


@pytest.mark.parametrize("name", MODELS)
def test_map_is_the_analytic_mode(name):
    model = truth(name).model
    fit = gz.fit(model, "map")
    for variable, value in model.reference().posterior.mode.items():
        assert_allclose(fit.draws()[variable][0], value, rtol=1e-5)
    assert fit.verdict == "warn" and fit.ess is None


@pytest.mark.parametrize("name", MODELS)
def test_elbo_is_just_below_the_evidence(name):
    elbo = gz.fit(truth(name).model, "svi").log_evidence
    assert elbo.kind == "lower bound"
    assert 0 < truth(name).log_evidence.value - elbo.value < 0.5


def test_ml2_is_the_maximum_likelihood():
    y = gz.example("nile")["volume"]
    draws = gz.fit(GaussGamma(y, mu0=0.0, lambda0=5.0), "ml2").draws()
    assert_allclose([draws["mean"][0], draws["variance"][0]], [y.mean(), y.var(ddof=0)], rtol=1e-5)


@pytest.mark.parametrize("method", ["exact", "nuts", "nested", "importance"])
def test_three_free_hyperparameters_against_a_plain_grid(method):
    rng, x = np.random.default_rng(4), np.linspace(-10, 10, 11)
    y = 3 * np.sin(x / 4) + rng.normal(size=11)
    logs = np.meshgrid(np.linspace(0.7, 2.8, 40), np.linspace(-2.5, 2.4, 50), np.linspace(-4, 1.8, 50))
    rho, alpha, noise = values = np.exp(np.reshape(logs, (3, -1)))
    k = alpha[:, None, None] ** 2 * np.exp(-0.5 * (np.subtract.outer(x, x) / rho[:, None, None]) ** 2)
    k += noise[:, None, None] * np.eye(11)
    height = np.exp(-0.5 * (np.linalg.solve(k, y) @ y + np.linalg.slogdet(2 * np.pi * k)[1])) * values.prod(axis=0)
    height *= stats.gamma.pdf(rho, 25, scale=1 / 4) * stats.halfnorm.pdf(alpha, scale=2) * stats.halfnorm.pdf(noise)

    priors = {"se.lengthscale": "Gamma(25, 4)", "se.sd": "HalfNormal(2)", "noise.variance": "HalfNormal(1)"}
    fit = gz.fit(GP(x, y, priors=priors | {"mean": 0}), method)
    assert fit.verdict == "pass", fit
    for name, grid in zip(priors, values, strict=True):
        draws = fit.draws()[name]
        assert abs(draws.mean() - np.average(grid, weights=height)) < 4 * draws.std() / np.sqrt(fit.ess)
    if fit.log_evidence:
        evidence = np.log(height.sum() * 2.1 / 39 * 4.9 / 49 * 5.8 / 49)
        assert abs(fit.log_evidence.value - evidence) < 3 * fit.log_evidence.error + 1e-3
