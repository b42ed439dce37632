"""From a table and the keys of `data` to a recording."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from echolens.arrays import Floats
from echolens.errors import MOST_NAMES_LISTED, InputError
from echolens.options import Options
from echolens.reading import labels
from echolens.reading.cells import Mark
from echolens.reading.dates import DateOrder
from echolens.reading.formats import read_table
from echolens.reading.labels import TimeUnit
from echolens.reading.table import Column, Table
from echolens.reading.timing import TimeAxis, default_time, is_time, time_axis
from echolens.recording import EVEN_WITHIN, FEWEST_SAMPLES, Recording

Columns: TypeAlias = dict[str, str | int] | list[str]

ROLES = ("measured", "inputs", "truth")
REMARKS = re.compile(r"comments?|notes?|remarks?|markers?|events?|annotations?|status|flags?")


class DataOptions(Options):
    """How to read one file."""

    time: str | int | None = None
    """The column of times, dates or clock times. By default the first, or the one named as time."""
    dt: Annotated[float, Field(gt=0)] | None = None
    """The sampling interval, in place of a time column."""
    time_unit: TimeUnit | None = None
    """The unit of results, for dates and a time column that states its own. By default the second."""
    measured: Columns | None = None
    """State or sensor: column. A list means that the names are equal. By default the last column."""
    inputs: Columns = {}
    """Input: column."""
    truth: Columns = {}
    """State: column, for scoring only. No step can see it."""
    noise: dict[str, Annotated[float, Field(ge=0)]] = {}
    """The standard deviation of a measured signal's noise, if known."""
    window: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None
    """The span [from, to) to use, in the time that results use. `null` leaves an end open."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252."""
    decimal: Mark | None = None
    """The decimal mark, where numbers such as 1,234 leave it in doubt."""
    date_order: DateOrder | None = None
    """The order of day, month and year, where dates such as 01/02/2024 leave it in doubt."""
    sheet: str | None = None
    """The sheet of a workbook. By default the one with the most rows of numbers."""

    @field_validator("measured", "inputs", "truth", mode="before")
    @classmethod
    def _one_name(cls, columns: Any) -> Any:
        return [columns] if isinstance(columns, str) else columns

    @field_validator("time_unit", mode="before")
    @classmethod
    def _any_spelling(cls, unit: Any) -> Any:
        return (labels.time_unit(unit) or unit) if isinstance(unit, str) else unit

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.time is not None and self.dt is not None:
            raise InputError("Give either `time` or `dt`, not both.", ("dt",))
        return self


@dataclass(frozen=True, eq=False)
class Loaded:
    recording: Recording
    truth: dict[str, Floats]
    description: str
    """What was read, and anything skipped."""
    time: str | None
    """The time column's name, if there is one."""


def read_recording(path: str | PathLike[str], options: DataOptions) -> Loaded:
    table = read_table(path, encoding=options.encoding, decimal=options.decimal, sheet=options.sheet)
    return select(table, options)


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
    return Loaded(recording, signals["truth"], _describe(table, axis, chosen, recording), time)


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


def _describe(table: Table, axis: TimeAxis, chosen: dict[str, dict[str, Column]], recording: Recording) -> str:
    unit = {None: "", "second": " s"}.get(axis.unit, f" {axis.unit}{'' if recording.dt == 1 else 's'}")
    spacing = "every" if recording.uniform else "unevenly spaced, typically every"
    rows = f"{len(recording):,}" + (f" of {len(axis.t):,}" if len(recording) < len(axis.t) else "")
    roles = [f"time from {' and '.join(repr(c.name) for c in axis.columns)}"] if axis.columns else []
    for role, columns in chosen.items():
        pairs = [repr(c.name) if name == c.name else f"{name} from {c.name!r}" for name, c in columns.items()]
        roles += [f"{role} {_listed(pairs)}"] if pairs else []
    used = [*axis.columns, *(column for columns in chosen.values() for column in columns.values())]
    unused = [repr(column.name) for column in table.columns if column not in used]
    gaps = {name: np.isnan(values).sum() for name, values in (recording.measured | recording.inputs).items()}
    missing = [f"{count:,} of {name}" for name, count in gaps.items() if count]
    notes = [
        *([f"not used: {_listed(unused)}"] if unused else []),
        *([f"missing samples: {_listed(missing)}"] if missing else []),
        *table.notes,
        *axis.notes,
    ]
    read = f"Read {rows} rows of {table.source}, {spacing} {recording.dt:.6g}{unit}: {'; '.join(roles)}."
    return " ".join([read, *(f"{note[0].upper()}{note[1:]}." for note in notes)])


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(names[:MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
