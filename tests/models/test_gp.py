import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy import stats

import gausszoo as gz
from gausszoo.models import GP
from gausszoo.models.gp.kernels import SE, Matern32, Periodic, parse

FIXED = {"mean": 5.0, "se.sd": 1.5, "noise.sd": 0.2}


def se(a, b, lengthscale):
    return 1.5**2 * np.exp(-0.5 * np.subtract.outer(a, b) ** 2 / lengthscale**2)


def test_likelihood_is_the_multivariate_normal(series):
    x, y = series
    joint, _ = log_density(GP(x, y, priors=FIXED | {"se.lengthscale": "Gamma(2, 1)"}), (), {}, {"se.lengthscale": 1.3})
    truth = stats.multivariate_normal.logpdf(y - 5, cov=se(x, x, 1.3) + 0.04 * np.eye(30))
    assert_allclose(joint, truth + stats.gamma.logpdf(1.3, 2), atol=1e-6)


def test_mean_and_scale_integrate_to_a_student(series):
    x, y = series
    trace = log_density(GP(x, y), (), {}, {"se.lengthscale": 1.3, "se.snr": 1.5})[1]
    shape = (se(x, x, 1.3) + np.eye(30)) / (1.5**2 + 1) + 1
    assert_allclose(
        trace["y"]["fn"].log_prob(y + 0.1), stats.multivariate_t.logpdf(y + 0.1 - y.mean(), shape=y.var() * shape, df=2)
    )


@pytest.mark.parametrize("latent", [False, True])
def test_prediction_is_the_mixture_over_draws(series, latent):
    (x, y), new, lengthscales = series, np.linspace(-1, 12, 600), np.array([0.5, 3.0])
    parts = []
    for length in lengthscales:
        gain = np.linalg.solve(se(x, x, length) + 0.04 * np.eye(30), se(x, new, length))
        parts.append(
            stats.norm(5 + (y - 5) @ gain, np.sqrt(1.5**2 - np.sum(gain * se(x, new, length), 0) + 0.04 * (not latent)))
        )
    ours = GP(x, y, priors=FIXED).predict({"se.lengthscale": lengthscales}, new, None, latent)
    assert_allclose(ours["mean"], np.mean([part.mean() for part in parts], axis=0), atol=1e-6)
    assert_allclose(np.mean([part.cdf(ours["q05"]) for part in parts], axis=0), 0.05, atol=1e-6)


def test_leave_one_out_equals_refitting(series):
    (x, y), draws = series, {"se.lengthscale": np.array([1.3])}
    ours = GP(x, y, priors=FIXED).left_out(draws, np.array([0]))
    refit = GP(x[1:], y[1:], priors=FIXED).components(draws, x[:1, None], latent=False)
    assert_allclose([ours.loc, ours.scale], [refit.loc, refit.scale], rtol=1e-8)


def test_the_program_simulates_its_own_prior(series):
    x, y = series
    model = handlers.substitute(GP(x, y, priors=FIXED), {"se.lengthscale": 1.3})
    draws = handlers.trace(model).get_trace()["y"]["fn"].sample(np.array([0, 1], dtype=np.uint32), (20_000,))
    assert_allclose(np.cov(np.asarray(draws).T), se(x, x, 1.3) + 0.04 * np.eye(30), atol=5 * 2.3 * np.sqrt(2 / 20_000))


def test_dates_equal_numbers(rng):
    days = np.sort(rng.choice(2000, 40, replace=False))
    y = np.sin(2 * np.pi * days / 365.25) + 0.1 * rng.normal(size=40)
    dates = pd.Timestamp("2001-03-01") + pd.to_timedelta(days, "D")
    by_date = GP(dates, y, "periodic(period=1y) * se", conjugate=True)
    by_year = GP(xr.DataArray(days / 365.25, name="year"), y, "periodic(period=1) * se", conjugate=True)
    assert_allclose(by_date.reference().log_evidence, by_year.reference().log_evidence)
    with pytest.raises(gz.InputError, match="needs a unit"):
        GP(dates, y, "periodic(period=1)")


def test_objects_and_expressions_agree_and_survive_as_text():
    kernel = (SE("a", lengthscale=dist.Gamma(2.0, 1.0)) + Matern32(1)) * Periodic("a", period="1y")
    text = "(SE(a, lengthscale=gamma(2.0, 1.0)) + matern32(1)) * periodic(a, period=1y)"
    assert parse(text).text() == kernel.text() == parse(kernel.text()).text()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kernel": "__import__('os').getcwd()"}, "not allowed"),
        ({"kernel": "matern"}, "did you mean"),
        ({"kernel": "se +"}, "cannot read"),
        ({"kernel": "se(depth)"}, "unknown input column 'depth'"),
        ({"kernel": "se(lengthscale=-1)"}, "positive"),
        ({"priors": {"se.length": 1}}, "se.lengthscale"),
        ({"priors": {"se.sd": 1, "variance": 1}}, "use one kind"),
        ({"transform": "sqrt"}, "unknown transform"),
        ({"inducing": -3}, "inducing must be"),
    ],
)
def test_bad_settings_are_named(series, settings, cause):
    with pytest.raises(gz.InputError, match=cause):
        GP(*series, **settings)


def test_a_gp_with_nothing_unknown_fits_saves_and_reports(series, tmp_path):
    x, y = series
    comparison = gz.compare(GP(x, y, priors=FIXED | {"se.lengthscale": 1.3}), "auto")
    comparison["auto"].save(tmp_path / "run.nc")
    fit, k = gz.load(tmp_path / "run.nc"), se(x, x, 1.3) + 0.04 * np.eye(30)
    assert_allclose(fit.log_evidence.value, stats.multivariate_normal.logpdf(y - 5, cov=k), atol=1e-6)
    assert_allclose(fit.predict(x)["mean"], 5 + se(x, x, 1.3) @ np.linalg.solve(k, y - 5), atol=1e-6)
    assert "could not be drawn" not in comparison.report(tmp_path / "r.html").read_text(encoding="utf-8")
