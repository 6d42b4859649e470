"""Numbers as people write them: either decimal mark, grouped thousands, typographic signs."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from gausszoo.data.cells import CellError, is_missing

OTHER = {".": ",", ",": "."}
_TIDY = str.maketrans("−–\u00a0\u202f\u2009’dD", "--   'ee")
_WORDS = {"true": 1.0, "false": 0.0} | {s + w: np.inf for s in ("", "+", "-") for w in ("inf", "infinity")}
_EITHER = re.compile(r"[-+−–]?[1-9]\d{0,2}[.,]\d{3}")


def _pattern(mark: str) -> re.Pattern[str]:
    # Groups of two before the last are the Indian lakh and crore.
    whole = rf"\d+|[1-9]\d{{0,2}}([{OTHER[mark]} '])(?:(?:\d{{3}}\1)*|(?:\d\d\1)*)\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_PATTERNS = {mark: _pattern(mark) for mark in OTHER}


def _read(cell: str, mark: str) -> float | None:
    """The cell's value when `mark` is the decimal mark; None if it is then no number."""
    tidy = cell.translate(_TIDY)
    if match := _PATTERNS[mark].fullmatch(tidy):
        return float((tidy.replace(match[1], "") if match[1] else tidy).replace(mark, "."))
    return np.nan if is_missing(cell) else _WORDS.get(cell.lower())


def is_number(cell: str) -> bool:
    return _read(cell, ".") is not None or _read(cell, ",") is not None


def evidence(cells: Iterable[str]) -> Counter[str]:
    """How many cells are numbers under each decimal mark alone."""
    votes: Counter[str] = Counter()
    for cell in cells:
        marks = [mark for mark in OTHER if _read(cell, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return votes


def is_sum(total: str, cells: Sequence[str]) -> bool:
    """Whether `total` is the sum of `cells` under either decimal mark."""
    for mark in OTHER:
        value = _read(total, mark)
        if value and math.isclose(value, sum(_read(c, mark) or 0 for c in cells if not is_missing(c)), rel_tol=1e-6):
            return True
    return False


def _decimal_mark(cells: Sequence[str], file_mark: Callable[[str], str | None]) -> str:
    text = "".join(cells)
    used = [mark for mark in OTHER if mark in text]
    if not used:
        return "."
    if len(used) == 1:
        telling = (cell for cell in cells if used[0] in cell and not _EITHER.fullmatch(cell))
        if proof := next(filter(None, (evidence([cell]) for cell in telling)), None):
            # Grouping needs a majority, so that a stray "1.234.567" cannot outvote the decimals.
            return used[0] if used[0] in proof else evidence(cells).most_common(1)[0][0]
        mark = file_mark(used[0])
    else:
        mark = next((mark for mark, _ in evidence(cells).most_common(1)), None)
        # "2,5" among "1.234"s is as likely a slip as proof that the points group thousands.
        if mark and not any(OTHER[mark] in cell and mark in evidence([cell]) for cell in cells):
            doubtful = any(OTHER[mark] in cell and _EITHER.fullmatch(cell) for cell in cells)
            mark = None if doubtful else mark
    row = None if mark else next((i for i, cell in enumerate(cells) if _EITHER.fullmatch(cell)), None)
    if row is not None:
        raise CellError(row, "could be a decimal or thousands; give the mark with --decimal . or --decimal ,")
    return mark or "."


def _read_plain(cells: Sequence[str], mark: str) -> np.ndarray | None:
    """The whole column through `float`, several times faster than `_read`; None if it needs more."""
    text = "".join(cells)
    if "_" in text or OTHER[mark] in text:  # float would take "1_0", and "1.5" under a decimal comma
        return None
    try:
        return np.array([float(cell.replace(mark, ".") or "nan") for cell in cells])
    except ValueError:
        return None


def parse_numbers(cells: Sequence[str], decimal: str | None, file_mark: Callable[[str], str | None]) -> np.ndarray:
    """Float64 values, NaN where missing.

    The decimal mark is `decimal`, else the one that the cells prove, else `file_mark(mark in the cells)`.
    """
    mark = decimal or _decimal_mark(cells, file_mark)
    if (plain := _read_plain(cells, mark)) is not None:
        return plain
    values = [_read(cell, mark) for cell in cells]
    if None in values:
        row = values.index(None)
        if is_number(cells[row]):
            raise CellError(row, f"does not fit the decimal mark {mark!r}; correct it or set --decimal")
        raise CellError(row, "is not a number; correct it, or leave the cell empty if it is missing")
    return np.array(values, dtype=float)
