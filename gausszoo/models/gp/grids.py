"""Exact routes for stationary kernels on inputs that lie on a grid."""

from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.models.gp.dense import Dense
from gausszoo.models.gp.solver import Conditional
from gausszoo.numerics import Array, gaussian, toeplitz
from gausszoo.numerics.gaussian import Gram

_TOLERANCE = 1e-7
"""In steps: enough for the rounding of decimal text, as in 1949.04166667, and no more."""
_MOST_DENSE_PREDICTIONS = 1500


class Grid(NamedTuple):
    """The (D, N) whole-numbered position of each point, and the (D,) steps."""

    index: Array
    step: Array

    @classmethod
    def find(cls, points: Array) -> "Grid | None":
        """The coarsest grid that holds the points, with steps up to 31 times finer than their least gap."""
        axes = [_axis(values) for values in points]
        if any(axis is None for axis in axes):
            return None
        return cls(*map(np.array, zip(*axes, strict=True)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((self.index.max(axis=1) + 1).tolist())

    def lags(self) -> Array:
        """(D, nodes): every difference between two nodes, up to sign."""
        return np.indices(self.shape).reshape(len(self.step), -1) * self.step[:, None]


def _axis(values: Array) -> tuple[Array, float] | None:
    offsets = values - values.min()
    gaps = np.diff(np.unique(offsets))
    for parts in range(1, 32):  # calendar months lie on a grid of days
        counts = np.round(gaps / gaps.min() * parts)
        if counts.sum() > 1e7:
            break
        step = offsets.max() / counts.sum()
        if np.abs(offsets / step - np.round(offsets / step)).max() < _TOLERANCE:
            return np.round(offsets / step).astype(np.int32), step
    return None


class LagTable(Dense):
    """Evaluates the kernel once for each distinct lag, and looks the matrix up."""

    def __init__(self, covariance: Covariance, points: Array, vectors: Array, grid: Grid) -> None:
        on_nodes = points.min(axis=1, keepdims=True) + grid.index * grid.step[:, None]
        super().__init__(covariance, on_nodes, vectors)
        self.grid, self.lags = grid, grid.lags()

    def _table(self, theta: Theta) -> Array:
        return self.covariance.signal(theta, self.lags, np.zeros((len(self.lags), 1)))

    @cached_property
    def _entries(self) -> list[Array]:
        """Where each entry of each strip stands in the table."""
        index, shape = self.grid.index, self.grid.shape
        lags = (np.abs(index[:, s:e, None] - index[:, None, s:]) for s, e in gaussian.spans(index.shape[1]))
        return [np.ravel_multi_index(tuple(lag), shape).astype(np.int32) for lag in lags]

    def _signal_strips(self, theta: Theta) -> list[Array]:
        table = jax.lax.optimization_barrier(self._table(theta))  # or it is computed again for every entry
        return [table.at[where].get(mode="promise_in_bounds", wrap_negative_indices=False) for where in self._entries]


class Toeplitz(LagTable):
    """One input with at most one row at each node, in any order.

    Each empty node adds its unit vector to those of the Gram pair, and a Schur complement then takes it out.
    """

    def __init__(self, covariance: Covariance, points: Array, vectors: Array, grid: Grid) -> None:
        super().__init__(covariance, points, vectors, grid)
        self.nodes, self.size = grid.index[0], grid.shape[0]
        self.gaps = np.setdiff1d(np.arange(self.size), self.nodes)

    def _column(self, theta: Theta) -> Array:
        return self._table(theta).at[0].add(self.covariance.noise(theta, self.lags[:, :1])[0])

    def _spread(self, vectors: Array) -> Array:
        return jnp.zeros((self.size, vectors.shape[1])).at[self.nodes].set(vectors, unique_indices=True)

    def _with_gaps(self, vectors: Array) -> Array:
        return jnp.hstack([self._spread(vectors), jnp.arange(self.size)[:, None] == self.gaps])

    def gram(self, theta: Theta, vectors: Array) -> Gram:
        gram, k = toeplitz.toeplitz_gram(self._column(theta), self._with_gaps(vectors)), vectors.shape[1]
        if not len(self.gaps):
            return gram
        gaps = gaussian.dense_gram([gram.matrix[k:, k:]], gram.matrix[k:, :k])
        return Gram(gram.matrix[:k, :k] - gaps.matrix, gram.log_det + gaps.log_det)

    def _precision(self, theta: Theta) -> tuple[Array, toeplitz.Inverse, Array]:
        """α, then P and C such that the precision of the rows, spread over the nodes, is P - CᵀC."""
        solved, inverse = toeplitz.solve(self._column(theta), self._with_gaps(self.vectors))
        alpha, columns = jnp.split(solved, [self.vectors.shape[1]], axis=1)
        correction = gaussian.whiten(gaussian.cholesky(columns[self.gaps]), columns.T) if len(self.gaps) else columns.T
        return alpha - correction.T @ (correction @ self._spread(self.vectors)), inverse, correction

    def conditional(self, theta: Theta) -> Conditional:
        if self.size <= _MOST_DENSE_PREDICTIONS:
            return super().conditional(theta)
        alpha, inverse, correction = self._precision(theta)

        def at(new: Array) -> tuple[Array, Array]:
            cross = self.covariance.cross(theta, new, self.points.min() + self.lags)
            explained = inverse.quadratic(cross) - jnp.sum((cross @ correction.T) ** 2, axis=1)
            return cross @ alpha, self.covariance.signal(theta, new, new) - explained

        return at

    def leave_one_out(self, theta: Theta, rows: Array) -> tuple[Array, Array]:
        alpha, inverse, correction = self._precision(theta)
        variance = 1 / (inverse.diagonal - jnp.sum(correction**2, axis=0))[self.nodes[rows]]
        return self.vectors[rows] - variance[:, None] * alpha[self.nodes[rows]], variance

    @property
    def flops(self) -> float:
        return super().flops if self.size <= _MOST_DENSE_PREDICTIONS else self.size * (3e6 + 60 * self.size)
