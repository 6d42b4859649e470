"""Numbers as a reader wants them."""

from typing import Any

import numpy as np


def number(value: Any, digits: int = 4) -> str:
    """A few significant digits, with no exponent at ordinary sizes. Text passes through; NaN is blank."""
    if isinstance(value, list):
        return ", ".join(number(item, digits) for item in value)
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value)
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def with_error(value: float, error: float) -> str:
    """`value` to the place of the second significant digit of `error`."""
    if not (0 < error < np.inf and np.isfinite(value)):
        return number(value, 6)
    places = 1 - int(np.floor(np.log10(error)))
    if places <= 7 and abs(value) < 1e12:
        return f"{round(value, places):,.{max(places, 0)}f}"
    return f"{value:.{max(int(np.log10(max(abs(value), error)) // 1) + places, 1)}e}"
