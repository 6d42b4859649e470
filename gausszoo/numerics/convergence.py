"""Rank-normalised R-hat and effective sample size (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021).

Every function takes draws of shape (chain, draw, variable) and answers for each variable.
"""

import numpy as np
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy import special, stats

from gausszoo.numerics import Array


def _split(draws: Array) -> Array:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: Array) -> Array:
    ranks = stats.rankdata(draws.reshape(-1, draws.shape[-1]), axis=0)
    return special.ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def r_hat(draws: Array) -> Array:
    """The worse of the R-hats for location and for spread; infinite for chains that never moved."""
    halves = _split(draws)
    folded = np.abs(halves - np.median(halves, axis=(0, 1)))
    with np.errstate(all="ignore"):
        worst = np.maximum(gelman_rubin(_normal_scores(halves)), gelman_rubin(_normal_scores(folded)))
    return np.where(np.isnan(worst), np.inf, worst)


def ess(draws: Array) -> Array:
    """The smaller of the bulk and tail effective sample sizes, and never more than the number of draws."""
    halves, total = _split(draws), draws.shape[0] * draws.shape[1]
    tails = [(halves <= q).astype(float) for q in np.quantile(halves, [0.05, 0.95], axis=(0, 1))]
    with np.errstate(all="ignore"):
        sizes = np.array([effective_sample_size(series) for series in (_normal_scores(halves), *tails)])
    # Strongly antithetic chains give a negative estimate.
    return np.nan_to_num(np.where(sizes < 0, total, sizes), nan=1.0).min(axis=0).clip(1, total)
