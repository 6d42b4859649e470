"""Routes from a covariance and its training points to the Gram pair and to predictions."""

import jax

from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.numerics import Array, gaussian
from gausszoo.numerics.gaussian import Gram


class Dense:
    """Any kernel on any inputs, by one Cholesky factorisation. Points are (D, N)."""

    def __init__(self, covariance: Covariance, points: Array) -> None:
        self.covariance, self.points = covariance, points

    def matrix(self, theta: Theta) -> Array:
        # The barrier stops the compiler from working out N x N constants, slowly, at compile time.
        return self.covariance.matrix(theta, jax.lax.optimization_barrier(self.points))

    def gram(self, theta: Theta, vectors: Array) -> Gram:
        return gaussian.dense_gram(self.matrix(theta), vectors)

    def conditional(self, theta: Theta, residual: Array, new: Array) -> tuple[Array, Array]:
        """Mean and variance of the latent function at (D, M) new points."""
        cross = self.covariance.cross(theta, self.points, new)
        return gaussian.conditional(
            self.matrix(theta), residual, cross, self.covariance.signal(theta, new, new)
        )

    def leave_one_out(self, theta: Theta, residual: Array) -> tuple[Array, Array]:
        """Mean and variance of each observation given the others."""
        return gaussian.leave_one_out(self.matrix(theta), residual)
