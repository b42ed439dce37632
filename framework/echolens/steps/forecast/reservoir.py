"""Training an ensemble of reservoirs to predict the next sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens.errors import InputError
from echolens.observers.network import ReservoirNetwork, Scaling, draw
from echolens.observers.readout import regress
from echolens.observers.sampling import Sampling, table
from echolens.observers.training_data import excerpts, scalings, split, training_washout
from echolens.observers.tuning import shared_options, tune
from echolens.precision import float64
from echolens.progress import track
from echolens.recording import Recording
from echolens.registry import Recipe, as_recipe
from echolens.steps.forecast.backtest import Backtest
from echolens.steps.forecast.band import consensus, drift, lead_errors
from echolens.steps.forecast.closed_loop import Loop
from echolens.steps.forecast.forecaster import Forecaster, changes, ticked
from echolens.steps.forecast.request import ForecastOptions, Future

if TYPE_CHECKING:
    from echolens.steps.reconstruct.result import Reconstruction

FEWEST_SAMPLES = 50  # with fewer, the held-out stretches say nothing about the error
FEWEST_MEMBERS, MOST_MEMBERS = 4, 12  # a short record needs more to average, and makes each cheap
ENSEMBLE_TICKS = 20_000
TRIALS = 24
MOST_BACKTEST_STEPS = 2000
BACKTEST_SHARE = 0.125  # of the record; a longer backtest would run mostly over fitted ticks


def state_recordings(fit: "Reconstruction") -> list[Recording]:
    """The reconstructed states, as though all had been measured."""
    return [
        Recording(fit.t[rows], *({k: v[rows] for k, v in part.items()} for part in (fit.states, fit.inputs))).distinct()
        for rows in (fit.run == run for run in np.unique(fit.run))
    ]


@float64
def train_forecaster(
    recordings: Sequence[Recording], options: ForecastOptions, reservoir: Recipe | str | None, seed: int
) -> Forecaster:
    """Tuned on held-out forecasts of the last run's signals, whose errors also give the band."""
    last = recordings[-1]
    recordings = [
        run for run in recordings if run.measured.keys() == last.measured.keys() and (len(run) > 1 or run is last)
    ]
    recipe = as_recipe(reservoir)
    if len(last) < FEWEST_SAMPLES:
        raise InputError(
            f"A reservoir needs {FEWEST_SAMPLES} samples or more to learn to forecast, not {len(last)}. "
            "Use `reconstruct` with equations, or `identify`, before the forecast."
        )
    shared, sampling = shared_options(recipe.settings), Sampling.of(recordings)
    count, whole = len(sampling.measured), [ticked(run, sampling) for run in recordings]
    end = whole[-1].targets[-1, -1]
    future = Future.after(np.array([last.t[0], end]), sampling.dt, last.inputs, options)
    runs = [changes(run, count) for run in whole]

    washout = training_washout(runs, shared.washout or None)
    inputs, outputs = scalings(runs, shared.standardise)
    usual, varies = Scaling.of(table(last, sampling.measured)), np.ptp(whole[-1].u[:, :count], axis=0) > 0
    loop = Loop.of(sampling, inputs, outputs, usual, varies, drift(whole[-1].u[:, :count], len(future.t)))
    steps = min(len(future.t), MOST_BACKTEST_STEPS, int(BACKTEST_SHARE * max(len(run.u) for run in runs)) + 1)
    trial, backtest = (
        Backtest.of(split(part, inputs, outputs, washout), loop, steps) for part in (excerpts(runs, washout), runs)
    )

    def error(settings: dict[str, Any]) -> float:
        drawn = draw(recipe.name, settings, len(sampling.names), seed)
        return trial.best_ridge(drawn, regress(drawn, trial.splits), shared.ridge)[1]

    settings, members, held_out, step_errors = tune(recipe, error, TRIALS), [], [], []
    size = min(max(ENSEMBLE_TICKS // sum(len(run.u) for run in runs), FEWEST_MEMBERS), MOST_MEMBERS)
    for member in track(range(size), "forecasting"):
        drawn = draw(recipe.name, settings, len(sampling.names), seed * MOST_MEMBERS + member)
        regression = regress(drawn, backtest.splits)
        ridge, _ = backtest.best_ridge(drawn, regression, shared.ridge)
        held_out.append(backtest.forecasts(drawn, regression, [ridge], len(backtest.truth))[:, 0].swapaxes(0, 1))
        step_errors.append(regression.validate(ridge)[1])
        members.append(ReservoirNetwork(drawn, regression.readout(np.full(count, ridge)), inputs, outputs))
    return Forecaster(
        members=members,
        recipe=Recipe(recipe.name, settings),
        sampling=sampling,
        washout=washout,
        horizon=len(future.t) * sampling.dt,
        usual=usual,
        varies=varies,
        lead_errors=lead_errors(consensus(np.array(held_out), loop) - backtest.truth.swapaxes(0, 1)),
        step_errors=np.sqrt(np.mean(np.square(step_errors), axis=0)) + np.finfo(float).tiny,
    )
