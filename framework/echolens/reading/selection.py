"""From a table and the keys of `data` to a recording."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.reading import labels
from echolens.reading.description import describe
from echolens.reading.formats import read_table
from echolens.reading.options import Columns, DataOptions
from echolens.reading.table import Column, Table
from echolens.reading.timing import TimeAxis, default_time, is_time, time_axis
from echolens.recording import EVEN_WITHIN, FEWEST_SAMPLES, Recording

ROLES = ("measured", "inputs", "truth")
REMARKS = re.compile(r"comments?|notes?|remarks?|markers?|events?|annotations?|status|flags?")


@dataclass(frozen=True, eq=False)
class Loaded:
    recording: Recording
    truth: dict[str, Floats]
    description: str
    """What was read, and anything skipped."""
    time: str | None
    """The time column's name, if there is one."""


def read_recording(path: str | PathLike[str], options: DataOptions) -> Loaded:
    return select(read_table(path, options), options)


def choose(table: Table, options: DataOptions) -> tuple[TimeAxis, dict[str, dict[str, Column]]]:
    """The time axis, and the column of each name under `measured`, `inputs` and `truth`."""
    chosen = {role: _find(table, role, getattr(options, role) or {}) for role in ROLES}
    named = [column for columns in chosen.values() for column in columns.values()]
    with _under("time"):
        axis = _axis(table, options, named)
    if not options.measured:
        last = _last_signal(table, [*named, *axis.columns], len(axis.present))
        chosen["measured"] = {last.name: last}
    return axis, chosen


def select(table: Table, options: DataOptions) -> Loaded:
    """The columns and the rows of `table` that `options` ask for."""
    axis, chosen = choose(table, options)
    inside = within(axis.t, options.window)
    signals: dict[str, dict[str, Floats]] = {role: {} for role in chosen}
    for role, columns in chosen.items():
        for name, column in columns.items():
            with _under(role, name):
                signals[role][name] = _samples(table, column, axis, inside)
    recording = Recording(axis.t[inside], signals["measured"], signals["inputs"], options.noise)
    time = axis.columns[0].name if axis.columns else None
    return Loaded(recording, signals["truth"], describe(table, axis, chosen, recording), time)


@contextmanager
def _under(*key: str) -> Iterator[None]:
    """Say which option a fault belongs to."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), key) from None


def _find(table: Table, role: str, wanted: Columns) -> dict[str, Column]:
    found = {}
    for name, heading in wanted.items() if isinstance(wanted, dict) else zip(wanted, wanted, strict=True):
        with _under(role, name):
            found[name] = table.find(heading)
    return found


def _axis(table: Table, options: DataOptions, named: list[Column]) -> TimeAxis:
    if options.time is not None:
        return time_axis(table, table.find(options.time), options.time_unit, options.date_order)
    if options.dt is None and (table.columns[1:] or is_time(table, table.columns[0])):
        column = default_time(table)
        if column in named:
            raise InputError(
                f"{table.source} has no time column before {column.name!r}. "
                "Name one as `time`, or give the sampling interval `dt`."
            )
        return time_axis(table, column, options.time_unit, options.date_order)
    rows = len(named[0].cells) if named else max(len(column.cells) for column in table.columns)
    notes = () if options.dt else ("with no time column and no `dt`, time counts samples",)
    return TimeAxis(
        np.arange(rows, dtype=float) * (options.dt or 1.0), np.full(rows, True), options.time_unit, (), notes
    )


def signal_columns(table: Table, taken: list[Column], rows: int) -> list[Column]:
    """The columns that could be signals, empty ones included, apart from those `taken`."""
    return [
        column
        for column in table.columns
        if column not in taken
        and len(column.cells) == rows
        and column.kind in ("numbers", "nothing")
        and not REMARKS.fullmatch(labels.folded(column.name))
    ]


def _last_signal(table: Table, taken: list[Column], rows: int) -> Column:
    """The last column of numbers. If there is none, the last that is left, so that its fault is reported."""
    left = signal_columns(table, taken, rows) or [column for column in table.columns if column not in taken]
    if not left:
        raise InputError(f"{table.source} has no column left for a signal. Check the file.", ("measured",))
    return left[-1]


def within(t: Floats, window: list[float | None] | None) -> NDArray[np.bool_]:
    """Which of the times `t` lie in the half-open `window`."""
    if len(t) < FEWEST_SAMPLES or window is None:
        return np.full(len(t), True)
    low, high = -np.inf if window[0] is None else window[0], np.inf if window[1] is None else window[1]
    nudged = t + EVEN_WITHIN * np.diff(t).min()  # 0.1 × 3 is on the edge 0.3, on whichever side it rounds
    inside: NDArray[np.bool_] = (low <= nudged) & (nudged < high)
    if inside.sum() < FEWEST_SAMPLES:
        raise InputError(
            f"The window [{low:g}, {high:g}) holds {inside.sum()} samples. "
            f"Choose one within the recording, which runs from {t[0]:g} to {t[-1]:g}.",
            ("window",),
        )
    return inside


def _samples(table: Table, column: Column, axis: TimeAxis, inside: NDArray[np.bool_]) -> Floats:
    if len(column.cells) != len(axis.present):
        raise InputError(
            f"{table.source}: {column.name!r} has {len(column.cells):,} values, but there are "
            f"{len(axis.present):,} times. Choose columns of one length."
        )
    values = table.numbers(column)[axis.present][inside]
    if np.isnan(values).all():
        where = "" if inside.all() else " within the window"
        raise InputError(f"{table.source}: the column {column.name!r} is empty{where}. Choose another.")
    return values
