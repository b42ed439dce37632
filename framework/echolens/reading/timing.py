"""A table's time axis: which column it is, in what unit, and whether it runs forwards."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.reading import labels
from echolens.reading.cells import MOMENT, CellError, is_value, number
from echolens.reading.dates import DateOrder, elapsed
from echolens.reading.grid import evened
from echolens.reading.labels import SECONDS, TimeUnit
from echolens.reading.layout import ROWS_INSPECTED
from echolens.reading.table import Column, Table, counted, numbered

Times = TypeVar("Times", float, Floats)

CLOCK_READING = 1e8  # a first stamp above this is a clock's reading: float64 has too few digits left for steps
UNIX_TIME = (1e9, 4e9)  # seconds from 1970 to the years 2001 and 2096
SERIAL_DATES = (10_000, 80_000)  # a spreadsheet's day numbers for the years 1927 and 2119
DIGIT_DATES = (1000_01_01, 2999_12_31)
ROUGHLY_EVEN = 0.1  # of the interval
SPLIT_STAMP = ("date", "clock")


@dataclass(frozen=True, eq=False)
class TimeAxis:
    t: Floats
    present: NDArray[np.bool_]
    """The rows of the table that have a time."""
    unit: TimeUnit | None
    """Of `t`, where it is known."""
    columns: tuple[Column, ...] = ()
    notes: tuple[str, ...] = ()


def default_time(table: Table) -> Column:
    """The first column, unless another is named as time and it is not, or it only numbers the rows."""
    usable = [column for column in table.columns if column.kind in ("numbers", "dates")]
    if not usable or (labels.time_unit_in(usable[0].name) and mostly_rises(table, usable[0])):
        return (usable or table.columns)[0]
    for column in usable:
        if is_time(table, column):
            return column
    if len(usable) > 2 and usable[0].name == numbered(0):
        first, second = (np.diff(table.numbers(column)) for column in usable[:2])
        if len(second) > 1 and (first == 1).all() and np.ptp(second) < ROUGHLY_EVEN * second.mean():
            return usable[1]
    return usable[0]


def is_time(table: Table, column: Column) -> bool:
    """Whether `column` says so itself, by its name or by holding dates."""
    return column.kind == "dates" or (labels.names_time(column.name) and mostly_rises(table, column))


def time_axis(table: Table, column: Column, unit: TimeUnit | None, order: DateOrder | None) -> TimeAxis:
    """The times in `column`, in `unit` (or seconds) if the file gives their own unit, else as they are."""
    columns = _date_and_clock(table, column)
    with table.blaming(column):
        stamps, written_in, notes = _stamps(table, columns, order)
        if not (written_in or unit):
            _check_not_day_numbers(stamps, column)
        present = ~np.isnan(stamps)
        stamps = stamps[present]
        if len(stamps) < 2:
            raise InputError(
                f"{table.source}: the time column {column.name!r} has fewer than two values. "
                "Check the file, name another column as `time`, or give `dt`."
            )
        _check_rising(stamps, np.flatnonzero(present), column)
    origin = stamps[0] if stamps[0] > CLOCK_READING else 0.0
    if origin:
        notes.append(f"time counts from the first sample, {origin:.15g}")
    t = evened(stamps, origin)
    if t is None:
        t = stamps - origin
    else:
        notes.append("rounded time stamps were put back on their even grid")
    if not present.all():
        notes.append(f"skipped {counted(int(np.sum(~present)), 'row')} without a time")
    if written_in:
        unit = unit or "second"
        t = converted(t, written_in, unit)
        if written_in != unit and column.kind != "dates":
            notes.append(f"time was converted from {written_in}s to {unit}s")
    return TimeAxis(t, present, unit, columns, tuple(notes))


def converted(t: Times, source: TimeUnit, target: TimeUnit) -> Times:
    """By a whole factor where there is one, so that 20 ms is the same float as 0.02 s."""
    ratio = SECONDS[source] / SECONDS[target]
    return t * round(ratio, 6) if ratio >= 1 else t / round(1 / ratio, 6)


def stated_unit(column: Column) -> TimeUnit | None:
    """The unit of time that the column's row of units or any of its headings gives."""
    found = [labels.time_unit(column.unit), *map(labels.time_unit_in, [column.name, *column.aliases])]
    return next(filter(None, found), None)


def unix_unit(low: float, high: float) -> TimeUnit | None:
    """The unit, a second or less, in which stamps from `low` to `high` are Unix times of this century."""
    for unit, seconds in SECONDS.items():
        if seconds <= 1 and UNIX_TIME[0] < low * seconds and high * seconds < UNIX_TIME[1]:
            return unit
    return None


def _stamps(
    table: Table, columns: tuple[Column, ...], order: DateOrder | None
) -> tuple[Floats, TimeUnit | None, list[str]]:
    """The numbers in the time column, their unit if it can be known, and notes on how it was."""
    column = columns[0]
    if column.kind == "dates":
        texts: list[Any] = [part.cells for part in columns]
        cells = list(map(" ".join, zip(*texts, strict=True))) if texts[1:] else texts[0]
        notes = [f"time counts from {next(filter(str.strip, cells)).strip()}"]
        return elapsed(cells, order, column.name + column.unit), "second", notes
    stamps = table.numbers(column)
    scale = {other.name: other.unit for other in table.columns if is_value(other.unit)}
    if scale.keys() == {"Start", "Increment"}:  # Rigol oscilloscopes number the rows and put these above them
        return number(scale["Start"], ".") + number(scale["Increment"], ".") * stamps, "second", []
    if (unit := stated_unit(column)) or np.isnan(stamps).all():
        return stamps, unit, []
    low, high = np.nanmin(stamps), np.nanmax(stamps)
    if unit := unix_unit(low, high):
        return stamps, unit, [f"time was taken for Unix time in {unit}s"]
    if {"date", "datum", "datetime"} & set(labels.words(column.name)):
        if SERIAL_DATES[0] < low and high < SERIAL_DATES[1]:
            return stamps - low, "day", ["time was taken for a spreadsheet's day numbers"]
        if DIGIT_DATES[0] < low and high < DIGIT_DATES[1]:
            digits = [f"{stamp:.0f}" for stamp in stamps]
            cells = [f"{d[:4]}-{d[4:6]}-{d[6:]}" if d.isdecimal() else "" for d in digits]
            return elapsed(cells), "second", [f"time counts from {cells[0]}"]
    return stamps, None, []


def _date_and_clock(table: Table, column: Column) -> tuple[Column, ...]:
    """`column`, with its neighbour if one holds the date and the other the time of day."""
    at = table.columns.index(column)
    for neighbour in table.columns[max(at - 1, 0) : at + 2]:
        halves = {_half(part): part for part in (column, neighbour)}
        if halves.keys() == set(SPLIT_STAMP):
            return tuple(halves[half] for half in SPLIT_STAMP)
    return (column,)


def _half(column: Column) -> str | None:
    found = MOMENT.fullmatch(str(column.cells[0]).strip()) if column.kind == "dates" else None
    if found is None or bool(found["date"]) == bool(found["first"]):
        return None
    return "date" if found["date"] else "clock"


def mostly_rises(table: Table, column: Column) -> bool:
    """Tells time from a temperature called T."""
    with suppress(InputError):  # a faulty cell is reported when the column is used
        steps = np.diff(table.numbers(replace(column, cells=column.cells[:ROWS_INSPECTED])))
        return bool(np.sum(steps > 0) > 9 * np.sum(steps < 0))
    return True


def _check_not_day_numbers(stamps: Floats, column: Column) -> None:
    serial = (SERIAL_DATES[0] < stamps) & (stamps < SERIAL_DATES[1])
    if "timestamp" in labels.words(column.name) and serial.all() and (stamps % 1).any():
        raise CellError(
            0,
            f"{stamps[0]:.10g} reads two ways, as seconds or as a spreadsheet's day number. "
            "Add (s) or (days) to the column's name, or set `time_unit`.",
        )


def _check_rising(stamps: Floats, rows: NDArray[np.intp], column: Column) -> None:
    for at in np.flatnonzero(np.diff(stamps) <= 0)[:1] + 1:
        now, before = (str(column.cells[rows[index]]).strip() for index in (at, at - 1))
        if stamps[at] == stamps[at - 1]:
            fault = f"Time repeats at {now}. Remove the repeated row, or save time with more digits."
        else:
            fault = f"Time runs backwards, from {before} to {now}. Sort the rows, or save each run on its own."
        fix = "If this column is not time, name another as `time` or give the sampling interval `dt`."
        raise CellError(rows[at], f"{fault} {fix}")
