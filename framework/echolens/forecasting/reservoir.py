"""A forecast by an ensemble of reservoirs that have learnt to predict the next sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.forecasting.closed_loop import Loop, Starts, rehearsal, run_free
from echolens.forecasting.request import ForecastOptions, Future
from echolens.forecasting.result import Z95, Forecast
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.fitting import as_recipe
from echolens.observers.lessons import Run, allowance, excerpts, lessons, scalings
from echolens.observers.network import Scaling, draw
from echolens.observers.readout import Lesson, Regression, regress
from echolens.observers.sampling import Sampling, table
from echolens.observers.tuning import shared_options, tune
from echolens.precision import float64
from echolens.progress import track
from echolens.recording import Recording
from echolens.registry import ReservoirRecipe

if TYPE_CHECKING:
    from echolens.reconstruction.result import Reconstruction

FEWEST_SAMPLES = 50  # with fewer, the held-out stretches say nothing about the error
MEMBERS = 5  # their median outvotes a reservoir that goes astray
TRIALS = 24
MOST_TICKS = 50_000  # of each run's end; more no longer lowers the error
SCORED_STEPS = 200  # of each rehearsal while tuning
MOST_REHEARSED_STEPS = 2000  # for the band, which beyond them spans the whole range
WORST_ERROR = 4.0  # in variances; a forecast is no more wrong for going further astray


def state_recordings(fit: "Reconstruction") -> list[Recording]:
    """The reconstructed states, as though all had been measured."""
    return [
        Recording(fit.t[rows], *({k: v[rows] for k, v in part.items()} for part in (fit.states, fit.inputs)))
        for rows in (fit.run == run for run in np.unique(fit.run))
    ]


@dataclass(frozen=True)
class Course:
    """Lessons in predicting the next sample, and the held-out forecasts that judge the result."""

    lessons: list[Lesson]
    loop: Loop
    starts: Starts
    truth: Floats
    spread: Floats
    """Of each signal, as the reservoir sees it."""

    def rehearse(self, reservoir: Reservoir, regression: Regression, ridges: Sequence[float]) -> Floats:
        """The held-out forecasts with each γ."""
        readouts = np.array([regression.fitted.solve(ridge) for ridge in ridges])
        return run_free(reservoir, self.loop, readouts, [lesson.u for lesson in self.lessons], self.starts)

    def best_ridge(
        self, reservoir: Reservoir, regression: Regression, given: float | None
    ) -> tuple[float, float]:
        """The γ whose forecasts have the least error, in the geometric mean over starts, and that error."""
        ridges = regression.fitted.ridges() if given is None else [given]
        errors = (self.rehearse(reservoir, regression, ridges) - self.truth[:, None]) / self.spread
        squares = np.nansum(np.minimum(errors**2, WORST_ERROR), axis=(0, 3))
        scores = np.exp(np.log(squares + np.finfo(float).tiny).mean(axis=1) / 2)
        return ridges[scores.argmin()], float(scores.min())


@float64
def by_reservoir(
    recordings: Sequence[Recording],
    options: ForecastOptions,
    reservoir: ReservoirRecipe | str | None,
    seed: int,
) -> Forecast:
    """Tune on held-out forecasts, whose errors also give the band, then run on from the last sample."""
    recipe, last = as_recipe(reservoir), recordings[-1]
    if len(last) < FEWEST_SAMPLES:
        raise InputError(
            f"A reservoir cannot learn to forecast from {len(last)} samples; it needs {FEWEST_SAMPLES} or more. "
            "Use `reconstruct` with equations, or `identify`, before the forecast."
        )
    shared, sampling = shared_options(recipe.settings), Sampling.of(recordings)
    names, size = sampling.measured, len(sampling.names)
    whole = [Run.of(r, np.column_stack([table(r, names), r.t]), sampling) for r in recordings]
    future = Future.after(np.array([last.t[0], whole[-1].targets[-1, -1]]), sampling.dt, last.inputs, options)
    runs = [_changes(run.excerpt(max(len(run.u) - MOST_TICKS, 0), MOST_TICKS), len(names)) for run in whole]
    washout = allowance(runs, shared.washout or None)
    inputs, changes = scalings(runs, shared.standardise)
    signals = Scaling(inputs.centre[: len(names)], inputs.spread[: len(names)])
    low, high = (inputs(np.array(ends))[: len(names)] for ends in (sampling.low, sampling.high))
    loop = Loop(Scaling(changes.centre / signals.spread, changes.spread / signals.spread), low, high)
    spread = Scaling.of(signals(table(last, names))).spread

    def course(runs: Sequence[Run], most_steps: int) -> Course:
        taught = lessons(runs, inputs, changes, washout)
        steps = min(len(future.t), most_steps, max(len(run.u) for run in runs) // 8)
        return Course(taught, loop, *rehearsal(taught, len(names), max(steps, 1)), spread)

    trial, full, final = (
        course(excerpts(runs, washout), SCORED_STEPS),
        course(runs, SCORED_STEPS),
        course(runs, MOST_REHEARSED_STEPS),
    )

    def error(settings: dict[str, Any]) -> float:
        drawn = draw(recipe.name, settings, size, seed)
        return trial.best_ridge(drawn, regress(drawn, trial.lessons), shared.ridge)[1]

    settings = tune(recipe, error, TRIALS)
    fed = inputs(
        np.column_stack([np.tile(whole[-1].u[-1, : len(names)], (len(future.t), 1)), *future.inputs.values()])
    )
    end = Starts([0], [len(runs[-1].u)], fed[:1, : len(names)], fed[:, None, len(names) :])
    paths, rehearsed = [], []
    for member in track(range(MEMBERS), "forecasting"):
        drawn = draw(recipe.name, settings, size, seed * MEMBERS + member)
        regression = regress(drawn, full.lessons)
        ridge, _ = full.best_ridge(drawn, regression, shared.ridge)
        rehearsed.append(final.rehearse(drawn, regression, [ridge])[:, 0])
        readout = regression.readout(np.full(len(names), ridge))
        paths.append(run_free(drawn, loop, readout[None], [full.lessons[-1].u], end)[:, 0, 0])
    best = np.median(paths, axis=0)
    width = _band(np.median(rehearsed, axis=0) - final.truth, np.array(paths), spread)

    doubts = []
    if (astray := ((best <= low) | (best >= high))[:, low < high].any(axis=1)).any():
        doubts.append(
            f"The reservoir's forecast leaves the range of the record at t = {future.t[astray.argmax()]:.10g}, "
            "and means nothing from there on. Shorten the horizon, or forecast with equations."
        )
    if whole[-1].age[-1] < washout:
        doubts.append(
            "The record has a gap just before its end, so the reservoir starts unsure. End it earlier."
        )
    best, low, high = (
        dict(zip(names, signals.undo(x).T, strict=True)) for x in (best, best - width, best + width)
    )
    return Forecast(
        method="reservoir",
        t=future.t,
        states=best,
        low=low,
        high=high,
        history_t=last.t,
        history=dict(last.measured),
        verdict="poor_fit" if doubts else "ok",
        warnings=(*future.warnings, *doubts),
    )


def _changes(run: Run, signals: int) -> Run:
    """Each tick's signals and the next tick's inputs, with the signals' change as the target."""
    ahead = run.ahead()
    u = np.hstack([ahead.u[:, :signals], run.u[1:, signals:]])
    return Run(u, ahead.targets[:, :signals] - u[:, :signals], ahead.age)


def _band(errors: Floats, paths: Floats, spread: Floats) -> Floats:
    """Half its width at each step, from the held-out errors and the members' disagreement."""
    counts = np.isfinite(errors).sum(axis=1)
    rehearsed = np.sqrt(np.nansum(errors**2, axis=1) / np.maximum(counts, 1))
    unrelated = np.sqrt(2) * spread  # the error of a forecast that has nothing to do with the truth
    sd = np.tile(unrelated, (paths.shape[1], 1))
    sd[: len(errors)] = np.where(counts > 0, rehearsed, unrelated)
    return np.asarray(Z95 * np.hypot(np.maximum.accumulate(sd), paths.std(axis=0)))
