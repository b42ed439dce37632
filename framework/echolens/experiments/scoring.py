"""Errors against the truth, which is looked at only here, after every step has finished."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.experiments.data import Records, joined
from echolens.reading import Loaded
from echolens.turns import whole_turns

if TYPE_CHECKING:
    from echolens.steps.forecast import Forecast
    from echolens.steps.identify import LinearModel
    from echolens.steps.reconstruct import Reconstruction


def scores(
    estimates: Mapping[str, Floats], truth: Mapping[str, Floats], angles: Collection[str] = ()
) -> dict[str, Any]:
    """`rmse` and `nrmse` by name, over the samples that both have. `angles` are compared modulo 2π."""
    rmse, nrmse = {}, {}
    for name in (name for name in estimates if name in truth):
        both = ~np.isnan(estimates[name]) & ~np.isnan(truth[name])
        if not both.any():
            continue
        with np.errstate(all="ignore"):
            error = estimates[name][both] - truth[name][both]
            if name in angles:
                error -= whole_turns(error)
            rmse[name] = np.sqrt(np.mean(error**2))
            nrmse[name] = rmse[name] / truth[name][both].std()
    return {"rmse": rmse, "nrmse": nrmse} if rmse else {}


def validation_scores(
    fit: "Reconstruction | None", model: "LinearModel | None", records: Records, angles: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """The `validation` section, and a warning for what could not be scored.

    The linear model answers for the signals that it predicts, and the observer for the others.
    """
    reference, recordings = records.measured | records.truth, records.recordings
    estimates: dict[str, Floats] = {}
    section, warnings = {}, []
    if fit and fit.observer:
        try:
            estimates |= joined([fit.observer.apply(recording) for recording in recordings])
        except InputError as error:
            warnings.append(f"The observer was not validated. {error}")
    if model:
        estimates |= joined([model.simulate(recording) for recording in recordings])
    if fit:
        from echolens.steps.reconstruct import free_run

        driven = joined([free_run(fit, recording) for recording in recordings])
        # A run that blows up has an infinite error, not the error of its finite start.
        driven = {name: np.where(np.isnan(signal), np.inf, signal) for name, signal in driven.items()}
        section["free_run"] = scores(driven, reference, angles)
    return scores(estimates, reference, angles) | section, warnings


def valid_time(forecast: "Forecast", runs: Iterable[Loaded], angles: Collection[str]) -> dict[str, float]:
    """Against the first of `runs` that holds the forecast's start and one of its signals, if any does."""
    for run in runs:
        t, slack = run.recording.t, run.recording.dt / 2
        covered = (t[0] - slack <= forecast.t) & (forecast.t <= t[-1] + slack)
        known = run.recording.measured | run.truth
        truth = {
            name: np.where(covered, np.interp(forecast.t, t, known[name]), np.nan)
            for name in known
            if name in forecast.states
        }
        if covered[0] and truth:
            for name in truth.keys() & set(angles):
                truth[name] += whole_turns(forecast.states[name] - truth[name])
            return {"valid_time": forecast.valid_time(truth)}
    return {}
