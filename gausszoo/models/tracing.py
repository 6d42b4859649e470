"""Reading a program's structure from one abstract run, which compiles nothing."""

from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.distributions.transforms import biject_to
from numpyro.primitives import Messenger

from gausszoo.errors import InputError
from gausszoo.models.base import Model
from gausszoo.models.cost import Cost
from gausszoo.numerics import Array
from gausszoo.numerics.quantiles import quantile

Message = dict[str, Any]


class FullBatch(Messenger):
    """Turns off subsampling in plates, and lets pandas columns be observations."""

    def process_message(self, msg: Message) -> None:
        if msg["type"] == "plate" and msg["args"][1] is not None:
            msg["args"], msg["value"] = (msg["args"][0], None), jnp.arange(msg["args"][0])
        elif msg["type"] == "sample" and isinstance(msg["value"], pd.Series | pd.DataFrame):
            msg["value"] = msg["value"].to_numpy()


def rows_for(model: Model, seed: Array) -> Messenger:
    """The handler under which a program reads its rows: all of them, or the batch that `seed` picks."""
    return handlers.seed(rng_seed=jax.random.key(seed)) if model.minibatch else FullBatch()


def is_unknown(msg: Message) -> bool:
    """Whether a message is a latent variable or a `param` that still needs a value."""
    return msg["value"] is None and msg["type"] in ("sample", "param")


def constrainer(msg: Message) -> Any:
    """The map from unconstrained numbers onto the site's support, which may depend on earlier sites."""
    return biject_to(
        msg["fn"].support if msg["type"] == "sample" else msg["kwargs"].get("constraint", constraints.real)
    )


def initial_value(msg: Message) -> Array:
    """The value that the program gives a `param` to start from."""
    value = msg["args"][0]
    return value(jax.random.key(0)) if callable(value) else value


def log_density(msg: Message) -> Array:
    """What a sample site adds to the log joint."""
    terms = msg["fn"].log_prob(msg["value"])
    return jnp.sum(terms if msg["scale"] is None else terms * msg["scale"])


@dataclass(frozen=True)
class Site:
    """A latent variable or a `param`, and the shape of its unconstrained coordinates."""

    name: str
    shape: tuple[int, ...]
    prior: str
    """The name of its distribution; empty for a `param`."""
    discrete: bool = False
    proper: bool = True
    has_quantile: bool = True
    bounded: bool = False
    """Whether each entry has a bound of its own, as a positive number does."""

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True)
class Structure:
    """What a program is made of.

    Attributes:
        factors: `numpyro.factor` sites, which count as likelihood whatever they were meant as.
    """

    latents: tuple[Site, ...]
    params: tuple[Site, ...]
    factors: tuple[str, ...]
    cost: Cost
    closed_form: bool
    minibatch: bool

    @property
    def dim(self) -> int:
        """The number of continuous latent dimensions."""
        return sum(site.size for site in self.latents)


class _Inspector(Messenger):
    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.observed: dict[str, bool] = {}
        super().__init__()

    def process_message(self, msg: Message) -> None:
        if is_unknown(msg):
            site = self._param(msg) if msg["type"] == "param" else self._latent(msg)
            self.sites += [site] * (site not in self.sites)
        elif msg["type"] == "sample":
            fn = msg["fn"]
            while hasattr(fn, "base_dist"):
                fn = fn.base_dist
            self.observed[msg["name"]] = isinstance(fn, dist.Unit)
            masked = isinstance(msg["fn"], dist.MaskedDistribution)
            if isinstance(msg["value"], np.ndarray) and not masked and pd.isna(msg["value"]).any():
                raise InputError(
                    f"the program observes missing values at {msg['name']!r}; drop those rows or mask them"
                )

    def _param(self, msg: Message) -> Site:
        value = initial_value(msg)
        if not jax.tree_util.all_leaves([value]):
            raise InputError(f"the param {msg['name']!r} is no array; give each of its arrays a param of its own")
        msg["value"] = jnp.asarray(value, dtype=float)
        return Site(msg["name"], constrainer(msg).inverse_shape(jnp.shape(value)), "")

    def _latent(self, msg: Message) -> Site:
        fn = base = msg["fn"]
        shape = fn.shape(msg["kwargs"]["sample_shape"])
        while isinstance(base, dist.ExpandedDistribution | dist.Independent):
            base = base.base_dist
        if fn.support.is_discrete:
            msg["value"] = jnp.zeros(shape, dtype=int)
            return Site(msg["name"], (0,), type(base).__name__, discrete=True)
        free = tuple(constrainer(msg).inverse_shape(shape))
        msg["value"] = constrainer(msg)(jnp.zeros(free))
        try:
            jax.eval_shape(lambda u: quantile(fn, u), jnp.zeros(free))
            has_quantile = True
        except NotImplementedError:
            has_quantile = False
        bounded = not base.event_shape and base.support is not constraints.real
        proper = not isinstance(base, dist.ImproperUniform | dist.MaskedDistribution)
        return Site(
            msg["name"], free, type(base).__name__, proper=proper, has_quantile=has_quantile and proper, bounded=bounded
        )


def structure(model: Model) -> Structure:
    """Trace the model once, with abstract values."""
    inspector = _Inspector()

    def run() -> Array:
        with handlers.trace() as trace, inspector, rows_for(model, 0):
            model()
        return [log_density(site) for site in trace.values() if site["type"] == "sample"]

    cost = Cost.of(jax.make_jaxpr(run)().jaxpr)
    return Structure(
        latents=tuple(site for site in inspector.sites if site.prior),
        params=tuple(site for site in inspector.sites if not site.prior),
        factors=tuple(name for name, factor in inspector.observed.items() if factor),
        cost=cost,
        closed_form=model.reference() is not None,
        minibatch=model.minibatch,
    )
