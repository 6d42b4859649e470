"""A kernel tied to the columns of a table: a sum of terms, each an amplitude times a product of primitives."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import jax.numpy as jnp

from gausszoo.data.observations import Observations
from gausszoo.errors import InputError
from gausszoo.models.gp.kernels import Gibbs, Kernel, Noise, Primitive
from gausszoo.numerics import Array

JITTER = 1e-10
"""Added to each row's noise variance, as a fraction of its signal variance. It is part of the model."""

Theta = Mapping[str, Array]
"""Every hyperparameter by name, with `<term>.sd` for each term."""


@dataclass(frozen=True)
class Factor:
    """A primitive with its label and the positions of its columns."""

    primitive: Primitive
    label: str
    columns: tuple[int, ...]

    def __call__(self, theta: Theta, a: Array, b: Array) -> Array:
        values = {
            key: theta[f"{self.label}.{key}"] * (1.0 if role == "tail" else jnp.ones(len(self.columns)))
            for key, role in self.primitive.roles.items()
        }
        return self.primitive.correlation([a[d] for d in self.columns], [b[d] for d in self.columns], **values)


@dataclass(frozen=True)
class Term:
    label: str
    factors: tuple[Factor, ...]

    @property
    def white(self) -> bool:
        """Whether it is noise, which touches the diagonal only and is no part of the latent function."""
        return any(isinstance(factor.primitive, Noise) for factor in self.factors)


class Covariance:
    """Evaluates a kernel. Points are (D, ...) arrays of centred inputs, which broadcast against each other."""

    def __init__(self, kernel: Kernel, data: Observations) -> None:
        leaves: list[Primitive] = []
        products = kernel.expand(leaves)
        plain: list[tuple[int, ...]] = [p for p in products if len(p) == 1 and isinstance(leaves[p[0]], Noise)]
        if len(plain) > 1:
            raise InputError("the kernel has more than one plain noise term; keep one")
        if not plain:
            plain = Noise().expand(leaves)
            products += plain
        labels = _labels(leaves, noise=plain[0][0])
        self.factors = [
            self._factor(leaf, label, columns_of(leaf, data)) for leaf, label in zip(leaves, labels, strict=True)
        ]
        uses = Counter(i for product in products for i in product)
        self.terms = [
            # A term takes the name of its first factor that no other term shares.
            Term(
                next((labels[i] for i in product if uses[i] == 1), "_".join(labels[i] for i in product)),
                tuple(self.factors[i] for i in product),
            )
            for product in products
        ]
        self.stationary = all(leaf.stationary for leaf in leaves)
        self.inputs = len(data.x_names)
        self.field_priors: dict[str, Any] = {}
        """Default priors of further hyperparameters, for a covariance that has random fields."""

    def _factor(self, leaf: Primitive, label: str, columns: tuple[int, ...]) -> Factor:
        if isinstance(leaf, Gibbs):
            raise InputError("the gibbs kernel belongs to the model gibbs-gp")
        return Factor(leaf, label, columns)

    def signal(self, theta: Theta, a: Array, b: Array) -> Array:
        """The covariance of the latent function between points."""
        return self._sum([term for term in self.terms if not term.white], theta, a, b)

    def noise(self, theta: Theta, points: Array) -> Array:
        """The noise variance at each point."""
        return self.white(theta, points) + JITTER * self.signal(theta, points, points)

    def white(self, theta: Theta, points: Array) -> Array:
        """The same without jitter."""
        return self._sum([term for term in self.terms if term.white], theta, points, points)

    def cross(self, theta: Theta, a: Array, b: Array) -> Array:
        """(N, M): the latent covariance between (D, N) and (D, M) points."""
        return self.signal(theta, a[:, :, None], b[:, None, :])

    def matrix(self, theta: Theta, points: Array) -> Array:
        """(N, N): the covariance of observations at (D, N) points."""
        return self.cross(theta, points, points) + jnp.diag(self.noise(theta, points))

    def _sum(self, terms: list[Term], theta: Theta, a: Array, b: Array) -> Array:
        parts = (theta[f"{t.label}.sd"] ** 2 * prod(factor(theta, a, b) for factor in t.factors) for t in terms)
        return jnp.broadcast_to(sum(parts, 0.0), jnp.broadcast_shapes(a.shape[1:], b.shape[1:]))


def _labels(leaves: list[Primitive], noise: int) -> list[str]:
    """`se` if there is one, else `se_1`, `se_2`, ... The plain noise term is always `noise`."""
    names = [leaf.name or leaf.kind for leaf in leaves]
    numbered = [i for i, name in enumerate(names) if (names.count(name) > 1 or name == "noise") and i != noise]
    labels, seen = [*names[:noise], "noise", *names[noise + 1 :]], Counter[str]()
    for i in numbered:
        seen[names[i]] += 1
        labels[i] = f"{names[i]}_{seen[names[i]]}"
    if len(set(labels)) < len(labels):
        raise InputError(f"two parts of the kernel have the same name: {', '.join(labels)}")
    return labels


def columns_of(leaf: Primitive, data: Observations) -> tuple[int, ...]:
    count = len(data.x_names)
    columns = tuple(data.position(column) if isinstance(column, str) else column for column in leaf.columns)
    if not all(0 <= column < count for column in columns) or len(set(columns)) < len(columns):
        raise InputError(f"{leaf} must name different inputs, by name or by position from 0 to {count - 1}")
    return columns or tuple(range(count))
