"""The fast routes of the GP against the dense one."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gausszoo as gz
from gausszoo.inference.target import Target
from gausszoo.models import GP
from gausszoo.models.gp import grids
from gausszoo.models.gp.dense import Dense
from gausszoo.models.gp.inducing import Collapsed, Minibatch

RNG = np.random.default_rng(2)
HEAVY = "se * periodic(period=3) + rq + matern12"
CASES = {
    "regular, shuffled": (RNG.permutation(60) / 12, "se * periodic + matern32", grids.Toeplitz),
    "with gaps": (np.delete(np.arange(104.0), [7, 8, 50]), "matern52", grids.Toeplitz),
    "repeats": (RNG.integers(0, 20, 50) * 0.3, HEAVY, grids.LagTable),
    "two inputs": (RNG.integers(0, 7, (50, 2)) * [0.5, 2.0], HEAVY, grids.LagTable),
}


def through(model, solver):
    other = copy.copy(model)
    other.solver = solver(model.covariance, model.points(model.data.x), model.solver.vectors)
    return other


def compare(fast, tolerance):
    dense = through(fast, Dense)
    first, second = Target(fast), Target(dense)
    z = first.prior_frame[0]
    for ours, theirs in zip(first.value_and_grad(z), second.value_and_grad(z), strict=True):
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    draws = first.evaluate(z[None]).values
    draws |= fast.complete(draws, np.random.default_rng(0))
    for ask in (lambda m: m.components(draws, m.data.x[:9] + 0.1, True), lambda m: m.left_out(draws, np.arange(9))):
        ours, theirs = ask(fast), ask(dense)
        assert_allclose([ours.loc, ours.scale], [theirs.loc, theirs.scale], rtol=tolerance, atol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_grid_routes_agree_with_the_dense_one(case, rng, monkeypatch):
    monkeypatch.setattr(grids, "_MOST_DENSE_PREDICTIONS", 0)
    x, kernel, route = CASES[case]
    model = GP(x, rng.normal(size=len(x)), kernel)
    assert type(model.solver) is route
    compare(model, 1e-9)


@pytest.mark.parametrize(
    ("x", "kernel"),
    [(np.arange(50) + 1e-5 * RNG.normal(size=50), "se"), (np.arange(50.0), "se + linear")],
    ids=["almost regular", "not stationary"],
)
def test_no_shortcut_where_it_would_be_wrong(x, kernel, rng):
    assert type(GP(x, rng.normal(size=50), kernel).solver) is Dense


def test_calendar_months_lie_on_a_grid_of_days(rng):
    model = GP(pd.date_range("2000-01-01", periods=300, freq="MS"), rng.normal(size=300), "se * se + se + se")
    assert model.solver.grid.step == pytest.approx([1.0])


@pytest.mark.slow
def test_every_row_inducing_is_exact_in_chunks_too(series, monkeypatch):
    monkeypatch.setattr("gausszoo.models.gp.inducing._CHUNK_ENTRIES", 250)
    model = GP(*series, "matern12")
    compare(through(model, lambda *parts: Collapsed(*parts, parts[1])), 1e-5)


def wiggles(n):
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 10, n)
    return x, np.sin(3 * x) + 0.3 * rng.normal(size=n)


@pytest.mark.slow
def test_minibatches_recover_the_collapsed_posterior(tmp_path):
    x, y = wiggles(4000)
    full, batched = GP(x, y), GP(x, y, batch=256)
    assert type(full.solver) is Collapsed and type(batched.solver) is Minibatch
    assert "minibatches" in gz.applicable(batched)["nuts"]
    truth, fit = gz.fit(full, "importance", ess=1000), gz.fit(batched)
    assert truth.verdict == "pass" and truth.log_evidence.kind == "lower bound"
    assert truth.details["approximation gap"][0]["gap in nats"] < 0.5
    for name in ("se.lengthscale", "noise.sd"):
        ours, theirs = np.log(fit.draws()[name]), np.log(truth.draws()[name])
        assert abs(ours.mean() - theirs.mean()) < 0.25 * theirs.std()
        assert 0.75 < ours.std() / theirs.std() < 1.25
    fit.save(tmp_path / "run.nc")
    ours = gz.load(tmp_path / "run.nc").predict(x[:20], latent=True, draws=50)
    assert_allclose(ours, fit.predict(x[:20], latent=True, draws=50), rtol=1e-12)
    assert_allclose(ours, truth.predict(x[:20], latent=True, draws=50), atol=0.005)


@pytest.mark.slow
def test_too_few_inducing_points_are_reported():
    fit = gz.fit(GP(*wiggles(600), "matern12", inducing=12))
    assert fit.verdict == "warn" and "inducing=24" in str(fit.problems[-1])


def test_an_exact_fit_too_big_for_memory_is_refused_with_the_way_forward():
    model = GP(*wiggles(400_000), inducing=0)
    with pytest.raises(gz.InputError, match=r"GB.*leave out inducing=0"):
        gz.fit(model, "map")
