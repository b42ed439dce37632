"""What the autocorrelation denoisers share: from a recording to even signals, and back."""

from abc import abstractmethod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from echolens import Denoised, Denoiser, Floats, Recording
from echolens_plugins.denoisers.criterion import Smoother, choose_width
from echolens_plugins.denoisers.floor import NoiseFloor

LONGEST_BRIDGE = 4.0  # in usual intervals; a longer gap is shortened to this, so that it weighs no more
EVEN_WITHIN = 1e-6  # of an interval
ALMOST_ALL = 0.995  # with fewer interpolated samples than this leaves, the floor's medians ignore them
SMOOTH_ENOUGH = 1.4  # a line's miss across the wider intervals, over its miss elsewhere or a quintic's
FEWEST_WIDE = 10  # intervals, to average over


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
            on_grid = np.isclose(positions, np.rint(positions), rtol=0, atol=EVEN_WITHIN).sum()
            faithful = on_grid >= ALMOST_ALL * len(even) or _interpolates_well(positions, y)
            floor = NoiseFloor.under(even) if faithful else NoiseFloor(0.0)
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


def _positions(recording: Recording, present: NDArray[np.bool_]) -> tuple[Floats, float]:
    """Where the samples lie on an even grid that starts at zero, and that grid's step in rows."""
    if recording.uniform and present.all():
        return np.arange(float(len(recording))), 1.0
    steps = np.diff(recording.t[present])
    usual = float(np.median(steps))
    return np.append(0, np.cumsum(np.minimum(steps / usual, LONGEST_BRIDGE))), usual / recording.dt


def _interpolates_well(positions: Floats, y: Floats) -> bool:
    """Whether straight lines between the samples err by less than the noise, and so cannot pass for it."""
    line, spans = _scatter(positions, y, order=2), positions[2:] - positions[:-2]
    wide = spans > np.median(spans) + EVEN_WITHIN
    worst = max(line.mean(), line[wide].mean() if wide.sum() > FEWEST_WIDE else 0)
    return bool(worst < SMOOTH_ENOUGH * min(line[~wide].mean(), _scatter(positions, y, order=6).mean()))


def _scatter(positions: Floats, y: Floats, order: int) -> Floats:
    """The squared divided differences, each scaled to leave a white noise's variance."""
    places, values = sliding_window_view(positions, order + 1).T, sliding_window_view(y, order + 1).T
    weights = np.array(
        [1 / np.delete(place - places, k, axis=0).prod(axis=0) for k, place in enumerate(places)]
    )
    squares: Floats = (weights * values).sum(axis=0) ** 2 / (weights**2).sum(axis=0)
    return squares


def _resampled(positions: Floats, y: Floats) -> Floats:
    grid = np.arange(np.ceil(positions[-1] - EVEN_WITHIN) + 1)
    if len(grid) == len(y) and np.abs(grid - positions).max() < EVEN_WITHIN:
        return y
    return np.interp(grid, positions, y)


def _at(positions: Floats, even: Floats) -> Floats:
    return np.interp(positions, np.arange(len(even)), even)
