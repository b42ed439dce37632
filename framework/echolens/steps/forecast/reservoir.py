"""A forecast by an ensemble of reservoirs that have learnt to predict the next sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.observers.network import Scaling, draw
from echolens.observers.readout import regress
from echolens.observers.sampling import Sampling, table
from echolens.observers.training_data import TickedRun, excerpts, scalings, split, training_washout
from echolens.observers.tuning import shared_options, tune
from echolens.precision import float64
from echolens.progress import track
from echolens.recording import Recording
from echolens.registry import Recipe, as_recipe
from echolens.results import Verdict, worst
from echolens.steps.forecast.backtest import Backtest
from echolens.steps.forecast.band import band, consensus, drift
from echolens.steps.forecast.closed_loop import Loop, Starts, run_free
from echolens.steps.forecast.request import ForecastOptions, Future
from echolens.steps.forecast.result import Forecast

if TYPE_CHECKING:
    from echolens.steps.reconstruct.result import Reconstruction

FEWEST_SAMPLES = 50  # with fewer, the held-out stretches say nothing about the error
FEWEST_MEMBERS, MOST_MEMBERS = 4, 12  # a short record needs more to average, and makes each cheap
ENSEMBLE_TICKS = 20_000
TRIALS = 24
MOST_TICKS = 50_000  # of each run's end; more no longer lowers the error
MOST_BACKTEST_STEPS = 2000
BACKTEST_SHARE = 0.125  # of the record; a longer backtest would run mostly over fitted ticks


def state_recordings(fit: "Reconstruction") -> list[Recording]:
    """The reconstructed states, as though all had been measured."""
    return [
        Recording(fit.t[rows], *({k: v[rows] for k, v in part.items()} for part in (fit.states, fit.inputs))).distinct()
        for rows in (fit.run == run for run in np.unique(fit.run))
    ]


@float64
def by_reservoir(
    recordings: Sequence[Recording], options: ForecastOptions, reservoir: Recipe | str | None, seed: int
) -> Forecast:
    """Tune on held-out forecasts, whose errors also give the band, then run on from the last sample."""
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
    names = sampling.measured
    whole = [TickedRun.of(r, np.column_stack([table(r, names), r.t]), sampling) for r in recordings]
    last_tick, end = whole[-1].u[-1, : len(names)], whole[-1].targets[-1, -1]
    future = Future.after(np.array([last.t[0], end]), sampling.dt, last.inputs, options)
    runs = [_changes(run.excerpt(max(len(run.u) - MOST_TICKS, 0), MOST_TICKS), len(names)) for run in whole]

    washout = training_washout(runs, shared.washout or None)
    inputs, changes = scalings(runs, shared.standardise)
    signals = Scaling(inputs.centre[: len(names)], inputs.spread[: len(names)])
    below, above = drift(whole[-1].u[:, : len(names)], len(future.t))
    loop = Loop(
        Scaling(changes.centre / signals.spread, changes.spread / signals.spread),
        Scaling.of(signals(table(last, names))),
        signals(sampling.low[: len(names)] - below),
        signals(sampling.high[: len(names)] + above),
        np.ptp(whole[-1].u[:, : len(names)], axis=0) > 0,
    )
    steps = min(len(future.t), MOST_BACKTEST_STEPS, int(BACKTEST_SHARE * max(len(run.u) for run in runs)) + 1)
    trial, backtest = (
        Backtest.of(split(part, inputs, changes, washout), loop, steps) for part in (excerpts(runs, washout), runs)
    )
    fed = inputs(np.column_stack([np.tile(last_tick, (len(future.t), 1)), *future.inputs.values()]))
    start = Starts([(len(runs) - 1, len(runs[-1].u))], fed[:1, : len(names)], fed[:, None, len(names) :])
    paths, held_out = _ensemble(recipe, trial, backtest, start, seed)
    best = consensus(paths, loop)
    width = band(consensus(held_out, loop) - backtest.truth.swapaxes(0, 1), paths, loop)

    drifted = np.linspace(0, below + above, len(best) + 1)[1:] / signals.spread
    width = np.hypot(width, drifted)  # nothing in the record says whether a trend goes on

    findings: list[tuple[Verdict, str]] = []
    if (lost := loop.astray(paths).mean(axis=0) > 0.5).any():
        # The mean and the band still hold for a signal that keeps to its range, but not for one that drifts.
        astray = (
            f"Most of the reservoirs go astray by t = {future.t[lost.argmax()]:.10g}, so the forecast "
            "falls back to the record's mean. Shorten the horizon, or forecast with equations."
        )
        findings.append(("poor_fit" if (below + above).any() else "ok", astray))
    if whole[-1].age[-1] < washout:
        findings.append(("poor_fit", "A gap just before the record's end unsettles the reservoir. End it earlier."))
    states, low, high = (dict(zip(names, signals.undo(best + x).T, strict=True)) for x in (0, -width, width))
    return Forecast(
        method="reservoir",
        t=future.t,
        states=states,
        low=low,
        high=high,
        history_t=last.t,
        history=dict(last.measured),
        verdict=worst(verdict for verdict, _ in findings),
        warnings=(*future.warnings, *(text for _, text in findings)),
    )


def _ensemble(recipe: Recipe, trial: Backtest, backtest: Backtest, start: Starts, seed: int) -> tuple[Floats, Floats]:
    """Each member's forecast from `start`, and its forecasts from the backtest's held-out starts."""
    given, runs = shared_options(recipe.settings).ridge, [part.u for part in backtest.splits]
    size = runs[0].shape[1]

    def error(settings: dict[str, Any]) -> float:
        drawn = draw(recipe.name, settings, size, seed)
        return trial.best_ridge(drawn, regress(drawn, trial.splits), given)[1]

    settings, paths, held_out = tune(recipe, error, TRIALS), [], []
    members = min(max(ENSEMBLE_TICKS // sum(map(len, runs)), FEWEST_MEMBERS), MOST_MEMBERS)
    for member in track(range(members), "forecasting"):
        drawn = draw(recipe.name, settings, size, seed * MOST_MEMBERS + member)
        regression = regress(drawn, backtest.splits)
        ridge, _ = backtest.best_ridge(drawn, regression, given)
        held_out.append(backtest.forecasts(drawn, regression, [ridge], len(backtest.truth))[:, 0].swapaxes(0, 1))
        readout = regression.readout(np.full(start.first.size, ridge))
        paths.append(run_free(drawn, backtest.loop, readout[None], runs, start)[:, 0, 0])
    return np.array(paths), np.array(held_out)


def _changes(run: TickedRun, signals: int) -> TickedRun:
    """Each tick's signals and the next tick's inputs, with the signals' change as the target."""
    ahead = run.ahead()
    u = np.hstack([ahead.u[:, :signals], run.u[1:, signals:]])
    return TickedRun(u, ahead.targets[:, :signals] - u[:, :signals], ahead.age)
