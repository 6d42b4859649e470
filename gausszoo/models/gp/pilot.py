"""A rough first fit of a large table, which says where its inducing points should go and how many it needs."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro.distributions.transforms import biject_to
from scipy import optimize

from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.models.gp.dense import Dense
from gausszoo.models.gp.hyperparameters import Hyperparameters
from gausszoo.models.gp.inducing import Collapsed
from gausszoo.numerics import Array, conjugate, sparse
from gausszoo.numerics.compilation import compiled
from gausszoo.numerics.gaussian import Gram
from gausszoo.runtime import parallel

_BLOCK = 250
_CANDIDATES = 20_000
_ROUNDS = 4
_LOSS = 0.2
"""Inducing points are added until their remainders cost the bound about this many nats."""


class Pilot:
    """Everything here is seeded by a constant: the inducing points are part of the model, not of a run."""

    def __init__(self, covariance: Covariance, hyper: Hyperparameters, points: Array, vectors: Array) -> None:
        self.covariance, self.hyper, self.points, self.vectors = covariance, hyper, points, vectors
        self.rng = np.random.default_rng(0)
        self.sample = self.rng.permutation(len(vectors))[:_CANDIDATES]

    def plan(self, most: int, hints: Sequence[Theta], fill: bool) -> tuple[Array, dict[str, Array]]:
        """The rows that serve as inducing points (`most` of them if `fill`), and the hyperparameters they suit."""
        values = self.search(*self._blocks(), hints)
        rows = self._choose(values, most, fill)
        # The rough fit saw few rows. More of them, through the bound itself, move it to where it will be used.
        some = self.sample[: max(2000, int(3e9 / len(rows) ** 2))]
        for _ in range(_ROUNDS):
            before, values = values, self._refine(some, rows, values)
            rows = self._choose(values, most, fill)
            if all(np.allclose(values[name], before[name], rtol=0.25) for name in values if "_field." not in name):
                break
        return rows, values

    def search(self, gram: Callable[[Theta], Gram], n: int, hints: Sequence[Theta]) -> dict[str, Array]:
        """The best hyperparameters for n rows, from short, middling and long lengthscales and from each hint."""
        medians = {h.name: h.frozen().value for h in self.hyper.kernel if h.free}
        lengths = [h for h in self.hyper.kernel if h.free and h.name.endswith(".lengthscale")]
        ladder = [{h.name: h.frozen(level).value for h in lengths} for level in (0.1, 0.3, 0.5, 0.8)]
        return self._optimise(gram, n, [medians | dict(start) for start in (*ladder, *hints)])

    def _refine(self, some: Array, rows: Array, values: dict[str, Array]) -> dict[str, Array]:
        bound = Collapsed(self.covariance, self.points[:, some], self.vectors[some], self.points[:, rows])
        return self._optimise(lambda theta: bound.gram(theta, bound.vectors), len(some), [values])

    def _blocks(self) -> tuple[Callable[[Theta], Gram], int]:
        """Treats a scattered block of rows and three tight ones as independent, and so sees every scale."""
        inputs = self.points[: self.covariance.inputs]
        scaled = inputs / inputs.std(axis=1, keepdims=True)
        near = (np.argsort(np.sum((scaled - scaled[:, [i]]) ** 2, axis=0))[:_BLOCK] for i in self.sample[-3:])
        blocks = np.array([self.sample[:_BLOCK], *near])
        parts = np.moveaxis(self.points[:, blocks], 1, 0), self.vectors[blocks]

        def gram(theta: Theta) -> Gram:
            each = jax.lax.map(lambda part: Dense(self.covariance, *part).gram(theta, part[1]), parts)
            return jax.tree.map(lambda array: array.sum(axis=0), each)

        return gram, blocks.size

    def _optimise(self, gram: Callable[[Theta], Gram], n: int, starts: list[dict[str, Array]]) -> dict[str, Array]:
        # An optimiser would inflate a field's spread, to make its weights look small.
        held = {name: value for name, value in starts[0].items() if name.endswith("_field.spread")}
        priors = {h.name: h.value for h in self.hyper.kernel if h.free and h.name not in held}
        if not priors:
            return held
        maps, variance = ({name: biject_to(prior.support) for name, prior in priors.items()}, self.vectors[:, 0].var())
        flat = [ravel_pytree({name: maps[name].inv(start[name]) for name in maps}) for start in starts]

        def constrain(z: Array) -> dict[str, Array]:
            return {name: maps[name](free) for name, free in flat[0][1](z).items()}

        def loss(z: Array) -> Array:
            values = constrain(z)
            rest = conjugate.integrate_mean(gram(self.hyper.theta(held | values)), 0.0, self.hyper.mean_precision)[2:]
            if self.hyper.relative:
                likelihood = conjugate.student_log_density(n, *rest, 1.0, variance)
            else:
                likelihood = conjugate.normal_log_density(n, *rest, 1.0)
            return -(likelihood + sum(jnp.sum(priors[k].log_prob(v)) for k, v in values.items())) / n

        gradient = compiled(jax.value_and_grad(loss))

        def objective(z: Array) -> tuple[float, Array]:
            value, slope = jax.device_get(gradient(z))
            return (value, slope) if np.isfinite(value) and np.isfinite(slope).all() else (1e3, np.zeros(len(z)))

        def search(start: Array) -> optimize.OptimizeResult:
            options = {"maxfun": 60, "ftol": 1e-7, "gtol": 0.5 / n}
            return optimize.minimize(objective, np.asarray(start[0]), jac=True, method="L-BFGS-B", options=options)

        return held | jax.device_get(constrain(min(parallel(search, flat), key=lambda end: end.fun).x))

    def _choose(self, values: Theta, most: int, fill: bool) -> Array:
        covariance, theta, points = self.covariance, self.hyper.theta(values), self.points[:, self.sample]
        # Shorter lengthscales than the pilot's leave room for the posterior around it.
        theta |= {name: 0.8 * value for name, value in values.items() if name.endswith(".lengthscale")}
        column = compiled(lambda point: covariance.signal(theta, points, point))
        variance, noise = jax.device_get(
            compiled(lambda: (covariance.signal(theta, points, points), covariance.noise(theta, points)))()
        )
        enough = 0.0 if fill else 2 * _LOSS / len(self.vectors)
        return self.sample[
            sparse.choose_inducing(lambda i: column(points[:, [i]]), variance, noise, most, enough, self.rng)
        ]
