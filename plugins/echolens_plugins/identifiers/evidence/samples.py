"""A recording without its units: time in samples, and signals of zero mean and unit variance."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens import Clock, Floats, Recording, input_rows

Mask: TypeAlias = NDArray[np.bool_]
Picks: TypeAlias = range | NDArray[np.intp]
"""Rising indices of samples. A range of them can be read without a copy."""

FEWEST_LEVELS = 8  # with fewer, the steps are the signal and not its rounding
SHARED_FROM = 200_000  # samples; on fewer, threads cost more than they save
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
    clock: Clock
    outputs: Signals
    inputs: Signals
    used: Mask
    """Which samples of each output are fitted."""
    floors: Floats
    """The least variance that each output's noise can have, given how finely it is recorded."""
    spares: list[Floats] = field(default_factory=list)

    @classmethod
    def of(cls, recording: Recording) -> Self:
        t = np.arange(float(len(recording))) if recording.uniform else (recording.t - recording.t[0]) / recording.dt
        y, u = np.array(list(recording.measured.values())), input_rows(recording, tuple(recording.inputs))
        outputs = Signals.standardise(y)
        quanta = np.array([_quantum(row) for row in y]) / outputs.scale
        return cls(Clock(t), outputs, Signals.standardise(u), ~np.isnan(y), quanta**2 / 12 + RESOLUTION)

    def first(self, count: int) -> Self:
        outputs, inputs = (replace(rows, values=rows.values[:, :count]) for rows in (self.outputs, self.inputs))
        return type(self)(Clock(self.clock.t[:count]), outputs, inputs, self.used[:, :count], self.floors)

    def workspace(self, rows: int) -> Floats:
        """An array that no one else holds. Fresh memory costs a long record more than its sums, so `release` it."""
        size = rows * len(self.clock.t)
        with suppress(IndexError):
            if len(spare := self.spares.pop()) >= size:
                return spare[:size].reshape(rows, -1)
        return np.empty(3 * size)[:size].reshape(rows, -1)  # untouched pages cost nothing

    def release(self, workspace: Any) -> None:
        self.spares.append(workspace.base)

    @property
    def span(self) -> float:
        return float(self.clock.t[-1])

    @property
    def long(self) -> bool:
        """Whether work on these samples is worth sharing among threads."""
        return len(self.clock.t) > SHARED_FROM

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
