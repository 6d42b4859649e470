"""Any kernel on any inputs, by one Cholesky factorisation."""

import jax.numpy as jnp
import psutil

from gausszoo.errors import InputError
from gausszoo.models.gp.covariance import Theta
from gausszoo.models.gp.solver import Conditional, Solver
from gausszoo.numerics import Array, gaussian
from gausszoo.numerics.gaussian import Gram
from gausszoo.runtime import cores

_MATRICES = 4
"""N x N arrays alive in one evaluation with its gradient."""


class Dense(Solver):
    def strips(self, theta: Theta) -> list[Array]:
        n = self.points.shape[1]
        needed, present = 8 * n * n * _MATRICES * min(cores(), 2), psutil.virtual_memory().total
        if needed > present:
            raise InputError(
                f"an exact GP of {n:,} rows needs about {needed / 1e9:,.0f} GB, and this machine has "
                f"{present / 1e9:.0f}; leave out inducing=0, and inducing points will be used"
            )
        noise = self.covariance.noise(theta, self.points)
        return [
            signal + jnp.where(jnp.eye(e - s, n - s, dtype=bool), noise[s:e, None], 0.0)
            for (s, e), signal in zip(gaussian.spans(n), self._signal_strips(theta), strict=True)
        ]

    def _signal_strips(self, theta: Theta) -> list[Array]:
        points = self.points
        return [self.covariance.cross(theta, points[:, s:e], points[:, s:]) for s, e in gaussian.spans(points.shape[1])]

    def gram(self, theta: Theta, vectors: Array) -> Gram:
        return gaussian.dense_gram(self.strips(theta), vectors)

    def conditional(self, theta: Theta) -> Conditional:
        factor = gaussian.factorise(self.strips(theta))
        white = gaussian.whiten(factor, self.vectors)

        def at(new: Array) -> tuple[Array, Array]:
            cross = gaussian.whiten(factor, self.covariance.cross(theta, new, self.points).T)
            return cross.T @ white, self.covariance.signal(theta, new, new) - jnp.sum(cross**2, axis=0)

        return at

    def leave_one_out(self, theta: Theta, rows: Array) -> tuple[Array, Array]:
        """Rasmussen and Williams (2006), section 5.4.2."""
        factor = gaussian.factorise(self.strips(theta))
        variance = 1 / gaussian.inverse_diagonal(factor)
        return (self.vectors - variance[:, None] * gaussian.solve(factor, self.vectors))[rows], variance[rows]

    @property
    def flops(self) -> float:
        n = self.points.shape[1]
        return n**3 / 3 + 1000 * n**2
