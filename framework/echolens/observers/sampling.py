"""The signals and the sampling that a model was trained on, and the check of new data against them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.observers.envelope import WHITE_GAIN, usual_range
from echolens.recording import Recording
from echolens.streaming import base_interval, check_rate

ON_GRID = 0.02  # of an interval
SAMPLES_PER_RESTART = 4000  # gaps more frequent than this are the record's nature, and are learnt
LONGEST_BRIDGE = 1000  # intervals; it bounds the work that one sample can cause


@dataclass(frozen=True)
class Sampling:
    measured: Sequence[str]
    inputs: Sequence[str]
    dt: float
    even: bool
    """Whether every training sample lay on a grid of `dt`."""
    bridge: int
    """The longest wait for a signal's next sample, in intervals, that does not restart the washout."""
    low: Sequence[float]
    high: Sequence[float]
    """Past these, a signal is far outside its training range."""

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> "Sampling":
        """What a model trained on `recordings` can take."""
        measured, inputs = list(recordings[0].measured), list(recordings[0].inputs)
        tables = [table(recording, measured + inputs) for recording in recordings]
        intervals = np.concatenate([np.diff(recording.t) for recording in recordings])
        dt = base_interval(intervals)
        even = bool(np.mean(np.abs(intervals / dt - np.rint(intervals / dt)) < ON_GRID) > 0.99)
        dt = dt if even else float(np.median(intervals))

        bridge = 1
        for column, name in enumerate(measured + inputs):
            present = [np.isfinite(values[:, column]) for values in tables]
            waits = np.concatenate([np.diff(r.t[seen]) for r, seen in zip(recordings, present, strict=True)])
            if not len(waits):
                raise InputError(f"{name!r} has fewer than two samples. Leave it out, or record more.")
            restarts = min(2 + len(intervals) // SAMPLES_PER_RESTART, len(waits) // 10)
            usual = round(np.sort(waits)[-1 - restarts] / dt)
            bridge = max(bridge, 2 * usual - 1)  # where gaps are usual, new data has longer ones
        values = np.concatenate(tables)
        bridge = min(max(bridge, 1 + min(map(_harmless_hold, values.T))), LONGEST_BRIDGE)
        return cls(measured, inputs, dt, even, bridge, *usual_range(values))

    @property
    def names(self) -> list[str]:
        """The reservoir's inputs, in order."""
        return [*self.measured, *self.inputs]

    def check_intervals(self, intervals: Floats) -> None:
        """Raise an `InputError` if these intervals come from another sampling rate."""
        check_rate(intervals, self.dt, self.even)


def check_names(needed: Sequence[str], given: Collection[str]) -> None:
    """Raise an `InputError` unless every signal that a model needs is given."""
    for name in needed:
        if name not in given:
            raise InputError(
                f"The model needs the signal {name!r}, and the data has {', '.join(map(repr, given))}. "
                f"Supply all of {', '.join(needed)} under those names."
            )


def table(recording: Recording, names: Sequence[str]) -> Floats:
    """The named signals as columns."""
    signals = recording.measured | recording.inputs
    check_names(names, signals)
    return np.column_stack([signals[name] for name in names])


def _harmless_hold(signal: Floats) -> int:
    """For how many samples a held value is off by little more than the noise."""

    def power(differences: Floats) -> float:
        return float(np.nansum(differences**2) / max(np.isfinite(differences).sum(), 1))

    noise = power(np.diff(signal, 3)) / WHITE_GAIN
    lags = (1, 2, 4, 8, 16, 32)
    return max((lag for lag in lags if 0 < power(signal[lag:] - signal[:-lag]) < 4 * noise), default=0)


def range_warnings(names: Sequence[str], t: Floats, outside: NDArray[np.bool_]) -> dict[str, str]:
    return {
        f"range of {name}": f"{name} is far outside the model's training range, first at "
        f"t = {t[outside[:, column].argmax()]:.10g}, so estimates from there on may be wrong. "
        "Check its unit and offset, or train on data that covers it."
        for column, name in enumerate(names)
        if outside[:, column].any()
    }


def input_warnings(
    sampling: Sampling, t: Floats, outside: NDArray[np.bool_], off_grid: NDArray[np.bool_]
) -> dict[str, str]:
    """A sentence for each way in which samples differ from the training data, keyed by its cause."""
    warnings = range_warnings(sampling.names, t, outside)
    if off_grid.any():
        warnings["grid"] = (
            f"The samples leave the model's grid of {sampling.dt:.6g}, first at "
            f"t = {t[off_grid.argmax()]:.10g}, so estimates from there on may be wrong. "
            "Resample them, or train on a record as uneven."
        )
    return warnings
