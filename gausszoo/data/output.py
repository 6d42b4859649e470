"""Writes tables as CSV that reads back exactly and is safe to open in a spreadsheet."""

import csv
import re
from datetime import date
from typing import TextIO

import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PLAIN_NUMBER = re.compile(r"[-+](?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")


def _guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) and not _PLAIN_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """The text without the apostrophe that `write_csv` may have put before it."""
    return text[1:] if text.startswith("'") and text.startswith(_FORMULA_STARTS, 1) else text


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return repr(float(value))
    return value.isoformat() if isinstance(value, date) else _guard(str(value))


def _cells(series: pd.Series) -> list[str]:
    gaps = series.isna().tolist()
    if series.dtype.kind == "M" and series.dt.tz is None and series.dt.normalize().equals(series):
        series = series.dt.date
    return ["" if gap else _cell(value) for value, gap in zip(series.tolist(), gaps, strict=True)]


def write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    """Write the columns without the index: exact floats, ISO dates, and nothing where missing."""
    header = [_guard(str(label)) for label in frame.columns]
    columns = [_cells(series) for _, series in frame.items()]
    # Before Python 3.13, csv leaves a carriage return unquoted when lines end in "\n".
    returns = any("\r" in "".join(cells) for cells in (header, *columns))
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL if returns else csv.QUOTE_MINIMAL)
    writer.writerow(header)
    writer.writerows(zip(*columns, strict=True))
