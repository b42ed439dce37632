"""Noticing data noisier than an observer was trained for, by the jitter that it leaves in the estimates."""

from collections.abc import Sequence

import numpy as np

from echolens.arrays import Floats

BLOCK = 64  # samples that are judged together
WHITE_GAIN = 20  # the third difference of white noise has this many times its variance
HEADROOM = 3  # over the roughest block of the training record
HARMLESS = 0.03  # of a target's standard deviation


def roughness(series: Floats) -> Floats:
    """For each whole block and column, the white noise that would make it as rough; zero if it has a NaN."""
    blocks = series[: len(series) // BLOCK * BLOCK].reshape(-1, BLOCK, series.shape[1])
    return np.nan_to_num(np.sqrt(np.mean(np.diff(blocks, 3, axis=1) ** 2, axis=1) / WHITE_GAIN))


def roughness_limit(training: Sequence[Floats], spread: Floats) -> list[float]:
    """The most that estimates may show, given the targets and the estimates of training records."""
    roughest = np.max([roughness(series).max(axis=0, initial=0) for series in training], axis=0)
    limits = np.where(roughest > 0, HEADROOM * roughest + HARMLESS * spread, np.inf)  # zero: no whole block
    return [float(limit) for limit in limits]


def noise_warning(t: Floats, estimates: Floats, limit: Sequence[float]) -> str | None:
    if not (too_rough := (roughness(estimates) > limit).any(axis=1)).any():
        return None
    return (
        f"From t = {t[BLOCK * too_rough.argmax()]:.10g} the estimates jitter far more than in training, "
        "so the signals are noisier than the model can take, or have spikes. Train it on a record as noisy."
    )
