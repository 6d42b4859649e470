"""Predictive distributions: equal-weight mixtures with one Gaussian or Student-t component a draw."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from gausszoo.numerics import Array

_CAP = 30.0


@dataclass(frozen=True)
class Predictive:
    """A mixture of S components for M rows of T targets.

    Attributes:
        loc, scale: (S, M, T).
        df: degrees of freedom; infinite for Gaussian components.
        log: whether the Gaussian components describe log y. Every method answers for y itself.
        correlation: (S, T, T), between the targets of a row. None means independent.
    """

    loc: Array
    scale: Array
    df: float = np.inf
    log: bool = False
    correlation: Array | None = None

    @classmethod
    def joint(cls, mean: Array, covariance: Array, rows: int, df: float = np.inf) -> "Predictive":
        """The same (S, T) means and (S, T, T) scale matrices for every row."""
        sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        loc, scale = (np.repeat(part[:, None], rows, axis=1) for part in (mean, sd))
        return cls(loc, scale, df, correlation=covariance / (sd[:, :, None] * sd[:, None, :]))

    def moments(self) -> tuple[Array, Array]:
        """Mean and standard deviation, each (M, T).

        With an uncertain scale, the exponential of the mixture may have no moments at all. So no draw counts for more
        than 30 times the median draw, in mean or sd: a cap that is idle unless a few draws would decide the result.
        """
        mean, variance = self.loc, self.scale**2
        if self.log:
            logs = self.loc + variance / 2, 2 * self.loc + 2 * variance + np.log1p(-np.exp(-variance - 1e-15))
            caps = (np.median(part, axis=0) + power * np.log(_CAP) for part, power in zip(logs, (1, 2), strict=True))
            mean, variance = (np.exp(np.minimum(part, cap)) for part, cap in zip(logs, caps, strict=True))
        elif np.isfinite(self.df):
            variance = variance * (self.df / (self.df - 2) if self.df > 2 else np.inf)
        return mean.mean(axis=0), np.sqrt(variance.mean(axis=0) + mean.var(axis=0))

    def quantile(self, p: float) -> Array:
        """The mixture's own quantile, (M, T). It lies between those of the components."""
        gaussian = np.isinf(self.df)
        loc, scale = (part.reshape(len(part), -1) for part in (self.loc, self.scale))
        each = loc + scale * (special.ndtri(p) if gaussian else special.stdtrit(self.df, p))
        low, width = each.min(axis=0), np.ptp(each, axis=0)

        def excess(fraction: Array, index: Array) -> Array:
            with np.errstate(divide="ignore", invalid="ignore"):  # a latent value can have no spread
                z = np.nan_to_num((low[index] + fraction * width[index] - loc[:, index]) / scale[:, index])
            return (special.ndtr(z) if gaussian else special.stdtr(self.df, z)).mean(axis=0) - p

        root = find_root(excess, (0.0, 1.0), args=(np.arange(len(low)),), tolerances={"fatol": 1e-11})
        # The search finds no bracket only where the components agree to rounding.
        value = (low + np.where(root.success, root.x, 0.5) * width).reshape(self.loc.shape[1:])
        return np.exp(value) if self.log else value

    def component_log_density(self, y: Array) -> Array:
        """The log density of each row of the (M, T) array y under each component, (S, M)."""
        log_volume: Array = 0.0
        if self.log:
            impossible, y = y <= 0, np.log(np.where(y <= 0, 1.0, y))
            log_volume = np.where(impossible, np.inf, y).sum(axis=-1)
        z, t = (y - self.loc) / self.scale, y.shape[-1]
        log_volume = log_volume + np.log(self.scale).sum(axis=-1)
        if self.correlation is not None:
            factor = np.linalg.cholesky(self.correlation)
            z = z @ np.linalg.inv(factor).mT
            log_volume = log_volume + np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)[:, None]
        quadratic = np.sum(z**2, axis=-1)
        if np.isinf(self.df):
            return -0.5 * (quadratic + t * np.log(2 * np.pi)) - log_volume
        constant = special.gammaln((self.df + t) / 2) - special.gammaln(self.df / 2)
        tail = (self.df + t) * np.log1p(quadratic / self.df) + t * np.log(self.df * np.pi)
        return constant - 0.5 * tail - log_volume

    def log_density(self, y: Array) -> Array:
        """The log of the mixture's density at each row, (M,)."""
        return special.logsumexp(self.component_log_density(y), axis=0) - np.log(len(self.loc))

    def sample(self, rng: np.random.Generator) -> Array:
        """One draw from each component, (S, M, T)."""
        z = rng.normal(size=self.loc.shape)
        if self.correlation is not None:
            z = z @ np.linalg.cholesky(self.correlation).mT
        if np.isfinite(self.df):
            z = z / np.sqrt(rng.chisquare(self.df, size=(*z.shape[:2], 1)) / self.df)
        return np.exp(self.loc + self.scale * z) if self.log else self.loc + self.scale * z
