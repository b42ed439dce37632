"""From an ensemble of reservoirs' paths to one forecast and its band."""

import numpy as np

from echolens.arrays import Floats
from echolens.results import Z95
from echolens.steps.forecast.closed_loop import Loop


def drift(signals: Floats, steps: int) -> tuple[Floats, Floats]:
    """How far below and above its range each signal may go in `steps`, if it is on its way out."""
    fifths = np.array_split(signals, 5)
    rates = [np.diff([(sign * fifth).max(axis=0) for fifth in fifths], axis=0) for sign in (-1, 1)]
    below, above = (np.where((rate > 0).all(axis=0), rate.max(axis=0), 0) for rate in rates)
    return 2 * below * steps / len(fifths[0]), 2 * above * steps / len(fifths[0])


def consensus(paths: Floats, loop: Loop) -> Floats:
    """The members' mean, in which one that has gone astray votes for the record's mean."""
    return np.asarray(np.where(loop.astray(paths), loop.usual.centre, paths).mean(axis=0))


def lead_errors(errors: Floats) -> Floats:
    """The RMS over the held-out starts at each lead, NaN where none reaches so far."""
    counts = np.isfinite(errors).sum(axis=0)
    return np.asarray(np.sqrt(np.nansum(errors**2, axis=0) / np.where(counts > 0, counts, np.nan)))


def band(rms: Floats, paths: Floats, loop: Loop) -> Floats:
    """Half its width at each step, from the `lead_errors` and the members' disagreement."""
    unskilled = np.sqrt(2) * loop.usual.spread * loop.varies
    sd = np.maximum.accumulate(np.where(np.isnan(rms), unskilled, rms) + np.finfo(float).tiny)

    # Past the backtest the error keeps its rate of growth, linear at the least, until no skill is left.
    later = np.arange(len(sd) + 1, paths.shape[1] + 1)[:, None] / len(sd)
    growth = np.maximum(np.log(later), 2 * (later - 1) * (np.log(sd[-1]) - np.log(sd[len(sd) // 2])))
    beyond = np.exp(np.minimum(np.log(sd[-1]) + growth, np.log(np.maximum(unskilled, sd[-1]))))
    astray = loop.astray(paths)
    sd = np.maximum(np.vstack([sd, beyond]), unskilled * astray.mean(axis=0))
    return np.asarray(Z95 * np.hypot(sd, np.where(astray, loop.usual.centre, paths).std(axis=0)))
