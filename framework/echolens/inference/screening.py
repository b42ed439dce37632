"""What a sensor's samples say of it on their own: its noise, spikes, saturation and readings that are only repeats."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats

Mask: TypeAlias = NDArray[np.bool_]

OUTLIER = 4.5  # deviations: Gaussian noise goes this far once in 150,000 samples
REACH = 3  # an outlier is judged against this many samples on each side, so a longer burst is not one
FEWEST_SAMPLES = 40  # with fewer, an outlier or a pattern cannot be told from chance
MEDIAN_TO_DEVIATION = 1.4826


def roughness(signal: Floats) -> float:
    """The level of white noise that would give these third differences, or NaN for too few samples."""
    differences = np.diff(signal[np.isfinite(signal)], 3)
    return float(np.sqrt(np.mean(differences**2) / 20)) if len(differences) > 1 else np.nan


def noise_floor(signal: Floats) -> float:
    """The level of white noise on a signal that may have steps and kinks here and there, and 0 if it shows none.

    Only white noise is as rough in its higher differences as in its third.
    """
    levels = [
        MEDIAN_TO_DEVIATION * np.nanmedian(np.abs(np.diff(signal, order))) / np.linalg.norm(np.poly(np.ones(order)))
        for order in (3, 6)
    ]
    return float(min(levels)) if levels[1] > 0.8 * levels[0] else 0.0


def spikes(signal: Floats) -> Mask:
    """Samples that stand far off their neighbours, against the usual step both here and over the record."""
    found, seen = np.zeros(len(signal), bool), np.flatnonzero(np.isfinite(signal))
    if len(seen) >= FEWEST_SAMPLES:
        samples = signal[seen]
        steps = np.abs(np.diff(samples))
        usual = np.quantile(steps, 0.75) / 1.63 or np.inf  # the deviation of white noise with such steps
        suspects = np.flatnonzero(steps > OUTLIER * usual)
        suspects = np.unique(np.concatenate([suspects + shift for shift in range(REACH)]).clip(0, len(seen) - 1))
        around = _around(samples, suspects)
        middle = np.median(around, axis=1)
        local = MEDIAN_TO_DEVIATION * np.median(np.abs(around - middle[:, None]), axis=1)
        # Twice as far as after a fit, since part of the distance may be signal.
        found[seen[suspects]] = np.abs(samples[suspects] - middle) > 2 * OUTLIER * np.maximum(usual, local)
    return found


def outliers(errors: Floats) -> Mask:
    """Samples whose `errors`, in deviations, are far out while their neighbours' are not."""
    found, seen = np.zeros(len(errors), bool), np.flatnonzero(np.isfinite(errors))
    if len(seen) >= FEWEST_SAMPLES:
        errors = np.abs(errors[seen])
        suspects = np.flatnonzero(errors > OUTLIER)
        found[seen[suspects]] = np.median(_around(errors, suspects), axis=1) < 2 * errors[suspects] / OUTLIER
    return found


def saturation(signal: Floats) -> tuple[float, float]:
    """The least and the greatest reading where samples pile up on it, and otherwise −∞ and ∞."""
    samples = signal[np.isfinite(signal)]

    def ceiling(samples: Floats) -> float:
        top = samples == samples.max()
        if top.sum() <= REACH or top.all():
            return np.inf
        # A quantised sensor repeats every reading, so the pile must outnumber those just inside it.
        counts = np.unique_counts(samples[~top]).counts[-REACH:]
        return float(samples.max()) if top.sum() > REACH * counts.max() else np.inf

    return (-ceiling(-samples), ceiling(samples)) if len(samples) else (-np.inf, np.inf)


def repeats(signal: Floats) -> Mask:
    """Readings that a logger copied from the one before, because it runs faster than the sensor's own clock.

    Those come in stretches of one length. A coarsely quantised sensor's vary, and mostly differ by one quantum.
    """
    found, seen = np.zeros(len(signal), bool), np.flatnonzero(np.isfinite(signal))
    steps = np.abs(np.diff(signal[seen]))
    changes = np.flatnonzero(steps)
    if FEWEST_SAMPLES // 4 < len(changes) < 0.9 * len(steps):
        lengths = np.diff(changes)
        regular = np.mean(np.abs(lengths - np.mean(lengths)) < 1) > 0.9
        if regular and np.median(steps[changes]) > 1.5 * steps[changes].min():
            found[seen[1:]] = steps == 0
    return found


def _around(values: Floats, centres: NDArray[np.intp]) -> Floats:
    first = np.clip(centres - REACH, 0, len(values) - 2 * REACH - 1)
    return values.take(np.add.outer(first, np.arange(2 * REACH + 1)))
