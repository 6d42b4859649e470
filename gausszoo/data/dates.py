"""Dates as people write them. A column has one order of day, month and year, which is never guessed."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from gausszoo.data.cells import CellError, is_missing

ORDERS = ("dmy", "mdy", "ymd")

# Spelled out because `calendar` and `strptime` follow the machine's locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
# Hours east of UTC. CST, IST and BST each name several zones and are left out.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10}
_ZONES |= {"aedt": 11, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_ISO = re.compile(r"\d{4}-(?:\d\d-\d\d|W\d\d(?:-\d)?)(?:[T ]\d\d:[\d:.]+(?:Z|[-+][\d:]+)?)?|\d{8}T\d{4,6}Z?")
_CLOCK = re.compile(
    r"(?:t|\s)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s?([ap])\.?m\.?)?"
    r"(?:\s?([a-z]{1,4}))?(?:\s?([-+−])(\d\d?):?([0-5]\d)?)?(?=$|\s\d{4}$)"
)
_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|at)\b")
_DAY = re.compile(r"\d{1,4}([-/.]) ?\d\d?\1 ?\d{1,4}\.?|\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}")
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])|q([1-4])[- /]?(\d{4})")
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def _fields(text: str, order: str) -> dict[str, str] | None:
    """The year, month and day in a text without a time. `order` decides what the spelling leaves open."""
    if quarter := _QUARTER.fullmatch(text):
        return {"y": quarter[1] or quarter[4], "m": str(3 * int(quarter[2] or quarter[3]) - 2)}
    if _DAY.fullmatch(text):
        parts = re.findall(r"\d+", text)
        if len(parts[0]) == 4:
            order = "ymd"
        elif len(parts) == 2:
            order = "my"
        return dict(zip(order, parts, strict=False))
    words = re.findall(r"\d+|[^\d\s,./-]+", _FILLER.sub("", text))
    parts = [word for word in words if word not in _MONTHS]
    if len(words) != len(parts) + 1 or len(parts) not in (1, 2) or not "".join(parts).isdecimal():
        return None
    year_first = len(parts) == 1 or len(parts[0]) == 4
    month = next(_MONTHS[word] for word in words if word in _MONTHS)
    return dict(zip("yd" if year_first else "dy", parts, strict=False)) | {"m": str(month)}


def _year(fields: dict[str, str]) -> int:
    year = fields["y"]
    if len(year) == 4:
        return int(year)
    # "58" is as likely the start of a record as a forecast, and "Jan-24" may be a day.
    if len(year) != 2 or 40 <= int(year) < 69 or "d" not in fields:
        raise ValueError(year)
    return int(year) + (2000 if int(year) < 40 else 1900)


def _read(cell: str, order: str) -> datetime:
    """The cell's time, aware if it names a zone. Raises ValueError if it is no date in this order."""
    if _ISO.fullmatch(cell):
        return datetime.fromisoformat(cell)
    text = cell.lower()
    fields = _fields(_CLOCK.sub("", text).strip(", "), order)
    if fields is None:
        raise ValueError(cell)
    day = datetime(_year(fields), int(fields["m"]), int(fields.get("d", 1)))
    if not (clock := _CLOCK.search(text)):
        return day
    hour, minute, second, fraction, half, zone, sign, hours, minutes = clock.groups("")
    time = day.replace(
        hour=int(hour) % 12 + 12 * (half == "p") if half else int(hour),
        minute=int(minute),
        second=int(second or 0),
        microsecond=int(fraction[:6].ljust(6, "0")),
    )
    if sign:
        offset = timedelta(hours=int(hours), minutes=int(minutes or 0)) * (1 if sign == "+" else -1)
        return (time - offset).replace(tzinfo=UTC)
    if zone and zone not in _ZONES:
        raise ValueError(zone)
    return (time - timedelta(hours=_ZONES[zone])).replace(tzinfo=UTC) if zone else time


def is_date(cell: str) -> bool:
    """Whether the cell has the form of a date, possible or not."""
    if len(cell) > 64:
        return False
    return bool(_ISO.fullmatch(cell) or _fields(_CLOCK.sub("", cell.lower()).strip(", "), "dmy"))


def _read_all(cells: Sequence[str], order: str) -> np.ndarray:
    ticks = [np.iinfo(np.int64).min] * len(cells)  # NaT
    epoch = None
    for row, cell in enumerate(cells):
        if is_missing(cell):
            continue
        try:
            time = _read(cell, order)
        except (ValueError, OverflowError):
            problem = f"is not a date (read as {order}); write it like 2024-01-31 or 2024-01-31 13:45+01:00"
            raise CellError(row, problem) from None
        epoch = epoch or (_EPOCH_UTC if time.tzinfo else _EPOCH)
        if (time.tzinfo is None) != (epoch is _EPOCH):
            raise CellError(row, "mixes times with and without a time zone; give a zone to all or to none")
        ticks[row] = (time - epoch) // _MICROSECOND
    return np.array(ticks, dtype=np.int64).view("datetime64[us]")


def parse_dates(cells: Sequence[str], order: str | None) -> np.ndarray:
    """Datetime64[us] values in UTC, NaT where missing. Without `order`, only one reading may fit."""
    if order or not any(re.match(r"\d\d?[-/.] ?\d\d?[-/.]", cell) for cell in cells):
        return _read_all(cells, order or "ymd")
    readings, failures = {}, []
    for candidate in ORDERS:
        try:
            readings[candidate] = _read_all(cells, candidate)
        except CellError as failure:
            failures.append(failure)
    if not readings:
        raise max(failures, key=lambda failure: failure.row)
    first, *others = readings.values()
    for other in others:
        if (rows := np.flatnonzero((first != other) & ~np.isnat(first))).size:
            options = " or ".join(f"--dates {candidate}" for candidate in readings)
            raise CellError(int(rows[0]), f"is an ambiguous date; give the order with {options}")
    return first
