"""The observer that follows a trainer. No trouble with it costs the user the reconstruction."""

from dataclasses import replace

import numpy as np

from echolens.dynamics.description import describe
from echolens.errors import InputError, cause
from echolens.estimates import Prediction
from echolens.observers.kalman.calibration import calibrated_filter, untried_filter
from echolens.observers.kalman.model import StochasticModel
from echolens.observers.kalman.rows import early_inputs
from echolens.observers.labelled import FEWEST_SAMPLES, Labelled
from echolens.observers.observer import Observer
from echolens.observers.training_set import TrainingSet
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, Recipe
from echolens.results import worst
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.stochastic import stochastic_model
from echolens.streaming import base_interval, check_rate

WORTHWHILE_SAMPLES = 50  # a reservoir learns nothing from a shorter run, so it is tried only when asked for
SHORT_RECORD = 10_000  # samples; training a reservoir for a shorter one would take longer than the fit itself
GOOD_ENOUGH = 0.2  # a filter's held-out nrmse that, with white innovations, leaves a reservoir nothing to win
UNFAITHFUL = 1.5  # a fit's `excess` from which its simulations no longer stand for the record
MOST_ENTRIES = 64  # of the filter's vector. Its work grows as their cube


def with_observer(fit: Reconstruction, recipe: Recipe, method: str, seed: int) -> Reconstruction:
    """A reservoir and, if the system can be saved, a filter. Their faults do not change the states' verdict."""
    try:
        observer, remarks = _observer(fit, recipe, method, seed)
        if observer is None:
            return fit
        observer.to_arrays()  # a plugin that cannot be saved must not stop the folder from being written
    except Exception as error:
        return without_observer(fit, error)
    warnings = fit.warnings + observer.warnings
    if fit.verdict != "ok":  # it has learned those states, so whoever applies it later must hear of that
        observer = replace(observer, verdict=worst([fit.verdict, observer.verdict]), warnings=warnings)
    return replace(fit, observer=observer, warnings=(*warnings, *remarks))


@np.errstate(all="ignore")  # a failed fit may hold anything
def _observer(fit: Reconstruction, recipe: Recipe, method: str, seed: int) -> tuple[Observer | None, list[str]]:
    runs, longest = [_labelled(fit, n) for n in range(len(fit.recordings))], max(fit.recordings, key=_length)
    asked = recipe != DEFAULT_RECIPE or method == "reservoir"
    short = not asked and _length(longest) < WORTHWHILE_SAMPLES
    model, kalman, remarks = None, None, []
    try:
        model = _model(fit)
        if describe(fit.system):
            kalman = untried_filter(model, fit.recordings) if short else calibrated_filter(model, runs, seed)
        elif method == "filter":
            raise InputError("Its system must be written as `equations`, or come from an installed plugin.")
    except Exception as error:
        remarks = [f"The observer has no filter. {cause(error)}"] * (not short)
    by_filter = Observer(filter=kalman, method="filter").judged() if kalman else None
    if short:
        return by_filter, []

    usable = [run for run in runs if run.recording is longest or _length(run.recording) >= FEWEST_SAMPLES]
    training = TrainingSet(
        system=fit.system,
        model=kalman.model if kalman else model,
        runs=[run for run in usable if _alike(run.recording, longest)],
        solved_sd={name: float(np.median(sd)) for name, sd in fit.sd.items()},
        seed=seed,
        recipe=recipe,
        faithful=kalman.consistent if kalman else fit.verdict == "ok" and fit.excess < UNFAITHFUL,
        watched=bool(kalman),
    )
    unbeatable = kalman and kalman.consistent and max(kalman.held_out.values()) < GOOD_ENOUGH
    if by_filter and unbeatable and not asked and training.samples < SHORT_RECORD:
        return replace(by_filter, training_set=training), []
    try:
        observer = Observer(reservoir=training.reservoir, filter=kalman)
    except Exception as error:
        if not by_filter:
            raise
        return by_filter, [f"The observer has no reservoir. {cause(error)}"]
    if kalman and (method == "filter" or (not asked and _better(fit, observer) == "filter")):
        return replace(observer, method="filter").judged(), remarks
    if len(training.runs) < len(usable):
        remarks.append(
            f"The observer reads {', '.join(observer.reads)} every {observer.dt:.6g}, and learned from "
            f"{len(training.runs)} of the {len(runs)} runs. The others have another interval or other signals."
        )
    return observer.judged(), remarks


def _better(fit: Reconstruction, observer: Observer) -> str:
    """The part with the smaller held-out error in the hidden states."""
    hidden = [name for name in fit.system.states if name not in fit.measured] or fit.system.states
    return min(observer.parts, key=lambda method: sum(observer.parts[method].held_out[name] ** 2 for name in hidden))


def _model(fit: Reconstruction) -> StochasticModel:
    """That of the filter and of the simulations."""
    if not fit.noise or not np.isfinite(list(fit.states.values())).all():
        raise InputError("It needs a trainer that gives the noise levels, and every state at every sample.")
    model = stochastic_model(fit)
    if (entries := len(model.numbers.mean)) > MOST_ENTRIES:
        raise InputError(f"It would track {entries} states and constants, and the limit is {MOST_ENTRIES}.")
    for name in early_inputs(model):
        raise InputError(f"The input {name} acts before it is logged, which a filter cannot allow for.")
    return model


def _labelled(fit: Reconstruction, number: int) -> Labelled:
    recording = fit.recordings[number]
    states = of_run(fit, number).at(recording.t)
    return Labelled(recording, np.column_stack([states[name] for name in fit.system.states]))


def with_bounded_observer(fit: Reconstruction) -> Reconstruction:
    """For one that a trainer made."""
    if not (fit.observer and fit.observer.reservoir):
        return fit
    return replace(
        fit, observer=replace(fit.observer, reservoir=replace(fit.observer.reservoir, bounds=fit.system.written_bounds))
    )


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
