"""A forecast by the equations, with a band from an ensemble of starts, parameters and process noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Drive, Flow
from echolens.errors import InputError
from echolens.progress import track
from echolens.results import Z95
from echolens.steps.forecast.request import ForecastOptions, Future
from echolens.steps.forecast.result import Forecast
from echolens.steps.reconstruct.result import Reconstruction

MEMBERS = 200  # leaves five beyond each end of a 95% band
STRETCHES = 32  # within each, the process noise spreads by the equations linearised along the forecast
LONGEST_STRETCH = 512  # steps; bounds the ensemble's memory
NEAREST_ZERO = 0.05  # of its estimate, for a draw of a positive parameter: equations often divide by one
RECENT = 50  # intervals that set the step, where a record's sampling changes along the way


def by_equations(fit: Reconstruction, options: ForecastOptions, seed: int) -> Forecast:
    """Integrate from the last reconstructed state, with the scheme that the reconstruction used."""
    system, last, random = fit.system, fit.run == fit.run[-1], np.random.default_rng(seed)
    system.check_equations()
    past, history = fit.t[last], {name: fit.states[name][last] for name in system.states}
    times = np.unique(past if past[-1] > past[0] else fit.t)  # a run of one row takes its pace from the others
    if len(times) < 2:
        raise InputError("All samples are from one time, which gives a forecast no interval.")
    options = options.model_copy(update={"horizon": options.horizon or np.ptp(times) / 10})
    known = {name: values[last] for name, values in fit.inputs.items()}
    future = Future.after(past, float(np.median(np.diff(times)[-RECENT:])), known, options)
    inputs = {name: np.append(known[name], u) for name, u in future.inputs.items()}  # a delay reaches into the record
    drive = Drive(np.append(past, future.t), inputs, fit.recordings[-1].conditions if fit.recordings else {})
    t = np.append(past[-1], future.t)
    intervals = np.diff(fit.t)[np.diff(fit.run) == 0]
    intervals = intervals[intervals > 0] if intervals.any() else times[1:] - times[0]
    usual = (t[1] - t[0]) / np.median(intervals)  # the scheme and `model_error` suit the usual interval
    scheme = replace(fit.scheme, substeps=fit.scheme.substeps * max(round(usual), 1))
    flow = Flow(system, scheme, [drive], np.zeros(len(future.t), np.intp), t[:-1], t[1:])

    starts, values = _ensemble(fit, (t[-1] - t[0]) / np.ptp(times), random)
    spread = np.sqrt(usual) * np.array([fit.model_error.get(name, 0.0) for name in system.states])
    tail, parts = MEMBERS // 40, []
    for paths in _stretches(flow, starts, values, spread, random):
        # A member that has overflowed could be anywhere, so it counts beyond both ends.
        low, high = (np.where(np.isnan(paths[1:]), end, paths[1:]) for end in system.state_bounds)
        parts.append([paths[0], np.sort(low, axis=0)[tail - 1], np.sort(high, axis=0)[-tail]])
    best, low, high = np.concatenate(parts, axis=1)

    # What would be said of any path, such as that a dose lies outside these times, is not about the forecast.
    general = system.remarks(drive, future.t, np.nan * best, values[0])
    warnings = [
        *future.warnings,
        *(text for text in system.remarks(drive, future.t, best, values[0]) if text not in general),
    ]
    if fit.end_covariance is None:
        low = high = np.full_like(best, np.nan)
        warnings.append("The forecast has no band, because the trainer gave no intervals.")
    if lost := not np.isfinite(best).all():
        when = future.t[np.isfinite(best).all(axis=1).argmin()]
        warnings.append(f"The equations overflow or give NaN at t = {when:.10g}. Shorten the horizon.")
    return Forecast(
        method="equations",
        t=future.t,
        states=dict(zip(system.states, best.T, strict=True)),
        low=dict(zip(system.states, np.minimum(low, best).T, strict=True)),
        high=dict(zip(system.states, np.maximum(high, best).T, strict=True)),
        history_t=past,
        history=history,
        verdict="not_converged" if lost else "ok",
        warnings=tuple(warnings),
    )


def _stretches(flow: Flow, y: Floats, values: Floats, spread: Floats, random: np.random.Generator) -> Iterator[Floats]:
    """The paths of all members, (members, steps, states), a stretch at a time. The first member has no noise."""
    bounds, length = flow.system.state_bounds, min(-(-len(flow) // STRETCHES), LONGEST_STRETCH)
    for first in track(range(0, len(flow), length), "forecasting"):
        links = flow[first : first + length]
        paths = links.simulate(y[:, None], values[:, None])
        if spread.any():
            slopes = links.linearise(np.vstack([y[:1], paths[0, :-1]]), values[0], ()).by_state
            disturbance = np.zeros_like(y[1:])
            for step, slope in enumerate(slopes):
                disturbance = disturbance @ slope.T + spread * random.normal(size=disturbance.shape)
                paths[1:, step] += disturbance
        yield (paths := paths.clip(*bounds))
        y = paths[:, -1]


def _ensemble(fit: Reconstruction, horizon: float, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Last states and all parameters, a row a member: the estimate, then draws from its covariance.

    `horizon` is in lengths of the last run.
    """
    system, size = fit.system, len(fit.system.states)
    estimates = [fit.per_run.get(name, [shared])[-1] for name, shared in fit.parameters.items()]
    best = [*(fit.states[name][-1] for name in system.states), *(p.value for p in estimates)]
    if not np.isfinite(best).all():
        raise InputError("The last sample has no reconstructed state. End the record before its last gap.")
    members = np.tile(best, (MEMBERS + 1, 1))
    if fit.end_covariance is not None:
        covariance = np.nan_to_num(fit.end_covariance, posinf=0)
        sd = np.sqrt(np.abs(covariance.diagonal()))
        powers, directions = np.linalg.eigh(covariance / np.outer(*[np.where(sd > 0, sd, 1)] * 2))
        members[1:] += sd * (random.normal(size=(MEMBERS, len(best))) * np.sqrt(powers.clip(0)) @ directions.T)
    for drift in (found for found in fit.corrections if found.kind == "drift"):
        # The estimate is that of the run's middle. From its end the parameter may stay, or drift on as before.
        column, change = size + list(fit.parameters).index(drift.signal), drift.estimate
        members[:, column] += change.value / 2
        doubt = np.hypot(change.value * horizon, np.nan_to_num(change.high - change.low, posinf=0) / (2 * Z95)) / 2
        members[1:, column] += doubt * random.normal(size=MEMBERS)
    values = np.tile(np.array([system.values[name] for name in system.defaults], float), (MEMBERS + 1, 1))
    for name, drawn in zip(fit.parameters, members[:, size:].T, strict=True):
        low, high = system.unknowns[name].bounds
        low = NEAREST_ZERO * max(drawn[0], 0) if low == 0 else low
        values[:, list(system.defaults).index(name)] = drawn.clip(low, high)
    return members[:, :size].clip(*system.state_bounds), values
