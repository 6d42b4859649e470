"""A linear model with a Gaussian prior and an unknown overall scale."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import linalg

from gausszoo.data.observations import require_variation
from gausszoo.errors import InputError
from gausszoo.models.base import Draws, Reference
from gausszoo.models.checks import covariance_root, flag, number, vector
from gausszoo.models.tabular import Example, TabularModel, listed, observe
from gausszoo.numerics import Array
from gausszoo.numerics.conjugate import LinearGamma
from gausszoo.numerics.predictive import Predictive

_PRIOR_WIDTH = 10.0
"""The default prior sd of a coefficient, in sds of y per sd of its input."""


class LinearGaussian(TabularModel):
    """y = A f + b + noise: Bayesian linear regression, or a linear inverse problem.

        variance ~ InverseGamma(a0, b0)
        coefficients f ~ Normal(m0, variance · k0)
        y ~ Normal(A f + b, variance · Λ),   Λ = diag(scales) · noise_covariance · diag(scales)

    Args:
        x: (N, P), the matrix A.
        intercept: whether to add a last column of ones to A.
        offset: b, as one number, an array or the name of a column of x.
        scales: each row's relative noise sd, as an array or the name of a column of x.
        noise_covariance: (N, N), between the observed rows. New rows are independent of them.
        m0, k0: default: centred on a flat line through the data, and ten times as wide as the data.
        b0: default: the residual variance of least squares.
    """

    name = "linear-gaussian"
    example = Example("stackloss")
    column_settings = ("offset", "scales")

    def __init__(
        self,
        x: Any,
        y: Any = None,
        *,
        intercept: bool = True,
        offset: Any = 0.0,
        scales: Any = 1.0,
        noise_covariance: Any = None,
        m0: Any = None,
        k0: Any = None,
        a0: float = 0.5,
        b0: float | None = None,
    ) -> None:
        self.data, self.columns = observe(x, y, offset=offset, scales=scales)
        self.data.require_one_target()
        self.data.require_rows(1)
        self.intercept = flag("intercept", intercept)
        taken = [self.data.position(name) for name in self.columns.values() if isinstance(name, str)]
        self.inputs = [i for i in range(len(self.data.x_names)) if i not in taken]
        self.labels = [self.data.x_names[i] for i in self.inputs] + ["intercept"] * intercept
        self.design, self.offset, self.scales = self._parts(self.data.x)

        stacked = np.column_stack([self.design, self.data.y[:, 0] - self.offset])
        white, log_det = stacked / self.scales[:, None], 2 * np.log(self.scales).sum()
        self.noise_root = None
        if noise_covariance is not None:
            if len(noise_covariance) != len(self.data):
                raise InputError(f"noise_covariance needs a row for each of the {len(self.data)} complete rows")
            root = covariance_root("noise_covariance", noise_covariance, len(self.data))
            white, log_det = (
                linalg.solve_triangular(root, white, lower=True),
                log_det + 2 * np.log(np.diag(root)).sum(),
            )
            self.noise_root = self.scales[:, None] * root

        self.prior = self._prior(stacked[:, -1], white, m0, k0, number("a0", a0, above=0), b0)
        self.posterior, self.log_evidence = self.prior.update(white[:, :-1], white[:, -1], log_det)
        given = {"noise_covariance": noise_covariance, "m0": m0, "k0": k0, "a0": a0, "b0": b0, **self.columns}
        self.settings = {"intercept": self.intercept} | {name: listed(value) for name, value in given.items()}

    def __call__(self) -> None:
        prior, y = self.prior, self.data.y[:, 0]
        variance = numpyro.sample("variance", dist.InverseGamma(prior.a, prior.b))
        sd = jnp.sqrt(variance)
        f = numpyro.sample("coefficients", dist.MultivariateNormal(prior.m, scale_tril=sd * prior.root))
        loc = self.design @ f + self.offset
        if self.noise_root is None:
            with numpyro.plate("row", len(y)):
                numpyro.sample("y", dist.Normal(loc, sd * self.scales), obs=y)
        else:
            numpyro.sample("y", dist.MultivariateNormal(loc, scale_tril=sd * self.noise_root), obs=y)

    def reference(self) -> Reference:
        return Reference(self.posterior, self.log_evidence)

    def components(self, draws: Draws, x: Array, latent: bool) -> Predictive:
        design, offset, scales = self._parts(x)
        sd = np.sqrt(draws["variance"])[:, None] * scales * (not latent)
        return Predictive((draws["coefficients"] @ design.T + offset)[..., None], sd[..., None])

    def exact_predictive(self, x: Array, latent: bool) -> Predictive:
        design, offset, scales = self._parts(x)
        return self.posterior.predictive(design, offset, scales**2 * (not latent))

    def left_out(self, draws: Draws, rows: Array) -> Predictive:
        if self.noise_root is None:
            return super().left_out(draws, rows)
        y, precision = self.data.y[:, 0], linalg.cho_solve((self.noise_root, True), np.eye(len(self.data)))
        loc = y - (y - self.components(draws, self.data.x, False).loc[..., 0]) @ precision / np.diag(precision)
        sd = np.sqrt(draws["variance"][:, None] / np.diag(precision))
        return Predictive(loc[:, rows, None], sd[:, rows, None])

    def axes(self) -> dict[str, dict[str, list[str]]]:
        return {"coefficients": {"term": self.labels}}

    def priors(self) -> dict[str, str]:
        widths = np.linalg.norm(self.prior.root, axis=1)
        return {"variance": f"~ InverseGamma({self.prior.a:.4g}, {self.prior.b:.4g})"} | {
            f"coefficients[{label}]": f"~ Normal({m:.4g}, sd = {width:.4g} · sqrt(variance))"
            for label, m, width in zip(self.labels, self.prior.m, widths, strict=True)
        }

    def notes(self) -> list[str]:
        dates = [name for name, date in zip(self.data.x_names, self.data.dates, strict=True) if date]
        return super().notes() + [f"{name!r} counts days since 1970-01-01" for name in dates]

    def _parts(self, x: Array) -> tuple[Array, Array, Array]:
        """A, b and the noise scales of some rows."""
        offset, scales = (
            x[:, self.data.position(value)] if isinstance(value, str) else np.full(len(x), number(name, value))
            for name, value in self.columns.items()
        )
        if (scales <= 0).any():
            raise InputError(f"scales must be positive, and one is {scales.min():g}")
        return np.column_stack([x[:, self.inputs], np.ones((len(x), int(self.intercept)))]), offset, scales

    def _prior(self, y: Array, white: Array, m0: Any, k0: Any, a0: float, b0: float | None) -> LinearGamma:
        p = len(self.labels)
        m = np.append(np.zeros(len(self.inputs)), [y.mean()] * self.intercept) if m0 is None else m0
        if k0 is not None and b0 is not None:
            return LinearGamma(vector("m0", m, p), covariance_root("k0", k0, p), a0, number("b0", b0, above=0))
        self.data.require_rows(p + 1)
        require_variation(self.data.y_names, y[:, None])
        standardise = self._standardiser()
        design, target = white[:, :-1] @ standardise, white[:, -1]
        residual = target - design @ np.linalg.lstsq(design, target)[0]
        # The floor keeps the prior proper when the line passes through every point.
        noise = max(residual @ residual / (len(y) - p), 1e-20 * target.var())
        width = _PRIOR_WIDTH * (y.std() if self.intercept else np.sqrt(np.mean(y**2))) / np.sqrt(noise)
        root = width * standardise if k0 is None else covariance_root("k0", k0, p)
        return LinearGamma(vector("m0", m, p), root, a0, number("b0", noise if b0 is None else b0, above=0))

    def _standardiser(self) -> Array:
        """The lower-triangular map from coefficients of standardised inputs to those in the user's units."""
        x = self.data.x[:, self.inputs]
        if not self.intercept:
            require_variation(self.labels, np.vstack([x, np.zeros(x.shape[1])]))
            return np.diag(1 / np.sqrt(np.mean(x**2, axis=0)))
        require_variation(self.labels[:-1], x)
        matrix = np.diag(np.append(1 / x.std(axis=0), 1.0))
        matrix[-1, :-1] = -x.mean(axis=0) / x.std(axis=0)
        return matrix
