import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gausszoo as gz
from gausszoo.cli import main
from gausszoo.inference import MAP

CLEAN = "day,level\n2020-01-13,1.5\n2020-02-14,2.25\n2020-03-15,2\n2020-04-16,3.5\n2020-05-17,\n2020-06-18,4.75\n"
SAVED = (
    "Gauge readings\r\n\r\nDay;LEVEL\r\n13.01.2020;1,5\r\n14.02.2020;2,25\r\n;\r\n15.03.2020;2\r\n"
    "16.04.2020;3,5\r\n17.05.2020;\r\n18.06.2020;4,75\r\n"
)
PROGRAM = """
import numpyro, numpyro.distributions as dist

def line(table, noise=1.0):
    slope = numpyro.sample("slope", dist.Normal(0, 10))
    numpyro.sample("y", dist.Normal(slope * table["x"].to_numpy(), noise), obs=table["y"])

def broken(table):
    table["absent"]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"clean.csv": CLEAN, "saved.csv": SAVED, "own.py": PROGRAM}.items():
        Path(name).write_bytes(text.encode())


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(gz.Comparison, "report", lambda _, path: Path(path).write_text("report"))


def run(line):
    return main(line.split())


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def test_help_imports_no_heavy_library():
    code = "import sys; from gausszoo.cli import main; main(['--help']); print({'jax', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("set()\n")


def test_list_names_every_model_and_method(capsys):
    assert run("list") == 0
    words = capsys.readouterr().out.split()
    assert {*gz.models.MODELS, *gz.inference.METHODS} <= set(words)


def test_a_table_as_people_save_it_gives_the_same_fit_and_predictions(no_figures, capsys):
    results = []
    for name in ("clean", "saved"):
        assert run(f"fit gp {name}.csv --x day --y level --conjugate --out {name}") == 0
        assert "left out 1 row" in capsys.readouterr().err
        assert run(f"predict clean/auto.nc {name}.csv") == 0
        results.append((summary(name)["methods"]["auto"]["log_evidence"], capsys.readouterr().out.lower()))
    assert results[0] == results[1]
    assert results[0][1].startswith("day,level,mean,sd,q05,q50,q95,log_density\n2020-01-13,1.5,")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("x,y\n1,2\n2,oops\n3,4\n4,5\n", "fit gp t.csv", "'oops'"),
        ("x,y\n1,2\n2,inf\n3,4\n4,5\n", "fit gp t.csv", "infinite"),
        ("x,y\n1,2\n1,3\n1,4\n", "fit gp t.csv", "'x' is constant"),
        ("x,y\n1,2\n", "fit gp t.csv", "too few rows"),
        (CLEAN, "fit gp t.csv --y depth", "'depth'"),
        (CLEAN, "fit gp t.csv --colour red", "--colour"),
        (CLEAN, "fit gp t.csv --set depth=3", "'depth'"),
        (CLEAN, "fit gp t.csv --method nut", "did you mean 'nuts'"),
        (CLEAN, "fit gp t.csv --set nuts.draws=50", "this command runs auto"),
        (CLEAN, "fit gauss-gamma t.csv --kernel se", "no --kernel"),
        (CLEAN, "fit gp t.csv --kernel se+se+se --method exact", "Methods that can: nuts"),
        (CLEAN, "fit pg t.csv", "unknown model"),
        (CLEAN, "fit gp absent.csv", "absent.csv"),
        (CLEAN, "fit own.py:broken t.csv", "own.py line 9"),
        (CLEAN, "predict t.csv t.csv", "not a saved run"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(text, line, cause, capsys):
    Path("t.csv").write_text(text)
    assert run(line) != 0
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not list(Path().glob("results/*"))


def test_an_interrupt_damages_nothing_and_keeps_what_finished(no_figures, monkeypatch):
    assert run("fit gauss-gamma clean.csv --method exact --out run") == 0
    before = {path: path.read_bytes() for path in Path("run").iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MAP, "run", interrupt)
    assert run("compare gauss-gamma --methods exact,map --out run") == 130
    assert {path: path.read_bytes() for path in before} == before
    (kept,) = Path("run").glob("unfinished-*/exact.nc")
    assert len(gz.load(kept).model.data) == 100


@pytest.mark.slow
def test_own_program_from_fit_to_prediction_and_report(rng, capsys):
    x = rng.normal(size=20)
    y = 2 * x + 0.5 * rng.normal(size=20)
    pd.DataFrame({"x": x, "y": y}).to_csv("line.csv", index=False)
    assert run("compare own.py:line line.csv --methods exact,map --set noise=0.5 --set exact.draws=3000 --out run") == 0
    precision = x @ x / 0.25 + 0.01
    slope = summary("run")["methods"]["exact"]["posterior"]["slope"]
    assert_allclose(
        [slope["mean"], slope["sd"]], [x @ y / 0.25 / precision, precision**-0.5], atol=4 * slope["sd"] / 3000**0.5
    )

    Path("new.csv").write_text("x,mean\n2,=1+1\n")
    assert run("predict run/exact.nc new.csv") == 1
    assert "--program" in capsys.readouterr().err
    assert run("predict run/exact.nc new.csv --program own.py:line") == 0
    row = pd.read_csv(io.StringIO(capsys.readouterr().out)).iloc[0]
    assert row["input_mean"] == "'=1+1"
    assert abs(row["mean"] - 2 * slope["mean"]) < 4 * row["sd"] / 3000**0.5

    Path("own.py").unlink()
    assert run("report run/exact.nc run/map.nc --out again.html") == 0
    page = Path("again.html").read_text(encoding="utf-8")
    assert "LOO-PIT" in page and "could not be drawn" not in page
