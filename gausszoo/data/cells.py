"""What all kinds of cell share: missing markers, the first look, and the error for a bad one."""

import math
import re

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "missing", "\\n"}
    | {"-", "--", "---", "–", "—", "?", "."}
)
# "Na", "none" and "-" are real labels, so a text column has fewer markers, and their case counts.
MISSING_TEXT = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})

# Loose on purpose: "<0.5" and "12%" must count as data, or their row could pass for a header.
_VALUE = re.compile(
    r"[<>~≤≥$€£(]?\s*[-+−–]?[$€£]?(?:[.,]?\d[\d.,'’\s]*(?:[ed][-+−]?\d+)?|inf|infinity)\s*[%*)$€£]?", re.IGNORECASE
)


class CellError(ValueError):
    """A cell that cannot be read. The table adds the line, the column and the cell to `problem`."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
        self.problem = problem


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def resembles_number(cell: str) -> bool:
    return len(cell) < 400 and _VALUE.fullmatch(cell) is not None


def spell(value: object, decimal: str | None = None) -> str:
    """A typed spreadsheet or frame cell as text that reads back to the same value."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0").replace(".", decimal or ".")
    return str(value)
