"""Dates and clock times as seconds."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.reading.cells import MOMENT, CellError, is_missing, is_moment

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

DAY = 86_400
MONTHS = (  # how each starts in English, German and French
    *("jan", "feb|fév", "mar|mär|mrz", "apr|avr", "may|mai", "jun|juin"),
    *("jul|juil", "aug|aoû", "sep", "oct|okt", "nov", "dec|dez|déc"),
)
PLAIN_ISO = re.compile(r"(19|20)\d\d-\d\d-\d\d[T ][\d:.]+Z?")  # NumPy reads these twenty times as fast
CENTURY_PIVOT = 69  # POSIX: 69 is 1969 and 68 is 2068


def as_seconds(stamps: NDArray[Any]) -> Floats:
    """NumPy's, pandas' or Python's dates as seconds since the first one, and durations as seconds."""
    if stamps.dtype.kind in "OU" and len(stamps) and hasattr(stamps[0], "total_seconds"):
        stamps = stamps.astype("m8[us]")
    if stamps.dtype.kind in "Mm":
        origin = stamps[~np.isnat(stamps)][:1] if stamps.dtype.kind == "M" else np.timedelta64(0, "s")
        return np.asarray(
            (stamps.astype(np.result_type(stamps, f"{stamps.dtype.kind}8[s]")) - origin) / np.timedelta64(1, "s")
        )
    cells = [str(stamp) for stamp in stamps]
    if not any(map(is_moment, cells)):
        return stamps
    try:
        return elapsed(cells)
    except CellError as error:
        raise InputError(f"t[{error.row}]: {error}", ("time",)) from None


def elapsed(cells: Sequence[str], order: DateOrder | None = None, heading: str = "") -> Floats:
    """Seconds since the first stamp, NaN where a cell is empty."""
    if PLAIN_ISO.fullmatch(cells[0]) and PLAIN_ISO.fullmatch(cells[-1]):
        with suppress(ValueError, UserWarning), warnings.catch_warnings(action="error"):  # it warns of a zone
            return as_seconds(np.array([cell.removesuffix("Z") for cell in cells], "M8[ns]"))
    rows, dates, clocks = [], [], []
    minutes_first = None
    for row, cell in enumerate(cells):
        found = MOMENT.fullmatch(cell.strip())
        if found is None or not (found["date"] or found["first"]):
            if is_missing(cell):
                continue
            raise CellError(row, f"{cell!r:.50} is not a date or time. Write it like 2024-03-14 09:59:56.5.")
        if minutes_first is None and found["first"] and not found["third"]:
            minutes_first = _minutes_first(cells, row, heading)
        rows.append(row)
        dates.append(found["date"])
        clocks.append(_clock(found, bool(minutes_first)))
    whole, fraction = np.array(clocks).reshape(-1, 2).T
    seconds = (whole - whole[0]) + (fraction - fraction[0])  # apart, so that the fraction keeps its digits
    if any(dates):
        seconds += DAY * _days(dates, rows, seconds, order)
    else:
        seconds += _turns(whole, 3600 if minutes_first else DAY)
    times = np.full(len(cells), np.nan)
    times[rows] = seconds
    return times


def _minutes_first(cells: Sequence[str], row: int, heading: str) -> bool:
    """Whether stamps like `09:59` are minutes and seconds, rather than hours and minutes."""
    short = [found for cell in cells if (found := MOMENT.fullmatch(cell.strip())) and found["first"]]
    if short[0]["date"] or short[0]["half"] or "h:m" in heading.lower() or any(f["third"] for f in short):
        return False
    if "m:s" in heading.lower() or any(found["fraction"] for found in short):
        return True
    raise CellError(
        row,
        f"{cells[row]!r} reads two ways, as hours and minutes or as minutes and seconds. "
        "Add (hh:mm) or (mm:ss) to the column's name, or give `dt`.",
    )


def _clock(found: re.Match[str], minutes_first: bool) -> tuple[int, float]:
    """Whole seconds since midnight (in UTC, where there is a zone), and their fraction."""
    _, days, first, second, third, fraction, half, zone = found.groups()
    if first is None:
        return 0, 0.0
    hours, minutes, seconds = map(int, (0, first, second) if minutes_first else (first, second, third or 0))
    hours += 24 * int(days or 0)
    if half:
        hours = hours % 12 + (12 if half[0] in "Pp" else 0)
    if zone:
        hours -= int(zone[:3])
        minutes -= int(zone[0] + (zone[3:].lstrip(":") or "0"))
    return 3600 * hours + 60 * minutes + seconds, float(f"0.{fraction}") if fraction else 0.0


def _turns(clock: Floats, period: int) -> Floats:
    """What to add to a clock without a date, which falls back by most of `period` when it passes midnight."""
    return np.asarray(period * np.cumsum(np.diff(clock, prepend=clock[0]) < -period / 2), float)


def _days(dates: list[str | None], rows: list[int], clock: Floats, order: DateOrder | None) -> Floats:
    """Days since the first date, in the one order of day and month that makes sense of the whole column."""
    distinct = dict.fromkeys(dates)
    readings: list[Floats] = []
    faults = []
    for attempt in [order] if order else _orders(next(filter(None, dates))):
        ordinals = {text: _ordinal(text or "", attempt) for text in distinct}
        if invalid := [text for text, ordinal in ordinals.items() if ordinal is None]:
            faults.append(dates.index(invalid[0]))
        else:
            days = np.array([ordinals[text] for text in dates], float)
            readings.append(days - days[0])
    if not readings:
        at = max(faults)
        raise CellError(rows[at], f"{dates[at] or ''!r} is not a date like the others. Write it like 2024-03-14.")
    first, *others = [days for days in readings if (np.diff(DAY * days + clock) >= 0).all()] or readings[:1]
    for other in others:
        for at in np.flatnonzero(other != first)[:1]:
            raise CellError(
                rows[at],
                f"The date {dates[at]!r} reads two ways. Set `date_order` to dmy (day first), mdy (month "
                "first) or ymd, or write the dates like 2024-03-14.",
            )
    return first


def _orders(text: str) -> list[DateOrder]:
    """The orders in which people write a date that looks like `text`."""
    if "." in text:
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if re.fullmatch(r"\d\d-\d\d-\d\d", text) else ["dmy", "mdy"]


def _ordinal(text: str, order: DateOrder) -> int | None:
    fields = re.findall(r"\d+", text)
    try:
        if name := re.search(r"[^\W\d]+", text):
            month = 1 + [bool(re.match(spelling, name[0].lower())) for spelling in MONTHS].index(True)
            parts = {"y": fields[-1], "m": str(month), "d": fields[0] if len(fields) > 1 else "1"}
        else:
            parts = dict(zip("ymd" if len(fields[0]) == 4 else order, [*fields, "1"], strict=False))
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year += 1900 if year >= CENTURY_PIVOT else 2000
        return date(year, int(parts["m"]), int(parts["d"])).toordinal()
    except (ValueError, IndexError):
        return None
