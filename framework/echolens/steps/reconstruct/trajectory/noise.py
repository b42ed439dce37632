"""A sensor's noise: a first look at its level, its outliers, its memory and its growth with the signal."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from echolens.arrays import Floats

OUTLIER = 4.5  # deviations: Gaussian noise goes this far once in 150,000 samples
GROSS = 8.0  # the same before any fit, when part of the deviation may be signal
REACH = 3  # an outlier is judged against this many samples on each side, so a longer burst is not one
FEWEST_SAMPLES = 40  # with fewer, an outlier or a correlation cannot be told from chance
MOST_MEMORY = 0.97  # an error that lasts longer is a fault of the model, not noise
FALSE_COLOUR = 0.00135  # the chance that white noise is taken for coloured: three deviations for one sensor
PROPORTIONAL = np.array([0.0, 0.5, 0.8, 0.95, 0.99, 0.998, 0.9997])  # shares of the variance that grow with the signal
PROBES, GROWTH_GAIN = 2000, 0.1  # samples that decide it, and the deviance that it must gain for each
MEDIAN_TO_DEVIATION = 1.4826


def first_look(z: Floats, size: float) -> float:
    """The level of white noise that would give these third differences, which a smooth signal lacks."""
    samples = z[np.isfinite(z)]
    if len(samples) < 5:
        return size / 10
    return min(float(np.sqrt(np.mean(np.diff(samples, 3) ** 2) / 20)), size / 2)


def spikes(z: Floats) -> NDArray[np.bool_]:
    """Samples that stand far off their neighbours, against the usual step both here and over the record."""
    found, seen = np.zeros(len(z), bool), np.flatnonzero(np.isfinite(z))
    if len(seen) >= FEWEST_SAMPLES:
        samples = z[seen]
        steps = np.abs(np.diff(samples))
        usual = MEDIAN_TO_DEVIATION * np.quantile(steps, 0.75) / 2.4 or np.inf
        suspects = np.flatnonzero(steps > GROSS * usual / 2)
        suspects = np.unique(np.concatenate([suspects + shift for shift in range(REACH)]).clip(0, len(seen) - 1))
        around = _around(samples, suspects)
        middle = np.median(around, axis=1)
        local = MEDIAN_TO_DEVIATION * np.median(np.abs(around - middle[:, None]), axis=1)
        found[seen[suspects]] = np.abs(samples[suspects] - middle) > GROSS * np.maximum(usual, local)
    return found


def outliers(errors: Floats, noise: float) -> NDArray[np.bool_]:
    """Samples far from the fit whose neighbours are not. A stretch that the fit misses stays in."""
    found, seen = np.zeros(len(errors), bool), np.flatnonzero(np.isfinite(errors))
    if len(seen) >= FEWEST_SAMPLES:
        errors = errors[seen]
        suspects = np.flatnonzero(np.abs(errors) > OUTLIER * noise)
        nearby = np.median(np.abs(_around(errors, suspects)), axis=1)
        found[seen[suspects]] = nearby < np.abs(errors[suspects]) / OUTLIER * 2
    return found


def memory(errors: Floats, chained: NDArray[np.bool_], sensors: int) -> float:
    """The correlation of neighbouring errors, where it is positive beyond what chance gives one of `sensors`."""
    later, earlier = errors[1:][chained[1:]], errors[:-1][chained[1:]]
    if len(later) < FEWEST_SAMPLES or not earlier.any():
        return 0.0
    correlation = float(later @ earlier / (earlier @ earlier))
    return min(correlation, MOST_MEMORY) if correlation * np.sqrt(len(later)) > -ndtri(FALSE_COLOUR / sensors) else 0.0


def growth(signal: Floats, errors: Floats) -> Floats:
    """Each sample's noise over the record's, where it clearly grows with the signal, as that of a count does."""
    seen, even = np.flatnonzero(np.isfinite(errors)), np.ones(len(signal))
    if len(seen) < 2 * FEWEST_SAMPLES or not signal.any():
        return even
    probes, power = seen[:: 1 + len(seen) // PROBES], signal**2 / np.mean(signal**2)
    variances = 1 + np.outer(PROPORTIONAL, power[probes] - 1)
    deviances = np.log(np.mean(errors[probes] ** 2 / variances, axis=1)) + np.log(variances).mean(axis=1)
    if not deviances[0] - deviances.min() > GROWTH_GAIN:
        return even
    return np.asarray(np.sqrt(1 + PROPORTIONAL[deviances.argmin()] * (power - 1)))


def _around(values: Floats, centres: NDArray[np.intp]) -> Floats:
    first = np.clip(centres - REACH, 0, len(values) - 2 * REACH - 1)
    return values.take(np.add.outer(first, np.arange(2 * REACH + 1)))
