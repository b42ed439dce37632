"""The noise that is surely in a signal: the AR(1) spectrum that fits under it.

Erring low only makes a denoiser timid, so everything that a signal could add is screened out. Medians over
time drop what passes, such as steps and chirps, and fitting from below drops what stays, such as tones.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolens import Floats

FRAME = 64  # samples: short enough that most frames miss a step
SHORTEST_FRAME = 16
MOST_FRAMES = 2048
PASSING = 30.0  # times the lower quartile; noise goes further once in 5000 frames
KAISER_BETA = 11.0  # side lobes 80 dB down, so that a clean signal's leakage is not taken for noise
LEAKY_BINS = 4  # next to zero frequency, where the window spreads the signal's level and slope
CORRELATIONS = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95])
LEVELS = np.linspace(0, 4, 17)  # tried above the lowest bin, in standard errors
SIGNAL_BIN = 4.0  # the χ² of a bin above the floor stops at this: it holds signal
COLOUR_CHARGE = 20.0  # the χ² that a colour must save, to be preferred to white
LAGS = np.array([1, 2, 4])
MOST_DIFFERENCES = 100_000
MEDIAN_SQUARE = 0.4549  # of a standard normal variable


@dataclass(frozen=True)
class NoiseFloor:
    """n[i] = correlation × n[i − 1] + an innovation of this variance."""

    innovation: float
    correlation: float = 0.0
    lowest_seen: float = 0.0
    """The frequency below which the spectrum is not taken to rise any further."""

    @classmethod
    def under(cls, y: Floats) -> Self:
        if len(y) < 2 * SHORTEST_FRAME:
            return cls(0.0)
        frequencies, spectrum, error = _median_spectrum(y)
        bounds = _difference_variances(y) * (1 + 3 / np.sqrt(min(len(y), MOST_DIFFERENCES)))
        if not (spectrum.all() and bounds.all()):
            return cls(0.0)
        correlation = CORRELATIONS[:, None]  # a row for each that is tried
        excess = np.log(spectrum * _whitening(correlation, frequencies))
        near, far = correlation**LAGS, correlation ** (2 * LAGS)
        ceiling = np.log(
            np.min(bounds[:, None] * (1 - correlation**2) / [2 - 2 * near, 6 - 8 * near + 2 * far], (0, 2))
        )
        levels = np.minimum(excess.min(axis=1, keepdims=True) + LEVELS * error, ceiling[:, None])
        z = (excess[:, None] - levels[..., None]) / error
        misfit = np.where(z > 0, np.minimum(z**2, SIGNAL_BIN), z**2).sum(axis=2) + COLOUR_CHARGE * (correlation > 0)
        best = np.unravel_index(misfit.argmin(), misfit.shape)
        return cls(float(np.exp(levels[best])), float(CORRELATIONS[best[0]]), frequencies[0])

    @property
    def variance(self) -> float:
        return self.innovation / (1 - self.correlation**2)

    def spectrum(self, frequencies: Floats) -> Floats:
        """At these radians a sample, scaled so that a white noise's is its variance."""
        return self.innovation / _whitening(self.correlation, np.maximum(frequencies, self.lowest_seen))


def _whitening(correlation: Floats | float, frequencies: Floats) -> Floats:
    """The power gain of n[i] − correlation × n[i − 1]."""
    return np.asarray(1 + correlation**2 - 2 * correlation * np.cos(frequencies))


@cache
def _window(length: int) -> Floats:
    return np.asarray(np.kaiser(length, KAISER_BETA), float)


def _median_spectrum(y: Floats) -> tuple[Floats, Floats, float]:
    """Frequencies, the spectrum there, and the standard error of its logarithm."""
    length = min(FRAME, max(len(y) // 3, SHORTEST_FRAME))
    frames = sliding_window_view(y, length)[:: max(length // 8, len(y) // MOST_FRAMES)]
    window = _window(length)
    power = np.abs(np.fft.rfft(frames * window)[:, LEAKY_BINS:-1]) ** 2 / (window @ window)
    # Noise alone gives an exponential power, whose median is log 2 times its mean. Frames far above the
    # lowest quarter hold signal, and would raise that median.
    power.sort(axis=0)
    quiet = np.count_nonzero(power <= PASSING * power[len(power) // 4], axis=0)
    spectrum = power[quiet // 2, np.arange(len(quiet))] / np.log(2)
    error = np.hypot(np.sqrt(length / len(y)), 0.1)  # the second part is the coarseness of CORRELATIONS
    return 2 * np.pi * np.fft.rfftfreq(length)[LEAKY_BINS:-1], spectrum, float(error)


def _difference_variances(y: Floats) -> Floats:
    """Of the first and of the second differences at each lag. They bound those of the noise."""
    here = np.arange(2 * LAGS[-1], len(y), len(y) // MOST_DIFFERENCES + 1)
    now, before, earlier = y[here], y[here - LAGS[:, None]], y[here - 2 * LAGS[:, None]]
    medians = np.median(np.square([now - before, now - 2 * before + earlier]), axis=2)
    return np.asarray(np.divide(medians, MEDIAN_SQUARE), float)
