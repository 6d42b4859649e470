"""Spans of time. A model sees dates as days since 1970-01-01, so spans are in days."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd

_DAYS = {"y": 365.25, "mo": 365.25 / 12, "w": 7.0, "d": 1.0, "h": 1 / 24, "min": 1 / 1440, "s": 1 / 86400}
UNITS = ", ".join(_DAYS)
DURATION = re.compile(rf"(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+) ?({'|'.join(_DAYS)})\b", re.IGNORECASE)


def in_days(value: object) -> float | None:
    """The length of a span such as "1y", "6h" or a timedelta; None for anything else."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(pd.Timedelta(value) / pd.Timedelta(days=1))
    match = DURATION.fullmatch(value.strip()) if isinstance(value, str) else None
    return float(match[1]) * _DAYS[match[2].lower()] if match else None


def to_days(dates: np.ndarray) -> np.ndarray:
    """Dates as days since 1970-01-01; NaN where missing."""
    return (dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def to_dates(days: np.ndarray) -> np.ndarray:
    """The inverse of `to_days`, to the millisecond."""
    return np.round(days * 86_400_000).astype("timedelta64[ms]") + np.datetime64("1970-01-01")
