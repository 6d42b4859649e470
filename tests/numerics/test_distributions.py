"""Unit-cube maps, predictive mixtures, weights and chain diagnostics."""

import arviz_stats.base
import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from numpyro.distributions.transforms import biject_to
from scipy import stats

from gausszoo.numerics import convergence, weights
from gausszoo.numerics.predictive import Predictive
from gausszoo.numerics.quantiles import quantile

W = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 0.5]])
PRIORS = {
    "gamma": lambda: dist.Gamma(2.5, 3.0),
    "inverse-gamma": lambda: dist.InverseGamma(3.0, 2.0).expand([2]).to_event(),
    "beta": lambda: dist.Beta(0.7, 2.0),
    "student": lambda: dist.StudentT(3.0, 1.0, 2.0),
    "truncated": lambda: dist.TruncatedNormal(1.0, 2.0, low=0.0),
    "normal": lambda: dist.MultivariateNormal(np.arange(3.0), W),
    "dirichlet": lambda: dist.Dirichlet(np.array([0.5, 2.0, 4.0])),
    "lkj": lambda: dist.LKJCholesky(3, 1.5),
    "wishart": lambda: dist.Wishart(5.0, scale_matrix=W),
    "inverse-wishart": lambda: dist.InverseWishart(5.0, scale_matrix=W),
}


@pytest.mark.parametrize("name", PRIORS)
def test_uniforms_become_draws_of_the_prior(name, rng):
    prior, n = PRIORS[name](), 4000
    u = rng.random((n, *biject_to(prior.support).inverse_shape(prior.shape())))
    ours = np.reshape(jax.jit(jax.vmap(lambda row: quantile(prior, row)))(u), (n, -1))
    theirs = np.reshape(jax.jit(lambda key: prior.sample(key, (n,)))(jax.random.key(0)), (n, -1))
    mix = rng.normal(size=ours.shape[1])
    ours, theirs = (np.column_stack([each, each @ mix]).round(12) for each in (ours, theirs))
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-4


@given(st.floats(-50, 50), st.floats(0.01, 10), st.sampled_from([3.0, np.inf]), st.floats(0.01, 0.99))
def test_mixture_quantile_inverts_its_distribution_function(shift, scale, df, p):
    loc, sd = np.array([0.0, shift]), np.array([1.0, scale])
    value = Predictive(loc[:, None, None], sd[:, None, None], df).quantile(p).item()
    assert_allclose(stats.t.cdf(value, df, loc, sd).mean(), p, atol=1e-8)


def test_log_normal_mixture_answers_for_the_target_itself():
    mixture = Predictive(np.array([[[0.0]], [[1.0]]]), np.array([[[0.3]], [[0.5]]]), log=True)
    parts = [stats.lognorm(0.3), stats.lognorm(0.5, scale=np.e)]
    mean, sd = mixture.moments()
    assert_allclose(mean, np.mean([part.mean() for part in parts]))
    assert_allclose(sd**2 + mean**2, np.mean([part.moment(2) for part in parts]))
    assert_allclose(mixture.log_density(np.array([[2.0]])), np.log(np.mean([part.pdf(2.0) for part in parts])))
    assert mixture.log_density(np.array([[-1.0]])) == -np.inf


def test_one_wild_draw_does_not_decide_a_log_normal_mean():
    scale = np.append(np.full(999, 0.1), 30.0)[:, None, None]
    mean, sd = Predictive(0 * scale, scale, log=True).moments()
    assert 1 < mean.item() < 1.05 and sd.item() < 1.1


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.0])
def test_pareto_shape_is_recovered(shape, rng):
    n = 200_000
    _, k = weights.pareto_smooth(np.log(stats.genpareto.rvs(shape, size=n, random_state=rng)))
    assert abs(k - shape) < 4 * (1 + shape) / np.sqrt(3 * np.sqrt(n))


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=20))
def test_resampling_gives_each_weight_its_share(raw):
    mass = np.array(raw) / sum(raw)
    counts = np.bincount(weights.resample(mass, 100, np.random.default_rng(0)), minlength=len(raw))
    assert np.abs(counts - 100 * mass).max() < 1 + 1e-9


def test_chain_diagnostics_match_arviz(rng):
    draws = rng.normal(size=(4, 1000))
    for i in range(1, 1000):
        draws[:, i] += 0.7 * draws[:, i - 1]
    draws[0] += 0.3
    arviz = arviz_stats.base.array_stats
    assert_allclose(convergence.r_hat(draws[..., None]), arviz.rhat(draws), rtol=1e-3)
    assert_allclose(convergence.ess(draws[..., None]), arviz.ess(draws), rtol=0.25)
