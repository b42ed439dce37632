"""Putting samples with gaps or uneven stamps on an even grid, and taking a smoothed signal back off it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolens import Floats

LONGEST_BRIDGE = 4.0  # in usual intervals; a longer gap is shortened to this, so that it weighs no more
ON_GRID = 1e-6  # of an interval
ALMOST_ALL = 0.995  # with fewer interpolated samples than this leaves, the noise floor's medians ignore them
SMOOTH_ENOUGH = 1.4  # a line's miss across the wider intervals, over its miss elsewhere or a quintic's
FEWEST_WIDE = 10  # intervals, to average over
INTERPOLABLE = 2.0  # samples; a signal that needs a narrower width is too rough to interpolate
PLAUSIBLE = 3.0  # standard deviations of what the filter removed


class Resampling:
    def __init__(self, t: Floats, y: Floats) -> None:
        steps = np.diff(t)
        self.y, self.step = y, float(np.median(steps))
        self.positions = np.append(0, np.cumsum(np.minimum(steps / self.step, LONGEST_BRIDGE)))
        self.grid = np.arange(np.ceil(self.positions[-1] - ON_GRID) + 1)
        self.even: Floats = np.interp(self.grid, self.positions, y)

    def is_faithful(self) -> bool:
        """Whether straight lines between the samples err by less than the noise, so cannot pass for it."""
        if np.sum(np.abs(self.positions - np.rint(self.positions)) < ON_GRID) >= ALMOST_ALL * len(self.grid):
            return True
        line, spans = self._scatter(order=2), self.positions[2:] - self.positions[:-2]
        wide = spans > np.median(spans) + ON_GRID
        worst = max(line.mean(), line[wide].mean() if wide.sum() > FEWEST_WIDE else 0)
        return bool(worst < SMOOTH_ENOUGH * min(line[~wide].mean(), self._scatter(order=6).mean()))

    def at_samples(self, smooth: Floats, width: float) -> Floats:
        """The samples less what the filter removed, and less the noise that the grid had averaged out."""
        removed = np.interp(self.positions, self.grid, self.even - smooth)
        averaged = self.y - np.interp(self.positions, self.grid, self.even)
        is_noise = (width > INTERPOLABLE) & (np.abs(averaged) < PLAUSIBLE * removed.std())
        signal: Floats = self.y - removed - averaged * is_noise
        return signal

    def _scatter(self, order: int) -> Floats:
        """The squared divided differences, each scaled to leave a white noise's variance."""
        places, values = (sliding_window_view(row, order + 1).T for row in (self.positions, self.y - self.y.mean()))
        weights = np.array([1 / np.delete(place - places, k, axis=0).prod(axis=0) for k, place in enumerate(places)])
        squares: Floats = (weights * values).sum(axis=0) ** 2 / (weights**2).sum(axis=0)
        return squares
