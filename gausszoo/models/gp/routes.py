"""Choosing the route through a GP's algebra from the size and shape of its table."""

import numpy as np

from gausszoo.models.gp.covariance import Covariance
from gausszoo.models.gp.dense import Dense
from gausszoo.models.gp.grids import Grid, LagTable, Toeplitz
from gausszoo.models.gp.solver import Solver
from gausszoo.numerics import Array

MOST_DENSE = 3000
MOST_SINGLE_PASS = 10_000
"""For a Toeplitz matrix, and for any matrix that is factorised only once."""
MOST_COLLAPSED = 20_000
MOST_INDUCING = 4000
INDUCING = 512
BATCH = 1024


def exact_solver(covariance: Covariance, points: Array, vectors: Array) -> Solver:
    """The fastest exact route."""
    n = len(vectors)
    grid = Grid.find(points) if covariance.stationary else None
    if grid is not None:
        nodes = np.prod(grid.shape, dtype=float)
        if len(points) == 1 and n >= 32 and len(np.unique(grid.index)) == n and nodes - n <= min(n // 25, 16):
            return Toeplitz(covariance, points, vectors, grid)
        if nodes < n * n / 8 and len(covariance.factors) > 4:  # a simpler kernel is as quick as a lookup
            return LagTable(covariance, points, vectors, grid)
    return Dense(covariance, points, vectors)
