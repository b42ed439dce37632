"""What the autocorrelation denoisers share: from a recording to even signals, and back."""

from abc import abstractmethod

import numpy as np

from echolens import Denoised, Denoiser, Floats, Recording
from echolens_plugins.denoisers.criterion import Smoother, choose_width
from echolens_plugins.denoisers.floor import NoiseFloor

LONGEST_BRIDGE = 4.0  # in usual intervals; a longer gap is shortened to this, so that it weighs no more
EVEN_WITHIN = 1e-6  # of an interval


class AutocorrDenoiser(Denoiser):
    @abstractmethod
    def smoother(self, y: Floats, floor: NoiseFloor) -> Smoother:
        """The filter whose width is to be chosen."""

    def denoise(self, recording: Recording) -> Denoised:
        signals, widths, curves, warnings = {}, {}, {}, []
        for name, samples in recording.measured.items():
            present = ~np.isnan(samples)
            y, scale = samples[present], samples[present].std()
            positions, spacing = _positions(recording, present)
            even = _resampled(positions, (y - y.mean()) / scale)
            floor = NoiseFloor.under(even)
            smoother = self.smoother(even, floor)
            width, curve, objection = choose_width(smoother)
            signals[name] = samples.copy()
            if width:
                signals[name][present] -= scale * _at(positions, smoother.residual(width))
            widths[name], curves[name] = width * spacing, curve._replace(widths=curve.widths * spacing)
            if objection:
                outcome = f"smoothed only as far as is safe, to a width of {widths[name]:.3g}"
                warnings.append(
                    f"The autocorrelation rule does not suit {name}, because {objection}. "
                    f"It was {outcome if width else 'left as it is, since no width is sure to help'}."
                )
        return Denoised(
            recording=recording, signals=signals, width=widths, curves=curves, warnings=tuple(warnings)
        )


def _positions(recording: Recording, present: Floats) -> tuple[Floats, float]:
    """Where the samples lie on an even grid that starts at zero, and that grid's step in rows."""
    if recording.uniform and present.all():
        return np.arange(float(len(recording))), 1.0
    steps = np.diff(recording.t[present])
    usual = float(np.median(steps))
    return np.append(0, np.cumsum(np.minimum(steps / usual, LONGEST_BRIDGE))), usual / recording.dt


def _resampled(positions: Floats, y: Floats) -> Floats:
    grid = np.arange(np.ceil(positions[-1] - EVEN_WITHIN) + 1)
    if len(grid) == len(y) and np.abs(grid - positions).max() < EVEN_WITHIN:
        return y
    return np.interp(grid, positions, y)


def _at(positions: Floats, even: Floats) -> Floats:
    return np.interp(positions, np.arange(len(even)), even)
