"""Default priors, from the spacing and range of the data. They move with its units and origin."""

from functools import cached_property
from typing import Any

import numpy as np
import numpyro.distributions as dist
from scipy.spatial import KDTree

from gausszoo.numerics import Array


class InputScales:
    """The spacing and range of some (N, D) input columns."""

    def __init__(self, x: Array, isotropic: bool) -> None:
        self.x, self.isotropic = x, isotropic
        # Columns that share one lengthscale share their unit.
        self.range = np.full(x.shape[1], np.ptp(x, axis=0).max()) if isotropic else np.ptp(x, axis=0)

    @cached_property
    def spacing(self) -> Array:
        """The median distance from a point to its nearest neighbour, in the units of each column."""
        points = np.unique((self.x - self.x.min(axis=0)) / self.range, axis=0)
        distances = KDTree(points).query(points[:: 1 + len(points) // 5000], k=2)[0][:, 1]
        # Near-duplicates, such as replicates a second apart, say nothing about the sampling interval.
        return max(np.median(distances), 0.1 / len(points)) * self.range

    def default(self, role: str) -> Any:
        """The default for a hyperparameter: a prior with one entry a column, or a fixed value."""
        d = self.x.shape[1]
        first = 0 if self.isotropic or d == 1 else slice(None)
        match role:
            case "length":
                # 95% between the spacing and well beyond the range, further with more inputs, so that an
                # input can be switched off.
                low, high = np.log(self.spacing[first]), np.log(4 * d * self.range[first])
                return dist.LogNormal((low + high) / 2, (high - low) / 4)
            case "period":
                gaps = np.array([np.median(np.diff(np.unique(column))) for column in self.x.T])
                return dist.LogUniform(2 * gaps[first], np.maximum(self.range, 4 * gaps)[first])
            case "spread":
                return np.sqrt(d * (self.x.var(axis=0).mean() if self.isotropic else self.x.var(axis=0)[first]))
            case "shape":
                return dist.LogNormal(0.0, 0.75)
            case _:
                return dist.LogNormal(np.log(2.0), 1.0)


def signal_to_noise() -> Any:
    """95% between 0.06 and 430."""
    return dist.LogNormal(np.log(5.0), 2.25)


def amplitude(y: Array, white: bool) -> Any:
    """For a term's sd, where other sizes are given in the units of y."""
    return dist.LogNormal(np.log(y.std() / 5), 2.0) if white else dist.LogNormal(np.log(y.std()), 1.5)


def total_variance(y: Array) -> Any:
    """Rarely below a fifth of the variance of y, with a heavy tail for trends that outrun the data."""
    return dist.InverseGamma(1.0, y.var())


def strong_periods(x: Array, y: Array, low: float, high: float, count: int = 4) -> list[float]:
    """The periods between `low` and `high` of the highest peaks in the periodogram of y, less a cubic trend.

    A peak is about 1/range wide in frequency. The scan takes four steps to that, from long periods down, as far
    as a second or two of work reaches.
    """
    first = np.argsort(x, kind="stable")[:3000]
    x, y = x[first], y[first]
    if len(np.unique(x)) < 5:
        return []
    residual, step = y - np.polynomial.Polynomial.fit(x, y, 3)(x), 1 / (4 * np.ptp(x))
    frequencies = 1 / high + step * np.arange(1, min((1 / low - 1 / high) / step, 4e7 / len(x), 1e5))
    blocks = np.array_split(frequencies, 1 + len(frequencies) // 500)
    power = np.concatenate([np.abs(np.exp(2j * np.pi * np.outer(block, x)) @ residual) for block in blocks])
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    return list(1 / frequencies[peaks[np.argsort(-power[peaks])[:count]]])
