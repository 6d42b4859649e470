"""Finds the header among a file's first rows, from which columns hold values further down."""

import re
from collections import Counter

from gausszoo.data.cells import is_missing, resembles_number
from gausszoo.data.dates import is_date

Row = tuple[int, tuple[str, ...]]  # the line or sheet row, and its stripped cells

SAMPLE = 400  # rows, comments aside, from which the layout is judged

_COMMENT = re.compile(r"(?!#(?:N/A|[A-Z/0]+[!?]))(?:#|//|%\s|```)")  # "#N/A" and "#DIV/0!" are cells
_UNIT = re.compile(
    r"[(\[].*[)\]]|(?!#|(?i:[nb]/d)$).*[/%°^²³µμ].*|[kmcnuMGh]?(?:[mgslLKNVAWJC]|Pa|Hz|mol|eV|Jy|pc|bar)[23]?"
    r"|pp[mbt]|deg ?\w*|sec|min|h|hr|d|yr|(?:second|minute|hour|day|year|count|unit)s?|mag|rad|dB|USD|EUR|UTC"
    r"|(?i:yyyy.*)"
)


def is_value(cell: str) -> bool:
    return resembles_number(cell) or is_date(cell) or cell.lower() in ("true", "false")


def is_comment(cell: str) -> bool:
    return _COMMENT.match(cell) is not None


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def pick(cells: tuple[str, ...], columns: list[int]) -> list[str]:
    return [cells[j] if j < len(cells) else "" for j in columns]


def _columns(rows: list[Row]) -> tuple[list[int], list[int]]:
    """The columns in use and those that hold values, judged below where titles can be."""
    plain = [cells for _, cells in rows if not is_comment(cells[0])]
    if len(plain) < 2:
        plain = [cells for _, cells in rows]
    plain = [cells for cells in plain if any(map(is_value, cells))] or plain
    late = plain[len(plain) // 2 :][-50:]
    filled = Counter(j for cells in late for j, cell in enumerate(cells) if not is_missing(cell))
    values = Counter(j for cells in late for j, cell in enumerate(cells) if is_value(cell))
    width = Counter(map(len, late)).most_common(1)[0][0]
    used = sorted(j for j in filled if j < width and 4 * filled[j] > len(late)) or sorted(filled)
    return used, [j for j in used if 2 * values[j] >= filled[j]]


def sample(rows: list[Row]) -> list[Row]:
    """The first rows that hold anything, up to SAMPLE that are not comments."""
    first, count = [], 0
    for row in rows:
        if any(row[1]):
            first.append(row)
            count += not is_comment(row[1][0])
            if count == SAMPLE:
                break
    return first


def _choose(block: list[int], rows: list[Row], used: list[int], typed: list[int]) -> tuple[int, list[int]]:
    """The header and the units rows among adjacent rows that could each be the header."""
    units: list[int] = []
    while len(block) > 1:
        at = block.pop()
        cells = rows[at][1]
        words = [cell for cell in pick(cells, typed) if not is_missing(cell)]
        above = pick(rows[block[-1]][1], used)[0]
        if above.endswith(":") or ": " in above or (len(used) == 1 and above.count(" ") > 1):
            return at, units
        labels = {(j, cell) for j, cell in enumerate(cells) if j not in typed and not is_missing(cell)}
        recurs = any(labels.intersection(enumerate(later)) for _, later in rows[at + 1 :])
        # Two columns are as wide as a "Station,Oslo" above them, so they need the stronger evidence.
        if not recurs and (any if len(used) > 2 else all)(map(_UNIT.fullmatch, words)):
            units.append(at)
        elif len(used) == 2 and len(set(words)) == 2:
            return at, units
        # Anything else may be a spoilt value, which stays in the data to be reported.
    return block[0], units


def _dashes(rows: list[Row], at: int, typed: list[int]) -> list[int]:
    """`[at]` if that row is a rule or says "no unit" with dashes that do not mean missing below it."""
    marks = set(rows[at][1]) - {""} if at < len(rows) else set()
    if not marks or any(mark.strip("-–—=") for mark in marks):
        return []
    return [] if any(marks.intersection(pick(cells, typed)) for _, cells in rows[at + 1 :]) else [at]


def find_header(rows: list[Row]) -> tuple[int | None, list[int], list[int]]:
    """Positions in `rows` of the header (None if there is none) and units rows, and the value columns."""
    used, typed = _columns(rows)
    block: list[int] = []
    fallback = partial = None
    for i, (line, cells) in enumerate(rows):
        shown = pick(cells, used)
        # The first name may be blank: pandas and R write their row labels so.
        full = all(shown[1:]) and any(shown) and not shown[0].endswith(":")
        judged = pick(cells, typed or used)
        words, values = len(set(filter(is_word, judged))), sum(map(is_value, judged))
        if is_comment(cells[0]):
            fallback = i if full and words > values else fallback
        elif not typed:
            if full:
                return i, [], typed
        elif words and not values:
            follows = bool(block) and rows[i - 1][0] == line - 1
            if follows and block[-1] == i - 1 and (not full or all(pick(rows[i - 1][1], used)[1:])):
                block.append(i)
            elif (full or sum(map(bool, shown)) > max(len(used) / 2, 2)) and (words > 1 or not follows):
                block = [i]
            elif sum(map(bool, shown)) > 1:
                partial = i
        elif words and full and fallback is None:
            fallback = i  # names such as "time,400,410"
        elif values and not words and (block or full):
            break
    at, units = _choose(block, rows, used, typed) if block else (partial if fallback is None else fallback, [])
    return at, units if at is None or units else _dashes(rows, at + 1, typed), typed
