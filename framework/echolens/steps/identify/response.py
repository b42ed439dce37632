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
BLOCK = 16_384  # samples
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

    @cached_property
    def blocks(self) -> list[tuple[slice, "Clock"]]:
        """Stretches that fit the processor's cache, each with a clock of its own and starting on the last one's end."""
        if len(self.t) <= BLOCK:
            return [(slice(0, len(self.t)), self)]
        spans = [slice(start, start + BLOCK + 1) for start in range(0, len(self.t) - 1, BLOCK)]
        return [(span, Clock(self.t[span] - self.t[span.start])) for span in spans]

    def free(self, pole: complex, since: float = 0.0) -> Wave:
        """exp(λt), the response to a state that was one so long before the first sample."""
        if not self.even:
            return self._exponential(pole, since + self.t)
        # Powers of one number: the outer product of two short tables spares an exponential for each sample.
        side = isqrt(len(self.t)) + 1
        coarse, fine = self._exponential(pole, since + self.t[::side]), self._exponential(pole, self.t[:side])
        return (coarse[:, None] * fine).ravel()[: len(self.t)]

    def forced(self, pole: complex, u: Floats, hold: Hold, start: complex = 0) -> Wave:
        """The response to the input `u`, from the state `start`."""
        return self._recur(pole, _push(self.steps * _weights(pole * self.steps), u, hold), start)

    def late(self, pole: complex, u: Floats, delay: float, hold: Hold) -> Wave:
        """The response from a state of zero to u(t − delay), exact for any fraction of an interval.

        That is the response to u itself, read `delay` earlier. Before the record, u has its first value.
        """
        if not delay:
            return self.forced(pole, u, hold)
        change, (row, since) = u - u[0], self._earlier(delay)
        rise = np.diff(u, append=u[-1])[row] * since / np.diff(self.t, append=np.inf)[row] if hold == "linear" else 0
        level, ramp = since * _weights(pole * since)
        moved = np.exp(pole * since) * self.forced(pole, change, hold)[row] + level * change[row] + ramp * rise
        wave: Wave = moved + self.forced(pole, np.full(len(u), u[0]), hold)
        return wave

    def forced_slope(self, pole: complex, u: Floats, hold: Hold, response: Wave, start: complex = 0) -> Wave:
        """The derivative of `response`, which `forced` gave, with respect to the pole."""
        z = pole * self.steps
        slopes = (_weights(z + DIFFERENCE_STEP) - _weights(z - DIFFERENCE_STEP)) / (2 * DIFFERENCE_STEP)
        return self._recur(pole, self.steps * np.exp(z) * response[:-1] + _push(self.steps**2 * slopes, u, hold), start)

    def delayed(self, u: Floats, delay: float, hold: Hold) -> Floats:
        """u(t − delay), with the first value standing in for the time before the record."""
        if not delay:
            return u
        if self.even and (shift := delay / self.steps).is_integer() and 0 < shift < len(u):
            return np.concatenate([np.full(int(shift), u[0]), u[: -int(shift)]])
        return np.interp(self.t - delay, self.t, u) if hold == "linear" else u[self._earlier(delay)[0]]

    def _earlier(self, delay: float) -> tuple[NDArray[np.intp], Floats]:
        """For each time less `delay`, the last sample up to it and the time since that sample."""
        row = (np.searchsorted(self.t, self.t - delay + EVEN * np.min(self.steps), "right") - 1).clip(0)
        return row, np.maximum(self.t - delay - self.t[row], 0)

    @staticmethod
    def _exponential(pole: complex, t: Floats) -> Wave:
        return np.where(pole.real * t > VANISHED, np.exp(pole * t), 0)

    def _recur(self, pole: complex, push: Wave, start: complex) -> Wave:
        """x[n + 1] = exp(λΔt) x[n] + push[n], solved as a bidiagonal system."""
        band = np.empty((2, len(self.t)), push.dtype, order="F")
        band[1, :-1] = -np.exp(pole * self.steps)
        solve: Any = get_blas_funcs("tbsv", (band,))
        x: Wave = solve(1, band, np.append(start, push), lower=1, diag=1, overwrite_x=1)
        return x


def _weights(z: Any) -> Wave:
    """What a unit input and a unit rise in it add to the state over an interval of one, where z = λΔt."""
    small = np.abs(z) < SERIES_BELOW
    safe = np.where(small, 1, z)
    ramp = np.where(small, 1 / 2 + z / 6 + z**2 / 24 + z**3 / 120, (np.expm1(safe) - safe) / safe**2)
    return np.array([1 + z * ramp, ramp])


def _push(weights: Wave, u: Floats, hold: Hold) -> Wave:
    push: Wave = weights[0] * u[:-1]
    return push if hold == "constant" else push + weights[1] * np.diff(u)
