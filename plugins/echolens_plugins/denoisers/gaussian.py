"""The Gaussian kernel of Hossain (2018), eq. 4, with the signal reflected at its ends."""

from math import exp, log, pi, sqrt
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
FLOOR_POINTS = 512  # frequencies, over which the noise floor is averaged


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
        self.frequencies = np.linspace(0, pi, len(self.cosines), endpoint=False)
        self.floor_frequencies = pi * (np.arange(FLOOR_POINTS) + 1 / 2) / FLOOR_POINTS
        self.floor_spectrum = floor.spectrum(self.floor_frequencies)

    def residual(self, width: float) -> Floats:
        removed: Floats = idct(self.cosines * _removal(width, self.frequencies), norm="ortho")
        return removed[: len(self.y)]

    def noise_removed(self, width: float) -> float:
        return float(self.floor_spectrum @ _removal(width, self.floor_frequencies)) / FLOOR_POINTS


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
    """One less the gain of the sampled kernel, a Gaussian with its aliases, at rising frequencies."""
    removal = np.ones_like(frequencies)
    edge = sqrt(-2 * log(np.finfo(frequencies.dtype).eps)) / width  # past which the gain is below rounding
    turns = int((edge + pi) / (2 * pi))
    aliases = [2 * pi * turn for turn in range(-turns, turns + 1)]
    total = sum(exp(-((width * alias) ** 2) / 2) for alias in aliases)
    for alias in aliases:
        near = slice(*np.searchsorted(frequencies, np.array([alias - edge, alias + edge], frequencies.dtype)))
        removal[near] -= np.exp(-(width**2) / 2 * (frequencies[near] - alias) ** 2 - log(total))
    return removal
