"""Recordings as the network is trained on them: on an even clock, in stretches, with blocks held out."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens import Floats, InputError, Recording, input_rows, limits

Mask: TypeAlias = NDArray[np.bool_]

FOLDS = 5
BLOCKS, LONGEST_BLOCK = 20, 400  # each fold meets the whole record, in blocks too long to be guessed from their ends
START_SAMPLES = 50  # these tell the state at the start of a run
JITTER, MOST_JITTERED = 0.25, 0.1  # a stamp may be a quarter of an interval off, and a tenth of them further
RATE_TOLERANCE = 0.01  # a clock this far off changes every time constant by as much
LONGEST_BRIDGE = 5  # missing inputs in a row that are filled in; after more, the state is estimated afresh
UNCORRELATED = 0.05  # an autocorrelation that counts as none


class Stretch(NamedTuple):
    """Consecutive samples, scaled, which the network runs through from a start of their own."""

    drive: Floats
    target: Floats
    held: Mask
    """The samples that are held out of training."""
    limits: Floats
    first: int = 0
    """The number of its first sample, counted through all the runs."""

    def errors(self, outputs: Floats) -> Floats:
        """NaN where there is no sample. A clipped sample agrees with any output beyond it."""
        return np.asarray(np.where(self.beyond(outputs), 0, outputs - self.target))

    def beyond(self, outputs: Floats) -> Mask:
        low, high = self.limits
        return np.asarray((np.maximum(outputs, self.target) <= low) | (np.minimum(outputs, self.target) >= high))

    @property
    def trained(self) -> Mask:
        return np.asarray(~np.isnan(self.target) & ~self.held[:, None])

    def cut(self, rows: slice) -> Self:
        first = self.first + (rows.start or 0)
        return self._replace(drive=self.drive[rows], target=self.target[rows], held=self.held[rows], first=first)


def held_out(stretches: Sequence[Stretch], fold: int) -> list[Stretch]:
    """With every fifth block held out, apart from the samples that tell each start."""
    ends = np.cumsum([0, *(len(each.drive) for each in stretches)])
    held = np.arange(ends[-1]) // min(ends[-1] // BLOCKS, LONGEST_BLOCK) % FOLDS == (fold + FOLDS // 2) % FOLDS
    for first, last in pairwise(ends):
        held[first : first + min(START_SAMPLES, (last - first) // 10 + 1)] = False
    return [each._replace(held=part) for each, part in zip(stretches, np.split(held, ends[1:-1]), strict=True)]


def excerpts(stretches: Sequence[Stretch], length: int, samples: int, most: int) -> list[Stretch]:
    """Pieces of at most `length`, up to `most` of them and about `samples` in all.

    Half are spread evenly over the record. The others have the largest swings, which are rare and teach the most.
    """
    pieces = [each.cut(rows) for each in stretches for rows in divided(len(each.drive), length)]
    pieces = [piece for piece in pieces if piece.trained.any()]
    count = min(most, max(1, round(len(pieces) * samples / sum(len(piece.drive) for piece in pieces))))
    spread = np.linspace(0, len(pieces) - 1, (count + 1) // 2).round().astype(int)
    largest = np.argsort([-np.nanmax(np.abs(piece.target)) for piece in pieces])
    return [pieces[number] for number in sorted(list(dict.fromkeys([*spread, *largest]))[:count])]


def divided(samples: int, length: int) -> list[slice]:
    """Equal parts, of at most `length`."""
    return [slice(*ends) for ends in pairwise(np.linspace(0, samples, -(-samples // length) + 1).astype(int))]


def correlation_time(signal: Floats) -> float:
    """How many of these samples count as one independent sample, by Bartlett's formula."""
    if not signal.any():
        return 1.0
    covariance = np.fft.irfft(np.abs(np.fft.rfft(signal, 2 * len(signal))) ** 2)[: len(signal)]
    correlation = np.append(covariance / covariance[0], 0)
    return float(2 * np.sum(correlation[: np.argmax(correlation < UNCORRELATED)] ** 2) - 1)


def ticks(t: Floats, dt: float) -> NDArray[np.intp]:
    """The number of each sample on a clock of interval `dt`, which skips where rows are missing."""
    steps = np.rint(np.diff(t) / dt).clip(1)
    if steps.sum() > limits.SAMPLES:
        raise InputError(f"The times span over {limits.SAMPLES:,} intervals of {dt:.6g}. Check the unit of time.")
    return np.append(0, steps.cumsum()).astype(np.intp)


def check_clock(intervals: Floats, dt: float) -> None:
    """Refuse samples that do not lie on a clock of interval `dt`."""
    steps = intervals / dt
    single = steps[np.abs(steps - 1) < 1 / 2]
    jittered = (np.abs(steps - np.rint(steps).clip(1)) > JITTER).sum() > MOST_JITTERED * len(steps)
    slack = RATE_TOLERANCE + np.ptp(single) / np.sqrt(len(single)) if len(single) else 0
    if len(steps) and (jittered or not len(single) or abs(single.mean() - 1) > slack):
        raise InputError(
            f"The network takes one step every {dt:.6g}, and these samples are {intervals.min():.6g} to "
            f"{intervals.max():.6g} apart. Check the unit of time, or resample the data at one even interval."
        )


def common_interval(recordings: Sequence[Recording]) -> float:
    intervals = np.concatenate([np.diff(run.t) for run in recordings])
    usual = np.quantile(intervals, 0.5, method="lower")
    dt = float(intervals[np.abs(intervals / usual - 1) < 1 / 2].mean())
    for run in recordings:
        check_clock(np.diff(run.t), dt)
    return dt


def unbroken(recording: Recording, dt: float) -> Iterator[Recording]:
    """The parts of a run between long gaps in its inputs, each with a row for every tick and no input missing."""
    tick = ticks(recording.t, dt)
    known = np.flatnonzero(~np.isnan([np.zeros(len(tick)), *recording.inputs.values()]).any(axis=0))
    gaps = np.flatnonzero((np.diff(tick[known]) > LONGEST_BRIDGE + 1) & bool(recording.inputs)) + 1
    for rows in np.split(known, gaps):
        if len(rows) < 2:
            continue
        within = slice(rows[0], rows[-1] + 1)
        own = tick[within] - tick[rows[0]]
        table = np.full((len(recording.measured) + len(recording.inputs), own[-1] + 1), np.nan)
        table[:, own] = [signal[within] for signal in (recording.measured | recording.inputs).values()]
        y, u = np.split(table, [len(recording.measured)])
        if np.isnan(y).all(axis=1).any():
            continue
        part = Recording(
            np.interp(np.arange(own[-1] + 1), own, recording.t[within]),
            dict(zip(recording.measured, y, strict=True)),
            dict(zip(recording.inputs, u, strict=True)),
            label=recording.label,
            time_unit=recording.time_unit,
            outliers=recording.outliers,
        )
        yield part.replace(inputs=dict(zip(part.inputs, input_rows(part, list(part.inputs)), strict=True)))


def signals(recording: Recording) -> tuple[Floats, Floats]:
    """The inputs and the outputs, a row a sample."""
    u, y = (np.reshape([*part.values()], (-1, len(recording))).T for part in (recording.inputs, recording.measured))
    return u, y
