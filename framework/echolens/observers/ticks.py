"""From samples as they come, late or missing, to the even ticks on which a reservoir runs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.observers.sampling import Sampling

SUBDIVISIONS = 1024  # positions are multiples of its inverse, so they add up alike in any blocks
MOST_JITTER = 0.35  # of an interval; stamps rounded to a third of one stay below it


class Ticks(NamedTuple):
    u: Floats
    """The signals at each new tick."""
    position: Floats
    """Where each sample lies among the ticks; the first row of `u` is at 0."""
    age: Floats
    """For each sample, the ticks since the start or the last gap too long to bridge."""
    off_grid: NDArray[np.bool_]
    """Samples that a model trained on an even record places at the wrong time."""


class Ticker:
    """Takes a record in blocks of any size. No tick depends on a sample after the one that follows it.

    A missing value repeats the last one. Ticks between two samples are interpolated.
    """

    def __init__(self, sampling: Sampling, start: float) -> None:
        self.sampling = sampling
        self.t = start - sampling.dt
        self.held: Floats = np.add(sampling.low, sampling.high) / 2
        self.seen: Floats = np.full(len(self.held), self.t)
        self.phase = 0.0
        self.age = -1.0
        self.whole = True
        """Whether the last sample had every signal."""

    def push(self, t: Floats, values: Floats) -> Ticks:
        """The ticks up to the last of these samples."""
        dt, bridge = self.sampling.dt, self.sampling.bridge
        present = np.isfinite(values)
        rows = np.arange(len(t) + 1)[:, None]
        latest = np.maximum.accumulate(np.vstack([np.ones_like(present[0]), present]) * rows)
        held = np.take_along_axis(np.vstack([self.held, values]), latest, axis=0)
        seen = np.where(latest > 0, t[latest - 1], self.t if self.whole else self.seen)
        broken = ((t[:, None] - seen[:-1]) / dt + ~present > bridge + 0.5).any(axis=1)

        intervals = np.diff(t, prepend=self.t) / dt
        if self.sampling.even:
            steps = np.maximum(np.rint(intervals), 1)
        else:
            steps = np.ceil(intervals * SUBDIVISIONS - 1e-6) / SUBDIVISIONS
        off_grid = (np.abs(steps - intervals) > MOST_JITTER) & ~broken
        position = np.cumsum(np.append(self.phase - 1, np.where(broken, 1, steps)))
        grid = np.arange(np.floor(position[-1]) + 1)
        u = np.column_stack([np.interp(grid, position, signal) for signal in held.T])
        restart = np.maximum.accumulate(np.where(broken, position[1:] + 1, position[0] - self.age))
        age = position[1:] - restart

        self.t, self.held, self.seen, self.whole = t[-1], held[-1], seen[-1], bool(present[-1].all())
        self.phase, self.age = position[-1] % 1, age[-1]
        return Ticks(u, position[1:], age, off_grid)

    def keeps_time(self, t: float, values: Floats) -> bool:
        """Take a complete sample that falls on the next tick, if this is one: the cheap, usual case."""
        on_time = self.sampling.even and abs((t - self.t) / self.sampling.dt - 1) <= MOST_JITTER
        if not (on_time and self.whole and np.isfinite(values).all()):
            return False
        self.t, self.held = t, values
        self.age += 1
        return True
