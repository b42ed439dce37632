"""Which of a table's columns are time, and which signals each one belongs to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.notation.cells import MOMENT, is_missing
from echolens.notation.dates import DAY, TimeUnit, typed_moments
from echolens.reading import labels
from echolens.reading.layout import ROWS_INSPECTED
from echolens.reading.table import Column, Table, numbered

ROUGHLY_EVEN = 0.1  # of the interval
MIDNIGHT = re.compile(r"(.*[T ]0?0:00(:00(\.0*)?)?)?[^:]*")  # or no clock at all


def default_time(table: Table) -> Column:
    """The first column, unless another is named as time and it is not, or it only numbers the rows."""
    usable = [column for column in table.columns if column.kind in ("numbers", "dates")]
    if not usable or (labels.time_unit_in(usable[0].name) and mostly_rises(table, usable[0])):
        return (usable or table.columns)[0]
    if timed := [column for column in usable if is_time(table, column)]:
        return min(timed, key=lambda column: _doubts(table, column, column is usable[0]))
    if (_first_steps(table, usable[0]) <= 0).any() and (named := named_time(usable)):
        return named  # it starts again with each run
    if len(usable) > 2 and usable[0].name == numbered(0):
        first, second = (np.diff(table.numbers(column)) for column in usable[:2])
        if len(second) > 1 and (first == 1).all() and np.ptp(second) < ROUGHLY_EVEN * second.mean():
            return usable[1]
    return usable[0]


def named_time(columns: Sequence[Column]) -> Column | None:
    """The first that says that it is time, in whatever order its rows are. `T` may be a temperature, so it is last."""
    named = [
        column
        for column in columns
        if column.kind == "dates"
        or column.typed == "m"
        or labels.names_time(column.name)
        or labels.time_unit(column.name)
    ]
    return min(
        named,
        key=lambda column: (_stem(column) in ("T", "s", "h", "d"), not labels.names_time(column.name)),
        default=None,
    )


def is_time(table: Table, column: Column) -> bool:
    """Whether `column` says so itself, by its name or by holding dates or durations."""
    return column.kind == "dates" or (
        (column.typed == "m" or labels.names_time(column.name)) and mostly_rises(table, column)
    )


def mostly_rises(table: Table, column: Column) -> bool:
    """Tells time from a temperature called T."""
    steps = _first_steps(table, column)
    return not len(steps) or bool(np.sum(steps > 0) > 9 * np.sum(steps < 0))


def stated_unit(column: Column) -> TimeUnit | None:
    """The unit of time that the column's row of units or any of its headings gives."""
    found = [labels.time_unit(column.unit), *map(labels.time_unit_in, [column.name, *column.aliases])]
    return next(filter(None, found), None)


def own_clocks(table: Table, time: Column) -> dict[Column, Column]:
    """The clock of each signal, in a table like `t1, x, t2, y` whose first time column is `time`."""
    columns = [column for column in table.columns if column.kind == "numbers"]
    alike = [column for column in columns if _stem(column) == _stem(time)]
    named = [column for column in columns if labels.names_time(column.name) and len(_stem(column)) > 1]
    clocks = named if named == columns[::2] and len(named) > len(alike) else alike
    is_named = time in named or labels.names_time(_stem(time)) or stated_unit(time)
    if len(clocks) < 2 or not is_named or not all(mostly_rises(table, clock) for clock in clocks):
        return {}
    signals = [column for column in columns if column not in clocks]
    by_number = {_number(clock): clock for clock in clocks}
    if len(by_number) == len(clocks) and "" not in by_number and {*map(_number, signals)} == by_number.keys():
        return {signal: by_number[_number(signal)] for signal in signals}
    if any(first in clocks and second in clocks for first, second in pairwise(columns)):
        return {}
    found, clock = {}, time
    for column in reversed(columns) if columns[-1] in clocks and columns[0] not in clocks else columns:
        clock = column if column in clocks else clock
        found[column] = clock
    return found


def date_and_clock(table: Table, column: Column) -> tuple[Column, ...]:
    """`column`, with another if one holds the date and the other the time of day."""
    if (half := _half(column)) and column in table.columns:
        at = table.columns.index(column)
        named = [other for other in table.columns if labels.names_time(other.name)]
        for other in [*table.columns[max(at - 1, 0) : at + 2], *named]:
            if _half(other) not in (None, half) and len(other.cells) == len(column.cells):
                return (column, other) if half == "date" else (other, column)
    return (column,)


def _doubts(table: Table, column: Column, first: bool) -> tuple[bool, bool, bool]:
    """What speaks against one of several time columns, gravest first."""
    maybe_temperature = _stem(column) == "T" and not first
    head = column.cells[:ROWS_INSPECTED]
    stands_still = 2 * len(set(head)) <= len(head) and len(date_and_clock(table, column)) == 1
    return maybe_temperature, stands_still, column.typed in ("M", "m") and not labels.names_time(column.name)


def _half(column: Column) -> str | None:
    """Whether it holds a `date` with no time of day, or a `clock` with no date."""
    if column.typed == "m":
        seconds = typed_moments(np.asarray(column.cells)).seconds
        return None if ((seconds < 0) | (seconds >= DAY)).any() else "clock"
    if column.kind != "dates":
        return None
    found = MOMENT.fullmatch(next(text for cell in column.cells if not is_missing(text := str(cell).strip())))
    if found is None or not found["date"]:
        return "clock" if found else None
    return "date" if all(MIDNIGHT.fullmatch(str(cell).strip()) for cell in column.cells[:ROWS_INSPECTED]) else None


def _first_steps(table: Table, column: Column) -> Floats:
    with suppress(InputError):  # a faulty cell is reported when the column is used
        return np.diff(table.numbers(replace(column, cells=column.cells[:ROWS_INSPECTED])))
    return np.empty(0)


def _stem(column: Column) -> str:
    """`Time.1` and `Time 2 (ms)` are both `Time`."""
    return re.sub(r"[\d\W_]+", "", labels.without_unit(column.name))


def _number(column: Column) -> str:
    return "".join(re.findall(r"\d+", labels.without_unit(column.name)))
