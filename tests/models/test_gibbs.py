import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import stats

import gausszoo as gz
from gausszoo.inference.target import Target
from gausszoo.models import GP, GibbsGP
from gausszoo.numerics import kernels
from gausszoo.numerics.basis import Basis

RNG = np.random.default_rng(5)
X = RNG.uniform(0, [10, 300], (40, 2))
Y = np.sin(X[:, 0]) + 0.1 * RNG.normal(size=40)


def likelihood(model, values):
    site = log_density(model, (), {}, values)[1]["y"]
    return site["fn"].log_prob(site["value"])


def random_draw(model):
    draws = Target(GP.explicit(model)).prior_draws(np.random.default_rng(1), 1)
    return draws, {name: value[0] for name, value in draws.items()}


@given(st.sampled_from(list(kernels.PROFILES)), st.integers(0, 1000))
def test_kernel_is_positive_definite_for_any_field(form, seed):
    rng = np.random.default_rng(seed)
    x, stretch, amplitude = rng.normal(size=(2, 25)), 1.5 * rng.normal(size=(2, 25)), rng.normal(size=25)
    a = kernels.Local(x[:, :, None], stretch[:, :, None], amplitude[:, None])
    b = kernels.Local(x[:, None], stretch[:, None], amplitude[None])
    matrix = kernels.gibbs(a, b, np.ones(2), kernels.PROFILES[form])
    assert_allclose(np.diag(matrix), np.exp(2 * amplitude))
    assert np.linalg.eigvalsh(matrix).min() > -1e-10


@pytest.mark.parametrize("form", ["matern32", "matern52"])
def test_profile_derivatives(form):
    profile, squared = kernels.PROFILES[form], np.array([0.01, 0.7, 9.0])
    assert_allclose(
        jax.vmap(jax.grad(profile))(squared), (profile(squared + 1e-7) - profile(squared - 1e-7)) / 2e-7, atol=1e-7
    )


@pytest.mark.parametrize("form", ["se", "matern32"])
def test_constant_fields_give_the_stationary_gp(form):
    model = GibbsGP(X, Y, f"{form} + linear")
    values = {
        name: np.zeros(h.value.shape()) + 0.4 * name.endswith("spread")
        for h in model.hyper.kernel
        if "_field" in (name := h.name)
    }
    shared = {"lengthscale": np.array([2.0, 90.0]), "snr": 3.0}
    ours = likelihood(model, values | {f"gibbs.{k}": v for k, v in shared.items()} | {"linear.snr": 0.5})
    theirs = likelihood(
        GP(X, Y, f"{form} + linear"), {f"{form}.{k}": v for k, v in shared.items()} | {"linear.snr": 0.5}
    )
    assert_allclose(ours, theirs, rtol=1e-12)


def test_likelihood_is_the_textbook_formula_of_the_reported_fields():
    model = GibbsGP(X, Y, "se")
    draws, point = random_draw(model)
    *lengths, amplitude, noise = (value[0] for value in model.fields(draws, X).values())
    matrix = np.outer(amplitude, amplitude)
    for x, own in zip(X.T, lengths, strict=True):
        total = np.add.outer(own**2, own**2)
        matrix *= np.sqrt(2 * np.outer(own, own) / total) * np.exp(-(np.subtract.outer(x, x) ** 2) / total)
    assert np.ptp(np.log(lengths[0] / lengths[1])) > 0.1
    assert_allclose(model.kernel_matrix(draws, X)[0], matrix, atol=1e-12)
    assert_allclose(
        likelihood(GP.explicit(model), point),
        stats.multivariate_normal.logpdf(Y - point["mean"], cov=matrix + np.diag(noise**2)),
    )


def test_isotropic_inputs_share_one_field():
    model = GibbsGP(X, Y, "gibbs(isotropic=true)", basis=4)
    first, second, *_ = model.fields(random_draw(model)[0], X).values()
    assert_allclose(first, second)
    assert np.ptp(first) > 0


def test_a_field_keeps_its_uncertainty_far_from_the_data():
    x = np.linspace(0, 1, 50)[:, None]
    basis = Basis.of(x, np.array([0.2]), 12)
    assert not basis(x)[:, -1].any()
    assert_allclose(basis(x).mean(axis=0), 0, atol=1e-9)
    variance = np.sum(basis(np.array([[0.5], [1.2], [5.0]])) ** 2, axis=1)
    assert 0.4 < variance[0] < variance[1] and 1 < variance[2] < 1.5


def test_conjugate_case_at_a_frozen_field_in_any_units_and_row_order():
    frozen = {"lengthscale_field.weights": RNG.normal(size=(2, 7)).tolist(), "noise_field.weights": 1.0}
    model = GibbsGP(X, Y, basis=6, priors=frozen, conjugate=True)
    posterior, evidence = model.reference()
    assert_allclose(log_density(model, (), {}, posterior.mode)[0] - posterior.log_density(posterior.mode), evidence)
    assert abs(evidence - GP(X, Y, "matern32", conjugate=True).reference().log_evidence) > 0.1
    moved = GibbsGP(X[::-1] * [1e-4, 1e5] + 3, 1000 * Y[::-1], basis=6, priors=frozen, conjugate=True)
    assert_allclose(moved.reference().log_evidence + 40 * np.log(1000), evidence, atol=1e-6)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: GP(X, Y, "gibbs"), "gibbs-gp"),
        (lambda: GibbsGP(X, Y, "gibbs + gibbs"), "exactly one"),
        (lambda: GibbsGP(X, Y, "gibbs(form=rq)"), "unknown form"),
        (lambda: GibbsGP(X, Y, vary="nose"), "did you mean 'noise'"),
        (lambda: GibbsGP(X, Y, priors={"noise_field.weights": [1, 2]}), "noise_field.weights must be"),
    ],
)
def test_bad_settings_are_named(build, cause):
    with pytest.raises(gz.InputError, match=cause):
        build()


@pytest.mark.slow
def test_growing_noise_is_found_reported_and_saved(rng, tmp_path):
    x = rng.uniform(0, 1, 90)
    noise = 0.03 * 20**x
    comparison = gz.compare(GibbsGP(x, np.sin(6 * x) + noise * rng.normal(size=90), basis=8), "auto")
    fit, new = comparison["auto"], np.array([0.1, 0.5, 0.9])
    # Chains are chaotic, so another processor may see a stray divergence among their 12,000 steps.
    assert fit.details["used"] == "nuts" and fit.details["r_hat"] < 1.01 and fit.details["divergences"] < 10, fit
    fields = fit.fields(new)
    assert (
        abs(np.log(fields["noise_q50"] / (0.03 * 20**new))) < np.log(fields["noise_q95"] / fields["noise_q05"])
    ).all()
    fit.save(tmp_path / "run.nc")
    assert_allclose(gz.load(tmp_path / "run.nc").predict(new), fit.predict(new), rtol=1e-12)
    page = comparison.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The kernel matrix" in page and "could not be drawn" not in page


@pytest.mark.slow
def test_space_time_with_inducing_points_draws_its_maps(rng, tmp_path):
    table = pd.DataFrame(rng.uniform(0, 3, (300, 3)), columns=["lon", "lat", "time"])
    table["y"] = np.sin(table["lon"] ** 2) * np.cos(2 * np.pi * table["time"]) + 0.1 * rng.normal(size=300)
    model = GibbsGP.from_table(table, kernel="gibbs(lon, lat) * periodic(time, period=1)", basis=5, inducing=80)
    comparison = gz.compare(model, "map")
    assert np.std(comparison["map"].predict(table)["mean"] - table["y"]) < 0.2
    page = comparison.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The fields" in page and "80 inducing points" in page and "could not be drawn" not in page
