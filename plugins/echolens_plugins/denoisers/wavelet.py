"""Wavelet shrinkage, the next step that Hossain (2018) suggests. It keeps steps that a kernel would blur."""

from math import log, pi

import numpy as np

from echolens import Floats, InputError
from echolens_plugins.denoisers.autocorr import AutocorrDenoiser
from echolens_plugins.denoisers.criterion import Smoother
from echolens_plugins.denoisers.floor import NoiseFloor

WAVELET = "sym8"
SHIFTS = (0, 1, 2, 3, 12, 21, 38, 55)  # averaged, so that the result does not depend on where the grid falls
COARSEST = 8  # coefficients that the deepest level still has


class AutocorrWavelet(AutocorrDenoiser):
    """Shrinks wavelet details down to the scale whose residual is least autocorrelated."""

    def smoother(self, y: Floats, floor: NoiseFloor) -> Smoother:
        return Shrinkage(y, floor)


class Shrinkage(Smoother):
    """The garrote at the universal threshold, on the details of every scale up to the width, 2^depth."""

    def __init__(self, y: Floats, floor: NoiseFloor) -> None:
        super().__init__(y, floor)
        try:
            import pywt
        except ImportError:
            raise InputError(
                "The denoiser 'autocorr_wavelet' needs PyWavelets. Install the extra `echolens[wavelets]`, "
                "or use 'autocorr_gaussian'."
            ) from None
        self.pywt = pywt
        depth = max(int(np.log2(len(y) / COARSEST)), 1)
        self.widths = np.exp2(np.arange(1.0, depth + 1))
        self.removed: list[list[Floats]] = [[] for _ in SHIFTS]
        """For each shift, what is taken from the details of each level, finest first."""
        self.noise_by_level = np.zeros(depth)
        for removed, shift in zip(self.removed, SHIFTS, strict=True):
            smooth = np.pad(y, (shift, 0), "symmetric")
            for level in range(depth):
                smooth, details = pywt.dwt(smooth, WAVELET, "symmetric")
                variance = float(floor.spectrum(np.linspace(pi / 2, pi, 9) / 2**level).mean())
                squared_threshold = 2 * log(len(y)) * variance
                share = squared_threshold / np.maximum(details**2, squared_threshold + np.finfo(float).tiny)
                removed.append(details * share)
                slope = np.where(details**2 > squared_threshold, -share, 1).mean()
                self.noise_by_level[level] += variance * slope / 2 ** (level + 1) / len(SHIFTS)

    def residual(self, width: float) -> Floats:
        total = np.zeros_like(self.y)
        for removed, shift in zip(self.removed, SHIFTS, strict=True):
            details = removed[: round(np.log2(width))][::-1]
            signal = self.pywt.waverec([np.zeros_like(details[0]), *details], WAVELET, "symmetric")
            total += signal[shift : shift + len(total)]
        return total / len(SHIFTS)

    def noise_removed(self, width: float) -> float:
        return float(self.noise_by_level[: round(np.log2(width))].sum())
