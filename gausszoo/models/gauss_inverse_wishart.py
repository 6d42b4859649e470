"""Unknown mean vector and covariance matrix."""

from typing import Any

import numpy as np
import numpyro
import numpyro.distributions as dist

from gausszoo.data.observations import Observations, require_variation
from gausszoo.models.base import Draws, Reference
from gausszoo.models.checks import covariance_root, number, vector
from gausszoo.models.tabular import Example, TabularModel, listed, observe
from gausszoo.numerics import Array, conjugate
from gausszoo.numerics.predictive import Predictive


class GaussInverseWishart(TabularModel):
    """Unknown mean vector and covariance matrix of M columns.

        covariance ~ InverseWishart(w0, nu0)
        mean ~ Normal(mu0, covariance / lambda0)
        y_i ~ Normal(mean, covariance)

    Args:
        y: (N, M) observations.
        mu0: default: the sample mean.
        nu0: more than M - 1. Default: M.
        w0: a matrix, its diagonal or one number. Default: the sample covariance, with its correlations
            shrunk by 0.1% so that it is positive definite. A diagonal would pull strong correlations down.
    """

    name = "gauss-inverse-wishart"
    example = Example("iris")
    has_inputs = False
    many_targets = True

    def __init__(
        self, y: Any, *, mu0: Any = None, lambda0: float = 0.01, nu0: float | None = None, w0: Any = None
    ) -> None:
        self.data, _ = observe(y if isinstance(y, Observations) else None, y)
        rows, m = self.data.y, len(self.data.y_names)
        self.data.require_rows(1)
        if w0 is None:
            self.data.require_rows(m + 1)
            require_variation(self.data.y_names, rows)
            w0 = np.cov(rows, rowvar=False) * (0.999 + 0.001 * np.eye(m))
        self.root = covariance_root("w0", w0, m)
        self.prior = conjugate.GaussInverseWishart(
            vector("mu0", rows.mean(axis=0) if mu0 is None else mu0, m),
            number("lambda0", lambda0, above=0),
            number("nu0", m if nu0 is None else nu0, above=m - 1),
            self.root @ self.root.T,
        )
        self.settings = _as_settings(self.prior) | {"w0": listed(w0)}
        self.posterior, self.log_evidence = self.prior.update(rows)

    def __call__(self) -> None:
        prior = self.prior
        covariance = numpyro.sample("covariance", dist.InverseWishart(prior.nu, scale_tril=self.root))
        mean = numpyro.sample("mean", dist.MultivariateNormal(prior.mu, covariance / prior.lam))
        with numpyro.plate("row", len(self.data)):
            numpyro.sample("y", dist.MultivariateNormal(mean, covariance), obs=self.data.y)

    def reference(self) -> Reference:
        return Reference(self.posterior, self.log_evidence)

    def update(self, y: Any) -> "GaussInverseWishart":
        """The model of a further batch, whose prior is this model's posterior. Log evidences add up."""
        return GaussInverseWishart(y, **_as_settings(self.posterior))

    def components(self, draws: Draws, x: Array, latent: bool) -> Predictive:
        rows = Predictive.joint(draws["mean"], draws["covariance"], len(x))
        return Predictive(rows.loc, 0 * rows.scale) if latent else rows

    def exact_predictive(self, x: Array, latent: bool) -> Predictive:
        return self.posterior.predictive(len(x), latent)

    def axes(self) -> dict[str, dict[str, list[str]]]:
        names = list(self.data.y_names)
        return {"mean": {"column": names}, "covariance": {"column": names, "other_column": names}}

    def priors(self) -> dict[str, str]:
        mu, diagonal = (", ".join(f"{v:.4g}" for v in part) for part in (self.prior.mu, np.diag(self.prior.w)))
        return {
            "covariance": f"~ InverseWishart(w0 with diagonal [{diagonal}], nu0 = {self.prior.nu:.4g})",
            "mean": f"~ Normal([{mu}], covariance / {self.prior.lam:.4g})",
        }


def _as_settings(prior: conjugate.GaussInverseWishart) -> dict[str, Any]:
    return {"mu0": listed(prior.mu), "lambda0": prior.lam, "nu0": prior.nu, "w0": listed(prior.w)}
