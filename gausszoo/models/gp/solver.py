"""What a route through a GP's algebra must offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.numerics import Array
from gausszoo.numerics.gaussian import Gram

Conditional = Callable[[Array], tuple[Array, Array]]
"""Takes (D, M) new points to the (M, K) means and (M,) variances of the latent function there."""


class Solver(ABC):
    """A covariance, its (D, N) training points, and (N, K) vectors to regress on them: y and ones."""

    exact = True

    def __init__(self, covariance: Covariance, points: Array, vectors: Array) -> None:
        self.covariance, self.points, self.vectors = covariance, points, vectors

    @abstractmethod
    def gram(self, theta: Theta, vectors: Array) -> Gram:
        """The Gram pair of any vectors."""

    @abstractmethod
    def conditional(self, theta: Theta) -> Conditional: ...

    @abstractmethod
    def leave_one_out(self, theta: Theta, rows: Array) -> tuple[Array, Array]:
        """Means and variances of the observations in `rows`, each given all the others."""

    @property
    @abstractmethod
    def flops(self) -> float:
        """Roughly, the work of conditioning on one draw and predicting a thousand rows."""

    def notes(self) -> list[str]:
        return []
