"""Conjugate families. `update` returns the posterior, of the same family, and the log evidence."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from scipy import linalg, special, stats

from gausszoo.numerics import Array
from gausszoo.numerics.gaussian import Gram
from gausszoo.numerics.predictive import Predictive

Values = Mapping[str, Array]


def normal_log_density(n: int, quadratic: Array, log_det: Array, variance: Array) -> Array:
    """log N(r; 0, variance·K) from rᵀK⁻¹r and log det K."""
    return -0.5 * (n * jnp.log(2 * jnp.pi * variance) + log_det + quadratic / variance)


def student_log_density(n: int, quadratic: Array, log_det: Array, a: Array, b: Array) -> Array:
    """The same with variance ~ InverseGamma(a, b) integrated out."""
    spread = n * jnp.log(2 * jnp.pi * b) + log_det + (2 * a + n) * jnp.log1p(quadratic / (2 * b))
    return gammaln(a + n / 2) - gammaln(a) - 0.5 * spread


def integrate_mean(gram: Gram, mu: Array, lam: Array) -> tuple[Array, Array, Array, Array]:
    """Integrate m ~ N(mu, 1/lam) out of r ~ N(m·1, K), given the Gram pair of the vectors (r, 1).

    Returns the posterior mean and precision of m, then the quadratic form and log determinant that are left.
    """
    (rr, r1), (_, ones) = gram.matrix
    lam_n, level = lam + ones, r1 / ones
    quadratic = rr - r1 * level + lam * ones / lam_n * (level - mu) ** 2
    return (lam * mu + r1) / lam_n, lam_n, quadratic, gram.log_det + jnp.log(lam_n / lam)


@dataclass(frozen=True)
class GaussGamma:
    """variance ~ InverseGamma(a, b), and mean ~ N(mu, variance / lam)."""

    mu: float
    lam: float
    a: float
    b: float

    def update(self, y: Array, scales: Array = 1.0) -> tuple["GaussGamma", float]:
        """Observe y_i = scales_i · N(mean, variance)."""
        z = np.asarray(y, dtype=float) / scales
        n, centre = len(z), z.mean()
        log_det = 2 * np.sum(np.log(np.abs(np.broadcast_to(scales, n))))
        return self.update_gram(Gram(np.diag([np.sum((z - centre) ** 2), n]), log_det), n, centre)

    def update_gram(self, gram: Gram, n: int, centre: float) -> tuple["GaussGamma", float]:
        """Observe y ~ N(mean·1, variance·K), given the Gram pair of the vectors (y - centre, 1)."""
        mu, lam, quadratic, log_det = integrate_mean(gram, self.mu - centre, self.lam)
        posterior = GaussGamma(float(centre + mu), float(lam), self.a + n / 2, self.b + float(quadratic) / 2)
        return posterior, float(student_log_density(n, quadratic, log_det, self.a, self.b))

    def predictive(self, scales: Array, latent: bool = False) -> Predictive:
        """The Student-t of new observations with the given (M,) scales, or of their means if `latent`."""
        s = np.asarray(scales, dtype=float)[None, :, None]
        spread = self.b / self.a * ((not latent) + 1 / self.lam)
        return Predictive(s * self.mu, np.abs(s) * np.sqrt(spread), 2 * self.a)

    def sample(self, rng: np.random.Generator, n: int) -> Values:
        variance = self.b / rng.gamma(self.a, size=n)
        return {"mean": rng.normal(self.mu, np.sqrt(variance / self.lam)), "variance": variance}

    def log_density(self, values: Values) -> float:
        mean, variance = values["mean"], values["variance"]
        given = stats.norm.logpdf(mean, self.mu, np.sqrt(variance / self.lam))
        return float(given + stats.invgamma.logpdf(variance, self.a, scale=self.b))

    @property
    def mode(self) -> Values:
        return {"mean": self.mu, "variance": self.b / (self.a + 1.5)}


@dataclass(frozen=True)
class GaussInverseWishart:
    """covariance ~ InverseWishart(w, nu), and mean ~ N(mu, covariance / lam)."""

    mu: Array
    lam: float
    nu: float
    w: Array

    def update(self, y: Array) -> tuple["GaussInverseWishart", float]:
        """Observe the rows of the (N, M) array y."""
        n, m = y.shape
        centre = y.mean(axis=0)
        lam, nu, shift = self.lam + n, self.nu + n, centre - self.mu
        w = self.w + (y - centre).T @ (y - centre) + self.lam * n / lam * np.outer(shift, shift)

        def normaliser(w: Array, nu: float) -> float:
            return special.multigammaln(nu / 2, m) - nu / 2 * np.linalg.slogdet(w)[1]

        constant = m / 2 * (np.log(self.lam / lam) - n * np.log(np.pi))
        log_evidence = constant + normaliser(w, nu) - normaliser(self.w, self.nu)
        return GaussInverseWishart(self.mu + n / lam * shift, lam, nu, w), float(log_evidence)

    def predictive(self, rows: int, latent: bool = False) -> Predictive:
        """The multivariate Student-t of new rows, or of their mean if `latent`."""
        df = self.nu - len(self.mu) + 1
        return Predictive.joint(self.mu[None], self.w[None] * ((not latent) + 1 / self.lam) / df, rows, df)

    def sample(self, rng: np.random.Generator, n: int) -> Values:
        m = len(self.mu)
        covariance = np.reshape(stats.invwishart.rvs(self.nu, self.w, size=n, random_state=rng), (n, m, m))
        shift = np.linalg.cholesky(covariance / self.lam) @ rng.normal(size=(n, m, 1))
        return {"mean": self.mu + shift[..., 0], "covariance": covariance}

    def log_density(self, values: Values) -> float:
        mean, covariance = values["mean"], values["covariance"]
        given = stats.multivariate_normal.logpdf(mean, self.mu, covariance / self.lam)
        return float(given + stats.invwishart.logpdf(covariance, self.nu, self.w))

    @property
    def mode(self) -> Values:
        return {"mean": self.mu, "covariance": self.w / (self.nu + len(self.mu) + 2)}


@dataclass(frozen=True)
class LinearGamma:
    """variance ~ InverseGamma(a, b), and coefficients ~ N(m, variance · root rootᵀ)."""

    m: Array
    root: Array
    a: float
    b: float

    def update(self, design: Array, y: Array, noise_log_det: float = 0.0) -> tuple["LinearGamma", float]:
        """Observe y = design · coefficients + N(0, variance · I).

        For noise of covariance variance·Λ, whiten both by Λ first and pass log det Λ. One QR factorisation
        does all the work, so the condition number of the design is never squared.
        """
        n, p = design.shape
        stacked = np.block([[design @ self.root, (y - design @ self.m)[:, None]], [np.eye(p, p + 1)]])
        r: Array = np.linalg.qr(stacked, mode="r")
        root = linalg.solve_triangular(r[:p, :p], self.root.T, trans="T").T
        quadratic, log_det = r[p, p] ** 2, noise_log_det + 2 * np.sum(np.log(np.abs(np.diag(r)[:p])))
        posterior = LinearGamma(self.m + root @ r[:p, p], root, self.a + n / 2, self.b + quadratic / 2)
        return posterior, float(student_log_density(n, quadratic, log_det, self.a, self.b))

    def predictive(self, design: Array, offset: Array, noise: Array) -> Predictive:
        """The Student-t of design · coefficients + offset + N(0, variance · noise)."""
        scale = np.sqrt(self.b / self.a * (np.sum((design @ self.root) ** 2, axis=1) + noise))
        return Predictive((design @ self.m + offset)[None, :, None], scale[None, :, None], 2 * self.a)

    def sample(self, rng: np.random.Generator, n: int) -> Values:
        variance = self.b / rng.gamma(self.a, size=n)
        shift = np.sqrt(variance)[:, None] * rng.normal(size=(n, len(self.m))) @ self.root.T
        return {"coefficients": self.m + shift, "variance": variance}

    def log_density(self, values: Values) -> float:
        white, variance = np.linalg.solve(self.root, values["coefficients"] - self.m), values["variance"]
        given = stats.norm.logpdf(white, 0, np.sqrt(variance)).sum() - np.linalg.slogdet(self.root)[1]
        return float(given + stats.invgamma.logpdf(variance, self.a, scale=self.b))

    @property
    def mode(self) -> Values:
        return {"coefficients": self.m, "variance": self.b / (self.a + 1 + len(self.m) / 2)}
