"""Runs without their units: time in samples, and signals of zero mean and unit variance."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens import Clock, Floats, Recording, input_rows

Mask: TypeAlias = NDArray[np.bool_]
Picks: TypeAlias = range | NDArray[np.intp]
"""Rising indices of samples. A range of them can be read without a copy."""

FEWEST_LEVELS = 8  # with fewer, the steps are the signal and not its rounding
SHARED_FROM = 200_000  # samples; on fewer, threads cost more than they save
FAINT = 2e-4  # of a signal's variance: a resonance below this, beside a disturbance, is part of that
RESOLUTION = 1e-12  # a variance this small is rounding, and fitting it any better is no evidence


@dataclass(frozen=True, eq=False)
class Signals:
    """A row a signal, and the level and the scale that give its units back."""

    values: Floats
    level: Floats
    scale: Floats

    @classmethod
    def standardise(cls, rows: Floats) -> Self:
        present = [row[~np.isnan(row)] for row in rows]
        level, scale = np.array([row.mean() for row in present]), np.array([row.std() for row in present])
        return cls((np.where(np.isnan(rows), level[:, None], rows) - level[:, None]) / scale[:, None], level, scale)


@dataclass(frozen=True, eq=False)
class Samples:
    """The runs, one after another."""

    clocks: tuple[Clock, ...]
    outputs: Signals
    inputs: Signals
    used: Mask
    """Which samples of each output are fitted."""
    floors: Floats
    """The least variance that each output's noise can have, given how finely it is recorded."""
    at_rest: bool = False
    """Whether each run is known to start in equilibrium with its first inputs."""
    spares: list[Floats] = field(default_factory=list)

    @classmethod
    def of(cls, recordings: Sequence[Recording], at_rest: bool = False) -> Self:
        dt = recordings[-1].dt
        clocks = [
            Clock(np.arange(float(len(run))) if run.uniform and np.isclose(run.dt / dt, 1) else (run.t - run.t[0]) / dt)
            for run in recordings
        ]
        y = np.hstack([list(run.measured.values()) for run in recordings])
        inputs = Signals.standardise(np.hstack([input_rows(run, tuple(run.inputs)) for run in recordings]))
        outputs = Signals.standardise(y)
        quanta = np.array([_quantum(row) for row in y]) / outputs.scale
        return cls(tuple(clocks), outputs, inputs, ~np.isnan(y), quanta**2 / 12 + RESOLUTION, at_rest)

    def first(self, count: int) -> Self:
        outputs, inputs = (replace(rows, values=rows.values[:, :count]) for rows in (self.outputs, self.inputs))
        clocks = tuple(Clock(clock.t[: count - rows.start]) for rows, clock in self.runs if rows.start < count - 1)
        return type(self)(clocks, outputs, inputs, self.used[:, :count], self.floors, self.at_rest)

    def with_outputs(self, values: Floats) -> Self:
        return replace(self, outputs=replace(self.outputs, values=values))

    def __len__(self) -> int:
        return int(self.used.shape[1])

    @cached_property
    def runs(self) -> list[tuple[slice, Clock]]:
        edges = np.cumsum([0, *(len(clock.t) for clock in self.clocks)]).tolist()
        return [(slice(*ends), clock) for ends, clock in zip(pairwise(edges), self.clocks, strict=True)]

    @cached_property
    def t(self) -> Floats:
        """With each run following straight on from the one before."""
        starts = np.cumsum([0, *(clock.t[-1] + 1 for clock in self.clocks[:-1])])
        return np.concatenate([start + clock.t for start, clock in zip(starts, self.clocks, strict=True)])

    @cached_property
    def departures(self) -> Floats:
        """The inputs less their first values in each run."""
        u = self.inputs.values
        return np.hstack([u[:, rows] - u[:, rows.start, None] for rows, _ in self.runs])

    def workspace(self, rows: int) -> Floats:
        """An array that no one else holds. Fresh memory costs a long record more than its sums, so `release` it."""
        size = rows * len(self)
        with suppress(IndexError):
            if len(spare := self.spares.pop()) >= size:
                return spare[:size].reshape(rows, -1)
        return np.empty(3 * size)[:size].reshape(rows, -1)  # untouched pages cost nothing

    def release(self, workspace: Any) -> None:
        self.spares.append(workspace.base)

    @cached_property
    def span(self) -> float:
        """Of the longest run."""
        return float(max(clock.t[-1] for clock in self.clocks))

    @property
    def long(self) -> bool:
        """Whether work on these samples is worth sharing among threads."""
        return len(self) > SHARED_FROM

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.used))

    @cached_property
    def groups(self) -> list[tuple[list[int], Picks]]:
        """Outputs that use the same samples, and so share their normal equations, with those samples."""
        alike: dict[bytes, list[int]] = {}
        for output, used in enumerate(self.used):
            alike.setdefault(used.tobytes(), []).append(output)
        return [(group, _picks(self.used[group[0]])) for group in alike.values()]


def _picks(used: Mask) -> Picks:
    indices = np.flatnonzero(used)
    whole = range(indices[0], indices[-1] + 1) if len(indices) else range(0)
    return whole if len(whole) == len(indices) else indices


def _quantum(values: Floats) -> float:
    """The step that the values were rounded to, if enough of them repeat to show one."""
    gaps = np.diff(np.sort(values[~np.isnan(values)]))
    steps = gaps[gaps > 0]
    return float(steps.min()) if FEWEST_LEVELS <= len(steps) < len(gaps) else 0.0
