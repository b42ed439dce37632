"""Dates and clock times as seconds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.notation.cells import MOMENT, CellError, is_missing, is_moment

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
Times = TypeVar("Times", float, Floats)
TimeUnit: TypeAlias = Literal[
    "nanosecond", "microsecond", "millisecond", "second", "minute", "hour", "day", "week", "year"
]

SECONDS: dict[TimeUnit, float] = {
    "nanosecond": 1e-9,
    "microsecond": 1e-6,
    "millisecond": 1e-3,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": 86_400.0,
    "week": 7 * 86_400.0,
    "year": 365.25 * 86_400.0,
}
DAY = 86_400
MONTHS = (  # how each starts in English, German and French
    *("jan", "feb|fév", "mar|mär|mrz", "apr|avr", "may|mai", "jun|juin"),
    *("jul|juil", "aug|aoû", "sep", "oct|okt", "nov", "dec|dez|déc"),
)
PLAIN_ISO = re.compile(r"(?:(?:19|20)\d\d-\d\d-\d\d[T ][\d:.]++Z?\n)++")  # NumPy reads these twenty times as fast
UNIX_EPOCH = date(1970, 1, 1).toordinal()
CENTURY_PIVOT = 69  # POSIX: 69 is 1969 and 68 is 2068


@dataclass(frozen=True, eq=False)
class Moments:
    """A column of dates or clock times."""

    seconds: Floats
    """Since `zero`, with NaN for a missing one."""
    zero: float | None = None
    """The first of them, in seconds since 1970 or since midnight. None for durations, which have their own zero."""
    period: float | None = None
    """After how long a clock with no date starts again."""


def converted(t: Times, source: TimeUnit, target: TimeUnit) -> Times:
    """By a whole factor where there is one, so that 20 ms is the same float as 0.02 s."""
    ratio = SECONDS[source] / SECONDS[target]
    return t * round(ratio, 6) if ratio >= 1 else t / round(1 / ratio, 6)


def as_seconds(stamps: NDArray[Any]) -> Floats | None:
    """Dates in any form as seconds since the first one, and durations as seconds. None for anything else."""
    if stamps.dtype.kind == "O" and len(stamps) and hasattr(stamps[0], "total_seconds"):
        stamps = stamps.astype("m8[us]")
    if stamps.dtype.kind in "Mm":
        return typed_moments(stamps).seconds
    cells = [str(stamp) for stamp in stamps]
    if not any(map(is_moment, cells)):
        return None
    try:
        return elapsed(cells)
    except CellError as error:
        raise InputError(f"t[{error.row}]: {error}", ("time",)) from None


def typed_moments(stamps: NDArray[Any]) -> Moments:
    """Those of an array of NumPy's dates or durations."""
    second, known = np.timedelta64(1, "s"), ~np.isnat(stamps)
    if not known.any():
        return Moments(np.full(len(stamps), np.nan))
    stamps = stamps.astype(np.result_type(stamps, f"{stamps.dtype.kind}8[s]"))
    if stamps.dtype.kind == "m":
        return Moments(stamps / second)
    first = stamps[known.argmax()]
    return Moments((stamps - first) / second, float((first - np.datetime64(0, "s")) / second))


def elapsed(cells: Sequence[str], order: DateOrder | None = None) -> Floats:
    """The seconds of stamps that are in the order in which they were taken."""
    found = moments(cells, order)
    return unwrapped(found.seconds, found.period)


def unwrapped(clock: Floats, period: float | None) -> Floats:
    """With `period` added wherever a clock falls back by most of it, as it does when it passes midnight."""
    if period is None:
        return clock
    known = ~np.isnan(clock)
    turned = clock.copy()
    turned[known] += period * np.cumsum(np.diff(clock[known], prepend=-np.inf) < -period / 2)
    return turned


def moments(cells: Sequence[str], order: DateOrder | None = None, heading: str = "") -> Moments:
    """Those of a column of text."""
    # Every cell is checked, because NumPy would answer a zone with a warning and not an error.
    if PLAIN_ISO.fullmatch(f"{cells[0]}\n") and PLAIN_ISO.fullmatch(text := "\n".join([*filter(None, cells), ""])):
        with suppress(ValueError):
            return typed_moments(
                np.array([cell.removesuffix("Z") for cell in cells] if "Z" in text else cells, "M8[ns]")
            )
    rows, dates, clocks = [], [], []
    minutes_first, signed = None, False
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
        signed = signed or cell.lstrip()[0] in "-−"
    whole, fraction = np.array(clocks).reshape(-1, 2).T
    seconds = np.full(len(cells), np.nan)
    if signed or not rows:
        seconds[rows] = whole + fraction
        return Moments(seconds)
    seconds[rows] = (whole - whole[0]) + (fraction - fraction[0])  # apart, so that the fraction keeps its digits
    zero = whole[0] + fraction[0]
    if not any(dates):
        return Moments(seconds, zero, 3600 if minutes_first else DAY)
    days = _days(dates, rows, seconds[rows], order)
    seconds[rows] += DAY * (days - days[0])
    return Moments(seconds, zero + DAY * (days[0] - UNIX_EPOCH))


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
    _, days, sign, first, second, third, fraction, half, zone = found.groups()
    if first is None:
        return 0, 0.0
    hours, minutes, seconds = map(int, (0, first, second) if minutes_first else (first, second, third or 0))
    hours += 24 * int(days or 0)
    if half:
        hours = hours % 12 + (12 if half[0] in "Pp" else 0)
    if zone:
        hours -= int(zone[:3])
        minutes -= int(zone[0] + (zone[3:].lstrip(":") or "0"))
    direction = -1 if sign in ("-", "−") else 1
    return direction * (3600 * hours + 60 * minutes + seconds), direction * float(f"0.{fraction or 0}")


def _days(dates: list[str | None], rows: list[int], clock: Floats, order: DateOrder | None) -> Floats:
    """The day number of each date, in the one order of day and month that makes sense of the whole column."""
    distinct = dict.fromkeys(dates)
    readings: list[Floats] = []
    faults = []
    for attempt in [order] if order else _orders(next(filter(None, dates))):
        ordinals = {text: _ordinal(text or "", attempt) for text in distinct}
        if invalid := [text for text, ordinal in ordinals.items() if ordinal is None]:
            faults.append(dates.index(invalid[0]))
        else:
            readings.append(np.array([ordinals[text] for text in dates], float))
    if not readings:
        at = max(faults)
        raise CellError(rows[at], f"{dates[at] or ''!r} is not a date like the others. Write it like 2024-03-14.")
    first, *others = [days for days in readings if (np.diff(DAY * days + clock) >= 0).all()] or readings
    for other in others:
        for at in np.flatnonzero(other - other[0] != first - first[0])[:1]:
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
