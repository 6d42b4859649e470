import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import gausszoo as gz
from gausszoo.models import GP, MODELS, GaussGamma


@pytest.mark.parametrize("name", MODELS)
def test_a_run_comes_back_whole(name, tmp_path):
    kind, table = MODELS[name], gz.example(MODELS[name].example.table)
    settings = {"conjugate": True} if "conjugate" in kind.setting_names() else {}
    fit = gz.fit(kind.from_table(table, **settings), "exact", draws=500)
    fit.save(tmp_path / "run.nc")
    back = gz.load(tmp_path / "run.nc")
    xr.testing.assert_equal(back.datatree, fit.datatree)
    assert (back.log_evidence, back.provenance, back.verdict) == (fit.log_evidence, fit.provenance, "pass")
    assert_array_equal(back.predict(table.head(3)), fit.predict(table.head(3)))


@pytest.mark.slow
def test_a_new_process_predicts_the_same_numbers(series, tmp_path):
    mixed = dist.MixtureSameFamily(dist.Categorical(np.full(2, 0.5)), dist.LogNormal(np.array([0.0, 1.0]), 1.0))
    fit = gz.fit(GP(*series, priors={"se.lengthscale": mixed}, transform="log"), "importance", ess=500)
    fit.save(tmp_path / "run.nc")
    (tmp_path / "new.csv").write_text("x,y\n1.5,6\n11,\n")
    command = [sys.executable, "-m", "gausszoo", "predict", "run.nc", "new.csv"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert_allclose(pd.read_csv(io.StringIO(output)).iloc[:, 2:], fit.predict([1.5, 11], [6, np.nan]), rtol=1e-12)


@pytest.mark.slow
def test_a_seed_fixes_the_run(series):
    first, again, other = (gz.fit(GP(*series), "importance", ess=500, seed=s).draws()["mean"] for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    fit, path = gz.fit(GaussGamma([1.0, 2.0, 4.0])), tmp_path / "run.nc"
    fit.save(path)
    before = path.read_bytes()

    def full_disk(self, target, **_):
        target.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(xr.DataTree, "to_netcdf", full_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]

    path.write_bytes(before[:3000])
    with pytest.raises(gz.InputError, match="damaged"):
        gz.load(path)


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("saved/*/*.nc")), ids=lambda path: path.stem)
def test_runs_of_every_released_format_still_predict_the_same(path):
    table = gz.read_table(path.with_suffix(".csv")).frame()
    predicted = gz.load(path).predict(table)
    assert_allclose(predicted, table[predicted.columns], rtol=1e-7)
