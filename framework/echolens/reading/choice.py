"""Where in a table each thing that the keys of `data` name is to be found."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens import limits
from echolens.errors import InputError, under, unknown
from echolens.notation.cells import CellError, is_missing
from echolens.reading import labels
from echolens.reading.categories import checked_categories
from echolens.reading.clocks import date_and_clock, default_time, is_time, named_time, own_clocks
from echolens.reading.options import DataOptions, Deviations, Long, by_name
from echolens.reading.table import Column, Table, closest

Key: TypeAlias = tuple[str, str]
"""A key of `data` and a name under it, such as `("measured", "x")`."""

SIGNALS = ("measured", "inputs", "truth")
REMARKS = re.compile(r"comments?|notes?|remarks?|markers?|events?|annotations?|status|flags?")


@dataclass(frozen=True, eq=False)
class Source:
    """A column, or the rows of a long table that have one name."""

    heading: str
    column: Column
    codes: NDArray[np.intp] | None = None
    """The number of each row's name, in a long table."""
    code: int = 0

    @cached_property
    def rows(self) -> NDArray[np.bool_] | None:
        return None if self.codes is None else self.codes == self.code


@dataclass(frozen=True, eq=False)
class Choice:
    table: Table
    options: DataOptions
    sources: dict[Key, Source]
    """Those of the signals, the deviations and the conditions."""
    clocks: dict[Key, Column | None]
    """The time column of each signal. None where `dt` or the order of the rows gives the time."""
    run: tuple[Column, ...]
    names: dict[str, Source]
    """Everything that a long table measures."""
    absent: dict[Key, InputError]
    """The measured signals that are not there, which another file of the study may have."""

    def named(self, role: str) -> dict[str, Source]:
        return {name: source for (under, name), source in self.sources.items() if under == role}

    @cached_property
    def time(self) -> list[Column]:
        """The columns that give times."""
        clocks = filter(None, dict.fromkeys(self.clocks.values()))
        return [part for clock in clocks for part in date_and_clock(self.table, clock)]

    @property
    def used(self) -> list[Column]:
        long = [self.table.find(self.options.long.names)] if self.options.long else []
        return [*self.time, *self.run, *long, *(source.column for source in self.sources.values())]

    @cached_property
    def unused(self) -> list[Column]:
        used = set(self.used)
        return [column for column in self.table.columns if column not in used]


def choose(table: Table, options: DataOptions) -> Choice:
    wanted = {(role, name): heading for role in SIGNALS for name, heading in by_name(getattr(options, role)).items()}
    wanted |= {("noise", name): noise.column for name, noise in options.noise.items() if isinstance(noise, Deviations)}
    wanted |= {("conditions", name): at for name, at in by_name(options.conditions).items() if isinstance(at, str)}
    with under("run"):
        given = [] if options.run is None else options.run
        run = tuple(map(table.find, given if isinstance(given, list) else [given]))
    names, taken = {}, [*run]
    if options.long:
        naming, values = _long_columns(table, options.long)
        names = _names(table, naming, values, meant=[*map(str, wanted.values())])
        taken += [naming, values]
    sources, absent = {}, {}
    for (role, name), heading in wanted.items():
        try:
            with under(role, name):
                sources[role, name] = _find(table, names, heading)
        except InputError as error:
            optional = role == "measured" or (role == "noise" and ("measured", name) in absent)
            if not optional or table.has(heading) or closest(str(heading), list(names)):
                raise
            absent[role, name] = error
    if options.measured and not any(role == "measured" for role, _ in sources):
        raise next(iter(absent.values()))
    taken += [source.column for source in sources.values()]
    with under("time"):
        time = _time(table, options, taken)
    own = own_clocks(table, time) if time and options.time is None and not names else {}
    if not options.measured:
        if len(names) > limits.STATES:
            message = f"{table.source} has {len(names):,} names. Check that column, or pick some in `measured`."
            raise InputError(message, ("long", "names"))
        defaults = [source for source in names.values() if source not in sources.values()]
        defaults = defaults or [_last_signal(table, taken, time, own)]
        sources = {("measured", source.heading): source for source in defaults} | sources
    # A signal's own clock holds unless `time` names a column that is no signal's clock.
    overruled = time is None or (options.time is not None and all(c.clock is not time for c in table.columns))
    clocks = {
        key: time if overruled else source.column.clock or own.get(source.column, time)
        for key, source in sources.items()
        if key[0] in SIGNALS or (key[0] == "noise" and source.rows is not None)
    }
    return Choice(table, options, sources, clocks, run, names, absent)


def signal_columns(table: Table, taken: Collection[Column], rows: int | None) -> list[Column]:
    """The columns that could be signals, empty ones included: those with a clock or `rows` rows, and not `taken`."""
    clocks = {column.clock for column in table.columns}
    return [
        column
        for column in table.columns
        if column not in taken
        and column not in clocks
        and (rows in (None, len(column.cells)) or (column.clock and len(column.cells)))
        and column.kind in ("numbers", "nothing")
        and not REMARKS.fullmatch(labels.folded(column.name))
    ]


def _long_columns(table: Table, long: Long) -> tuple[Column, Column]:
    with under("long", "names"):
        naming = table.find(long.names)
    with under("long", "values"):
        values = table.find(long.values)
        if len(values.cells) != len(naming.cells):
            raise InputError(f"{table.source}: there are not as many values as names. Choose another column.")
    return naming, values


def _names(table: Table, naming: Column, values: Column, meant: Collection[str]) -> dict[str, Source]:
    """What a long table measures."""
    with under("long", "names"), table.blaming(naming):
        found, codes = checked_categories(table, naming, meant)
        for row in np.flatnonzero(codes == found.index("")).tolist() if "" in found else ():
            if not is_missing(str(values.cells[row])):
                raise CellError(row, "This value has no name. Write the name in each of its rows.")
    return {name: Source(name, values, codes, code) for code, name in enumerate(found) if name}


def _find(table: Table, names: dict[str, Source], heading: str | int) -> Source:
    """Among the names of a long table, and else among the columns."""
    every = list(names)
    found = closest(str(heading), every)
    if found[1:]:
        raise InputError(
            f"{table.source}: {heading!r} could be {' or '.join(repr(every[at]) for at in found)}. Give the full name."
        )
    if found:
        return names[every[found[0]]]
    if names and not table.has(heading):
        raise InputError(f"{table.source}: {unknown('name', heading, [*every, *table.names])}")
    column = table.find(heading)
    return Source(column.name, column)


def _time(table: Table, options: DataOptions, taken: Sequence[Column]) -> Column | None:
    if options.time is not None:
        return table.find(options.time)
    if options.dt is not None or not (table.columns[1:] or is_time(table, table.columns[0])):
        return None
    fix = "Name one as `time`, or give the sampling interval `dt`."
    if options.run is not None or options.long:  # the order of the rows tells nothing here
        free = [column for column in table.columns if column not in taken and column.kind in ("numbers", "dates")]
        if time := named_time(free):
            return time
        if len(free) == 1 + (not options.measured and not options.long):
            return free[0]
        raise InputError(f"{table.source} has no column that is named as time. {fix}")
    time = default_time(table)
    if time in taken and not time.clock:
        raise InputError(f"{table.source} has no time column before {time.name!r}. {fix}")
    return time.clock or time


def _last_signal(table: Table, taken: list[Column], time: Column | None, own: dict[Column, Column]) -> Source:
    """The last column of numbers. If there is none, the last that is left, so that its fault is reported."""
    taken = [*taken, *own.values(), *(date_and_clock(table, time) if time else ())]
    rows = len(time.cells) if time else max(len(column.cells) for column in table.columns)
    left = signal_columns(table, taken, rows)
    left += [column for column in own if column not in taken and column not in left]
    signals = [c for c in left if labels.without_unit(c.name) == "T" or not is_time(table, c)]
    left = signals or left or [column for column in table.columns if column not in taken]
    if not left:
        raise InputError(f"{table.source} has no column left for a signal. Check the file.", ("measured",))
    last = next(filter(set(left).__contains__, reversed(table.columns)))
    return Source(last.name, last)
