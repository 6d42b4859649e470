"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017)."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from gausszoo.numerics import Array, weights


@dataclass(frozen=True)
class LeaveOneOut:
    """How each of N rows of T targets is predicted from the others.

    Attributes:
        elpd: (N,) log predictive densities.
        pareto_k: (N,); above 0.7 that row's figures are unreliable.
        pit: (N, T), the predictive probability below the observed value. Uniform if the model is calibrated.
        low, median, high: (N, T), the 5%, 50% and 95% predictive quantiles.
    """

    elpd: Array
    pareto_k: Array
    pit: Array
    low: Array
    median: Array
    high: Array

    @classmethod
    def of(cls, terms: xr.Dataset) -> "LeaveOneOut":
        """From `Fit.pointwise()`."""
        log_density, replicates, observed = (terms[k].to_numpy() for k in ("log_density", "replicates", "observed"))
        smoothed = [weights.pareto_smooth(-column) for column in log_density.T]
        log_weights = np.column_stack([column - logsumexp(column) for column, _ in smoothed])
        mass = np.broadcast_to(np.exp(log_weights)[..., None], replicates.shape)
        # Ties, which counts have, are split at random.
        tie = np.random.default_rng(0).random(observed.shape)
        pit = np.sum(mass * ((replicates < observed) + tie * (replicates == observed)), axis=0)
        bands = np.quantile(replicates, [0.05, 0.5, 0.95], axis=0, weights=mass, method="inverted_cdf")
        return cls(logsumexp(log_weights + log_density, axis=0), np.array([k for _, k in smoothed]), pit, *bands)

    @property
    def total(self) -> tuple[float, float]:
        """The summed log predictive density and its standard error."""
        return float(self.elpd.sum()), float(np.sqrt(len(self.elpd)) * self.elpd.std())

    @property
    def coverage(self) -> float:
        """The share of values inside their 90% interval."""
        return float(np.mean(np.abs(self.pit - 0.5) < 0.45))

    @property
    def miscalibrated(self) -> bool:
        """Whether the coverage is off by more than three points and three binomial errors."""
        return abs(self.coverage - 0.9) > max(0.03, 3 * np.sqrt(0.09 / len(self.pit)))
