"""The nodes at which states are solved for: every row of every run, its start, and more to bridge gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.flow import Drive, angles
from echolens.errors import InputError
from echolens.inference import screening
from echolens.inference.screening import Mask
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording

Indices: TypeAlias = NDArray[np.intp]

NEIGHBOURS = 5  # intervals on each side that say what spacing is usual here
MOST_FILLERS = 2000  # in one gap, and never more than ten times the samples in all
LONG_GAP = 8  # correlation times, over which a chaotic system forgets where it was
_BY_NODE = ("t", "run", "first", "opens", "sampled", "z", "deviations")


@dataclass(frozen=True)
class Grid:
    """A row a node. Link k joins node k − 1 to node k, and is absent where k is `first` in its segment."""

    recordings: Sequence[Recording]
    drives: Sequence[Drive]
    sensors: tuple[str, ...]
    t: Floats
    run: Indices
    first: Mask
    opens: Mask
    """The first node of each run. Other segments begin after a long gap."""
    sampled: Mask
    z: Floats
    """The samples, a column a sensor, NaN where missing."""
    deviations: Floats
    """Each sample's standard deviation where the user gave it, else NaN."""
    distributions: Mapping[str, str]
    """Of the sensors whose noise is not Gaussian."""

    @classmethod
    def of(cls, recordings: Sequence[Recording], system: PhysicsResidual) -> "Grid":
        sensors = tuple(dict.fromkeys(name for recording in recordings for name in recording.measured))
        runs = [_run(index, recording, system, sensors) for index, recording in enumerate(recordings)]
        columns: dict[str, Any] = dict(zip(_BY_NODE, map(np.concatenate, zip(*runs, strict=True)), strict=True))
        kinds = {name: kind for recording in recordings for name, kind in recording.distributions.items()}
        return cls(
            recordings, [Drive.of(recording) for recording in recordings], sensors, distributions=kinds, **columns
        )

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, nodes: slice | Mask | Indices) -> "Grid":
        return replace(self, **{name: getattr(self, name)[nodes] for name in _BY_NODE})

    @cached_property
    def starts(self) -> Indices:
        return np.flatnonzero(self.first)

    @cached_property
    def segments(self) -> list[slice]:
        starts = self.starts.tolist()
        return [slice(start, end) for start, end in zip(starts, [*starts[1:], len(self)], strict=True)]

    @cached_property
    def segment(self) -> Indices:
        return np.cumsum(self.first) - 1

    @cached_property
    def before(self) -> Indices:
        """The node at which each link starts. A first node stands for itself."""
        return np.arange(len(self)) - ~self.first

    @cached_property
    def dt(self) -> Floats:
        return self.t - self.t[self.before]

    @cached_property
    def usual_dt(self) -> float:
        return float(np.median(self.dt[self.dt > 0]))

    @cached_property
    def seen(self) -> Mask:
        return np.isfinite(self.z)

    @cached_property
    def stated(self) -> bool:
        """Whether the user gave any sample's deviation."""
        return bool(np.isfinite(self.deviations).any())

    @cached_property
    def spikes(self) -> Mask:
        found = np.zeros(self.z.shape, bool)
        if self.drops_outliers:
            for segment in self.segments:
                found[segment] = np.transpose([screening.spikes(signal) for signal in self.z[segment].T])
        return found & ~self.follows("poisson") & ~self.follows("lognormal")

    @cached_property
    def cleaned(self) -> Floats:
        """The samples without their gross spikes."""
        return np.where(self.spikes, np.nan, self.z)

    @cached_property
    def correlation_lag(self) -> float:
        """The correlation time, in nodes: the first lag at which a signal has lost half of its correlation."""
        nodes = np.arange(len(self), dtype=float)
        signals = np.nan_to_num([bridged(nodes, signal) for signal in self.cleaned.T])
        signals -= signals.mean(axis=1, keepdims=True)

        def correlation(lag: float) -> Floats:
            return np.asarray(np.vecdot(signals[:, round(lag) :], signals[:, : -round(lag)]))

        lag, enough = 1.0, correlation(1) / 2
        while lag < len(self) / len(self.starts) / 4 and (correlation(lag) >= enough).all():
            lag *= np.sqrt(2)
        return lag

    @cached_property
    def drops_outliers(self) -> bool:
        return all(recording.outliers == "drop" for recording in self.recordings)

    def follows(self, distribution: str) -> Mask:
        """The sensors whose noise has this distribution."""
        return np.array([self.distributions.get(name) == distribution for name in self.sensors])

    def without(self, samples: Mask) -> "Grid":
        return replace(self, z=np.where(samples, np.nan, self.z)) if samples.any() else self

    def outside_gaps(self) -> Mask:
        """The nodes outside gaps so long that, in a chaotic system, many paths would join their two sides."""
        kept, seen = np.ones(len(self), bool), np.asarray(self.seen.any(axis=1))
        if seen.all():
            return kept
        long = max(LONG_GAP * self[seen | self.first].correlation_lag, screening.FEWEST_SAMPLES)
        for segment in self.segments:
            nodes, start = np.append(segment.start + np.flatnonzero(seen[segment]), segment.stop), segment.start
            for gap in np.flatnonzero(np.diff(nodes) > long):
                last, resumed = nodes[gap], nodes[gap + 1]
                if seen[start:last].sum() > long and (
                    resumed == segment.stop or seen[resumed : segment.stop].sum() > long
                ):
                    kept[last + 1 : resumed], start = False, resumed
        return kept

    def cut(self, kept: Mask) -> "Grid":
        """The `kept` nodes, with a new segment after each stretch that is left out."""
        return self if kept.all() else replace(self, first=self.first | ~np.roll(kept, 1))[kept]


def bridged(t: Floats, signal: Floats) -> Floats:
    """`signal` with straight lines across its missing samples."""
    seen = np.isfinite(signal)
    return np.interp(t, t[seen], signal[seen]) if seen.any() and not seen.all() else signal


def _run(index: int, recording: Recording, system: PhysicsResidual, sensors: Sequence[str]) -> tuple[np.ndarray, ...]:
    times, start = recording.t, system.options.start_time
    if start is not None and start > times[0]:
        raise InputError(
            f"`start_time` is {start:g}, after the first sample at {times[0]:g}. "
            "Make it earlier, or leave the samples before it out with `window`.",
            ("start_time",),
        )
    if early := start is not None and start < times[0]:
        times = np.append(start, times)
    position = np.concatenate([[0], np.cumsum(_pieces(np.diff(times)))])
    nodes, rows = np.arange(position[-1] + 1), position[int(early) :]
    z, deviations = np.full((2, len(nodes), len(sensors)), np.nan)
    for column, name in enumerate(sensors):
        if name in recording.measured:
            z[rows, column] = _unwrapped(recording.measured[name], name, system)
            deviations[rows, column] = recording.deviations.get(name, recording.noise.get(name, np.nan))
    t, sampled = np.interp(nodes, position, times), np.zeros(len(nodes), bool)
    sampled[rows] = True
    return t, np.full(len(nodes), index), nodes == 0, nodes == 0, sampled, z, deviations


def _unwrapped(samples: Floats, name: str, system: PhysicsResidual) -> Floats:
    """An angle that its encoder folds into one turn, with room for noise, made continuous."""
    seen = np.isfinite(samples)
    jumps = np.abs(np.diff(samples[seen])).max(initial=0) > np.pi and np.ptp(samples[seen]) < 3 * np.pi
    if jumps and name in angles(system):
        samples = samples.copy()
        samples[seen] = np.unwrap(samples[seen])
    return samples


def _pieces(intervals: Floats) -> Indices:
    """Into how many links each interval is cut, so that none is much longer than those around it."""
    pieces, moving = np.ones(len(intervals), np.intp), intervals > 0
    intervals = intervals[moving]
    if len(intervals) and intervals.max() >= 1.5 * intervals.min():
        padded = np.pad(intervals, NEIGHBOURS, "reflect")
        around = np.lib.stride_tricks.sliding_window_view(padded, 2 * NEIGHBOURS + 1)
        usual = np.maximum(np.median(around, axis=1), np.median(intervals))
        fillers = np.clip(np.round(intervals / usual) - 1, 0, MOST_FILLERS)
        allowed = MOST_FILLERS + 10 * len(intervals)
        pieces[moving] += (fillers * min(1, allowed / max(fillers.sum(), 1))).astype(np.intp)
    return pieces
