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


def with_observer(fit: Reconstruction, recipe: Recipe, seed: int) -> Reconstruction:
    """A reservoir and, if the system can be saved, a filter. Their faults do not change the states' verdict."""
    try:
        observer, remarks = _observer(fit, recipe, seed)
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
def _observer(fit: Reconstruction, recipe: Recipe, seed: int) -> tuple[Observer | None, list[str]]:
    runs = [_labelled(fit, number) for number in range(len(fit.recordings))]
    longest = max(fit.recordings, key=_length)
    model, remarks = _model(fit)
    filtered = model if describe(fit.system) else None
    if recipe == DEFAULT_RECIPE and _length(longest) < WORTHWHILE_SAMPLES:
        return filtered and Observer(filter=untried_filter(filtered, fit.recordings), method="filter"), []
    usable = [run for run in runs if run.recording is longest or _length(run.recording) >= FEWEST_SAMPLES]
    alike = [run for run in usable if _alike(run.recording, longest)]
    kalman = filtered and calibrated_filter(filtered, runs, seed)
    solved_sd = {name: float(np.median(sd)) for name, sd in fit.sd.items()}
    training = TrainingSet(
        system=fit.system,
        model=kalman.model if kalman else model,
        runs=alike,
        solved_sd=solved_sd,
        seed=seed,
        recipe=recipe,
        faithful=kalman.consistent if kalman else fit.verdict == "ok" and fit.excess < UNFAITHFUL,
        watched=bool(kalman),
    )
    unbeatable = kalman and kalman.consistent and max(kalman.held_out.values()) < GOOD_ENOUGH
    if unbeatable and recipe == DEFAULT_RECIPE and training.samples < SHORT_RECORD:
        return Observer(filter=kalman, training_set=training, method="filter"), []
    try:
        reservoir = training.reservoir
    except Exception as error:
        if not kalman:
            raise
        return Observer(filter=kalman, method="filter").judged(), [f"The observer has no reservoir. {cause(error)}"]
    observer = Observer(reservoir=reservoir, filter=kalman)
    hidden = [name for name in fit.system.states if name not in fit.measured] or fit.system.states
    errors = {method: sum(part.held_out[name] ** 2 for name in hidden) for method, part in observer.parts.items()}
    if kalman and errors["filter"] <= errors["reservoir"]:
        return replace(observer, method="filter").judged(), remarks
    if len(alike) < len(usable):
        remarks.append(
            f"The observer reads {', '.join(observer.reads)} every {observer.dt:.6g}, and learned from {len(alike)} of "
            f"the {len(runs)} runs. The others have another interval or other signals."
        )
    return observer.judged(), remarks


def _model(fit: Reconstruction) -> tuple[StochasticModel | None, list[str]]:
    """That of the filter and of the simulations, or else why there is none."""
    if not fit.noise or not np.isfinite(list(fit.states.values())).all():
        return None, []
    model, reasons = stochastic_model(fit), []
    if len(model.numbers.mean) > MOST_ENTRIES:
        reasons.append(
            f"it would track {len(model.numbers.mean)} states and constants, and the limit is {MOST_ENTRIES}"
        )
    reasons += [f"{name} acts before it is logged" for name in early_inputs(model)]
    return (None, [f"The observer has no filter, because {reasons[0]}."]) if reasons else (model, [])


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
