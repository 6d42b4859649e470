"""What the zoo's models of a table share: choosing columns, saving, and summarising predictions."""

import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from gausszoo.data.observations import Observations, as_table, choose_columns
from gausszoo.data.table import Table
from gausszoo.errors import InputError, unknown
from gausszoo.models.base import Draws, Model, Pointwise
from gausszoo.numerics import Array
from gausszoo.numerics.predictive import Predictive
from gausszoo.runtime import progress

QUANTILES = {"q05": 0.05, "q50": 0.5, "q95": 0.95}
_CHUNK = 2_000_000
"""Draws times rows times targets in one step of a prediction."""
MOST_CHECKED = 3000


@dataclass(frozen=True)
class Example:
    """The built-in table that a model runs on when given none, and settings that suit it."""

    table: str
    settings: dict[str, Any] = field(default_factory=dict)


class TabularModel(Model):
    """A model of rows of targets, perhaps given inputs.

    Its constructor takes `Observations` as the first argument, and `settings` holds the keyword
    arguments that build it again.
    """

    example: ClassVar[Example]
    has_inputs: ClassVar[bool] = True
    many_targets: ClassVar[bool] = False
    column_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that may name a column, which then travels with the inputs."""

    data: Observations
    settings: dict[str, Any]

    @abstractmethod
    def __init__(self, data: Observations, /, **settings: Any) -> None: ...

    @abstractmethod
    def components(self, draws: Draws, x: Array, latent: bool) -> Predictive:
        """The distribution of new rows given each draw and the data."""

    @abstractmethod
    def exact_predictive(self, x: Array, latent: bool) -> Predictive:
        """The Student-t predictive of the reference."""

    def left_out(self, draws: Draws, rows: Array) -> Predictive:
        """The distribution of each of `rows` given all others and a draw. By default rows are independent."""
        return self.components(draws, self.data.x[rows], latent=False)

    @classmethod
    def setting_names(cls) -> list[str]:
        parameters = inspect.signature(cls.__init__).parameters.values()
        return [p.name for p in parameters if p.default is not p.empty and p.name != "y" and p.name[0] != "_"]

    @classmethod
    def from_table(
        cls, table: Table | pd.DataFrame, x: Sequence[str] = (), y: Sequence[str] = (), **settings: Any
    ) -> Self:
        """Build the model from named columns. See `choose_columns` for those that are not named."""
        for name in settings:
            if name not in cls.setting_names():
                raise unknown(f"{cls.name} setting", name, cls.setting_names())
        table = as_table(table, "x")
        named = {k: table.find(settings[k]) for k in cls.column_settings if isinstance(settings.get(k), str)}
        x, y = ([names] if isinstance(names, str) else names for names in (x, y))
        defaulted = cls.has_inputs and not x
        x, y = choose_columns(table, x, y, inputs=cls.has_inputs, many=cls.many_targets, taken=named.values())
        x += [name for name in named.values() if name not in x]
        data = Observations.from_table(table, x, y)
        if defaulted and (unused := [name for name in table.names if name not in (*x, *y)]):
            data = replace(data, notes=(*data.notes, f"not used, since they hold no numbers: {', '.join(unused)}"))
        return cls(data, **settings | named)

    def title(self) -> str:
        given = f" given {', '.join(self.data.x_names)}" if self.data.x_names else ""
        rows = f"{len(self.data):,} rows of {self.data.source}"
        return f"{self.name} of {', '.join(self.data.y_names)}{given}, {rows}"

    def notes(self) -> list[str]:
        return list(self.data.notes)

    def state(self) -> tuple[dict[str, Any], xr.Dataset]:
        return self.settings, self.data.to_dataset()

    @classmethod
    def restore(cls, settings: dict[str, Any], data: xr.Dataset) -> Self:
        return cls(Observations.from_dataset(data), **settings)

    def pointwise(self, draws: Draws, rng: np.random.Generator) -> Pointwise:
        rows = np.sort(rng.permutation(len(self.data))[:MOST_CHECKED])
        mixture, y = self.left_out(draws, rows), self.data.y[rows]
        return Pointwise(mixture.component_log_density(y), mixture.sample(rng), y, self.data.y_names)

    def predictive(self, draws: Draws | None, x: Array, latent: bool = False) -> Predictive:
        """The predictive at numeric inputs: the mixture over `draws`, or the reference's if None."""
        return self.exact_predictive(x, latent) if draws is None else self.components(draws, x, latent)

    def predict(self, draws: Draws | None, x: Any, y: Any, latent: bool) -> pd.DataFrame:
        inputs, targets = self.data.new_rows(x, y)
        names = self.data.y_names
        summary = np.full((len(inputs), len(names), 2 + len(QUANTILES)), np.nan)
        log_density = np.full(len(inputs), np.nan)
        complete = np.flatnonzero(~np.isnan(inputs).any(axis=1))
        chunk = max(_CHUNK // (len(names) * max(map(len, (draws or {}).values()), default=100)), 1)
        with progress("predicting", len(complete), "rows") as bar:
            for start in range(0, len(complete), chunk):
                rows = complete[start : start + chunk]
                mixture = self.predictive(draws, inputs[rows], latent)
                summary[rows] = np.stack([*mixture.moments(), *map(mixture.quantile, QUANTILES.values())], -1)
                if targets is not None and not latent:
                    log_density[rows] = mixture.log_density(targets[rows])
                bar.update(len(rows))
        return prediction_frame(names, summary, None if targets is None or latent else log_density)


def prediction_frame(names: Sequence[str], summary: Array, log_density: Array | None) -> pd.DataFrame:
    """Name the columns of an (M, T, 5) array of means, sds and quantiles."""
    prefixes = [f"{name}_" for name in names] if len(names) > 1 else [""]
    columns = [prefix + statistic for prefix in prefixes for statistic in ("mean", "sd", *QUANTILES)]
    frame = pd.DataFrame(summary.reshape(len(summary), len(columns)), columns=columns)
    return frame if log_density is None else frame.assign(log_density=log_density)


def observe(x: Any, y: Any, **columns: Any) -> tuple[Observations, dict[str, Any]]:
    """Observations from a constructor's arguments.

    Each of `columns` that holds a value for every row becomes an input column of that name, and is
    returned as the name. The others are returned as they came.
    """
    if isinstance(x, Observations):
        return x, columns
    if y is None:
        raise InputError("y is missing: give the inputs and then the targets")
    per_row = {name: np.asarray(value) for name, value in columns.items() if np.ndim(value)}
    return Observations.from_arrays(x, y, per_row), columns | {name: name for name in per_row}


def listed(value: Any) -> Any:
    """A setting as JSON can hold it."""
    return value if value is None or isinstance(value, str) else np.asarray(value).tolist()
