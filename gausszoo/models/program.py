"""A user's own NumPyro program as a model."""

import importlib.util
import inspect
import json
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import xarray as xr
from numpyro import handlers
from scipy.special import logsumexp

from gausszoo.data.observations import as_table
from gausszoo.errors import GausszooError, InputError, unknown
from gausszoo.models.base import Draws, Model, Pointwise
from gausszoo.models.tabular import MOST_CHECKED, QUANTILES, prediction_frame
from gausszoo.models.tracing import FullBatch
from gausszoo.numerics import Array


class Program(Model):
    """Any NumPyro program.

    Args:
        function: the program, or "file.py:function".
        table: passed to it as a pandas DataFrame. Without one it is called with no table.
        settings: passed to it as keyword arguments.

    A saved run holds the table and the program's source as text, and loading never runs that text. To predict
    from a loaded run, name the program again: `gausszoo.load(path, program="file.py:function")`.
    """

    name = "program"
    rebuildable = False
    prediction_draws = 4000

    def __init__(self, function: Callable[..., Any] | str, table: Any = None, **settings: Any) -> None:
        self.function: Callable[..., Any] | None = _import(function) if isinstance(function, str) else function
        self.table = None if table is None else as_table(table, "x").frame()
        self.settings = settings
        try:
            source = inspect.getsource(self.function)
        except (OSError, TypeError):
            source = ""
        label = getattr(self.function, "__name__", type(self.function).__name__)
        self.about: dict[str, Any] = {"label": label, "source": source, "notes": list(getattr(table, "notes", ()))}

    def __call__(self) -> None:
        self._run(self.table)

    def _run(self, table: pd.DataFrame | None) -> None:
        if self.function is None:
            raise InputError(
                "a saved run never executes its program; name the program again, with --program file.py:function"
            )
        try:
            self.function(*([] if table is None else [table.copy()]), **self.settings)
        except GausszooError:
            raise
        except Exception as error:
            raise InputError(_describe(error, getattr(self.function, "__code__", None))) from error

    @property
    def runnable(self) -> bool:
        return self.function is not None

    def title(self) -> str:
        rows = "" if self.table is None else f" on {len(self.table):,} rows"
        return f"the NumPyro program {self.about['label']}{rows}"

    def notes(self) -> list[str]:
        return self.about["notes"]

    def state(self) -> tuple[dict[str, Any], xr.Dataset]:
        plain = json.loads(json.dumps(self.settings, default=_marked))
        data = xr.Dataset()
        if self.table is not None:
            # Numbers stay binary, so that they come back to the last bit.
            for i, (name, column) in enumerate(self.table.items()):
                text = column.dtype.kind not in "ifMb"
                values = column.fillna("").to_numpy(dtype=str) if text else column.to_numpy()
                data[f"column_{i}"] = ("row", values, {"label": name})
        return self.about | {"settings": plain}, data

    @classmethod
    def restore(cls, settings: dict[str, Any], data: xr.Dataset) -> Self:
        program = cls.__new__(cls)
        program.function, program.settings = None, json.loads(json.dumps(settings["settings"]), object_hook=_unmarked)
        program.about = {key: value for key, value in settings.items() if key != "settings"}
        columns = {column.attrs["label"]: column.to_numpy() for column in data.data_vars.values()}
        program.table = as_table(columns, "x").frame() if columns else None
        return program

    def attach(self, function: Callable[..., Any] | str) -> None:
        """Give a restored program its function back, which must be the one that was fitted."""
        found = Program(function)
        if found.about["source"] != self.about["source"]:
            raise InputError(f"{found.about['label']} differs from the program that this run was fitted with")
        self.function = found.function

    def pointwise(self, draws: Draws, rng: np.random.Generator) -> Pointwise | None:
        """From the observed sites that hold several independent values. Factors are no observations."""
        sites = {k: v for k, v in self._simulate(self.table, draws).items() if v[0].shape[1] > 1}
        if not sites:
            return None
        joined = [np.concatenate(parts, axis=1) for parts in zip(*sites.values(), strict=True)]
        rows = np.sort(rng.permutation(joined[0].shape[1])[:MOST_CHECKED])
        log_density, replicates, observed = (part[:, rows] for part in joined)
        return Pointwise(log_density, replicates[..., None], observed[0][:, None], (", ".join(sites),))

    def predict(self, draws: Draws | None, x: Any, y: Any, latent: bool) -> pd.DataFrame:
        """Simulate each observed site that has one value a row, with the new rows below the fitted ones."""
        if latent or y is not None or draws is None or self.table is None or x is None:
            raise InputError("a program predicts new observations from one table with the columns it was fitted to")
        n, given = len(self.table), as_table(x, "x")
        fitted = {k: v for k, v in self._simulate(self.table, draws).items() if v[0].shape[1] == n}
        numeric = self.table.select_dtypes("number")
        targets = [c for c in numeric if any(np.array_equal(numeric[c], v[2][0]) for v in fitted.values())]
        if len(targets) != len(fitted) or not fitted:
            raise InputError("to predict, each observed site of the program must be a column of its table as it stands")
        new = given.frame([name for name in self.table if given.has(name)])
        new.columns = [name for name in self.table if given.has(name)]
        inputs = [name for name in new if name not in targets and self.table[name].notna().all()]
        complete = new[inputs].notna().all(axis=1).to_numpy()
        summary, log_density = np.full((len(new), len(fitted), 2 + len(QUANTILES)), np.nan), np.full(len(new), np.nan)
        known = complete & new.reindex(columns=targets).notna().all(axis=1).to_numpy()
        if complete.any():
            joint, simulated = self._extend(new[complete], targets, fitted, draws)
            quantiles = np.quantile(simulated, list(QUANTILES.values()), axis=0)
            summary[complete] = np.stack([simulated.mean(0), simulated.std(0), *quantiles], axis=-1)
            log_density[known] = (logsumexp(joint, axis=0) - np.log(len(joint)))[known[complete]]
        return prediction_frame(list(fitted), summary, log_density if known.any() else None)

    def _extend(
        self, new: pd.DataFrame, targets: list[str], fitted: dict[str, Any], draws: Draws
    ) -> tuple[Array, Array]:
        """The (S, M) log densities and (S, M, T) replicates of new rows."""
        assert self.table is not None
        old, runs = self.table, []
        new = new.reindex(columns=[name for name in old if name in (*new, *targets)])
        # Unknown targets get stand-ins, and two different ones show that the program ignores them.
        for stand_in in (old[targets].min(), old[targets].max())[: 1 + new[targets].isna().any(axis=None)]:
            both = pd.concat([old[list(new)], new.fillna(stand_in)], ignore_index=True)
            whole = [name for name in both if old[name].dtype.kind == "i" and (both[name] % 1 == 0).all()]
            sites = self._simulate(both.astype(dict.fromkeys(whole, int)), draws)
            if not all(np.allclose(sites[k][0][:, : len(old)], v[0], rtol=1e-9) for k, v in fitted.items()):
                raise InputError(
                    "adding rows changes the program's fit of the old ones (does it standardise by the table?), "
                    "so it cannot predict"
                )
            runs.append(np.stack([sites[name][1][:, len(old) :] for name in fitted], axis=-1))
        if not np.array_equal(runs[0], runs[-1], equal_nan=True):
            raise InputError(
                "the program reads its targets to predict them, as a lag does; give every row but the last its target"
            )
        return sum(sites[name][0][:, len(old) :] for name in fitted), runs[0]

    def _simulate(self, table: pd.DataFrame | None, draws: Draws) -> dict[str, tuple[Array, Array, Array]]:
        """For each observed site with scalar events: log densities, replicates and the data, each (S, N)."""

        def one(draw: Draws, key: Array) -> dict[str, tuple[Array, Array, Array]]:
            def substitute(site: dict[str, Any]) -> Array | None:
                value = draw.get(site["name"]) if site["type"] in ("sample", "param") else None
                if (
                    value is not None
                    and site["type"] == "sample"
                    and jnp.shape(value) != site["fn"].shape(site["kwargs"]["sample_shape"])
                ):
                    raise InputError(
                        f"the program's variable {site['name']!r} grows with the table, so it cannot predict"
                    )
                return value

            with (
                handlers.seed(rng_seed=key),
                handlers.trace() as trace,
                handlers.substitute(substitute_fn=substitute),
                FullBatch(),
            ):
                self._run(table)
            found: dict[str, Any] = {}
            for i, (name, site) in enumerate(trace.items()):
                if site["type"] == "sample" and site["is_observed"]:
                    fn = site["fn"]
                    while isinstance(fn, dist.Independent):
                        fn = fn.base_dist
                    if not fn.event_shape and not isinstance(fn, dist.MaskedDistribution):
                        shape = jnp.broadcast_shapes(fn.batch_shape, jnp.shape(site["value"]))
                        value, fn = jnp.broadcast_to(site["value"], shape), fn.expand(shape)
                        with suppress(NotImplementedError):  # a distribution that cannot be simulated
                            parts = fn.log_prob(value), fn.sample(jax.random.fold_in(key, i)), value
                            found[name] = tuple(jnp.ravel(part) for part in parts)
            return found

        most = (
            int(np.clip(20_000_000 // len(self.table), 100, self.prediction_draws)) if self.table is not None else 1000
        )
        count = max(map(len, draws.values()), default=1)
        draws, count = {k: v[:: -(-count // most)] for k, v in draws.items()}, len(range(0, count, -(-count // most)))
        repeats = 1 if count > 1 else most  # a point estimate still needs many replicates
        draws = {name: np.repeat(value, repeats, axis=0) for name, value in draws.items()}
        keys = jax.random.split(jax.random.key(0), count * repeats)
        return jax.device_get(jax.jit(lambda *xs: jax.lax.map(lambda x: one(*x), xs))(draws, keys))


def _marked(value: Any) -> dict[str, Any]:
    """A setting that JSON has no type for. What is lost here shows when the run's likelihood is checked."""
    numeric = hasattr(value, "dtype") and np.asarray(value).dtype.kind in "biuf"
    return {"_array": np.asarray(value).tolist()} if numeric else {"_unsaved": type(value).__name__}


def _unmarked(entry: dict[str, Any]) -> Any:
    return np.asarray(entry["_array"]) if "_array" in entry else entry


def _import(spec: str) -> Callable[..., Any]:
    file, _, name = spec.rpartition(":")
    path = Path(file)
    if not file.endswith(".py") or not path.is_file():
        raise InputError(f"cannot find the program {spec!r}; write it as file.py:function")
    location = importlib.util.spec_from_file_location(f"_gausszoo_program_{path.stem}", path)
    assert location is not None and location.loader is not None
    module = sys.modules[location.name] = importlib.util.module_from_spec(location)
    sys.path.append(str(path.resolve().parent))  # so that the file can import its neighbours
    try:
        location.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"cannot import {path.name}: {type(error).__name__}: {error}") from error
    functions = [k for k, v in vars(module).items() if inspect.isfunction(v) and v.__module__ == location.name]
    if not callable(getattr(module, name, None)):
        raise unknown(f"function in {path.name}", name, functions)
    return getattr(module, name)


def _describe(error: Exception, code: Any) -> str:
    """One line that says where in the user's file the error arose."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if code and f.filename == code.co_filename]
    where = f" at {Path(frames[-1].filename).name} line {frames[-1].lineno}" if frames else ""
    if isinstance(error, AssertionError) and "control_flow" in "".join(traceback.format_tb(error.__traceback__)):
        return f"the program has a latent variable inside scan or cond{where}; draw its values outside, as one array"
    return f"the program failed{where}: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
