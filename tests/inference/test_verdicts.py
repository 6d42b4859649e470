"""Runs that go wrong must say so, and impossible ones must be refused."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose

import gausszoo as gz
from gausszoo.inference import importance, proposal
from gausszoo.inference.method import graded
from gausszoo.models import GP, GaussGamma
from gausszoo.models.tracing import structure


def ridge():
    a, b = (numpyro.sample(name, dist.Normal(0, 1)) for name in "ab")
    numpyro.sample("y", dist.Normal(a + b, 0.05), obs=0.3)


def two_peaks():
    """Peaks near ±3, which hold a quarter and three quarters of the mass."""
    x = numpyro.sample("x", dist.Normal(np.log(3) * 1.5, 3))
    numpyro.sample("other", dist.Normal(0, 1).expand([2]))
    numpyro.sample("y", dist.Normal(x**2, 0.1), obs=9.0)


def funnel():
    scale = numpyro.sample("log_scale", dist.Normal(0, 3))
    numpyro.sample("x", dist.Normal(0, jnp.exp(scale)).expand([9]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "method", "settings", "sign"),
    [
        (ridge, "nuts", {"draws": 20}, "worth only"),
        (ridge, "svi", {"mean_field": True}, "mean_field=false"),
        (ridge, "nested", {"max_calls": 2000}, "stopped"),
        (two_peaks, "nuts", {}, "R-hat"),
        (two_peaks, "svi", {}, "several peaks"),
        (funnel, "importance", {"ess": 1000, "rounds": 2}, ""),
    ],
)
def test_a_bad_run_does_not_pass(program, method, settings, sign):
    fit = gz.fit(program, method, **settings)
    assert fit.verdict != "pass"
    assert sign in " ".join(map(str, fit.problems))


@pytest.mark.slow
def test_full_rank_follows_a_ridge():
    fit = gz.fit(ridge, "svi")
    assert fit.verdict == "pass"
    assert_allclose(fit.log_evidence.value, dist.Normal(0, np.sqrt(2.0025)).log_prob(0.3), atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", gz.inference.Nested(live=600), "exact"], ids=["auto", "nested", "exact"])
def test_separate_peaks_get_their_shares(method):
    fit = gz.fit(two_peaks, method)
    assert fit.verdict == "pass", fit
    assert abs((fit.draws()["x"] > 0).mean() - 0.75) < 4 * np.sqrt(3 / 16 / fit.ess)


@pytest.mark.slow
def test_a_missed_peak_is_caught_and_auto_escalates(monkeypatch):
    search, calls = importance.find_modes, []

    def blind_once(target, rng, restarts):
        modes = search(target, rng, restarts)
        calls.append(None)
        return modes[:1] if len(calls) == 1 else modes

    monkeypatch.setattr(importance, "find_modes", blind_once)
    monkeypatch.setattr(proposal, "extend_modes", lambda *_: False)
    monkeypatch.setattr(proposal, "_PRIOR_SHARE", 1e-9)
    fit = gz.fit(two_peaks)
    first, second = fit.details["attempts"]
    assert first["verdict"] != "pass" and "repeats differ" in first["why"]
    assert second["verdict"] == fit.verdict == "pass" and "2 attempts" in fit.summary


@pytest.mark.slow
def test_map_lists_its_optima_and_names_its_mode():
    assert sorted(round(row["x"]) for row in gz.fit(two_peaks, "map").details["optima"]) == [-3, 3]

    def gamma():
        numpyro.sample("g", dist.Gamma(3.0, 1.0))

    assert_allclose([gz.fit(gamma, "map", jacobian=j).draws()["g"][0] for j in (False, True)], [2, 3], rtol=1e-5)


@pytest.mark.slow
def test_batches_of_factorisations_run_in_series():
    def program():
        scale = numpyro.sample("scale", dist.LogNormal(0, 1).expand([8]))
        numpyro.sample("y", dist.MultivariateNormal(0, scale[:, None, None] * np.eye(80)), obs=np.ones((8, 80)))

    assert not structure(gz.models.Program(program)).cost.thread_safe
    assert_allclose(gz.fit(program, "ml2", restarts=4).draws()["scale"], 1, rtol=1e-4)


def with_param():
    numpyro.sample("y", dist.Normal(numpyro.sample("a", dist.Normal()) + numpyro.param("b", 0.0), 1), obs=1.0)


def discrete():
    numpyro.sample("k", dist.Bernoulli(0.5))


def improper():
    numpyro.sample("a", dist.ImproperUniform(dist.constraints.real, (), (4,)))


@pytest.mark.parametrize(
    ("program", "method", "reason"),
    [
        (with_param, "nuts", "param 'b'.*Methods that can: map, ml2, svi"),
        (discrete, "nuts", "'k' is discrete"),
        (improper, "nested", "improper"),
        (funnel, "exact", "not 10.*nuts"),
    ],
)
def test_impossible_pairs_are_refused_with_the_reason(program, method, reason):
    with pytest.raises(gz.NotApplicableError, match=reason):
        gz.fit(program, method)


@pytest.mark.parametrize(("settings", "cause"), [({"draw": 5}, "did you mean 'draws'"), ({"draws": 10.5}, "whole")])
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(gz.InputError, match=cause):
        gz.fit(GaussGamma([1.0, 2.0]), "nuts", **settings)


@pytest.mark.slow
def test_a_needle_in_one_dimension_is_found(rng):
    x = rng.uniform(0, 300, 80)
    y = np.sin(2 * np.pi * x / 2.7) + 0.5 * rng.normal(size=80)

    def program():
        numpyro.sample(
            "y", dist.Normal(jnp.sin(2 * np.pi * x / numpyro.sample("period", dist.Uniform(1, 50))), 0.5), obs=y
        )

    assert_allclose(gz.fit(program).draws()["period"], 2.7, atol=0.01)


@pytest.mark.slow
def test_a_period_is_found_when_rows_come_in_bursts(rng):
    x = (rng.uniform(0, 1000, (25, 1)) + rng.uniform(0, 0.004, (25, 3))).ravel()
    fit = gz.fit(GP(x, np.sin(2 * np.pi * x / 2.7) + 0.3 * rng.normal(size=75), "cosine"), "importance", ess=1000)
    assert np.median(fit.draws()["cosine.period"]) == pytest.approx(2.7, abs=0.01)


@pytest.mark.slow
def test_the_customary_vague_prior():
    model = GaussGamma(gz.example("nile")["volume"], a0=0.001, b0=0.001)
    fit = gz.fit(model, "importance", ess=2000)
    assert fit.verdict == "pass" and abs(fit.log_evidence.value - model.log_evidence) < 4 * fit.log_evidence.error
    assert_allclose(gz.fit(model, "map").draws()["mean"], model.posterior.mu)


def test_equal_thresholds_still_grade_upwards():
    assert graded(50, 0.5, 0.5, "", "")[0].level == "fail" and not graded(0.01, 0.5, 0.5, "", "")
