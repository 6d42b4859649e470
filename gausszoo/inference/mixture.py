"""A mixture of multivariate Student-t distributions, as a proposal that learns from weighted points."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gausszoo.numerics import Array

_DF = 7.0
_LEAST_SHARE = 0.003


@dataclass(frozen=True)
class Mixture:
    """(K,) shares, (K, D) centres, and (K, D, D) roots of the scale matrices."""

    shares: Array
    centres: Array
    roots: Array
    df: float = _DF

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        parts = []
        for count, centre, root in zip(rng.multinomial(n, self.shares), self.centres, self.roots, strict=True):
            white = rng.normal(size=(count, len(centre))) / np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)
            parts.append(centre + white @ root.T)
        return np.vstack(parts)

    def _parts(self, z: Array) -> tuple[Array, Array]:
        """Each component's share times its density, in logs, and the squared distance from it. Both (K, N)."""
        d, df = z.shape[1], self.df
        pairs = zip(self.centres, np.linalg.inv(self.roots), strict=True)
        distances = np.array(
            [np.einsum("ij,ij->i", white := (z - centre) @ inverse.T, white) for centre, inverse in pairs]
        )
        constant = special.gammaln((df + d) / 2) - special.gammaln(df / 2) - d / 2 * np.log(df * np.pi)
        heights = np.log(self.shares) + constant - np.linalg.slogdet(self.roots)[1]
        return heights[:, None] - (df + d) / 2 * np.log1p(distances / df), distances

    def log_density(self, z: Array) -> Array:
        parts = self._parts(z)[0]
        top = parts.max(axis=0)
        return top + np.log(np.exp(parts - top).sum(axis=0))

    def grown(self, points: Array, share: float) -> "Mixture":
        """With a component at each of `points`, shaped like the one that was nearest."""
        nearest = self._parts(points)[0].argmax(axis=0)
        shares = np.append(self.shares * (1 - share), np.full(len(points), share / len(points)))
        return Mixture(shares, np.vstack([self.centres, points]), np.vstack([self.roots, self.roots[nearest]]), self.df)

    def refitted(self, z: Array, weights: Array, steps: int = 8) -> "Mixture":
        """Weighted expectation-maximisation (Cappé, Douc, Guillin, Marin and Robert, 2008).

        Each component's present shape counts as a few points, so that none collapses onto a heavy weight.
        """
        d, mixture, scales = z.shape[1], self, self.roots @ self.roots.mT
        for _ in range(steps):
            parts, distances = mixture._parts(z)
            owned = weights * special.softmax(parts, axis=0) + 1e-300
            pulls = owned * (self.df + d) / (self.df + distances)
            shares = owned.sum(axis=1)
            counts = 1 / np.sum((owned / shares[:, None]) ** 2, axis=1)
            centres, roots = [], []
            for k, pull in enumerate(pulls):
                trust = counts[k] / (counts[k] + d + 2) * (shares[k] > 1e-6)
                centres.append(trust * (pull @ z) / pull.sum() + (1 - trust) * self.centres[k])
                offsets = z - centres[k]
                scatter = (offsets.T * (pull / shares[k])) @ offsets
                roots.append(np.linalg.cholesky(trust * scatter + (1 - trust) * scales[k]))
            shares = np.maximum(shares, _LEAST_SHARE)
            mixture = Mixture(shares / shares.sum(), np.array(centres), np.array(roots), self.df)
        return mixture
