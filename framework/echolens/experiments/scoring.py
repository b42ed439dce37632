"""Errors against the truth, which is looked at only after every step has finished."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.estimates import Prediction
from echolens.interfaces.step import Continuation
from echolens.reading import Loaded
from echolens.turns import whole_turns


def scores(
    runs: Sequence[Prediction], truths: Sequence[tuple[Floats, Mapping[str, Floats]]], angles: Collection[str] = ()
) -> dict[str, Any]:
    """`rmse` and `nrmse` by name, over the samples that both have. `angles` are compared modulo 2π.

    `truths` holds the times and the true signals of each run.
    """
    pairs: dict[str, list[Floats]] = {}
    for run, (t, truth) in zip(runs, truths, strict=True):
        for name, estimate in run.at(t).items():
            if name in truth:
                pairs.setdefault(name, []).append(np.array([estimate, truth[name]]))
    rmse, nrmse = {}, {}
    for name, parts in pairs.items():
        both = np.hstack(parts)
        estimate, true = both[:, ~np.isnan(both).any(axis=0)]
        if len(true):
            with np.errstate(all="ignore"):
                rmse[name] = np.sqrt(np.mean(difference(estimate, true, name in angles) ** 2))
                nrmse[name] = rmse[name] / true.std()
    return {"rmse": rmse, "nrmse": nrmse} if rmse else {}


def difference(estimate: Floats, true: Floats, angle: bool) -> Floats:
    error = estimate - true
    return error - whole_turns(np.where(np.isfinite(error), error, 0)) if angle else error


def continuation_scores(ahead: Continuation, runs: Iterable[Loaded], angles: Collection[str]) -> Mapping[str, float]:
    """Against the first of `runs` that holds the continuation's start and one of its signals, if any does."""
    times, values = ahead.prediction.t, ahead.prediction.values
    for run in runs:
        t = run.recording.t
        slack = run.recording.dt / 2 if t[-1] > t[0] else 0.0
        covered = (t[0] - slack <= times) & (times <= t[-1] + slack)
        known = run.recording.measured | run.truth
        truth = {name: np.where(covered, np.interp(times, t, known[name]), np.nan) for name in known if name in values}
        if covered[0] and truth:
            for name in truth.keys() & set(angles):
                truth[name] += whole_turns(values[name] - truth[name])
            return ahead.score(truth)
    return {}
