import copy
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gausszoo as gz
from gausszoo.analysis.loo import LeaveOneOut
from gausszoo.inference import NUTS, Nested
from gausszoo.models import GP, GaussGamma, GaussInverseWishart

Y = np.random.default_rng(0).normal(3, 2, 25)


def shifted(fit, sds):
    other = copy.copy(fit)
    other.datatree = fit.datatree.copy(deep=True)
    other.datatree["posterior"]["mean"] = fit.posterior["mean"] + sds * fit.posterior["mean"].std()
    return other


def as_chains(fit):
    fit.kind, fit.method = "markov", "nuts"
    return fit


def test_disagreement_with_the_exact_answer_fails_a_run_that_passed_alone():
    exact, honest = (gz.fit(GaussGamma(Y), "exact", seed=seed) for seed in (0, 1))
    comparison = gz.Comparison([as_chains(shifted(honest, 1.0)), exact, as_chains(honest)])
    assert comparison.verdicts == {"nuts": "fail", "exact": "pass", "nuts-2": "pass"}
    assert comparison.accuracy["mean_error"].sel(run="nuts", variable="mean") == pytest.approx(1, abs=0.1)


def test_without_the_truth_both_sides_of_a_disagreement_are_warned():
    fit = as_chains(gz.fit(GaussGamma(Y), "exact"))
    comparison = gz.Comparison([fit, shifted(fit, 1.0)])
    assert set(comparison.verdicts.values()) == {"warn"} and not comparison.exact


def test_one_failing_method_costs_no_other(monkeypatch):
    monkeypatch.setattr(Nested, "run", lambda *_: 1 / 0)
    summary = gz.compare(GaussGamma(Y), ["nested", "exact"]).summary()
    json.dumps(summary, allow_nan=False)
    assert summary["methods"]["exact"]["verdict"] == "pass"
    assert summary["methods"]["nested"]["verdict"] == "fail"
    assert "ZeroDivisionError" in summary["methods"]["nested"]["problems"][0]


def test_runs_of_different_data_are_not_compared():
    with pytest.raises(gz.InputError, match="differ in model"):
        gz.Comparison([gz.fit(GaussGamma(Y)), gz.fit(GaussGamma(Y + 1))])


def test_leave_one_out_matches_refits():
    prior = {"mu0": 0.0, "b0": 1.0}
    whole = GaussGamma(Y, **prior)
    refits = [whole.log_evidence - GaussGamma(np.delete(Y, i), **prior).log_evidence for i in range(len(Y))]
    terms = gz.fit(whole).pointwise()
    error = terms["log_density"].std("draw").to_numpy() / np.sqrt(terms.sizes["draw"])
    assert_allclose((LeaveOneOut.of(terms).elpd - refits) / error, 0, atol=5)


@pytest.mark.slow
def test_report_draws_every_figure_and_keeps_text_as_text(series, tmp_path):
    table = pd.DataFrame({"<script>alert(1)</script>": series[0], r"cost in $\x$ / day": series[1]})
    comparison = gz.compare(GP.from_table(table), ["exact", NUTS(draws=100), "map", "svi"])
    page = comparison.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "could not be drawn" not in page and page.count("<img") >= 11
    assert "<script" not in page and "&lt;script&gt;" in page and "://" not in page
    assert "Believe exact" in page and "Traces of nuts" in page and "Traces of exact" not in page


@pytest.mark.slow
def test_report_of_matrices_with_awkward_column_names(rng, tmp_path):
    table = pd.DataFrame(rng.normal(size=(30, 3)), columns=["draw", "row", "a/b $"])
    page = gz.compare(GaussInverseWishart(table), "exact").report(tmp_path / "r.html").read_text(encoding="utf-8")
    assert "could not be drawn" not in page and "covariance[a/b $, draw]" in page


def test_quadrature_that_missed_mass_is_not_believed():
    missed, sampled = (gz.fit(GaussGamma(Y), "exact", seed=seed) for seed in (0, 1))
    missed.log_evidence = missed.log_evidence._replace(value=sampled.log_evidence.value - 50, error=1e-4)
    assert gz.Comparison([missed, as_chains(sampled)]).verdicts == {"exact": "fail", "nuts": "pass"}
