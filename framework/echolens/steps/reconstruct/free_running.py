"""The fitted equations on a new recording, driven by its inputs alone."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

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
    """What each sensor of `recording` should read, and how closely. Only its opening samples are looked at.

    The system's `initial` counts only where it is tied to a `start_time` or to conditions, and so holds for any run.
    """
    system = fit.system
    system.check_signals(list(recording.measured), list(recording.inputs))
    grid = Grid.of([recording], system)
    if system.options.start_time is None and not system.options.conditions:
        grid = replace(grid, opens=np.zeros(len(grid), bool))
    quantities, covariance = _learned(fit, grid.sensors)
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
    values, sd = (
        dict(zip(grid.sensors, table[grid.sampled].T, strict=True)) for table in (readings, np.sqrt(variance))
    )
    return Prediction(recording.t, values, sd if fit.sd else {})


def _learned(fit: Reconstruction, sensors: tuple[str, ...]) -> tuple[tuple[Quantity, ...], np.ndarray]:
    """The parameters and corrections, each held at its estimate, and their covariance on another run."""
    names, size = list(fit.parameters), len(fit.system.states)
    estimates: list[tuple[str, str, Estimate]] = [("parameter", name, found) for name, found in fit.parameters.items()]
    estimates += [
        (c.kind, c.signal, c.estimate)
        for c in fit.corrections
        if c.kind in ("gain", "offset", "delay", "lag") and c.signal in sensors
    ]
    more = [((found.high - found.low) / (2 * Z95)) ** 2 for _, _, found in estimates[len(names) :]]
    own = np.zeros((len(names),) * 2) if fit.end_covariance is None else fit.end_covariance[size:, size:].copy()
    for name, runs in fit.per_run.items():
        own[names.index(name), names.index(name)] += np.var([found.value for found in runs])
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
    growth = readings**2 / np.mean(fit.fitted[name] ** 2) if kind == "lognormal" or "growing" in kind else 0
    return np.asarray(fit.excess * fit.noise[name] ** 2 * np.maximum(growth, 1))
