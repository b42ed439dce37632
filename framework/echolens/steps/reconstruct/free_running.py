"""The fitted equations on a new recording, driven by its inputs alone."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr, stdtrit

from echolens.estimates import Prediction
from echolens.inference.grid import Grid
from echolens.inference.model import Model, Point
from echolens.inference.posterior import Posterior, run_on
from echolens.inference.search import Search
from echolens.inference.unknowns import Quantity, Unknowns
from echolens.precision import float64
from echolens.recording import Recording
from echolens.results import Z95, Estimate
from echolens.steps.reconstruct.result import Reconstruction
from echolens.threads import one_blas_thread

OPENING = 50  # samples that the start is taken from


@float64
@one_blas_thread()
@np.errstate(all="ignore")
def free_run(fit: Reconstruction, recording: Recording) -> Prediction:
    """What each sensor of `recording` should read, and how closely. Only its opening samples are looked at."""
    system = fit.system
    system.check_signals(list(recording.measured), list(recording.inputs))
    grid = _grid(fit, recording)
    quantities, covariance = _learned(fit, grid.sensors, _continued(fit, recording))
    model = Model(system, grid, fit.scheme, Unknowns(quantities, 1))
    opening = replace(model, grid=grid[: np.flatnonzero(grid.sampled)[:OPENING][-1] + 1])
    found = Search.of(opening, seed=0).best
    start = Point(found.point.states[:1], model.unknowns.guess)
    noise = replace(found.noise, slack=0.0, scales=replace(found.noise.scales, **_range(fit)))
    noise = replace(
        noise, process=fit.excess * np.array([fit.process_noise.get(name, 0.0) for name in system.states]) ** 2
    )
    levels = {found.signal: found.estimate.value for found in fit.corrections if found.kind == "input noise"}
    noise = replace(noise, inputs=np.array([levels.get(name, 0.0) for name in system.inputs]) ** 2).as_stated(model)
    joint = block_diag(np.diag(Posterior.of(found.solution).given[0]), covariance)
    _, _, readings, variance = run_on(model, noise, start, joint)
    sensors = noise.errors(grid, readings).variances
    for column, name in enumerate(grid.sensors):
        variance[:, column] += _own_variance(fit, name, readings[:, column], sensors[:, column])
        for limit in (c.estimate.value for c in fit.corrections if (c.kind, c.signal) == ("clipping", name)):
            clip = np.minimum if limit > np.nanmean(fit.measured[name]) else np.maximum
            readings[:, column] = clip(readings[:, column], limit)
    bounds = {name: _bounds(fit, name) for name in grid.sensors}
    readings = np.where(np.isinf(readings), readings, readings.clip(*np.transpose(list(bounds.values()))))
    values, sd = (
        dict(zip(grid.sensors, table[grid.sampled].T, strict=True)) for table in (readings, np.sqrt(variance))
    )
    return Prediction(recording.t, values, sd if fit.sd else {}, bounds=bounds)


def _grid(fit: Reconstruction, recording: Recording) -> Grid:
    """The system's `initial` counts only where it is tied to a `start_time` or to conditions, and so holds for any run.

    Nothing leads from it to a later window, unless its time is known and no input acted in between.
    """
    options, grid = fit.system.options, Grid.of([recording], fit.system)
    later = recording.windowed and all(recording.t[0] > run.t[0] for run in fit.recordings)
    if (options.conditions and not later) if options.start_time is None else not (later and recording.inputs):
        return grid
    grid = grid[int(grid.sampled.argmax()) :]
    return replace(grid, first=np.arange(len(grid)) == 0, opens=np.zeros(len(grid), bool))


def _continued(fit: Reconstruction, recording: Recording) -> int | None:
    """The number of the fitted run of which `recording` is a later window, if there is one."""
    return next(
        (number for number, run in enumerate(fit.recordings) if recording.windowed and recording.follows(run)), None
    )


def _bounds(fit: Reconstruction, name: str) -> tuple[float, float]:
    """A state's bounds hold for its sensor too, unless that has a gain or an offset."""
    low, high = -np.inf, np.inf
    if name in fit.states and not any(c.signal == name and c.kind in ("gain", "offset") for c in fit.corrections):
        low, high = fit.system.state_bounds[:, list(fit.system.states).index(name)]
    return max(low, 0) if fit.noise_model.get(name) in ("lognormal", "poisson") else low, high


def _learned(fit: Reconstruction, sensors: tuple[str, ...], run: int | None) -> tuple[tuple[Quantity, ...], np.ndarray]:
    """The parameters and corrections, each held at its estimate, and their covariance: on this run, or on a new one."""
    names, size = list(fit.parameters), len(fit.system.states)
    values = fit.parameters | ({} if run is None else {name: runs[run] for name, runs in fit.per_run.items()})
    estimates: list[tuple[str, str, Estimate]] = [("parameter", *each) for each in values.items()]
    estimates += [
        (c.kind, c.signal, c.estimate)
        for c in fit.corrections
        if c.kind in ("gain", "offset", "delay", "lag") and c.signal in sensors
    ]
    more = [((found.high - found.low) / (2 * Z95)) ** 2 for _, _, found in estimates[len(names) :]]
    own = np.zeros((len(names),) * 2) if fit.end_covariance is None else fit.end_covariance[size:, size:].copy()
    for name, runs in fit.per_run.items():
        at = names.index(name)  # `own` has the last run's doubt
        if run is None:
            own[at, at] += np.var([found.value for found in runs])
        elif np.isfinite(ratio := np.divide(runs[run].high - runs[run].low, runs[-1].high - runs[-1].low)):
            own[at] *= ratio
            own[:, at] *= ratio
    for drift in (found for found in fit.corrections if found.kind == "drift"):
        own[names.index(drift.signal), names.index(drift.signal)] += drift.estimate.value**2
    quantities = tuple(
        Quantity(kind, name, found.value, abs(found.value) or 1.0, found.value, found.value)  # type: ignore[arg-type]
        for kind, name, found in estimates
    )
    return quantities, block_diag(own, np.diag(more))


def _range(fit: Reconstruction) -> dict[str, np.ndarray]:
    states = np.array(list(fit.states.values()))
    return {"centre": np.nanmean(states, axis=1), "extent": np.nanmax(states, axis=1) - np.nanmin(states, axis=1)}


def _own_variance(fit: Reconstruction, name: str, readings: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """Of a sensor's noise at these readings."""
    kind = fit.noise_model.get(name, "given")
    if kind in ("given", "poisson"):
        return stated
    growth = readings**2 / np.mean(fit.fitted[name][np.isfinite(fit.measured[name])] ** 2)
    if kind != "lognormal":
        growth = np.maximum(growth * ("growing" in kind), 1)
    # A level that rests on few samples may be too low, so the band has the width of Student's t.
    freedom = np.isfinite(fit.measured[name]).sum() - len(fit.parameters) / len(fit.measured)
    student = stdtrit(max(freedom, 1), ndtr(Z95)) / Z95
    return np.asarray(fit.excess * (student * fit.noise[name]) ** 2 * growth)
