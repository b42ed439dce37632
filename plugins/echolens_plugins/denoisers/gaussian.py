"""The Gaussian kernel of Hossain (2018), eq. 4, with the signal reflected at its ends."""

import numpy as np
from scipy.fft import dct, idct, next_fast_len

from echolens import Floats
from echolens_plugins.denoisers.autocorr import AutocorrDenoiser
from echolens_plugins.denoisers.criterion import Smoother
from echolens_plugins.denoisers.floor import NoiseFloor

NARROWEST = 0.3  # samples; a narrower kernel gives its neighbours under 0.4% and changes nothing
WIDEST = 1 / 8  # of the record
SPACING = 2**0.5
REACH = 8.5  # standard deviations, past which a Gaussian is below rounding
LONG = 50_000  # samples, from which the search mirrors the residual instead of padding it with zeros
FLOOR_POINTS = 2048  # frequencies, over which the noise floor is averaged


class AutocorrGaussian(AutocorrDenoiser):
    """Smooths with the Gaussian kernel whose residual is least autocorrelated."""

    def smoother(self, y: Floats, floor: NoiseFloor) -> Smoother:
        return Gaussian(y, floor)


class Gaussian(Smoother):
    """Filtering a reflected signal multiplies its cosine transform, at a cost that no width changes."""

    refinements = 3

    def __init__(self, y: Floats, floor: NoiseFloor) -> None:
        super().__init__(y, floor)
        widest = max(WIDEST * len(y), 1)
        self.widths = NARROWEST * SPACING ** np.arange(np.log(widest / NARROWEST) / np.log(SPACING))
        size = next_fast_len(len(y), real=True) if len(y) >= LONG else len(y)
        self.cosines = dct(np.pad(y, (0, size - len(y)), "symmetric"), norm="ortho")
        self.frequencies = np.pi * np.arange(size) / size

    def residual(self, width: float) -> Floats:
        removed: Floats = idct(self.cosines * _removal(width, self.frequencies), norm="ortho")
        return removed[: len(self.y)]

    def residual_power(self, width: float) -> Floats:
        if len(self.y) < LONG:
            return super().residual_power(width)
        # The mirrored residual's spectrum is at hand, and single precision halves the one transform left.
        spectrum = np.zeros(len(self.cosines) + 1, np.float32)
        np.multiply(self.cosines, _removal(width, self.frequencies), out=spectrum[:-1])
        return np.square(spectrum, out=spectrum)

    def signal_power(self) -> Floats:
        return super().signal_power() if len(self.y) < LONG else np.append(self.cosines**2, 0)

    def noise_removed(self, width: float) -> float:
        frequencies = np.pi * (np.arange(FLOOR_POINTS) + 1 / 2) / FLOOR_POINTS
        return float(np.mean(self.floor.spectrum(frequencies) * _removal(width, frequencies)))


def _removal(width: float, frequencies: Floats) -> Floats:
    """One less the gain of the sampled kernel, a Gaussian with its aliases, at rising frequencies."""
    removal, edge = np.ones_like(frequencies), REACH / width
    turns = int((edge + np.pi) / (2 * np.pi))
    aliases = 2 * np.pi * np.arange(-turns, turns + 1)
    total = np.exp(-((width * aliases) ** 2) / 2).sum() if turns else 1.0
    for alias in aliases:
        near = slice(*np.searchsorted(frequencies, [alias - edge, alias + edge]))
        removal[near] -= np.exp(-(width**2) / 2 * (frequencies[near] - alias) ** 2) / total
    return removal
