"""What a saved model asks of the times of new samples."""

from math import isfinite

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError

RATE_TOLERANCE = 0.01  # a clock this far off changes a derivative by as much
UNEVEN_RATE_TOLERANCE = 0.5  # uneven records are resampled, so only their density has to be similar


def next_time(t: float | None, last: float | None, dt: float) -> float:
    """`t`, checked; without it, one interval after the `last` sample."""
    if t is None:
        return 0.0 if last is None else last + dt
    if not isfinite(t):
        raise InputError(f"A sample's time is {t}. Give each sample a time, or none of them.")
    if last is not None and t <= last:
        raise InputError(f"Time goes from {last:.15g} to {t:.15g}. Send the samples in order.")
    return t


def check_rate(intervals: Floats, trained: float, even: bool) -> None:
    """Raise an `InputError` if these intervals come from another sampling rate than a model was trained at."""
    if not len(intervals):
        return
    dt = base_interval(intervals) if even else float(np.median(intervals))
    tolerance = RATE_TOLERANCE if even else UNEVEN_RATE_TOLERANCE
    rounding = min(1 / len(intervals), np.ptp(intervals) / dt)  # a few rounded stamps say little
    if abs(np.log(dt / trained)) > tolerance + rounding:
        raise InputError(
            f"The samples are {dt:.6g} apart, and the model was trained on samples {trained:.6g} apart. "
            "Check the unit of time, resample the data, or train at this interval."
        )


def base_interval(intervals: Floats) -> float:
    """The interval of a grid from which rows may be missing, and whose stamps may be rounded."""
    ratio = intervals / np.quantile(intervals, 0.25, method="higher")
    return float(intervals[(ratio > 0.4) & (ratio < 1.6)].mean())
