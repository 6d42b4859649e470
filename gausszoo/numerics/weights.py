"""Importance weights: Pareto smoothing, effective sample size and resampling."""

import numpy as np
from scipy import special, stats

from gausszoo.numerics import Array


def normalise(log_weights: Array) -> Array:
    """Weights that sum to one."""
    return special.softmax(log_weights)


def kish(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Mean and standard deviation of the columns of `values` under normalised weights."""
    mean = weights @ values
    return mean, np.sqrt(weights @ (values - mean) ** 2)


def resample(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Indices of n equal-weight draws, by systematic resampling, in random order."""
    total = np.cumsum(weights)
    return rng.permutation(np.searchsorted(total, (np.arange(n) + rng.random()) / n * total[-1]))


def _fit_pareto(excess: Array) -> tuple[float, float]:
    """Shape and scale of a generalised Pareto distribution (Zhang and Stephens, 2009); `excess` ascends."""
    n = len(excess)
    m = 30 + int(np.sqrt(n))
    theta = 1 / excess[-1] + (1 - np.sqrt(m / (np.arange(m) + 0.5))) / (3 * excess[int(n / 4 + 0.5) - 1])
    shapes = np.log1p(-theta[:, None] * excess).mean(axis=1)
    best = special.softmax(n * (np.log(-theta / shapes) - shapes - 1)) @ theta
    shape = np.log1p(-best * excess).mean()
    return (n * shape + 5) / (n + 10), -shape / best  # ten pseudo-observations pull the shape towards 0.5


def pareto_smooth(log_weights: Array) -> tuple[Array, float]:
    """Log weights with their tail smoothed, on their original scale, and the tail's shape k.

    Follows Vehtari, Simpson, Gelman, Yao and Gabry (2024). Above k = 0.7 the weights cannot be trusted.
    """
    size = int(np.ceil(min(len(log_weights) / 5, 3 * np.sqrt(len(log_weights)))))
    order = np.argsort(log_weights)[-size - 1 :]
    top = log_weights[order[-1]]
    if size < 5 or not np.isfinite(top):
        return log_weights, np.inf
    cutoff = np.exp(log_weights[order[0]] - top)
    excess = np.exp(log_weights[order[1:]] - top) - cutoff
    if excess[int(size / 4 + 0.5) - 1] <= 1e-12:
        # Either the largest weights are all equal, or a handful of them hold everything.
        return log_weights, 0.0 if cutoff > 0.5 else np.inf
    k, scale = _fit_pareto(excess)
    tail = cutoff + stats.genpareto.ppf((np.arange(size) + 0.5) / size, k, scale=scale)
    smoothed = log_weights.copy()
    smoothed[order[1:]] = top + np.minimum(np.log(tail), 0.0)
    return smoothed, float(k)
