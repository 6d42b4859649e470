"""A user's table, from a file or a DataFrame. Columns are parsed when they are asked for."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from gausszoo.data import formats
from gausszoo.data.cells import MISSING_TEXT, CellError, is_missing, spell
from gausszoo.data.dates import ORDERS, is_date, parse_dates
from gausszoo.data.layout import arrange
from gausszoo.data.numbers import evidence, is_number, parse_numbers
from gausszoo.data.output import unguard
from gausszoo.errors import InputError, unknown

Kind = Literal["number", "date", "text", "empty"]
Column = list[str] | np.ndarray  # cells still to parse, or values that came typed


def read_table(
    path: str | Path, *, sheet: str | None = None, decimal: str | None = None, dates: str | None = None
) -> "Table":
    """Read a CSV or TSV file, gzip of either, or an Excel or OpenDocument workbook.

    `sheet`, `decimal` ("." or ",") and `dates` ("dmy", "mdy" or "ymd") settle what the file leaves open.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"unknown decimal mark {decimal!r}; use '.' or ','")
    if dates not in (None, *ORDERS):
        raise unknown("date order", dates, ORDERS)
    path = Path(path)
    data = formats.read_bytes(path)
    if formats.is_workbook(data):
        rows, notes = formats.sheet_rows(data, path.name, sheet, decimal)
        unit, point = "row", True
    elif sheet is not None:
        raise InputError(f"{path.name} is not a workbook and has no sheets; leave out --sheet")
    else:
        rows, point = formats.text_rows(data, path.name)
        unit, notes = "line", []
    grid = arrange(rows, path.name, unit)
    return Table(
        dict(grid.columns),
        grid.lines,
        source=path.name,
        unit=unit,
        notes=notes + grid.notes,
        decimal=decimal,
        dates=dates,
        point=point,
    )


class Table:
    """Named columns that remember where each row came from. Made by `read_table` or `from_frame`."""

    def __init__(
        self,
        columns: dict[str, Column],
        lines: Sequence[int],
        *,
        source: str = "the table",
        unit: str = "row",
        notes: Sequence[str] = (),
        decimal: str | None = None,
        dates: str | None = None,
        point: bool = True,
    ) -> None:
        self.names = list(columns)
        self.source = source
        self.notes = list(notes)
        self._columns = columns
        self._lines = lines
        self._unit = unit
        self._decimal = decimal
        self._dates = dates
        self._point = point  # whether "1.234" has a decimal point unless the file shows otherwise
        self._original: pd.DataFrame | None = None
        self._kinds: dict[str, Kind] = {}
        self._values: dict[str, np.ndarray] = {}
        self._marks: set[str] | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Table":
        """Typed columns pass through exactly; others are parsed like a file's cells. The index is unused."""
        names = [str(label) for label in frame.columns]
        for name, count in Counter(names).items():
            if count > 1:
                raise InputError(f"the table has a duplicate column name {name!r}; give each its own name")
        if frame.empty:
            raise InputError("the table is empty; it needs at least one row and one column")
        frame = frame.set_axis(names, axis=1).reset_index(drop=True)
        table = cls({name: _from_series(frame[name]) for name in names}, range(1, len(frame) + 1))
        table._original = frame
        return table

    def __len__(self) -> int:
        return len(self._lines)

    def __repr__(self) -> str:
        return f"<Table from {self.source}: {len(self)} rows of {', '.join(self.names)}>"

    def _matches(self, name: str) -> list[str]:
        return [name] if name in self._columns else [n for n in self.names if _fold(n) == _fold(name)]

    def has(self, name: str) -> bool:
        """Whether `find` would succeed."""
        return len(self._matches(name)) == 1

    def find(self, name: str) -> str:
        """The column called `name`, or the only one that differs by case, outer space or Unicode form."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(f"column {name!r} could be {' or '.join(map(repr, matches))}; spell it exactly")
        if not matches:
            raise unknown("column", name, self.names)
        return matches[0]

    def where(self, row: int) -> str:
        """Where the user finds the row at this 0-based position: "line 17", or "row 17" counting from 1."""
        return f"{self._unit} {self._lines[row]}"

    def kind(self, name: str) -> Kind:
        """What most of the column's filled cells are."""
        name = self.find(name)
        if name not in self._kinds:
            self._kinds[name] = _kind(self._columns[name])
        return self._kinds[name]

    def column(self, name: str) -> np.ndarray:
        """Finite float64 with NaN where missing, or datetime64[us] in UTC with NaT where missing."""
        name = self.find(name)
        if name not in self._values:
            try:
                self._values[name] = self._parse(name)
            except CellError as error:
                cell = str(self._columns[name][error.row])
                shown = cell if len(cell) <= 60 else cell[:57] + "..."
                place = f"{self.source}, {self.where(error.row)}, column {name!r}"
                raise InputError(f"{place}: {shown!r} {error.problem}") from None
        return self._values[name].copy()

    def frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Some or all columns, typed. Whole numbers with none missing are int64, so that they can index."""
        return pd.DataFrame(
            {name: self._typed(name) for name in map(self.find, self.names if names is None else names)}
        )

    def cells(self) -> pd.DataFrame:
        """The cells as the user wrote them, less surrounding space."""
        return pd.DataFrame(self._columns, dtype=object) if self._original is None else self._original.copy()

    def echo(self) -> pd.DataFrame:
        """For writing out again: the columns that were read, typed, and the others as the user wrote them."""
        cells = self.cells()
        return pd.DataFrame({k: self._typed(k) if k in self._values else cells[k] for k in self.names})

    def _parse(self, name: str) -> np.ndarray:
        cells = self._columns[name]
        if isinstance(cells, np.ndarray):
            values = cells if cells.dtype.kind == "M" else cells.astype(float)
        elif self.kind(name) == "date":
            values = parse_dates(cells, self._dates)
        else:
            values = parse_numbers(cells, self._decimal, self._file_mark)
        if values.dtype.kind == "f" and (rows := np.flatnonzero(np.isinf(values))).size:
            raise CellError(int(rows[0]), "is infinite; correct it, or leave the cell empty if it is missing")
        return values

    def _file_mark(self, used: str) -> str | None:
        """The decimal mark for a column like "1.234" or "1,234", from the other columns; None if open."""
        if self._marks is None:
            numeric = (c for n, c in self._columns.items() if isinstance(c, list) and self.kind(n) == "number")
            votes = (evidence(_spread(cells)) for cells in numeric)
            self._marks = {mark for vote in votes for mark, _ in vote.most_common(1)}
        marks = self._marks | {"."} if self._point and used == "." else self._marks
        return next(iter(marks)) if len(marks) == 1 else None

    def _typed(self, name: str) -> np.ndarray | pd.Series:
        cells = self._columns[name]
        if self.kind(name) == "text":
            return pd.Series([None if cell in MISSING_TEXT else unguard(cell) for cell in cells])
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "i":
            return cells.astype(np.int64)
        values = self.column(name)
        # Past 2**53 every float is whole.
        if values.dtype.kind == "f" and np.all((values == np.round(values)) & (np.abs(values) <= 2**53)):
            return values.astype(np.int64)
        return values


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", unguard(str(name).strip())).casefold()


def _spread(cells: list[str]) -> list[str]:
    """A few thousand filled cells from all along the column."""
    filled = [cell for cell in cells[:: len(cells) // 2000 | 1] if not is_missing(cell)]
    return filled if len(filled) > 100 else [cell for cell in cells if not is_missing(cell)]


def _kind(column: Column) -> Kind:
    if isinstance(column, np.ndarray):
        return "empty" if pd.isna(column).all() else "date" if column.dtype.kind == "M" else "number"
    cells = _spread(column)
    if not cells:
        return "empty"
    if 2 * sum(map(is_number, cells)) >= len(cells):
        return "number"
    return "date" if 2 * sum(map(is_date, cells)) >= len(cells) else "text"


def _from_series(series: pd.Series) -> Column:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if series.dtype == object:
        series = series.infer_objects()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    kind = series.dtype.kind
    if kind == "M":
        return series.to_numpy().astype("datetime64[us]")
    if kind == "i" and not series.hasnans:
        return series.to_numpy(np.int64, copy=True)
    if kind in "biuf":
        return series.astype(float).to_numpy(copy=True)
    return ["" if gap else spell(cell).strip() for cell, gap in zip(series, series.isna(), strict=True)]
