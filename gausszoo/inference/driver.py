"""Running a method on a model, and packing what it returns as a `Fit`."""

import hashlib
import platform
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, fields
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from gausszoo import __version__
from gausszoo.errors import InputError, NotApplicableError, unknown
from gausszoo.inference.auto import Auto
from gausszoo.inference.exact import Exact
from gausszoo.inference.importance import Importance
from gausszoo.inference.map import MAP, ML2
from gausszoo.inference.method import Method, Result
from gausszoo.inference.nested import Nested
from gausszoo.inference.nuts import NUTS
from gausszoo.inference.result import Fit, variable_name
from gausszoo.inference.storage import plain
from gausszoo.inference.svi import SVI
from gausszoo.inference.target import Target
from gausszoo.models import Model, Program
from gausszoo.models.base import Draws
from gausszoo.models.tracing import structure
from gausszoo.runtime import threads

_ALL: tuple[type[Method], ...] = (Exact, NUTS, Nested, MAP, ML2, SVI, Importance, Auto)
METHODS = {method.name: method for method in _ALL}


def as_method(method: Method | str, **settings: Any) -> Method:
    """The settings object for a method's name."""
    if isinstance(method, Method):
        return as_method(method.name, **asdict(method) | settings)
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    known = [setting.name for setting in fields(METHODS[method])]
    for name in settings:
        if name not in known:
            raise unknown(f"{method} setting", name, known)
    return METHODS[method](**settings)


def as_model(model: Model | Callable[[], Any]) -> Model:
    if not callable(model) or isinstance(model, type):
        raise InputError(f"{model!r} is not a model; build one, as in gausszoo.models.GP(x, y)")
    return model if isinstance(model, Model) else Program(model)


def applicable(model: Model | Callable[[], Any]) -> dict[str, str | None]:
    """For each method, None if it can serve the model and otherwise the reason. Nothing is compiled."""
    found = structure(as_model(model))
    return {name: method().refuse(found) for name, method in METHODS.items()}


def fit(model: Model | Callable[[], Any], method: Method | str = "auto", *, seed: int = 0, **settings: Any) -> Fit:
    """Fit a model, or a NumPyro program without arguments.

    Args:
        method: a name, or a settings object such as `NUTS(draws=2000)`.
        settings: the method's settings.
    """
    began, model, method = time.perf_counter(), as_model(model), as_method(method, **settings)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, zero or more, not {seed!r}")
    view = method.view(model)
    found = structure(view)
    if reason := method.refuse(found):
        others = ", ".join(name for name, why in applicable(model).items() if why is None)
        raise NotApplicableError(f"{method.name} cannot fit this model: {reason}. Methods that can: {others or 'none'}")

    target, rng = Target(view, found), np.random.default_rng(seed)
    # Searches visit extreme values on purpose. What matters of that reaches the user through the verdict.
    with warnings.catch_warnings(), threads(target.cost.thread_safe):
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.filterwarnings("ignore", module="dynesty")
        result = method.run(target, rng)
    values = result.points.values | dict(target.model.complete(result.points.values, rng))
    review = model.review(values)
    bulky, dropped = target.bulky(result.points.z)
    evidence = result.evidence
    if evidence and model.bounded:
        evidence = evidence._replace(kind="lower bound")
    data = model.state()[1]
    provenance = {
        "settings": asdict(method),
        "seed": seed,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "data_sha256": _digest(data),
        "versions": {"gausszoo": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("jax", "numpyro", "numpy", "scipy", "dynesty")},
        "priors": model.priors() or {site.name: f"~ {site.prior}" for site in target.structure.latents},
        "factors": target.structure.factors,
        "dropped": dropped,
    }
    proper = all(site.proper for site in target.structure.latents)
    return Fit(
        model,
        _datatree(target, result, values | bulky, data),
        method.name,
        result.kind,
        result.summary,
        evidence if proper else None,
        None if result.ess is None else float(result.ess),
        result.problems + review.problems,
        time.perf_counter() - began,
        plain(result.details | review.details),
        plain(provenance),
    )


def _digest(data: xr.Dataset) -> str:
    digest = hashlib.sha256()
    for array in data.data_vars.values():
        digest.update(
            repr(array.to_numpy().tolist()).encode() if array.dtype.kind in "OUT" else array.to_numpy().tobytes()
        )
    return digest.hexdigest()


def _datatree(target: Target, result: Result, values: dict[str, Any], data: xr.Dataset) -> xr.DataTree:
    points, axes = result.points, target.model.axes()
    count = len(points.z) // result.chains

    def group(draws: Draws) -> xr.Dataset:
        arrays, coords = {}, {"chain": np.arange(result.chains), "draw": np.arange(count)}
        for site, value in draws.items():
            name = variable_name(site)
            labels: Any = axes.get(site) or {f"{name}_dim_{i}": np.arange(n) for i, n in enumerate(value.shape[1:])}
            arrays[name] = (("chain", "draw", *labels), value.reshape(result.chains, count, *value.shape[1:]))
            coords |= labels
        return xr.Dataset(arrays, coords)

    params = {site.name: values.pop(site.name) for site in target.structure.params}
    order = [site.name for site in target.structure.latents]
    groups = {
        "posterior": group({name: values[name] for name in (*order, *values) if name in order or name[0] != "_"}),
        "sample_stats": group({"lp": points.log_density, "joint_log_likelihood": points.log_likelihood} | result.stats),
        "log_prior": group({"joint": points.log_prior}),
        "constant_data": data,
    }
    if "y" in data:
        groups["observed_data"] = data[["y"]].drop_attrs()
    if params:
        groups["params"] = group(params).isel(chain=0, draw=0, drop=True)
    return xr.DataTree.from_dict(groups)
