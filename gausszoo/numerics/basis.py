"""A low-rank, whitened basis for smooth random fields in any number of dimensions."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from gausszoo.numerics import Array

_KNOTS = 200
_CHUNK = 20_000


def _correlation(a: Array, b: Array) -> Array:
    """Matérn 5/2 with unit lengthscale."""
    s = 5**0.5 * cdist(a, b)
    return (1 + s + s**2 / 3) * np.exp(-s)


@dataclass(frozen=True)
class Basis:
    """The leading eigenfunctions of a GP less its average over the data, by Nyström's method.

    A field is the basis times standard normal weights. The last function is zero on the data and rises away from
    it, where it carries the variance that the others lose. So a field returns to its prior, and not to zero.

    Attributes:
        scale: (D,), the GP's lengthscales.
        knots: (J, D), in lengthscales.
        projection: (J, K), from correlations with the knots to the eigenfunctions.
        floor: the most variance that the eigenfunctions miss on the data.
    """

    scale: Array
    knots: Array
    projection: Array
    floor: float

    @classmethod
    def of(cls, x: Array, scale: Array, size: int) -> "Basis":
        """At most `size` eigenfunctions for the (N, D) points x."""
        distinct = np.unique(x, axis=0) / scale
        knots = _spread_out(distinct[np.random.default_rng(0).permutation(len(distinct))[:_CHUNK]])
        centring = np.eye(len(knots)) - 1 / len(knots)
        values, vectors = np.linalg.eigh(centring @ _correlation(knots, knots) @ centring)
        kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1][:size]
        projection = centring @ vectors[:, kept] / np.sqrt(values[kept])
        missed = cls(scale, knots, projection, 0.0)._parts(distinct[:: 1 + len(distinct) // _CHUNK])[1]
        return cls(scale, knots, projection, float(missed.max()))

    @property
    def size(self) -> int:
        return self.projection.shape[1] + 1

    def __call__(self, x: Array) -> Array:
        """(N, size), at (N, D) points."""
        parts = [self._parts(x[start : start + _CHUNK] / self.scale) for start in range(0, len(x), _CHUNK)]
        functions, missed = map(np.concatenate, zip(*parts, strict=True))
        return np.column_stack([functions, np.maximum(missed - self.floor, 0) / np.sqrt(np.maximum(missed, 1e-12))])

    def _parts(self, points: Array) -> tuple[Array, Array]:
        """The eigenfunctions, and the variance that they miss."""
        cross, among = _correlation(points, self.knots), _correlation(self.knots, self.knots)
        functions = (cross - among.mean(axis=0)) @ self.projection
        return functions, 1 - 2 * cross.mean(axis=1) + among.mean() - np.sum(functions**2, axis=1)


def _spread_out(points: Array) -> Array:
    """Each knot is the point farthest from those before, so that clusters of rows do not draw them all."""
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < min(_KNOTS, len(points)):
        distance = np.minimum(distance, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
        chosen.append(int(distance.argmax()))
    return points[chosen]
