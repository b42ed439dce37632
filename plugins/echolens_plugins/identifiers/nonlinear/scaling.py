"""Between a recording's signals and the network's: scales, delays and the sensors' limits."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echolens import Floats, saturation


class SignalScaling(NamedTuple):
    input_mean: Floats
    input_sd: Floats
    output_mean: Floats
    output_sd: Floats
    limits: Floats
    """The least reading of each output's sensor and then the greatest, scaled. They are infinite unless it clips."""
    taps: NDArray[np.intp]
    """A column for each delayed input that the network reads: the input's number, and the lag in samples."""

    @classmethod
    def of(cls, u: Floats, y: Floats, taps: Sequence[tuple[int, int]]) -> Self:
        mean, sd = np.nanmean(y, axis=0), np.nanstd(y, axis=0)
        limits = (np.transpose([saturation(signal) for signal in y.T]) - mean) / sd
        input_sd = np.where(np.ptp(u, axis=0) > 0, u.std(axis=0), np.inf)  # a constant input is not read
        return cls(u.mean(axis=0), input_sd, mean, sd, limits, np.array(taps, np.intp).reshape(-1, 2).T)

    @property
    def longest_lag(self) -> int:
        return int(self.taps[1].max(initial=0))

    def drive(self, u: Floats, before: Floats | None = None) -> Floats:
        """What the network reads at each row of `u`. The rows `before` it are by default the first again."""
        before = np.repeat(u[:1], self.longest_lag, axis=0) if before is None else before
        scaled = (np.vstack([before, u]) - self.input_mean) / self.input_sd
        which, lags = self.taps
        return np.column_stack([scaled[np.arange(len(before), len(scaled))[:, None] - lags, which], np.ones(len(u))])

    def target(self, y: Floats) -> Floats:
        return (y - self.output_mean) / self.output_sd

    def readings(self, outputs: Floats) -> Floats:
        return np.asarray(self.output_mean + self.output_sd * outputs.clip(*self.limits))
