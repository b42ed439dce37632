"""`reconstruct` as a step of an experiment: its tables, its models and what is scored."""

from dataclasses import replace
from functools import partial
from typing import TypeGuard

import numpy as np

from echolens.dynamics.flow import angles
from echolens.errors import InputError
from echolens.estimates import Estimates, Prediction
from echolens.interfaces.model import CausalModel
from echolens.interfaces.step import Predictor, Step, StepContext, StepOutput
from echolens.interfaces.system import PhysicsResidual
from echolens.observers.observer import Observer
from echolens.recording import Recording
from echolens.results import stacked
from echolens.steps.reconstruct.free_running import free_run
from echolens.steps.reconstruct.observing import of_run, without_observer
from echolens.steps.reconstruct.options import ReconstructOptions
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.training import train

SETTLED = 2.0  # times its median, to which each deviation must have fallen


class ReconstructStep(Step):
    """Finds the hidden states and the unknown parameters of the experiment's system, and fits an observer."""

    title = "Reconstruction"
    files = ("states.csv", "observer.csv")
    uses_system = True
    predicts = True
    needs = ("system",)
    compared = ("log_evidence", "rmse.*", "observer.rmse.*", "parameters.*.value", "noise.*")

    Options = ReconstructOptions

    def check(self, system: PhysicsResidual) -> None:
        self.options.check(system)

    def run(self, context: StepContext) -> StepOutput:
        fit = train(context.recordings, context.system, self.options, context.seed)
        runs = []
        try:
            runs = [_observed(fit.observer, run) for run in context.recordings] if _tried(fit.observer) else []
        except Exception as error:
            fit = without_observer(fit, error)
        output = StepOutput(
            fit,
            tables={"states.csv": fit.columns()},
            estimates={"": [of_run(fit, run) for run in range(len(context.recordings))]},
            predictors=[Predictor("fitted equations", partial(scored_run, fit), "free_run")],
            angles=angles(context.system),
        )
        if (observer := fit.observer) is None:
            return output
        reservoir = observer.reservoir
        if not runs:
            return replace(output, models=[observer])
        return replace(
            output,
            tables={**output.tables, "observer.csv": stacked([run.columns() for run in runs])},
            models=[observer],
            figures={"observer": observer.summary()},
            estimates={**output.estimates, "observer": [_settled(run) for run in runs]},
            predictors=[*output.predictors, Predictor("observer", partial(_applied, observer), simulates=False)],
            chosen={"reservoir": reservoir.recipe.written(), "observer": observer.method} if reservoir else {},
        )


def _applied(observer: CausalModel, recording: Recording) -> Prediction:
    return _settled(observer.apply(recording))


def _settled(estimates: Estimates) -> Prediction:
    """What is scored. A filter's first samples, like a washout, say nothing of how well it goes on."""
    start = 0
    if estimates.method == "filter":
        start = max(int(np.argmax(sd <= SETTLED * np.median(sd))) for sd in estimates.sd.values())
    blank = np.arange(len(estimates.t)) < min(start, len(estimates.t) // 10)
    return Prediction(estimates.t, {name: np.where(blank, np.nan, y) for name, y in estimates.items()})


def _tried(observer: Observer | None) -> TypeGuard[Observer]:
    """The filter of a very short record is saved without being run, which keeps such a fit quick."""
    return bool(observer and (observer.reservoir or observer.held_out))


def _observed(observer: Observer, recording: Recording) -> Estimates:
    """Blank for a run that the reservoir cannot read, of which the fit has warned."""
    if observer.filter and observer.method == "filter":
        return observer.filter.on(recording)
    try:
        return observer.apply(recording)
    except InputError:
        blank, outside = dict.fromkeys(observer.gives, np.full(len(recording), np.nan)), np.zeros(len(recording), bool)
        return Estimates(t=recording.t, states=blank, sd=blank, outside=outside, verdict="ok", warnings=())


def scored_run(fit: Reconstruction, recording: Recording) -> Prediction:
    # A run that blows up has an infinite error, not the error of its finite start.
    run = free_run(fit, recording)
    return replace(run, values={name: np.where(np.isnan(y), np.inf, y) for name, y in run.values.items()})
