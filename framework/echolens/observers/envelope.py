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
MISS_HEADROOM = 2  # over the block that missed most in training
HARMLESS, HARMLESS_MISS = 0.03, 0.07  # roughness and a miss, in standard deviations of the target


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


def allowed_miss(samples: Floats, estimates: Floats) -> float:
    """How far estimates may stray from the samples of their own signal, judging by these from training."""
    return float(MISS_HEADROOM * _misses(samples - estimates).max(initial=0) + HARMLESS_MISS * np.nanstd(samples))


def miss_warning(name: str, t: Floats, errors: Floats, allowed: float) -> dict[str, str]:
    """An observer that loses a signal which it is given has lost the hidden ones too."""
    if not (lost := _misses(errors) > allowed).any():
        return {}
    return {
        "miss": f"From t = {t[BLOCK * lost.argmax()]:.10g} the estimate of {name} strays from its samples more than "
        "in training, so the model does not know this behaviour. Train it on a record that shows it."
    }


def usual_range(values: Floats) -> tuple[list[float], list[float]]:
    """For each column, the bounds past which a value is far outside these."""
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    margin = RANGE_MARGIN * (high - low) + ROUNDING * np.abs(high)
    return (low - margin).tolist(), (high + margin).tolist()


def _roughness(series: Floats) -> Floats:
    """For each whole block and column, the white noise that would make it as rough; zero if it has a NaN."""
    power = np.mean(np.diff(_blocks(series), 3, axis=1) ** 2, axis=1)
    return np.where(np.isnan(power), 0, np.sqrt(power / WHITE_GAIN))


def _misses(errors: Floats) -> Floats:
    """For each whole block, the size of the part of `errors` that lasts from one sample to the next."""
    blocks = _blocks(np.nan_to_num(errors))
    return np.asarray(np.sqrt(np.mean(blocks[:, 1:] * blocks[:, :-1], axis=1).clip(0)))


def _blocks(series: Floats) -> Floats:
    return series[: len(series) // BLOCK * BLOCK].reshape(-1, BLOCK, *series.shape[1:])
