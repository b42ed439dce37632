"""A sensor that follows h slowly, τ ds/dt = h − s, from node to node."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from echolens.arrays import Floats
from echolens.inference.grid import Grid


class Lag(NamedTuple):
    """sₖ = kept sₖ₋₁ + older hₖ₋₁ + newer hₖ − sag h″, which is exact where h is a parabola."""

    dt: Floats
    kept: Floats
    older: Floats
    newer: Floats
    sag: Floats
    """Small enough to be left out of the slopes along the states."""

    @classmethod
    def of(cls, grid: Grid, time_constant: float) -> "Lag":
        rate = np.where(grid.first, np.inf, np.nan_to_num(grid.dt / time_constant))
        kept, mean = np.exp(-rate), np.where(rate > 0, -np.expm1(-rate) / rate, 1)
        sag = np.where(rate > 1e-3, (1 + kept - 2 * mean) / (2 * rate), rate / 12) * grid.dt**2
        return cls(grid.dt, kept, mean - kept, 1 - mean, sag)

    def __call__(self, columns: Floats) -> Floats:
        driven = self.older[:, None] * np.roll(columns, 1, axis=0) + self.newer[:, None] * columns
        driven -= self.sag[:, None] * self._curvature(columns)
        return solve_banded((1, 0), [np.ones(len(driven)), -np.roll(self.kept, -1)], driven, check_finite=False)

    def _curvature(self, columns: Floats) -> Floats:
        """Over each link: the mean of the second differences at its ends, if they agree in sign."""
        dt = np.where(self.dt > 0, self.dt, np.nan)[:, None]
        slopes = (columns - np.roll(columns, 1, axis=0)) / dt
        start = 2 * (slopes - np.roll(slopes, 1, axis=0)) / (dt + np.roll(dt, 1))
        end = np.roll(start, -1, axis=0)
        return np.nan_to_num(np.where(np.abs(start - end) < np.abs(start + end), (start + end) / 2, 0))
