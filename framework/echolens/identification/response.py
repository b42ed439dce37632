"""The response of one pole, x′ = λx + u, at any time stamps. Every linear simulation is a sum of these."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs

from echolens.arrays import Floats

Hold: TypeAlias = Literal["constant", "linear"]
"""What an input does between two samples: it keeps its value, or moves straight to the next."""

Wave: TypeAlias = NDArray[Any]
"""Complex for a complex pole, real for a real one."""

EVEN = 1e-6  # of an interval: stamps this close to an even grid are on it
VANISHED = -60.0  # e to this power is nothing, and stopping there avoids slow subnormal numbers
SERIES_BELOW = 1e-3  # where the closed forms of the hold's weights lose more digits than their series
DIFFERENCE_STEP = 1e-5  # for the derivative of those weights, which vary on a scale of one


@dataclass(frozen=True, eq=False)
class Clock:
    """The times since the first sample, and the responses of a pole at those times."""

    t: Floats

    @cached_property
    def steps(self) -> Any:
        """The intervals between samples: one number if they are all alike."""
        grid = np.linspace(0, self.t[-1], len(self.t))
        if len(grid) > 1 and np.abs(self.t - grid).max() <= EVEN * grid[1]:
            return float(grid[1])
        return np.diff(self.t)

    @property
    def even(self) -> bool:
        return isinstance(self.steps, float)

    def free(self, pole: complex) -> Wave:
        """exp(λt), the response to a unit initial state."""
        if not self.even:
            return self._exponential(pole, self.t)
        # Powers of one number: the outer product of two short tables spares an exponential for each sample.
        side = isqrt(len(self.t)) + 1
        coarse, fine = self._exponential(pole, self.t[::side]), self._exponential(pole, self.t[:side])
        return (coarse[:, None] * fine).ravel()[: len(self.t)]

    def forced(self, pole: complex, u: Floats, hold: Hold) -> Wave:
        """The response to the input `u`, from rest."""
        return self._recur(pole, self._push(pole * self.steps, u, hold))

    def forced_slope(self, pole: complex, u: Floats, hold: Hold, response: Wave) -> Wave:
        """The derivative of `response`, which `forced` gave, with respect to the pole."""
        z = pole * self.steps
        push = self._push(z + DIFFERENCE_STEP, u, hold) - self._push(z - DIFFERENCE_STEP, u, hold)
        return self._recur(pole, self.steps * (np.exp(z) * response[:-1] + push / (2 * DIFFERENCE_STEP)))

    def delayed(self, u: Floats, delay: float, hold: Hold) -> Floats:
        """u(t − delay), with the first value standing in for the time before the record."""
        if not delay:
            return u
        if hold == "linear":
            return np.interp(self.t - delay, self.t, u)
        edges = np.append(self.t, 2 * self.t[-1] - self.t[-2])
        widths = np.diff(edges)
        area = np.append(0, np.cumsum((u - u[0]) * widths))
        mean: Floats = u[0] + np.diff(np.interp(edges - delay, edges, area)) / widths
        return mean

    @staticmethod
    def _exponential(pole: complex, t: Floats) -> Wave:
        return np.where(pole.real * t > VANISHED, np.exp(pole * t), 0)

    def _push(self, z: Any, u: Floats, hold: Hold) -> Wave:
        """What the input adds to the state over each interval, where z = λΔt."""
        small = np.abs(z) < SERIES_BELOW
        safe = np.where(small, 1, z)
        ramp = np.where(small, 1 / 2 + z / 6 + z**2 / 24 + z**3 / 120, (np.expm1(safe) - safe) / safe**2)
        push: Wave = self.steps * (1 + z * ramp) * u[:-1]
        return push if hold == "constant" else push + self.steps * ramp * np.diff(u)

    def _recur(self, pole: complex, push: Wave) -> Wave:
        """x[n + 1] = exp(λΔt) x[n] + push[n], solved as a bidiagonal system."""
        band = np.empty((2, len(self.t)), push.dtype, order="F")
        band[1, :-1] = -np.exp(pole * self.steps)
        solve: Any = get_blas_funcs("tbsv", (band,))
        x: Wave = solve(1, band, np.append(0, push), lower=1, diag=1, overwrite_x=1)
        return x
