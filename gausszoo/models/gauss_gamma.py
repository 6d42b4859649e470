"""Unknown mean and variance."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from gausszoo.data.observations import Observations, require_variation
from gausszoo.errors import InputError
from gausszoo.models.base import Draws, Reference
from gausszoo.models.checks import number
from gausszoo.models.tabular import Example, TabularModel, observe
from gausszoo.numerics import Array, conjugate
from gausszoo.numerics.predictive import Predictive


class GaussGamma(TabularModel):
    """Unknown mean and variance.

        variance ~ InverseGamma(a0, b0)
        mean ~ Normal(mu0, variance / lambda0)
        y_i = s_i · Normal(mean, variance)

    Args:
        y: the observations.
        scales: the known s_i, as an array or, from a table, the name of a column. Default: all 1.
        mu0: default: the sample mean.
        b0: default: the sample variance.
    """

    name = "gauss-gamma"
    example = Example("nile")
    has_inputs = False
    column_settings = ("scales",)

    def __init__(
        self,
        y: Any,
        *,
        scales: Any = None,
        mu0: float | None = None,
        lambda0: float = 0.01,
        a0: float = 0.5,
        b0: float | None = None,
    ) -> None:
        if scales is not None and not isinstance(scales, str) and not np.ndim(scales):
            raise InputError("scales must have one value for each row, or name a column")
        self.data, columns = observe(y if isinstance(y, Observations) else None, y, scales=scales)
        self.data.require_one_target()
        self.scales = self._scales(self.data.x)
        unscaled = self.data.y / self.scales[:, None]
        self.data.require_rows(1)
        if b0 is None:
            self.data.require_rows(2)
            require_variation(self.data.y_names, unscaled)
        self.prior = conjugate.GaussGamma(
            number("mu0", unscaled.mean() if mu0 is None else mu0),
            number("lambda0", lambda0, above=0),
            number("a0", a0, above=0),
            number("b0", unscaled.var(ddof=1) if b0 is None else b0, above=0),
        )
        self.settings = columns | _as_settings(self.prior)
        self.posterior, self.log_evidence = self.prior.update(self.data.y[:, 0], self.scales)

    def __call__(self) -> None:
        prior, s = self.prior, self.scales
        variance = numpyro.sample("variance", dist.InverseGamma(prior.a, prior.b))
        mean = numpyro.sample("mean", dist.Normal(prior.mu, jnp.sqrt(variance / prior.lam)))
        with numpyro.plate("row", len(self.data)):
            numpyro.sample("y", dist.Normal(s * mean, np.abs(s) * jnp.sqrt(variance)), obs=self.data.y[:, 0])

    def reference(self) -> Reference:
        return Reference(self.posterior, self.log_evidence)

    def update(self, y: Any, scales: Any = None) -> "GaussGamma":
        """The model of a further batch, whose prior is this model's posterior. Log evidences add up."""
        return GaussGamma(y, scales=scales, **_as_settings(self.posterior))

    def components(self, draws: Draws, x: Array, latent: bool) -> Predictive:
        s = self._scales(x)[None, :, None]
        sd = np.sqrt(draws["variance"])[:, None, None] * (not latent)
        return Predictive(s * draws["mean"][:, None, None], np.abs(s) * sd)

    def exact_predictive(self, x: Array, latent: bool) -> Predictive:
        return self.posterior.predictive(self._scales(x), latent)

    def priors(self) -> dict[str, str]:
        return {
            "variance": f"~ InverseGamma({self.prior.a:.4g}, {self.prior.b:.4g})",
            "mean": f"~ Normal({self.prior.mu:.6g}, sd = sqrt(variance / {self.prior.lam:.4g}))",
        }

    def _scales(self, x: Array) -> Array:
        if (x == 0).any():
            raise InputError(f"column {self.data.x_names[0]!r} has a zero; a scale cannot be zero")
        return x[:, 0] if x.shape[1] else np.ones(len(x))


def _as_settings(prior: conjugate.GaussGamma) -> dict[str, Any]:
    return {"mu0": prior.mu, "lambda0": prior.lam, "a0": prior.a, "b0": prior.b}
