"""Measuring what inducing points lose."""

import jax
import numpy as np
from scipy.linalg import lapack, solve_triangular

from gausszoo.models.base import Problem, Review
from gausszoo.models.gp.covariance import Theta
from gausszoo.models.gp.inducing import Collapsed
from gausszoo.numerics import Array, conjugate
from gausszoo.numerics.compilation import compiled
from gausszoo.numerics.gaussian import Gram

_MOST_ROWS = 10_000
_STRIP = 500
_TOLERATED = 3.0


def review(solver: Collapsed, theta: Theta, variance: float, mean_precision: float) -> Review:
    """The exact log likelihood less its bound, on at most 10,000 random rows."""
    n, m = len(solver.vectors), solver.inducing.shape[1]
    rows = np.random.default_rng(0).permutation(n)[:_MOST_ROWS]
    part = Collapsed(solver.covariance, solver.points[:, rows], solver.vectors[rows], solver.inducing)
    exact, bound = (
        float(
            conjugate.normal_log_density(len(rows), *conjugate.integrate_mean(gram, 0.0, mean_precision)[2:], variance)
        )
        for gram in (_exact_gram(part, theta), compiled(lambda at: part.gram(at, part.vectors))(theta))
    )
    gap = max(exact - bound, 0.0)
    row = {"inducing points": m, "rows measured": len(rows), "gap in nats": gap, "gap a row": gap / len(rows)}
    problems = []
    if not gap * n / len(rows) < _TOLERATED:
        message = (
            f"The {m} inducing points fall {gap:.3g} nats short of the exact likelihood of {len(rows):,} rows, so the "
            "fit is smoother, and its noise larger, than the exact GP's."
        )
        problems.append(Problem("warn", message, f"Set inducing={2 * m}, which takes four times as long."))
    return Review({"approximation gap": [row]}, problems)


def _exact_gram(solver: Collapsed, theta: Theta) -> Gram:
    """Factorises in place, since one matrix of this size is all that memory should hold."""
    points: Array = solver.points
    n = points.shape[1]
    strip, matrix = compiled(lambda some: solver.covariance.cross(theta, some, points)), np.empty((n, n))
    for start in range(0, n, _STRIP):
        matrix[start : start + _STRIP] = np.asarray(strip(points.take(range(start, start + _STRIP), 1, mode="clip")))[
            : n - start
        ]
    matrix[np.diag_indices(n)] += jax.device_get(solver.covariance.noise(theta, points))
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    white = solve_triangular(factor, solver.vectors, lower=True, check_finite=False)
    return Gram(white.T @ white, np.nan if failed else 2 * np.log(np.diag(factor)).sum())
