"""Sorts a file's rows into the table and what surrounds it: titles, comments, totals and remarks."""

import re
from dataclasses import dataclass

from gausszoo.data.header import Row, find_header, is_comment, is_word, pick, sample
from gausszoo.data.numbers import is_number, is_sum
from gausszoo.errors import InputError

_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|totale|totaal|sum|summe|somme|gesamt|mean|average|median|sd|std|stdev)"
    r"(?: \(.*\))? ?:?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Grid:
    """A rectangle of cells with the line of each row."""

    columns: dict[str, list[str]]
    lines: list[int]
    notes: list[str]


def _is_bare_total(body: list[Row], typed: list[int]) -> bool:
    """Whether the last row holds column sums with no label, as a spreadsheet's AutoSum leaves them."""
    last = body[-1][1]
    filled = [j for j, cell in enumerate(last) if cell]
    if len(body) < 5 or not filled or not any(body[-2][1][: filled[0]]) or not set(filled) <= set(typed):
        return False
    return all(is_sum(last[j], [pick(cells, [j])[0] for _, cells in body[:-1]]) for j in filled)


def _footer(body: list[Row], width: int, typed: list[int]) -> int:
    """The position at which the totals and remarks under the data begin."""
    start = len(body) - _is_bare_total(body, typed)
    for i in range(start - 1, max(start - 20, 0), -1):
        line, cells = body[i]
        filled = [cell for cell in cells if cell] or [""]
        label, apart = filled[0], line > body[i - 1][0] + 1
        if _SUMMARY.fullmatch(label):
            j = cells.index(label)
            if j not in typed and any(row[j : j + 1] == (label,) for _, row in body[:i]):
                break  # a label that recurs is a level
            if j not in typed and len(label) < 3:
                continue  # "SD" is a state, unless a summary stands above it
        elif not is_word(label) or (len(filled) > 1 and not label.endswith(":")):
            break
        elif not (
            apart or ": " in label + " " or (" " in label and (len(cells) < width or (width > 1 and 0 in typed)))
        ):
            continue  # a remark only if one above it is
        start = i
    return start


def _skipped(what: str, lines: list[int], unit: str) -> list[str]:
    listed = ", ".join(map(str, lines[:5])) + (f" and {len(lines) - 5} more" if len(lines) > 5 else "")
    return [f"skipped {what}: {unit}{'s' * (len(lines) > 1)} {listed}"] if lines else []


def _name(header: tuple[str, ...], columns: list[list[str]], place: str) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    for j, (cell, column) in enumerate(zip(header, columns, strict=True)):
        name = " ".join(cell.splitlines()) or f"column {j + 1}"
        if name in named:
            raise InputError(f"{place}: duplicate column name {name!r}; give each column its own name")
        if cell or any(column):
            named[name] = column
    return named


def arrange(rows: list[Row], source: str, unit: str) -> Grid:
    """The table in `rows`. Every row with content is kept, named in the notes, or an error."""
    first = sample(rows)
    if not first:
        raise InputError(f"{source} is empty; it needs a header row and rows of data")
    at, units, typed = find_header(first)
    if at is None:
        raise InputError(
            f"{source}, {unit} {first[0][0]}: no header row above the data; add a row that names each column"
        )
    top, written = first[at]
    header = (re.sub(r"^(?:#+|//|%)\s*(?!of |\s)(?=.)", "", written[0]), *written[1:])
    width, needed = len(header), max(j for j, cell in enumerate(header) if cell) + 1
    unit_lines = sorted(first[i][0] for i in units)

    body, comments, empty, repeats = [], [], [], []
    for row in rows:
        line, cells = row
        if line <= top or line in unit_lines:
            continue
        if not any(cells) and not (width == 1 and cells):  # a lone "" is how one column spells missing
            empty.append(line)
        elif cells == written:
            repeats.append(line)
        # A label such as "#12" starts a row of data if values follow it.
        elif is_comment(cells[0]) and (0 in typed or not any(map(is_number, filter(None, pick(cells, typed))))):
            comments.append(line)
        else:
            body.append(row)
    if not body:
        raise InputError(f"{source} has a header on {unit} {top} and no rows of data under it")
    end = _footer(body, needed, typed)
    notes = [
        *_skipped("text above the header", [line for line, _ in first[:at]], unit),
        *_skipped("units", unit_lines, unit),
        *_skipped("comments", comments, unit),
        *_skipped("a repeated header", repeats, unit),
        *_skipped("empty rows", [line for line in empty if body[0][0] < line < body[end - 1][0]], unit),
        *_skipped("totals or remarks under the data", [line for line, _ in body[end:]], unit),
    ]
    del body[end:]

    for i, (line, cells) in enumerate(body):
        if len(cells) != width:
            if len(cells) < needed or any(cells[width:]):
                raise InputError(
                    f"{source}, {unit} {line}: the header on {unit} {top} has {needed} cells and this row "
                    f"has {len(cells)}; give each row one cell per column, quoted if it holds the separator"
                )
            body[i] = line, cells + ("",) * (width - len(cells))
    columns = [[cells[j] for _, cells in body] for j in range(width)]
    notes += [f"column {j + 1} has cells but no name" for j in range(needed, width) if any(columns[j])]
    return Grid(_name(header, columns, f"{source}, {unit} {top}"), [line for line, _ in body], notes)
