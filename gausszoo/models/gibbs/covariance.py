"""A covariance with random fields in it.

The basis of the fields travels with the points, as further rows below the inputs. So every route through the
GP's algebra serves it unchanged.
"""

from collections.abc import Collection
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from gausszoo.data.observations import Observations
from gausszoo.models.gp.covariance import Covariance, Factor, Theta
from gausszoo.models.gp.kernels import Gibbs, Kernel, Primitive
from gausszoo.numerics import Array, kernels

FIELDS = ("lengthscale", "amplitude", "noise")
_SPREAD_RATE = 1.5
"""A field's sd is exponential, which shrinks to the stationary model (Simpson et al., 2017). 5% lies above 2."""
_SHARED = 0.7
"""The prior correlation between the lengthscale fields of different inputs."""


@dataclass(frozen=True)
class Fields:
    """Which fields there are, over how many inputs, the size of their basis, and whether inputs share one."""

    vary: Collection[str]
    inputs: int
    size: int
    isotropic: bool

    def priors(self) -> dict[str, dist.Distribution]:
        found = {}
        for name in self.vary:
            shape = (1 if self.isotropic else self.inputs, self.size) if name == "lengthscale" else (self.size,)
            found[f"{name}_field.spread"] = dist.Exponential(_SPREAD_RATE)
            found[f"{name}_field.weights"] = dist.Normal(0.0, 1.0).expand(shape).to_event()
        return found

    def __call__(self, name: str, theta: Theta, points: Array) -> Array:
        """The log of a field's factor at some points. That of `lengthscale` has a first axis for the inputs."""
        each = (self.inputs,) * (name == "lengthscale")
        if name not in self.vary:
            return jnp.zeros(each + points.shape[1:])
        weights = theta[f"{name}_field.spread"] * theta[f"{name}_field.weights"]
        if each:
            weights = np.linalg.cholesky(_SHARED + (1 - _SHARED) * np.eye(len(weights))) @ weights
            weights = jnp.broadcast_to(weights, (self.inputs, self.size))
        return jnp.tensordot(weights, points[-self.size :], 1)


@dataclass(frozen=True)
class _GibbsFactor(Factor):
    fields: Fields

    def __call__(self, theta: Theta, a: Array, b: Array) -> Array:
        assert isinstance(self.primitive, Gibbs)
        lengthscale = theta[f"{self.label}.lengthscale"] * jnp.ones(len(self.columns))
        sides = [
            kernels.Local(
                [points[d] for d in self.columns],
                self.fields("lengthscale", theta, points),
                self.fields("amplitude", theta, points),
            )
            for points in (a, b)
        ]
        return kernels.gibbs(sides[0], sides[1], lengthscale, kernels.PROFILES[self.primitive.form])


class GibbsCovariance(Covariance):
    def __init__(self, kernel: Kernel, data: Observations, fields: Fields) -> None:
        self.fields = fields
        super().__init__(kernel, data)
        self.stationary, self.field_priors = False, fields.priors()

    def _factor(self, leaf: Primitive, label: str, columns: tuple[int, ...]) -> Factor:
        return (
            _GibbsFactor(leaf, label, columns, self.fields) if isinstance(leaf, Gibbs) else Factor(leaf, label, columns)
        )

    def white(self, theta: Theta, points: Array) -> Array:
        return super().white(theta, points) * jnp.exp(2 * self.fields("noise", theta, points))
