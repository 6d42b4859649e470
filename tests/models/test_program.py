"""Users' own programs: what they predict, and what they must refuse to."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gausszoo as gz
from gausszoo.models import Program

pytestmark = pytest.mark.slow
TABLE = pd.DataFrame({"x": np.arange(8.0), "y": [1, 0, 5, 8, 17, 24, 37, 50]})
OFFSET = [0.0]


def power(table, exponent=(1,)):
    mean = numpyro.sample("a", dist.Normal(0, 10)) * table["x"].to_numpy() ** exponent[0] + OFFSET[0]
    numpyro.deterministic("wide", np.ones(100) * mean[1])
    numpyro.sample(
        "y", dist.Normal(mean, numpyro.param("noise", 1.0, constraint=dist.constraints.positive)), obs=table["y"]
    )


def lagged(table):
    mean = numpyro.sample("a", dist.Normal()) * table["y"].shift(1, fill_value=0).to_numpy()
    numpyro.sample("y", dist.Normal(mean, 5), obs=table["y"])


class Unsampled(dist.Distribution):
    support = dist.constraints.real

    def __init__(self, loc):
        self.loc = loc
        super().__init__()

    def log_prob(self, value):
        return -((value - self.loc) ** 2) / 200


def test_a_saved_program_predicts_the_same_or_refuses(tmp_path, monkeypatch):
    fit, new = gz.fit(Program(power, TABLE, exponent=np.array([2])), "map"), pd.DataFrame({"x": [8, np.nan], "y": 64.5})
    fit.save(tmp_path / "run.nc")
    predicted, draws = gz.load(tmp_path / "run.nc", program=power).predict(new), fit.draws()
    assert_allclose(predicted, fit.predict(new))
    assert_allclose(predicted["log_density"][0], dist.Normal(64 * draws["a"], draws["noise"]).log_prob(64.5))
    assert predicted.iloc[1].isna().all()
    assert_allclose(draws["wide"], draws["a"][0])
    assert "noise" in gz.Comparison([fit]).summary()["methods"]["map"]["posterior"]
    monkeypatch.setitem(globals(), "OFFSET", [3.0])
    with pytest.raises(gz.InputError, match="no longer gives"):
        gz.load(tmp_path / "run.nc", program=power)


def test_a_lag_predicts_one_step_and_refuses_more():
    fit = gz.fit(Program(lagged, TABLE), "map")
    assert fit.predict(pd.DataFrame({"x": [8]}))["mean"][0] == pytest.approx(
        50 * fit.draws()["a"][0], abs=4 * 5 / 4000**0.5
    )
    with pytest.raises(gz.InputError, match="reads its targets"):
        fit.predict(pd.DataFrame({"x": [8, 9]}))


def test_a_likelihood_that_cannot_be_simulated_still_saves(tmp_path):
    def program(table):
        numpyro.sample("y", Unsampled(numpyro.sample("a", dist.Normal(0, 100))), obs=table["y"])

    gz.fit(Program(program, TABLE)).save(tmp_path / "run.nc")
    assert gz.load(tmp_path / "run.nc").pointwise() is None
