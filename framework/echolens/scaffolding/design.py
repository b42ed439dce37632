"""Guessing how a study is laid out: a long table, a column of runs, and the conditions of each run."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.notation.dates import unwrapped
from echolens.reading import DataOptions, Table, labels
from echolens.reading.categories import REPLICATES, RUNS, called, categories
from echolens.reading.choice import REMARKS
from echolens.reading.clocks import named_time
from echolens.reading.options import by_name
from echolens.reading.table import Column
from echolens.reading.timing import read_stamps

NAMES = re.compile(
    r"names?|var(iable)?|signal|species|analyte|compound|param(eter)?|observable|channel|sensor|tag|quantity"
)
VALUES = re.compile(r"values?|val|measurement|reading|result")


def guess_design(table: Table, options: DataOptions) -> dict[str, Any]:
    """The keys `long`, `run`, `conditions` and `replicates` for a table whose time repeats or starts again."""
    time = named_time(table.columns) if options.time is None else table.find(options.time)
    if time is None or options.dt is not None or any(len(c.cells) != len(time.cells) for c in table.columns):
        return {}
    stamps = read_stamps(table, time, options.time_unit, options.date_order)
    timed = ~np.isnan(stamps.values)
    t = unwrapped(stamps.values, stamps.period)[timed]
    if ((np.diff(t) >= 0).all() and 2 * np.sum(np.diff(t) == 0) < len(t) - 2) or len(t) < 2:
        return {}
    named = {
        *stamps.columns,
        *(
            table.find(at)
            for role in (options.measured, options.inputs)
            for at in by_name(role).values()
            if table.has(at)
        ),
    }
    free = [c for c in table.columns if c not in named and c.kind != "nothing" and not called(c, REMARKS)]
    codes = {column: categories(column)[1][timed] for column in free}
    groups = {column: code for column, code in codes.items() if 2 <= len(set(code.tolist())) <= len(t) / 2}
    design: dict[str, Any] = {}
    series = np.zeros(len(t), np.intp)
    if long := _long(
        list(groups), [column for column in table.columns if column.kind == "numbers" and column is not time]
    ):
        design["long"] = dict(zip(("names", "values"), map(table.reference, long), strict=True))
        series = groups.pop(long[0])
        groups.pop(long[1], None)
    runs = [column for column in groups if called(column, RUNS)] or [
        column for column in groups if not called(column, REPLICATES) and _tells_apart(t, groups[column], series)
    ]
    if not runs:
        return design | ({"replicates": True} if any(called(column, REPLICATES) for column in free) else {})
    run = groups[runs[0]]
    signals = [column for column in free if column.kind == "numbers" and column is not runs[0]]
    constant = [
        c for c in signals if c in groups and len(np.unique(np.c_[run, groups[c]], axis=0)) == len(np.unique(run))
    ]
    return design | {"run": table.reference(runs[0]), "conditions": {c.name: str(table.reference(c)) for c in constant}}


def _long(groups: list[Column], numbers: list[Column]) -> tuple[Column, Column] | None:
    """The columns of names and of values, if the heading of either says what it is."""
    words = [column for column in groups if column.kind == "words" and not called(column, RUNS)]
    names = [
        column
        for column in groups
        if called(column, NAMES) and (column in words or "observable" in labels.words(column.name))
    ]
    values = [column for column in numbers if called(column, VALUES)]
    if not (numbers and (names or (values and words))):
        return None
    return (names or words)[0], (values or numbers)[-1]


def _tells_apart(t: Floats, runs: NDArray[np.intp], series: NDArray[np.intp]) -> bool:
    """Whether time rises within each of the `runs`, and mostly from row to row, for each of a long table's `series`."""
    order = np.lexsort([series, runs])
    within = (np.diff(runs[order]) == 0) & (np.diff(series[order]) == 0)
    steps, before = np.diff(t[order])[within], np.diff(t[np.argsort(series, kind="stable")])
    return bool((steps > 0).all() or ((steps >= 0).all() and np.sum(before < 0) >= len(np.unique(series))))
