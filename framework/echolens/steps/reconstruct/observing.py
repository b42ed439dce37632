"""The observer that follows a trainer. No trouble with it costs the user the reconstruction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echolens.errors import InputError, cause
from echolens.estimates import Prediction
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, Recipe
from echolens.results import worst
from echolens.steps.reconstruct.result import Reconstruction
from echolens.streaming import base_interval, check_rate

WORTHWHILE_SAMPLES = 50  # a reservoir learns nothing from a shorter run, so it is tried only when asked for


def with_observer(fit: Reconstruction, recordings: Sequence[Recording], recipe: Recipe, seed: int) -> Reconstruction:
    """Fit it to the longest run and those like it. Its faults do not change the states' verdict."""
    longest = max(recordings, key=_length)
    if recipe == DEFAULT_RECIPE and _length(longest) < WORTHWHILE_SAMPLES:
        return fit
    from echolens.observers.fitting import FEWEST_SAMPLES, fit_observer  # Equinox loads only for a reservoir

    try:
        usable = [n for n, run in enumerate(recordings) if run is longest or _length(run) >= FEWEST_SAMPLES]
        alike = [n for n in usable if _alike(recordings[n], longest)]
        targets = [of_run(fit, n).at(recordings[n].t) for n in alike]
        states = [{name: run[name] for name in fit.states} for run in targets]
        observer = fit_observer([recordings[n] for n in alike], states, recipe, seed)
        observer.to_arrays()  # a plugin that cannot be saved must not stop the folder from being written
    except Exception as error:
        return without_observer(fit, error)
    warnings = fit.warnings + observer.warnings
    if fit.verdict != "ok":  # it has learned those states, so whoever applies it later must hear of that
        observer = replace(observer, verdict=worst([fit.verdict, observer.verdict]), warnings=warnings)
    if len(alike) < len(usable):
        warnings += (
            f"The observer reads {', '.join(observer.reads)} every {observer.dt:.6g}, and learned from {len(alike)} of "
            f"the {len(recordings)} runs. The others have another interval or other signals.",
        )
    return replace(fit, observer=observer, warnings=warnings)


def with_bounded_observer(fit: Reconstruction) -> Reconstruction:
    if not (fit.observer and fit.system.options.bounds):
        return fit
    ends = zip(
        fit.system.states, np.nan_to_num(fit.system.state_bounds).T.tolist(), strict=True
    )  # JSON has no infinity
    bounds = {name: pair for name, pair in ends if name in fit.system.options.bounds}
    return replace(fit, observer=replace(fit.observer, bounds=bounds))


def without_observer(fit: Reconstruction, error: Exception) -> Reconstruction:
    return replace(fit, observer=None, warnings=(*fit.warnings, f"There is no observer. {cause(error)}"))


def of_run(fit: Reconstruction, run: int) -> Prediction:
    """The states and the sensors' readings in one run."""
    rows = slice(*np.searchsorted(fit.run, [run, run + 1]))
    return Prediction(fit.t[rows], {name: values[rows] for name, values in (fit.fitted | fit.states).items()})


def _length(recording: Recording) -> int:
    return 1 + int(np.count_nonzero(np.diff(recording.t)))


def _alike(run: Recording, model: Recording) -> bool:
    if run is model:
        return True
    if run.measured.keys() != model.measured.keys() or run.inputs.keys() != model.inputs.keys():
        return False
    intervals, usual = (np.diff(np.unique(each.t)) for each in (run, model))
    try:
        check_rate(intervals, base_interval(usual) if model.uniform else model.dt, model.uniform)
    except InputError:
        return False
    return True
