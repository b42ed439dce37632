"""A forecast by the equations, with a band from an ensemble of starts, parameters and model errors."""

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import propagate
from echolens.errors import InputError
from echolens.progress import track
from echolens.steps.forecast.request import ForecastOptions, Future
from echolens.steps.forecast.result import Forecast
from echolens.steps.reconstruct.result import Reconstruction

MEMBERS = 200  # leaves five beyond each end of a 95% band
KICKS = 8  # the model error of a stretch of steps is added at once, at its start
LONGEST_STRETCH = 512  # steps; bounds the ensemble's memory
RECENT = 50  # intervals that set the step, where a record's sampling changes along the way


def by_equations(fit: Reconstruction, options: ForecastOptions, seed: int) -> Forecast:
    """Integrate from the last reconstructed state, with the scheme that the reconstruction used."""
    last, names, random = fit.run == fit.run[-1], fit.system.states, np.random.default_rng(seed)
    past, history = fit.t[last], {name: fit.states[name][last] for name in names}
    known = {name: values[last] for name, values in fit.inputs.items()}
    future = Future.after(past, float(np.median(np.diff(past)[-RECENT:])), known, options)
    t = np.append(past[-1], future.t)
    inputs = {name: np.append(known[name][np.isfinite(known[name])][-1], u) for name, u in future.inputs.items()}

    y, values = _ensemble(fit, random)
    model_error = np.array([fit.model_error.get(name, 0.0) for name in names])
    stretch, parts = min(-(-len(future.t) // KICKS), LONGEST_STRETCH), []
    for first in track(range(0, len(future.t), stretch), "forecasting"):
        rows = slice(first, first + stretch + 1)
        y[1:] += model_error * np.sqrt(len(t[rows]) - 1) * random.normal(size=y[1:].shape)
        paths = propagate(fit.system, fit.scheme, t[rows], y, values, {k: u[rows] for k, u in inputs.items()})
        y, ordered = paths[:, -1].copy(), np.sort(paths[1:, 1:], axis=0)
        tail = MEMBERS // 40
        parts.append([paths[0, 1:], ordered[tail - 1], ordered[-tail]])
    best, low, high = np.concatenate(parts, axis=1)

    warnings = list(future.warnings)
    if fit.end_covariance is None:
        low = high = np.full_like(best, np.nan)
        warnings.append("The forecast has no band, because the adam trainer gives no intervals.")
    if lost := not np.isfinite(best).all():
        when = future.t[np.isfinite(best).all(axis=1).argmin()]
        warnings.append(f"The equations overflow or give NaN at t = {when:.10g}. Shorten the horizon.")
    return Forecast(
        method="equations",
        t=future.t,
        states=dict(zip(names, best.T, strict=True)),
        low=dict(zip(names, np.minimum(low, best).T, strict=True)),
        high=dict(zip(names, np.maximum(high, best).T, strict=True)),
        history_t=past,
        history=history,
        verdict="not_converged" if lost else "ok",
        warnings=tuple(warnings),
    )


def _ensemble(fit: Reconstruction, random: np.random.Generator) -> tuple[Floats, dict[str, Floats | float]]:
    """Last states and parameters: the estimate, then draws from its covariance."""
    size = len(fit.system.states)
    best = [*(fit.states[name][-1] for name in fit.system.states), *(p.value for p in fit.parameters.values())]
    if not np.isfinite(best).all():
        raise InputError("The last sample has no reconstructed state. End the record before its last gap.")
    members = np.tile(best, (MEMBERS + 1, 1))
    if fit.end_covariance is not None:
        covariance = np.nan_to_num(fit.end_covariance, posinf=0)
        sd = np.sqrt(np.abs(covariance.diagonal()))
        powers, directions = np.linalg.eigh(covariance / np.outer(*[np.where(sd > 0, sd, 1)] * 2))
        members[1:] += sd * (random.normal(size=(MEMBERS, len(best))) * np.sqrt(powers.clip(0)) @ directions.T)
    drawn = zip(fit.parameters, members[:, size:].T, strict=True)
    return members[:, :size], fit.values | {name: p.clip(*fit.system.unknowns[name].bounds) for name, p in drawn}
