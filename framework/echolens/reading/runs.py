"""Splitting a table into runs, and lining up the rows of each run's signals on one time axis."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError, under
from echolens.notation.cells import CellError
from echolens.notation.dates import TimeUnit, converted, unwrapped
from echolens.reading import labels
from echolens.reading.categories import checked_categories
from echolens.reading.choice import Choice, Key
from echolens.reading.merging import NO_ROW, Rows, changes, merged
from echolens.reading.options import by_name
from echolens.reading.table import Column
from echolens.reading.timing import Stamps, read_stamps

OTHER_COLUMN = "If this column is not time, name another as `time` or give the sampling interval `dt`."


@dataclass(frozen=True, eq=False)
class Run:
    label: str
    conditions: dict[str, float]
    t: Floats
    rows: dict[Key, Rows]
    """For each signal, the table's row at each of the times `t`, or `NO_ROW`."""

    def take(self, kept: NDArray[np.bool_]) -> "Run":
        return (
            self if kept.all() else replace(self, t=self.t[kept], rows={key: at[kept] for key, at in self.rows.items()})
        )


@dataclass(eq=False)
class Study:
    """The runs in one table."""

    choice: Choice
    notes: dict[str, None] = field(default_factory=dict)
    """What was assumed, each once."""

    @cached_property
    def stamps(self) -> dict[Column, Stamps]:
        table, options = self.choice.table, self.choice.options
        with under("time"):
            clocks = filter(None, dict.fromkeys(self.choice.clocks.values()))
            found = {clock: read_stamps(table, clock, options.time_unit, options.date_order) for clock in clocks}
        if self.choice.run or self.choice.names:
            return {clock: stamps.from_own_zero() for clock, stamps in found.items()}
        return found

    @cached_property
    def numbers(self) -> dict[Column, Floats]:
        """Those of each column in use. In a long table, rows of other names may hold anything."""
        found = {}
        for key, source in self.choice.sources.items():
            if (column := source.column) not in found:
                if source.rows is not None and not column.typed:
                    parts = [other.rows for other in self.choice.sources.values() if other.rows is not None]
                    cells = zip(column.cells, np.logical_or.reduce(parts).tolist(), strict=True)
                    column = replace(column, cells=[cell if used else "nan" for cell, used in cells])
                with under(*key):
                    found[source.column] = self.choice.table.numbers(column)
        return found

    @cached_property
    def time_unit(self) -> TimeUnit | None:
        """That of the runs' times, where it is known. A heading such as `Day` names it."""
        named = self.choice.options.time_unit
        for stamps in self.stamps.values():
            heading = stamps.columns[0].name  # a bare `h` or `d` may be a height or a distance
            return named or ("second" if stamps.written_in else labels.time_unit(heading) if heading[1:] else None)
        return named

    def values(self, key: Key, rows: Rows) -> Floats:
        numbers = self.numbers[self.choice.sources[key].column]
        return np.where(rows == NO_ROW, np.nan, numbers[rows]) if len(numbers) else np.full(len(rows), np.nan)

    def samples(self, key: Key, t: Floats, rows: Rows) -> tuple[Floats, Rows, Floats]:
        """The times, rows and values of a signal, without those that are missing."""
        values = self.values(key, rows)
        known = ~np.isnan(values)
        return t[known], rows[known], values[known]

    @cached_property
    def runs(self) -> list[Run]:
        self._check_lengths()
        return [Run(label, self._conditions(label, rows), *self._lined_up(rows)) for label, rows in self._split()]

    def _check_lengths(self) -> None:
        choice = self.choice
        for key, source in choice.sources.items():
            clock = choice.clocks.get(key, choice.clocks.get(("measured", key[1])))
            for other in [clock or next(iter(choice.sources.values())).column, *choice.run]:
                if len(source.column.cells) != len(other.cells) and (key[0] != "conditions" or choice.run):
                    raise InputError(
                        f"{choice.table.source}: {source.heading!r} has {len(source.column.cells):,} values, but "
                        f"{other.name!r} has {len(other.cells):,}. Choose columns of one length.",
                        key,
                    )

    def _split(self) -> Iterator[tuple[str, Rows | None]]:
        """Each run's label and rows, in the order in which they first appear."""
        choice = self.choice
        if not choice.run:
            yield "", None
            return
        with under("run"):
            parts = [checked_categories(choice.table, column) for column in choice.run]
        filled = np.logical_or.reduce([~np.isnan(self.numbers[choice.sources[key].column]) for key in choice.clocks])
        labelled = np.full(len(filled), True)
        for column, (names, codes) in zip(choice.run, parts, strict=True):
            labelled &= np.array(list(map(bool, names)))[codes]
            for row in np.flatnonzero(filled & ~labelled)[:1]:
                with under("run"), choice.table.blaming(column):
                    raise CellError(row, "This row belongs to no run. Write the run's name in each of its rows.")
        rows = np.flatnonzero(labelled)
        rows = rows[np.lexsort([codes[rows] for _, codes in parts])]
        changes = np.logical_or.reduce([np.diff(codes[rows]) != 0 for _, codes in parts])
        for own in sorted(np.split(rows, np.flatnonzero(changes) + 1), key=lambda own: own[0]):
            yield " ".join(names[codes[own[0]]] for names, codes in parts), own

    def _own_rows(self, key: Key, rows: Rows | None) -> Rows:
        source = self.choice.sources[key]
        own = np.arange(len(source.column.cells)) if rows is None else rows
        return own if source.rows is None else own[source.rows[own]]

    def _conditions(self, label: str, rows: Rows | None) -> dict[str, float]:
        found = {}
        for name, given in by_name(self.choice.options.conditions).items():
            if not isinstance(given, str):
                found[name] = given
                continue
            key, run = ("conditions", name), f"the run {label!r}" if label else "the run"
            own = self._own_rows(key, rows)
            known = own[~np.isnan(self.values(key, own))]
            values = self.values(key, known)
            with under(*key), self.choice.table.blaming(self.choice.sources[key].column):
                if not len(known):
                    raise CellError(0 if rows is None else rows[0], f"{name} has no value in {run}. Fill it in.")
                for at in np.flatnonzero(values != values[0])[:1]:
                    raise CellError(
                        known[at],
                        f"The condition {name} changes from {values[0]:.15g} to {values[at]:.15g} within {run}. Name "
                        "the column that tells the runs apart as `run`, or move what varies in time to `inputs`.",
                    )
            found[name] = float(values[0])
        return found

    def _lined_up(self, rows: Rows | None) -> tuple[Floats, dict[Key, Rows]]:
        """A run's times, and each signal's row at each."""
        choice = self.choice
        axes = {clock: self._axis(clock, rows) for clock in dict.fromkeys(choice.clocks.values())}
        origins = [origin for _, _, origin in axes.values() if origin is not None]
        series = {}
        for key, clock in choice.clocks.items():
            t, own, origin = axes[clock]
            if (part := choice.sources[key].rows) is not None:
                t, own = t[part[own]], own[part[own]]
                t = t if clock else np.arange(len(own), dtype=float) * (choice.options.dt or 1.0)
            if origin is not None and origin > min(origins):
                t = t + converted(origin - min(origins), "second", self.time_unit or "second")
            if key[0] == "inputs" and clock:
                self._check_steps(key, clock, t, own)
            series[key] = t, own
        if len(axes) == 1 and not choice.names:
            return t, {key: own for key, (_, own) in series.items()}
        held = {key for key in series if key[0] in ("inputs", "truth")}
        series |= {key: changes(*self.samples(key, *series[key])) for key in held}
        return merged(series, held, exact=len(axes) == 1)

    def _axis(self, clock: Column | None, rows: Rows | None) -> tuple[Floats, Rows, float | None]:
        """The rising times of those `rows` that have one, the rows in that order, and the moment they count from."""
        options = self.choice.options
        if clock is None:
            own = (
                np.arange(len(self.choice.sources[next(iter(self.choice.clocks))].column.cells))
                if rows is None
                else rows
            )
            return np.arange(len(own), dtype=float) * (options.dt or 1.0), own, None
        stamps = self.stamps[clock]
        known = ~np.isnan(stamps.values if rows is None else stamps.values[rows])
        own = np.flatnonzero(known) if rows is None else rows[known]
        values = self._past_midnight(stamps, own)
        if not len(own):
            return values, own, None
        for at in np.flatnonzero(values[1:] < values[:-1])[:1]:
            if not (options.run is not None or options.long or options.replicates):
                before, now = (str(clock.cells[row]).strip() for row in own[at : at + 2])
                with under("time"), self.choice.table.blaming(clock):
                    raise CellError(
                        own[at + 1],
                        f"Time runs backwards, from {before} to {now}. Sort the rows, or name the column that tells "
                        f"the runs apart as `run`, or those of a long table as `long`. {OTHER_COLUMN}",
                    )
            if not options.long:
                self.notes["the rows were sorted by time"] = None
            order = np.argsort(values, kind="stable")
            values, own = values[order], own[order]
        new = np.append(True, values[1:] > values[:-1])
        t, mended = stamps.times(values[new], options.time_unit)
        if mended:
            self.notes["rounded time stamps were put back on their even grid"] = None
        if (origin := stamps.origin(values[0])) is not None:
            start = f"the first sample, {values[0]:.15g}"
            if stamps.columns[0].kind == "dates":
                start = " ".join(str(part.cells[own[0]]).strip() for part in stamps.columns)
            self.notes["time counts from " + (start if rows is None else "the first sample of each run")] = None
        return t if new.all() else t[np.cumsum(new) - 1], own, origin

    def _past_midnight(self, stamps: Stamps, rows: Rows) -> Floats:
        """Only the order of the rows shows that a clock passed midnight, and that of a long table means nothing."""
        if not self.choice.names or stamps.period is None:
            return unwrapped(stamps.values[rows], stamps.period)
        for key in self.choice.clocks:
            own = self._own_rows(key, rows)
            for at in np.flatnonzero(np.diff(stamps.values[own]) < -stamps.period / 2)[:1]:
                with under("time"), self.choice.table.blaming(stamps.columns[0]):
                    raise CellError(
                        own[at + 1], "This may be the next day or an earlier time. Add the date, or sort the rows."
                    )
        return stamps.values[rows]

    def _check_steps(self, key: Key, clock: Column, t: Floats, rows: Rows) -> None:
        """Rows that had to be sorted do not tell which of an input's two values at one time came first."""
        if (rows[1:] > rows[:-1]).all():
            return
        t, rows, values = self.samples(key, t, rows)
        if self.choice.names and self.choice.sources[key].rows is None:  # each name may go through the times anew
            firsts = rows[np.append(True, np.diff(t) > 0)]
            if (np.diff(firsts) > 0).all():
                return
        elif (np.diff(rows) > 0).all():
            return
        for at in np.flatnonzero((np.diff(t) == 0) & (np.diff(values) != 0))[:1]:
            with under(*key), self.choice.table.blaming(clock):
                raise CellError(
                    rows[at + 1],
                    f"The input {key[1]} is both {values[at]:g} and {values[at + 1]:g} at this time, in rows that are "
                    "out of order. If that is a step, sort the rows by time. If they are two runs, name their column "
                    "as `run`.",
                )
