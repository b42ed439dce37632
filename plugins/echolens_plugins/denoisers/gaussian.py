"""The Gaussian kernel of Hossain (2018), eq. 4, with the signal reflected at its ends."""

from math import ceil, exp, log, pi, sqrt
from typing import Any

import numpy as np
from scipy.fft import dct, idct, next_fast_len

from echolens import Floats
from echolens_plugins.denoisers.autocorr import AutocorrDenoiser
from echolens_plugins.denoisers.criterion import Smoother
from echolens_plugins.denoisers.floor import NoiseFloor

NARROWEST = 0.3  # samples; a narrower kernel gives its neighbours under 0.4% and changes nothing
WIDEST = 1 / 8  # of the record
SPACING = 2**0.5
LONG = 8000  # samples
LAGS = np.arange(257)  # the noise floor has no covariance left at the last


class AutocorrGaussian(AutocorrDenoiser):
    """Smooths with the Gaussian kernel whose residual is least autocorrelated."""

    def smoother(self, y: Floats, floor: NoiseFloor) -> Smoother:
        return Gaussian(y, floor) if len(y) < LONG else LongGaussian(y, floor)


class Gaussian(Smoother):
    """Filtering a reflected signal multiplies its cosine transform, at a cost that no width changes."""

    refinements = 3

    def __init__(self, y: Floats, floor: NoiseFloor, padding: int = 0) -> None:
        super().__init__(y, floor)
        widest = max(WIDEST * len(y), 1)
        self.widths = NARROWEST * SPACING ** np.arange(np.log(widest / NARROWEST) / np.log(SPACING))
        self.cosines = dct(np.pad(y, (0, padding), "symmetric"), norm="ortho")
        self.floor_covariance = dct(floor.spectrum(pi * LAGS / LAGS[-1]), type=1) / (2 * LAGS[-1])
        self.frequencies = np.linspace(0, pi, len(self.cosines), endpoint=False)

    def residual(self, width: float) -> Floats:
        removed: Floats = idct(self.cosines * _removal(width, self.frequencies), norm="ortho")
        return removed[: len(self.y)]

    def noise_removed(self, width: float) -> float:
        kernel = np.exp(-((LAGS / width) ** 2) / 2)
        total = max(2 * kernel.sum() - 1, width * sqrt(2 * pi))  # the second, if it reaches past the last lag
        variance = self.floor_covariance[0]
        return float(variance - (2 * kernel @ self.floor_covariance - variance) / total)


class LongGaussian(Gaussian):
    """Where the ends hardly matter, the cosine transform stands in for the spectrum.

    A width then costs one transform of the record's length, in single precision.
    """

    def __init__(self, y: Floats, floor: NoiseFloor) -> None:
        super().__init__(y, floor, padding=next_fast_len(len(y), real=True) - len(y))
        self.power: Any = np.square(self.cosines, dtype=np.float32)
        self.single_frequencies: Any = self.frequencies.astype(np.float32)

    def signal_power(self) -> Floats:
        return np.asarray(self.power)

    def residual_power(self, width: float) -> Floats:
        power = _removal(width, self.single_frequencies)
        power *= power
        power *= self.power
        return power

    def covariance(self, power: Floats) -> Floats:
        return np.asarray(dct(power, norm="forward"))


def _removal(width: float, frequencies: Floats) -> Floats:
    """One less the gain of the sampled kernel, a Gaussian with its aliases, at frequencies from 0 up to π."""
    removal = np.ones_like(frequencies)
    edge = sqrt(-2 * log(np.finfo(frequencies.dtype).eps)) / width  # past which the gain is below rounding
    turns = int((edge + pi) / (2 * pi))
    aliases = [2 * pi * turn for turn in range(-turns, turns + 1)]
    total = sum(exp(-((width * alias) ** 2) / 2) for alias in aliases)
    for alias in aliases:
        near = slice(*(max(ceil(end / pi * len(frequencies)), 0) for end in (alias - edge, alias + edge)))
        removal[near] -= np.exp(-(width**2) / 2 * (frequencies[near] - alias) ** 2 - log(total))
    return removal
