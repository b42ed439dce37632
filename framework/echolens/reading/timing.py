"""What a time column says: its numbers, their unit, and where they count from."""

from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.notation.cells import CellError, is_value, number
from echolens.notation.dates import SECONDS, DateOrder, Moments, TimeUnit, converted, moments, typed_moments
from echolens.reading import labels
from echolens.reading.clocks import date_and_clock, stated_unit
from echolens.reading.grid import evened
from echolens.reading.table import Column, Table

CLOCK_READING = 1e8  # a first stamp above this is a clock's reading: float64 has too few digits left for steps
UNIX_TIME = (1e9, 4e9)  # seconds from 1970 to the years 2001 and 2096
SERIAL_DATES = (10_000, 80_000)  # a spreadsheet's day numbers for the years 1927 and 2119
DIGIT_DATES = (1000_01_01, 2999_12_31)


@dataclass(frozen=True, eq=False)
class Stamps:
    """The time of each row of a table, NaN where it has none."""

    values: Floats
    columns: tuple[Column, ...]
    written_in: TimeUnit | None = None
    zero: float | None = None
    """For dates and clock times: the moment, in seconds, that the value 0 stands for."""
    period: float | None = None
    """After how long a clock with no date starts again."""
    notes: tuple[str, ...] = ()

    def origin(self, first: float) -> float | None:
        """The moment that a run counts from, given its first value. None where time has a zero of its own."""
        if self.zero is None and first <= CLOCK_READING:
            return None
        return (self.zero or 0.0) + first * SECONDS[self.written_in or "second"]

    def from_own_zero(self) -> "Stamps":
        """Clock times as durations, if they start near zero and do not pass midnight, or go on past 24 hours.

        Runs that were first sampled at 0:15 and at 0:30 after a dose then keep those times.
        """
        if self.period is None or self.zero is None:
            return self
        clock, hour = self.zero + self.values, self.period / 24
        late = (self.period - hour < clock) & (clock < self.period)
        if np.nanmax(clock) > self.period or (np.nanmin(clock) <= hour and not late.any()):
            return replace(self, values=clock.round(9), zero=None, period=None)
        return self

    def times(self, values: Floats, unit: TimeUnit | None) -> tuple[Floats, bool]:
        """A run's distinct, rising `values` in `unit`, and whether they had to be put back on an even grid."""
        first = 0.0 if self.origin(values[0]) is None else values[0]
        if self.zero is not None and self.written_in == "second":
            values, first = (values - first).round(9), 0.0  # the digits that the stamps had
        grid = evened(values, first) if len(values) > 1 else None
        t = values - first if grid is None else grid
        return converted(t, self.written_in, unit or "second") if self.written_in else t, grid is not None


def read_stamps(table: Table, column: Column, unit: TimeUnit | None, order: DateOrder | None) -> Stamps:
    """The times in `column`. `unit` is the one that the user named for the results."""
    columns = date_and_clock(table, column)
    with table.blaming(column):
        if column.kind == "dates" or column.typed == "m":
            found = _moments(columns, order)
            return Stamps(found.seconds, columns, "second", found.zero, found.period)
        stamps = _numbers(table, column)
        if not (stamps.written_in or unit):
            _check_not_day_numbers(stamps.values, column)
    return stamps


def unix_unit(low: float, high: float) -> TimeUnit | None:
    """The unit, a second or less, in which stamps from `low` to `high` are Unix times of this century."""
    for unit, seconds in SECONDS.items():
        if seconds <= 1 and UNIX_TIME[0] < low * seconds and high * seconds < UNIX_TIME[1]:
            return unit
    return None


def _moments(columns: tuple[Column, ...], order: DateOrder | None) -> Moments:
    """Those of one column, or of a date and a clock."""
    first, *others = (
        typed_moments(part.cells) if isinstance(part.cells, np.ndarray) else moments(part.cells, order, heading)
        for part in columns
        for heading in ["h:m" if columns[1:] else part.name + part.unit]
    )
    for clock in others:
        return Moments(first.seconds + clock.seconds, (first.zero or 0.0) + (clock.zero or 0.0))
    return first


def _numbers(table: Table, column: Column) -> Stamps:
    """A column of numbers, with their unit if it can be known."""
    stamps, columns = table.numbers(column), (column,)
    scale = {other.name: other.unit for other in table.columns if is_value(other.unit)}
    if scale.keys() == {"Start", "Increment"}:  # Rigol oscilloscopes number the rows and put these above them
        return Stamps(number(scale["Start"], ".") + number(scale["Increment"], ".") * stamps, columns, "second")
    if (unit := stated_unit(column)) or np.isnan(stamps).all():
        return Stamps(stamps, columns, unit)
    low, high = np.nanmin(stamps), np.nanmax(stamps)
    if unit := unix_unit(low, high):
        return Stamps(stamps, columns, unit, notes=(f"time was taken for Unix time in {unit}s",))
    if {"date", "datum", "datetime"} & set(labels.words(column.name)):
        if SERIAL_DATES[0] < low and high < SERIAL_DATES[1]:
            return Stamps(stamps, columns, "day", 0.0, notes=("time was taken for a spreadsheet's day numbers",))
        if DIGIT_DATES[0] < low and high < DIGIT_DATES[1]:
            digits = [f"{stamp:.0f}" for stamp in stamps]
            found = moments([f"{d[:4]}-{d[4:6]}-{d[6:]}" if d.isdecimal() else "" for d in digits])
            return Stamps(found.seconds, columns, "second", found.zero)
    return Stamps(stamps, columns)


def _check_not_day_numbers(stamps: Floats, column: Column) -> None:
    serial = (SERIAL_DATES[0] < stamps) & (stamps < SERIAL_DATES[1])
    if "timestamp" in labels.words(column.name) and serial.all() and (stamps % 1).any():
        raise CellError(
            0,
            f"{stamps[0]:.10g} reads two ways, as seconds or as a spreadsheet's day number. "
            "Add (s) or (days) to the column's name, or set `time_unit`.",
        )
