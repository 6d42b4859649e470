"""Turns a file into numbered rows of cells: delimited text, gzip of it, or a spreadsheet."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gausszoo.data.cells import is_missing, spell
from gausszoo.data.dates import is_date
from gausszoo.data.header import SAMPLE, Row, find_header, is_comment, is_value, sample
from gausszoo.errors import InputError, unknown

SIZE_LIMIT = 10**9  # bytes, after decompression

_ZIP, _OLE, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_ONE_COLUMN = "\x1f"  # a separator that text does not contain


def _check_size(size: int, source: str) -> None:
    if size > SIZE_LIMIT:
        raise InputError(f"{source} is over the limit of {SIZE_LIMIT / 1e9:g} GB; keep fewer rows or columns")


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed if it is gzip."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a CSV, TSV or Excel file")
    try:
        _check_size(path.stat().st_size, path.name)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    if not data.startswith(_GZIP):
        return data
    try:
        # Measured before it is kept, so that a refusal costs no memory.
        with gzip.open(io.BytesIO(data)) as stream:
            _check_size(stream.seek(SIZE_LIMIT + 1), path.name)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{path.name} is a damaged or incomplete gzip file; copy it again") from None


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLE))


def sheet_rows(data: bytes, source: str, sheet: str | None, decimal: str | None) -> tuple[list[Row], list[str]]:
    """The rows of the named sheet or of the only one with data, and a note of the choice."""
    try:
        if data.startswith(_ZIP):
            _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), source)
        with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise unknown("sheet", sheet, names)
            frames = pd.read_excel(
                book, names if sheet is None else [sheet], header=None, dtype=object, na_filter=False
            )
    except InputError:
        raise
    except Exception as error:  # zipfile, calamine and pandas share no narrower base
        raise InputError(f"{source} is not a readable workbook; save it again as .xlsx or CSV") from error

    sheets, with_data = {}, []
    for name, frame in frames.items():
        cells = (tuple(spell(value, decimal).strip() for value in row) for row in frame.to_numpy(object))
        sheets[name] = [(line, row if any(row) else ()) for line, row in enumerate(cells, 1)]
        if sum(any(map(is_value, row)) for _, row in sample(sheets[name])) > 1:
            with_data.append(name)
    found = with_data or [name for name in sheets if sample(sheets[name])]
    if len(found) > 1:
        listed = ", ".join(map(repr, found))
        raise InputError(f"{source} has data on several sheets ({listed}); choose one with --sheet")
    if not found:
        return [], []
    return sheets[found[0]], [f"read sheet {found[0]!r}"] if len(names) > 1 and sheet is None else []


def _split(lines: list[str], separator: str, source: str) -> Iterator[Row]:
    if separator == " ":
        # "# x y" is how NumPy writes a header: the mark belongs to the first name.
        lines = [re.sub(r"^([#%]) +", "#", line.replace("\t", " ").strip()) + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:  # a stray quote would swallow the rows after it
                next(csv.reader(lines[done : reader.line_num], reader.dialect, strict=True))
            blank = len(cells) == 1 and lines[done].isspace()
            yield done + 1, () if blank else tuple(map(str.strip, cells))
            done = reader.line_num
    except csv.Error:
        raise InputError(
            f"{source}, line {done + 1}: a quote is not closed or a cell is too long; correct the line"
        ) from None


class _Trial(NamedTuple):
    """How well a separator reads the first lines."""

    splits: bool  # most rows have several cells
    headed: int  # 2 for a header of words that fits the rows, 1 for one with numbers, else 0
    share: float  # of the characters that are read as values
    top: int  # the header's position


def _try(lines: list[str], separator: str) -> _Trial:
    # Each line is split alone, so that one bad quote cannot decide.
    rows = sample([(i, next(_split([line[:100_000]], separator, ""))[1]) for i, line in enumerate(lines)])
    if not rows:
        return _Trial(False, 0, 0, 0)
    data = [cells for _, cells in rows if not is_comment(cells[0])] or [cells for _, cells in rows]
    late = data[len(data) // 2 :][-20:]
    width = Counter(map(len, late)).most_common(1)[0][0]
    at = find_header(rows)[0]
    top, header = (0, ()) if at is None else rows[at]
    fits = len(header) > 1 or (separator == _ONE_COLUMN and bool(header))
    if separator == " ":  # spaces also part the words of a name and the fields of a date
        fits = fits and width - len(header) in (0, 1) and not is_date(" ".join(late[0]))
    cells = [cell for row in late for cell in row if not is_missing(cell)]
    share = sum(len(cell) for cell in cells if is_value(cell)) / max(sum(map(len, cells)), 1)
    return _Trial(width > 1, fits * (1 if any(map(is_value, header)) else 2), share, top)


def _separator(lines: list[str]) -> str:
    plain = (i for i, line in enumerate(lines) if line.strip() and not is_comment(line))
    lines = lines[: next(islice(plain, SAMPLE, None), len(lines))]
    text = "".join(lines)
    trials = {separator: _try(lines, separator) for separator in "\t;|," if separator in text + ","}
    # A header with numbers ranks with one of words here: a wrong split can hide numbers inside words.
    best = max(trials, key=lambda s: (trials[s].splits, trials[s].headed > 0, trials[s].share))
    trial = trials[best]
    if trial.splits and trial.headed and best != ",":
        return best
    # The commas may be decimal marks, or part of a title.
    for separator in (" ", _ONE_COLUMN):
        other = _try(lines, separator)
        if other.headed and other.share and other.splits == (separator == " "):
            apart = best not in lines[other.top] and (other.top > trial.top or trial.headed < 2)
            if not trial.splits or (apart and (other.share == 1 or other.headed > trial.headed)):
                return separator
    return best


def text_rows(data: bytes, source: str) -> tuple[list[Row], bool]:
    """The rows of delimited text, and whether its separator implies that "1.234" has a decimal point."""
    not_text = InputError(f"{source} is not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8')")
    if b"\0" in data:
        raise not_text
    try:
        lines = io.StringIO(data.decode("utf-8-sig"), newline=None).readlines()
    except UnicodeDecodeError:
        raise not_text from None
    if lines and (declared := re.fullmatch(r'"?sep=([^"\n])"?[,;\t]*\s*', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = _separator(lines)
    return list(_split(lines, separator, source)), separator not in ";\t"
