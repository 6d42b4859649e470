"""A model as a density on a flat vector of unconstrained numbers. Every method sees this one density."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from numpyro import handlers

from gausszoo.inference import batches
from gausszoo.models.base import Model
from gausszoo.models.tracing import (
    Message,
    Site,
    Structure,
    constrainer,
    initial_value,
    is_unknown,
    log_density,
    rows_for,
    structure,
)
from gausszoo.numerics import Array
from gausszoo.numerics.compilation import compiled, traced
from gausszoo.numerics.quantiles import quantile
from gausszoo.runtime import parallel, stop_if_cancelled

_EDGE = 1e-15
_SMALL, _MOST_VALUES = 64, 10_000_000


class Points(NamedTuple):
    """Positions in unconstrained space, and what the program gives at each. NaN marks a failed evaluation."""

    z: Array
    log_prior: Array
    log_likelihood: Array
    log_jacobian: Array
    values: dict[str, Array]
    """Latent, param and deterministic sites."""

    @property
    def log_density(self) -> Array:
        """The unnormalised log posterior of z; -inf where it could not be computed."""
        total = self.log_prior + self.log_likelihood + self.log_jacobian
        return np.where(np.isfinite(total), total, -np.inf)

    def take(self, index: Array) -> "Points":
        return jax.tree.map(lambda array: array[index], self)


class Target:
    """Compiles a model's density on first use. `z` holds the latents, then any params.

    The public methods take and return NumPy arrays with one row for each point.
    """

    def __init__(self, model: Model, known: Structure | None = None) -> None:
        self.model = model
        self.structure = known or structure(model)
        self.sites = (*self.structure.latents, *self.structure.params)
        self.labels = [site.name for site in self.sites for _ in range(site.size)]
        self.dim = len(self.labels)
        self.cost = self.structure.cost
        self._whole = traced(self._at, np.zeros(self.dim), np.int64(0))
        self.evaluate: Callable[[Array], Points] = batches.mapped(lambda z: self.at(z, np.int64(0)), self.cost)
        self.from_cube: Callable[[Array], Array] = batches.vectorised(self._from_cube)
        self._scatter = batches.vectorised(partial(self._from_cube, tame=True))
        self.unconstrain: Callable[[Mapping[str, Array]], Array] = batches.vectorised(self._unconstrain)
        self._constrain = batches.vectorised(self._site_values)
        self._gradient = {
            flags: compiled(partial(self._value_and_grad, *flags)) for flags in product((True, False), repeat=2)
        }

    def at(self, z: Array, seed: Array) -> Points:
        """Run the program at one position; `seed` picks a minibatch. Traceable. Leaves out what `bulky` gives."""
        point = self._whole(z, seed)
        return point._replace(values={k: v for k, v in point.values.items() if k in self.labels or v.size <= _SMALL})

    def bulky(self, z: Array) -> tuple[dict[str, Array], list[str]]:
        """The large deterministic sites at these positions, and the names of those too large to keep."""
        shapes = jax.eval_shape(self._whole, z[0], np.int64(0)).values
        large = {k: v.size for k, v in shapes.items() if k not in self.labels and v.size > _SMALL}
        kept = [name for name, size in large.items() if size * len(z) <= _MOST_VALUES]
        compute = batches.mapped(lambda row: {k: self._whole(row, np.int64(0)).values[k] for k in kept}, self.cost)
        return compute(z) if kept else {}, [name for name in large if name not in kept]

    def _at(self, z: Array, seed: Array) -> Points:
        parts, log_jacobians = self._split(z), {}

        def constrain(msg: Message) -> Array:
            transform, free = constrainer(msg), parts[msg["name"]]
            if msg["type"] == "sample":
                log_jacobians[msg["name"]] = jnp.sum(transform.log_abs_det_jacobian(free, transform(free)))
            return transform(free)

        trace = self._trace(constrain, seed)
        samples = [site for site in trace.values() if site["type"] == "sample"]
        return Points(
            z,
            sum((log_density(site) for site in samples if site["name"] in parts), jnp.zeros(())),
            sum((log_density(site) for site in samples if site["name"] not in parts), jnp.zeros(())),
            sum(log_jacobians.values(), jnp.zeros(())),
            {name: site["value"] for name, site in trace.items() if name in parts or site["type"] == "deterministic"},
        )

    def log_density(self, z: Array, prior: bool = True, jacobian: bool = True, seed: Array = 0) -> Array:
        """The log posterior of one position, or without its prior or Jacobian. Traceable."""
        point = self.at(z, jnp.asarray(seed, dtype=np.int64))
        return point.log_likelihood + (point.log_prior if prior else 0) + (point.log_jacobian if jacobian else 0)

    def value_and_grad(self, z: Array, prior: bool = True, jacobian: bool = True) -> tuple[float, Array]:
        """`log_density` and its gradient at one position; -inf and zeros where either fails."""
        stop_if_cancelled()
        both = np.array(self._gradient[prior, jacobian](z))  # a copy: XLA's own small buffers fragment the heap
        return float(both[0]), both[1:]

    def _value_and_grad(self, prior: bool, jacobian: bool, z: Array) -> Array:
        """One array in and one out, since each costs microseconds that a small model feels."""
        both = jnp.append(*jax.value_and_grad(self.log_density)(z, prior, jacobian))
        return jnp.where(jnp.isfinite(both).all(), both, jnp.zeros_like(both).at[0].set(-jnp.inf))

    def warm_up(self, prior: bool = True, jacobian: bool = True) -> None:
        """Compile the density and its gradient side by side."""
        zero = np.zeros(self.dim)
        parallel(
            lambda job: job(),
            [lambda: self.value_and_grad(zero, prior, jacobian), lambda: (self.prior_frame, self.evaluate(zero[None]))],
        )

    @cached_property
    def cube_likelihood(self) -> Callable[[Array], Array]:
        """The log likelihood at points of the unit cube. A small model does both steps in one call."""
        if self.cost.vectorises(batches.SIZE):
            return batches.mapped(lambda u: self.at(self._from_cube(u), np.int64(0)).log_likelihood, self.cost)
        return lambda u: self.evaluate(self.from_cube(u)).log_likelihood

    def hinted(self, hint: Mapping[str, Array], z: Array) -> Array:
        """The positions `z`, with some sites moved to the values that `hint` gives."""
        values = self._constrain(z)
        return self.unconstrain(
            values | {k: np.broadcast_to(value, values[k].shape) for k, value in hint.items() if k in values}
        )

    def prior_draws(self, rng: np.random.Generator, n: int) -> dict[str, Array]:
        """Values of the unknown sites."""
        return self._constrain(self.from_prior(rng, n))

    def from_prior(self, rng: np.random.Generator, n: int) -> Array:
        """Draws from the prior. Params, and priors that are improper or nearly so, give a scatter of starts."""
        return self._scatter(rng.random((n, self.dim)))

    @cached_property
    def prior_frame(self) -> tuple[Array, Array]:
        """The centre and width of each coordinate under the prior. Methods work in these units, not the data's."""
        z = self.from_prior(np.random.default_rng(0), 256)
        low, centre, high = np.nanquantile(np.clip(z, -1e150, 1e150), [0.16, 0.5, 0.84], axis=0)
        return centre, np.where(high > low, (high - low) / 2, 1.0)

    def _from_cube(self, u: Array, tame: bool = False) -> Array:
        """Apply the quantile maps in program order, so that a prior may depend on earlier sites."""
        parts, sites = self._split(jnp.clip(u, _EDGE, 1 - _EDGE)), {site.name: site for site in self.sites}
        return self._record(lambda msg: _from_uniforms(msg, sites[msg["name"]], parts[msg["name"]], tame))

    def _site_values(self, z: Array) -> dict[str, Array]:
        values = self.at(z, np.int64(0)).values
        return {site.name: values[site.name] for site in self.sites}

    def _unconstrain(self, values: Mapping[str, Array]) -> Array:
        return self._record(lambda msg: values[msg["name"]])

    def _record(self, choose: Callable[[Message], Array]) -> Array:
        """The position at which the sites take the values that `choose` gives."""
        trace = self._trace(choose)
        parts = (constrainer(trace[site.name]).inv(trace[site.name]["value"]) for site in self.sites)
        return jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, parts)])

    def _trace(self, choose: Callable[[Message], Array], seed: Array = 0) -> dict[str, Message]:
        substitute = handlers.substitute(substitute_fn=lambda msg: choose(msg) if is_unknown(msg) else None)
        with handlers.trace() as trace, substitute, rows_for(self.model, seed):
            self.model()
        return trace

    def _split(self, z: Array) -> dict[str, Array]:
        ends = np.cumsum([site.size for site in self.sites])
        return {s.name: z[end - s.size : end].reshape(s.shape) for s, end in zip(self.sites, ends, strict=True)}


def _from_uniforms(msg: Message, site: Site, u: Array, tame: bool) -> Array:
    if msg["type"] == "param":
        start = constrainer(msg).inv(jnp.asarray(initial_value(msg), dtype=float))
        return constrainer(msg)(start + ndtri(u) * jnp.maximum(0.5 * jnp.abs(start), 0.5))
    if site.has_quantile and tame and site.bounded:
        # Gamma(0.001, 0.001) spreads over thousands of orders of magnitude, of which most underflow.
        value, low, high = jax.vmap(partial(quantile, msg["fn"]))(jnp.stack([u, 0 * u + 0.16, 0 * u + 0.84]))
        vague = ~(jnp.abs(constrainer(msg).inv(high) - constrainer(msg).inv(low)) < 25)
        return jnp.where(vague, constrainer(msg)(4 * ndtri(u)), value)
    if site.has_quantile:
        return quantile(msg["fn"], u)
    if site.proper:
        try:
            return msg["fn"].sample(jax.random.key((u.ravel()[0] * 2**31).astype(int)), msg["kwargs"]["sample_shape"])
        except NotImplementedError:
            pass
    return constrainer(msg)(ndtri(u))
