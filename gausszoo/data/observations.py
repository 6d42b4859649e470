"""The inputs and targets of a model, checked and turned into numbers."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gausszoo.data.durations import to_days
from gausszoo.data.table import Table
from gausszoo.errors import InputError, unknown


def as_table(values: Any, stem: str) -> Table:
    """A table from arrays, pandas or xarray. Unnamed columns are called `stem`, or stem1, stem2, ..."""
    if isinstance(values, Table):
        return values
    if isinstance(values, xr.Dataset):
        values = values.to_dataframe()
    elif isinstance(values, xr.DataArray) and values.ndim in (1, 2):
        values = values.to_pandas().rename(values.name) if values.ndim == 1 else values.to_pandas()
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_frame(name=stem if values.name is None else values.name)
    if not isinstance(values, pd.DataFrame | dict):
        values = np.atleast_1d(np.asanyarray(values))
        if values.ndim > 2:
            raise InputError(f"{stem} has shape {values.shape}; give one row for each observation")
    frame = pd.DataFrame(values)
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.set_axis(_default_names(stem, frame.shape[1]), axis=1)
    return Table.from_frame(frame)


def _default_names(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{i + 1}" for i in range(count)]


def _numbers(table: Table, names: Sequence[str]) -> tuple[np.ndarray, tuple[bool, ...]]:
    columns = [table.column(name) for name in names]
    dates = tuple(column.dtype.kind == "M" for column in columns)
    numbers = [to_days(column) if date else column for column, date in zip(columns, dates, strict=True)]
    return np.column_stack([np.empty((len(table), 0)), *numbers]), dates


@dataclass(frozen=True, eq=False)
class Observations:
    """Complete rows of (N, D) inputs `x` and (N, T) targets `y`, in the user's order and units.

    Attributes:
        dates: for each input, whether it holds dates (as days since 1970-01-01).
        rows: the position of each row in the table it came from.
        notes: what was left out, and why.
    """

    x: np.ndarray
    y: np.ndarray
    x_names: tuple[str, ...]
    y_names: tuple[str, ...]
    dates: tuple[bool, ...]
    rows: np.ndarray
    source: str
    notes: tuple[str, ...] = ()

    @classmethod
    def from_table(cls, table: Table, x: Sequence[str], y: Sequence[str]) -> "Observations":
        """The named columns of one table."""
        x, y = [table.find(name) for name in x], [table.find(name) for name in y]
        for name in (*x, *y):
            if (*x, *y).count(name) > 1:
                raise InputError(f"column {name!r} is named more than once among the inputs and targets")
        return cls._build(table, x, table, y)

    @classmethod
    def from_arrays(cls, x: Any, y: Any, extra: Mapping[str, np.ndarray]) -> "Observations":
        """Inputs (or None), targets and further named inputs, given apart. Rows pair by position."""
        if all(isinstance(part, pd.Series | pd.DataFrame) for part in (x, y)):
            reordered = not x.index.equals(y.index) and set(x.index) == set(y.index)
            if reordered and len(x) == len(y):
                raise InputError("x and y have the same index in different orders; put them in one order")
        targets = as_table(y, "y")
        parts = {name: as_table(part, name) for name, part in {"x": x, **extra}.items() if part is not None}
        for name, part in parts.items():
            if len(part) != len(targets):
                raise InputError(f"{name} has {len(part)} rows and y has {len(targets)}")
        if not parts:
            return cls._build(targets, [], targets, targets.names)
        inputs = Table.from_frame(pd.concat([part.frame() for part in parts.values()], axis=1))
        return cls._build(inputs, inputs.names, targets, targets.names)

    @classmethod
    def _build(cls, inputs: Table, x_names: list[str], targets: Table, y_names: list[str]) -> "Observations":
        (x, dates), (y, target_dates) = _numbers(inputs, x_names), _numbers(targets, y_names)
        if any(target_dates):
            raise InputError(f"column {y_names[target_dates.index(True)]!r} holds dates; a target needs numbers")
        keep, notes = np.ones(len(y), dtype=bool), list(targets.notes)
        for name, column in zip((*y_names, *x_names), (*y.T, *x.T), strict=True):
            if np.isnan(column).all():
                raise InputError(f"column {name!r} has no values")
            missing = np.flatnonzero(keep & np.isnan(column))
            if len(missing):
                count = "1 row" if len(missing) == 1 else f"{len(missing)} rows"
                notes.append(f"left out {count} with no value in {name!r} (first: {targets.where(missing[0])})")
                keep[missing] = False
        names = tuple(x_names), tuple(y_names)
        return cls(x[keep], y[keep], *names, dates, np.flatnonzero(keep), targets.source, tuple(notes))

    def __len__(self) -> int:
        return len(self.y)

    def require_rows(self, least: int) -> None:
        if len(self) < least:
            raise InputError(f"too few rows: found {len(self)} complete, and this model needs at least {least}")

    def require_one_target(self) -> None:
        if len(self.y_names) != 1:
            raise InputError(f"this model takes one target, and got {len(self.y_names)}: {', '.join(self.y_names)}")

    def position(self, name: str) -> int:
        """Where an input stands among the inputs."""
        for names, wanted in ((self.x_names, name), ([n.casefold() for n in self.x_names], name.casefold())):
            if names.count(wanted) == 1:
                return names.index(wanted)
        raise unknown("input column", name, self.x_names)

    def new_rows(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The inputs of new rows, and their targets if `y` or the table `x` has them. NaN where missing.

        Named columns are matched by name. A model without inputs needs no `x`.
        """
        if x is None and self.x_names:
            raise InputError(f"a prediction needs new values of {', '.join(self.x_names)}")
        table = as_table(x if x is not None else y if y is not None else [0.0], "x")
        inputs, dates = _numbers(table, _match(table, x, self.x_names, "x"))
        for name, column, was, now in zip(self.x_names, inputs.T, self.dates, dates, strict=True):
            if was != now and not np.isnan(column).all():
                kinds = ("dates", "numbers") if was else ("numbers", "dates")
                raise InputError(f"column {name!r} held {kinds[0]} in the fit, and here holds {kinds[1]}")
        if y is None:
            present = all(map(table.has, self.y_names)) and not set(self.y_names) & set(self.x_names)
            return inputs, _numbers(table, self.y_names)[0] if present else None
        targets = as_table(y, "y")
        if len(targets) != len(table):
            raise InputError(f"x has {len(table)} rows and y has {len(targets)}")
        return inputs, _numbers(targets, _match(targets, y, self.y_names, "y"))[0]

    def to_dataset(self) -> xr.Dataset:
        """The observations as netCDF can hold them."""
        about = {name: getattr(self, name) for name in ("x_names", "y_names", "dates", "source", "notes")}
        arrays = {"x": (("row", "input"), self.x), "y": (("row", "target"), self.y)}
        return xr.Dataset(arrays, coords={"row": self.rows}, attrs={"about": json.dumps(about)})

    @classmethod
    def from_dataset(cls, data: xr.Dataset) -> "Observations":
        about = json.loads(data.attrs["about"])
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in about.items()}
        return cls(x=data["x"].to_numpy(), y=data["y"].to_numpy(), rows=data["row"].to_numpy(), **fields)


def require_variation(names: Sequence[str], values: np.ndarray) -> None:
    """Refuse a constant column, from which no default prior can take its scale."""
    for name, column in zip(names, values.T, strict=True):
        if np.ptp(column) <= 4 * np.spacing(np.abs(column).max()):
            raise InputError(f"column {name!r} is constant; leave it out, or check the table")


def _match(table: Table, given: Any, names: Sequence[str], stem: str) -> Sequence[str]:
    """The columns of `table` that stand for `names`: by position only where one side has no names."""
    unnamed = table.names == _default_names(stem, len(table.names)) and not isinstance(given, Table | pd.DataFrame)
    if not names or all(map(table.has, names)):
        return names
    if len(table.names) == len(names) and (unnamed or list(names) == _default_names(stem, len(names))):
        return table.names
    if unnamed:
        raise InputError(f"{stem} has {len(table.names)} column(s), and the fit has {len(names)}: {', '.join(names)}")
    return names


def choose_columns(
    table: Table, x: Sequence[str], y: Sequence[str], *, inputs: bool, many: bool, taken: Collection[str]
) -> tuple[list[str], list[str]]:
    """Fill in the columns that the user did not name.

    The target is the last numeric column (all of them if `many`), and the inputs, if the model has
    any, are the other columns of numbers or dates. Columns in `taken` have another use.
    """
    x, y = [table.find(name) for name in x], [table.find(name) for name in y]
    if x and not inputs:
        raise InputError("this model has no inputs; name its columns with --y")
    free = [name for name in table.names if name not in (*x, *y, *taken)]
    if not y:
        numeric = [name for name in free if table.kind(name) == "number"]
        if not numeric:
            raise InputError(f"{table.source} has no numeric column to use as the target; name one with --y")
        y = numeric if many else numeric[-1:]
    if inputs and not x:
        x = [name for name in free if name not in y and table.kind(name) in ("number", "date")]
        if not x:
            raise InputError(f"{table.source} has no column of numbers or dates to use as an input; name one with --x")
    return x, y
