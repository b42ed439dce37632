"""How an observer's targets behaved in training. Estimates that behave otherwise are not to be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echolens.arrays import Floats

RANGE_MARGIN = 0.25  # of the training range; a new stretch of the same process stays within it
ROUNDING = 1e-12  # lets a constant stay within its own range
BLOCK = 64  # samples whose roughness is judged together
WHITE_GAIN = 20  # the third difference of white noise has this many times its variance
HEADROOM = 3  # over the roughest block in training
HARMLESS = 0.03  # roughness, in standard deviations of the target


@dataclass(frozen=True)
class Envelope:
    low: Sequence[float]
    high: Sequence[float]
    roughest: Sequence[float]

    @classmethod
    def of(cls, training: Sequence[Floats]) -> "Envelope":
        """From the targets and the estimates of training records, a column a target."""
        values = np.concatenate(training)
        roughest = np.max([_roughness(series).max(axis=0, initial=0) for series in training], axis=0)
        limit = HEADROOM * roughest + HARMLESS * np.nanstd(values, axis=0)
        return cls(*usual_range(values), np.where(roughest > 0, limit, np.inf).tolist())  # 0: no whole block

    def warnings(self, t: Floats, estimates: Floats, names: Sequence[str]) -> dict[str, str]:
        """A sentence for each way in which `estimates` leave the envelope, keyed by its cause."""
        found = {}
        if (too_rough := (_roughness(estimates) > self.roughest).any(axis=1)).any():
            found["noise"] = (
                f"From t = {t[BLOCK * too_rough.argmax()]:.10g} the estimates jitter more than in training, "
                "so the signals are noisier than the model can take, or spiky. Train it on such a record."
            )
        if (outside := (estimates < self.low) | (estimates > self.high)).any():
            row, column = np.argwhere(outside)[0]
            found["estimates"] = (
                f"The estimate of {names[column]} is far outside its training range at t = {t[row]:.10g}, so "
                "the model does not know this behaviour. Train it on a record that shows it."
            )
        return found


def usual_range(values: Floats) -> tuple[list[float], list[float]]:
    """For each column, the bounds past which a value is far outside these."""
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    margin = RANGE_MARGIN * (high - low) + ROUNDING * np.abs(high)
    return (low - margin).tolist(), (high + margin).tolist()


def _roughness(series: Floats) -> Floats:
    """For each whole block and column, the white noise that would make it as rough; zero if it has a NaN."""
    blocks = series[: len(series) // BLOCK * BLOCK].reshape(-1, BLOCK, series.shape[1])
    power = np.mean(np.diff(blocks, 3, axis=1) ** 2, axis=1)
    return np.where(np.isnan(power), 0, np.sqrt(power / WHITE_GAIN))
