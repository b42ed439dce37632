"""What rows at one time are: replicates, a step in an input, a row logged twice, or a clock with too few digits."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import under
from echolens.notation.cells import CellError
from echolens.reading.categories import REPLICATES, RUNS, called, categories
from echolens.reading.choice import REMARKS, Key
from echolens.reading.clocks import named_time
from echolens.reading.merging import NO_ROW, Rows
from echolens.reading.runs import OTHER_COLUMN, Run, Study
from echolens.reading.table import Column

SHUFFLES = 100
ROWS_TESTED = 5000
SIGNIFICANT = 4.0  # standard deviations
SAME_TICK = 0.1  # Windows' clock ticks every 15 or 16 ms
MOSTLY = 0.8
FEWEST_REPEATS = 3  # at fewer times, any column may differ by chance


def has_replicates(study: Study, run: Run) -> bool:
    """Whether a measured signal has two different samples at one time. Repeats that cannot be trusted are refused."""
    options = study.choice.options
    if not (run.t[1:] == run.t[:-1]).any():
        return False
    found = False
    for key, clock in study.choice.clocks.items():
        if key[0] == "measured" and clock:
            t, rows, values = study.samples(key, run.t, run.rows[key])
            for row in rows[1:][(np.diff(t) == 0) & (np.diff(values) != 0)][:1]:
                found = True
                if not options.replicates and (doubt := _doubt(study, key, clock, t, rows)):
                    with under("time"), study.choice.table.blaming(clock):
                        raise CellError(row, f"Time repeats at {str(clock.cells[row]).strip()}. {doubt}")
    return found or bool(options.replicates)


def copies(study: Study, run: Run) -> NDArray[np.bool_]:
    """Which rows repeat the time and every value of the row before."""
    same = np.append(False, run.t[1:] == run.t[:-1])[: len(run.t)]
    at = np.flatnonzero(same)
    for key, rows in run.rows.items() if len(at) else ():
        now, before = study.values(key, rows[at]), study.values(key, rows[at - 1])
        same[at] &= (now == before) | (np.isnan(now) & np.isnan(before)) | (rows[at] == NO_ROW)
    return same


def _doubt(study: Study, key: Key, clock: Column, t: Floats, rows: Rows) -> str | None:
    """Why a signal's samples at one time may be no replicates, and what to do."""
    options, otherwise = study.choice.options, "If they are replicates, set `replicates: true`."
    if options.replicates is False:
        return "Remove the repeated row, or `replicates: false`."
    chosen = options.time is not None or options.run is not None or options.long
    if not (chosen or named_time([clock]) or study.choice.sources[key].column.clock):
        return f"If these rows are replicates, name this column as `time`. {OTHER_COLUMN}"
    if column := _telling_apart(study, t, rows):
        return (
            f"The column {column.name!r} tells such rows apart. Name it as `run` if they are separate runs, or under "
            f"`long` if they are separate signals. {otherwise}"
        )
    if _is_coarse(t, study.values(key, rows)):
        return (
            f"{key[1]} moves on between such rows, so the clock has too few digits. Give the sampling interval `dt`, "
            f"or save time with more digits. {otherwise}"
        )
    return None


def _telling_apart(study: Study, t: Floats, rows: Rows) -> Column | None:
    """An unused column with a few labels that differ between the rows at one time, as those of runs would."""
    t, rows = t[:ROWS_TESTED], rows[:ROWS_TESTED]
    _, slots, counts = np.unique(t, return_inverse=True, return_counts=True)
    if np.sum(counts > 1) < FEWEST_REPEATS:
        return None
    for column in study.choice.unused:
        if len(column.cells) <= rows.max() or called(column, REPLICATES) or called(column, REMARKS):
            continue
        labels, codes = categories(replace(column, cells=[column.cells[row] for row in rows]))
        few = len(t) / 2 if column.kind == "words" or called(column, RUNS) else counts.max()
        mixed = np.unique(slots[1:][(np.diff(slots) == 0) & (np.diff(codes) != 0)])
        if len(labels) <= few and len(mixed) >= MOSTLY * np.sum(counts > 1):
            return column
    return None


def _is_coarse(t: Floats, y: Floats) -> bool:
    """Whether the stamps move by one tick at a time, and the order of the rows within a tick matters.

    Replicates are exchangeable, so shuffling them leaves the signal as rough as it was: a permutation test.
    """
    end = np.flatnonzero(np.diff(t) == 0)[-1] + 2
    t, y = t[max(end - ROWS_TESTED, 0) : end], y[max(end - ROWS_TESTED, 0) : end]
    steps = np.diff(t)
    ticks = steps[1:][(steps[:-1] == 0) & (steps[1:] > 0)]
    if len(ticks) and np.mean(np.abs(ticks / np.median(ticks) - 1) <= SAME_TICK) < MOSTLY:
        return False
    tick = np.cumsum(np.append(0, steps > 0))
    orders = np.argsort(tick + np.random.default_rng(0).random((SHUFFLES, len(t))), axis=1)
    roughness = np.abs(np.diff(y[orders])).sum(axis=1)
    spread = max(roughness.std(), 1e-9 * roughness.mean())  # rounding, where no order changes the sum
    return bool(roughness.mean() - np.abs(np.diff(y)).sum() > SIGNIFICANT * spread)
