"""The nodes at which states are solved for: every sample of every run, and more to bridge gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.flow import angles, between_samples, input_table
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording

NEIGHBOURS = 5  # intervals on each side that say what spacing is usual here
MOST_FILLERS = 2000  # in one gap, and never more than ten times the samples in all
FOLDED = 3 * np.pi  # one turn, with room for noise
STRETCH = 30.0  # an interval's model error grows as √dt, up to this factor either way


@dataclass(frozen=True)
class Grid:
    """A row a node. Link k joins node k − 1 to node k, and is absent where k is `first` in its run."""

    t: Floats
    dt: Floats
    first: NDArray[np.bool_]
    opens: NDArray[np.bool_]
    """The first nodes of the recordings. Other runs begin after a long gap."""
    sampled: NDArray[np.bool_]
    z: Floats
    """The samples, a column a sensor, NaN where missing."""
    u: Floats
    """The inputs at the start, middle and end of the link."""

    @classmethod
    def of(cls, recordings: Sequence[Recording], system: PhysicsResidual, sensors: Sequence[str]) -> "Grid":
        runs = [_run(recording, system, sensors) for recording in recordings]
        return cls(*(np.concatenate(column) for column in zip(*runs, strict=True)))

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Grid":
        return Grid(*(getattr(self, column.name)[rows] for column in fields(self)))

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """The first node of each run."""
        return np.flatnonzero(self.first)

    @cached_property
    def runs(self) -> list[slice]:
        starts = self.starts.tolist()
        return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(self)], strict=True)]

    @cached_property
    def run(self) -> NDArray[np.intp]:
        """Each node's run."""
        return np.cumsum(self.first) - 1

    @cached_property
    def usual_dt(self) -> float:
        return float(np.median(self.dt[~self.first]))

    @cached_property
    def stretch(self) -> Floats:
        """Each link's model error relative to that of a usual one."""
        return np.where(self.first, 1.0, np.clip(np.sqrt(self.dt / self.usual_dt), 1 / STRETCH, STRETCH))


def bridged(t: Floats, signal: Floats) -> Floats:
    """`signal` with straight lines across its missing samples."""
    seen = np.isfinite(signal)
    return np.interp(t, t[seen], signal[seen]) if seen.any() else signal


def _run(recording: Recording, system: PhysicsResidual, sensors: Sequence[str]) -> tuple[np.ndarray, ...]:
    position = np.concatenate([[0], np.cumsum(_pieces(np.diff(recording.t)))])
    nodes = np.arange(position[-1] + 1)
    t = np.interp(nodes, position, recording.t)
    dt = np.diff(t, prepend=t[0])
    if recording.uniform:  # differences of large times carry rounding that the equations would notice
        dt[1:] = (t[-1] - t[0]) / nodes[-1]
    sampled = np.zeros(len(t), bool)
    sampled[position] = True
    z = np.full((len(t), len(sensors)), np.nan, order="F")
    for column, name in enumerate(sensors):
        if name in recording.measured:
            z[position, column] = _unwrapped(recording.measured[name], name, system)
    inputs = {name: np.interp(t, recording.t, bridged(recording.t, u)) for name, u in recording.inputs.items()}
    table = input_table(system, t, inputs)
    u = np.concatenate([np.stack([table[:1]] * 3, axis=1), between_samples(t, table, hold=False)])
    return t, dt, nodes == 0, nodes == 0, sampled, z, u


def _unwrapped(samples: Floats, name: str, system: PhysicsResidual) -> Floats:
    """An angle that its encoder folds into one turn, made continuous."""
    seen = np.isfinite(samples)
    jumps = np.abs(np.diff(samples[seen])).max(initial=0) > np.pi and np.ptp(samples[seen]) < FOLDED
    if jumps and name in angles(system):
        samples = samples.copy()
        samples[seen] = np.unwrap(samples[seen])
    return samples


def _pieces(intervals: Floats) -> NDArray[np.intp]:
    """Into how many links each interval is cut, so that none is much longer than those around it."""
    if intervals.max() < 1.5 * intervals.min():
        return np.ones(len(intervals), np.intp)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(intervals, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1)
    usual = np.maximum(np.median(around, axis=1), np.median(intervals))
    fillers = np.clip(np.round(intervals / usual) - 1, 0, MOST_FILLERS)
    allowed = MOST_FILLERS + 10 * len(intervals)
    return 1 + (fillers * min(1, allowed / max(fillers.sum(), 1))).astype(np.intp)
