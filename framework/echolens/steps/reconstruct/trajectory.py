"""The trajectory solve from end to end: check the problem, estimate, judge, and give the results their names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.integrators import Method
from echolens.errors import InputError
from echolens.inference.estimation import Estimation, estimate
from echolens.inference.grid import Grid, bridged
from echolens.inference.model import Model, Point
from echolens.inference.optimisation import Fit
from echolens.inference.posterior import run_on
from echolens.inference.screening import Mask
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording
from echolens.results import worst
from echolens.steps.reconstruct import parameters
from echolens.steps.reconstruct.advice import advised
from echolens.steps.reconstruct.result import Reconstruction, Rival
from echolens.steps.reconstruct.verdict import findings
from echolens.threads import one_blas_thread

FEWEST_SPARE_SAMPLES = 3


@one_blas_thread()
@np.errstate(all="ignore")  # every trial is checked
def train_trajectory(
    recordings: Sequence[Recording], system: PhysicsResidual, integrator: Method | None, seed: int
) -> Reconstruction:
    """The states and parameters by weak-constraint 4D-Var, with all that is left open chosen by marginal likelihood."""
    model, grid, kept = posed(recordings, system, integrator)
    found = estimate(model, seed)
    return advised(reconstruction(found, grid, kept), found, seed)


def posed(
    recordings: Sequence[Recording], system: PhysicsResidual, integrator: Method | None
) -> tuple[Model, Grid, Mask]:
    """The model to fit, the grid of the whole record, and the nodes of it that the model keeps."""
    _check_start(recordings, system)
    whole = Model.of(system, Grid.of(recordings, system), integrator)
    _check_size(whole)
    kept = whole.grid.outside_gaps()
    return replace(whole, grid=_informative(whole).cut(kept)), whole.grid, kept


def _check_start(recordings: Sequence[Recording], system: PhysicsResidual) -> None:
    known = [name for name in system.options.initial if name not in system.initial_guesses]
    for run in recordings if known and system.options.start_time is None else ():
        if 0 < run.t[0] < max(other.t[-1] - other.t[0] for other in recordings) and not run.windowed:
            raise InputError(
                f"`initial` gives {known[0]}, and the first sample is at t = {run.t[0]:g}. Say when that value holds: "
                f"add `start_time: 0` to the system if at time zero, or `start_time: {run.t[0]:g}` if at that sample.",
                ("start_time",),
            )


def _check_size(model: Model) -> None:
    grid = model.grid
    if model.freedom < FEWEST_SPARE_SAMPLES or not grid.dt.any():
        samples = int(grid.seen.sum())
        raise InputError(
            f"{samples} samples are too few: these initial states and parameters take at least "
            f"{samples - model.freedom + FEWEST_SPARE_SAMPLES}, at several times. Record more, or estimate less."
        )
    model.system.check_size(len(grid), len(grid.sensors))


def _informative(model: Model) -> Grid:
    """Without samples that only restate a known start, as a zero before a dose does. They would pass for exact ones."""
    grid, states = model.grid, list(model.system.states)
    known = np.append(model.starts(model.unknowns.guess), np.full((len(grid.starts), 1), np.nan), axis=1)
    read = known[:, [states.index(name) if name in states else -1 for name in grid.sensors]][grid.segment]
    return grid.without(
        (grid.z == read) & (grid.t == grid.t[grid.starts][grid.segment])[:, None] & np.isnan(grid.deviations)
    )


def reconstruction(found: Estimation, grid: Grid, kept: Mask) -> Reconstruction:
    fit, intervals, listed = found.fit, found.intervals, findings(found)
    model, noise, system, solution = fit.model, fit.noise, fit.model.system, fit.solution
    states, sd, fitted = _filled(found, grid, kept)
    pushes = np.zeros(states.shape)
    pushes[kept] = (
        solution.disturbances / np.where(model.grid.dt > 0, model.grid.dt, np.inf)[:, None] * noise.stochastic
    )
    rows = slice(None) if grid.sampled.all() else grid.sampled

    def by_name(names: Sequence[str], table: Floats) -> dict[str, Floats]:
        return dict(zip(names, np.ascontiguousarray(table.T[:, rows]), strict=True))

    def each(names: Sequence[str], values: Floats) -> dict[str, float]:
        return dict(zip(names, values.tolist(), strict=True))

    count = len(system.states) + len(system.unknowns)
    shared, per_run = parameters.estimates(intervals)
    # Slow errors add up faster than the white noise that stands for them, and a forecast must know.
    excess = found.challenges.spectrum.overall.max()
    over_a_link = np.median(np.einsum("kii->ki", noise.disturbance(solution.linear)[model.probes]), axis=0)
    likelihood = log_likelihood(fit)
    return Reconstruction(
        system=system,
        t=grid.t[rows],
        run=grid.run[rows],
        states=by_name(system.states, states),
        sd=by_name(system.states, sd),
        measured=by_name(grid.sensors, grid.z),
        fitted=by_name(grid.sensors, fitted),
        inputs={name: np.concatenate([_logged(run, name) for run in grid.recordings]) for name in system.inputs},
        disturbance=by_name(system.states, pushes) if noise.stochastic else {},
        parameters=shared,
        per_run=per_run,
        derived=parameters.derived(intervals),
        correlation=parameters.correlation(intervals),
        corrections=tuple(parameters.corrections(found)),
        rivals=tuple(
            Rival(parameters.values(rival), likelihood - (rival.objective - fit.objective) / 2)
            for rival in found.rivals
        ),
        log_likelihood=likelihood,
        log_evidence=-solution.deviance / 2 - np.log(max(model.freedom, 1)) * len(noise.free) / 2,
        noise=each(grid.sensors, noise.typical(model.grid)),
        noise_model=dict(_noise_models(fit)),
        noise_levels=noise.by_sensor(model.grid),
        process_noise=each(system.states, np.sqrt(noise.process)),
        model_error=each(system.states, np.sqrt(excess * over_a_link)),
        excess=float(excess),
        outliers=dict(zip(grid.sensors, (noise.outliers & model.grid.seen).sum(axis=0).tolist(), strict=True)),
        scheme=model.stepping(fit.point.theta),
        end_covariance=intervals.joint(-1)[:count, :count],
        verdict=worst(finding.verdict for finding in listed),
        warnings=(*(finding.message for finding in listed), *dict.fromkeys(_remarks(fit))),
        unidentifiable=tuple(dict.fromkeys(name for finding in listed for name in finding.names)),
    )


def log_likelihood(fit: Fit) -> float:
    """With exact equations it is that of the best trajectory. Otherwise the trajectory is integrated out."""
    solution, errors = fit.solution, fit.solution.errors
    if fit.noise.stochastic or fit.noise.colour.any():
        innovations = solution.innovations(fit.step[: len(fit.model.unknowns)] * (not fit.noise.stochastic))
        return -float(np.sum(innovations**2) + solution.over_samples(errors.misfit) + solution.normaliser) / 2
    terms = solution.residuals**2 / errors.variances + np.log(2 * np.pi * errors.variances)
    return -solution.over_samples(terms + errors.misfit + errors.constant) / 2


def _filled(found: Estimation, grid: Grid, kept: Mask) -> tuple[Floats, Floats, Floats]:
    """The states, their deviations and the readings at every node. A long gap gets a forecast from its near side."""
    fit, scales = found.fit, found.fit.noise.scales
    solved = fit.point.states, found.intervals.states, fit.model.sensed(fit.point)[0].value
    if kept.all():
        return solved
    states, sd, readings = (np.empty((len(kept), table.shape[1])) for table in solved)
    states[kept], sd[kept], readings[kept] = solved
    segment = fit.model.grid.segment[np.cumsum(kept) - 1]
    for last, end in np.flatnonzero(np.diff(kept, append=True)).reshape(-1, 2):
        gap = replace(grid[last : end + 1], first=np.arange(end + 1 - last) == 0)
        start, joint = Point(states[last, None], fit.point.theta), found.intervals.joint(segment[last])
        path, variance, read, _ = run_on(replace(fit.model, grid=gap), fit.noise, start, joint)
        known = (variance[1:] < scales.extent**2).all(axis=1, keepdims=True)  # else the record's own mean says more
        states[last + 1 : end + 1] = np.where(known, path[1:], scales.centre)
        sd[last + 1 : end + 1] = np.where(known, np.sqrt(variance[1:]), scales.extent)
        readings[last + 1 : end + 1] = np.where(known, read[1:], solved[2].mean(axis=0))
    return states, sd, readings


def _logged(run: Recording, name: str) -> Floats:
    return bridged(run.t, run.inputs[name]) if name in run.inputs else np.zeros(len(run))


def _noise_models(fit: Fit) -> Iterator[tuple[str, str]]:
    grid, noise = fit.model.grid, fit.noise
    for k, name in enumerate(grid.sensors):
        kinds = ["growing"] * bool(noise.growth[k]) + ["coloured"] * bool(noise.colour[k])
        plain = "white" if k in noise.entries("white") else "given"
        yield name, grid.distributions.get(name) or " and ".join(kinds) or plain


def _remarks(fit: Fit) -> Iterator[str]:
    model, (states, theta) = fit.model, fit.point
    grid, values = model.grid, model.run_values(theta)
    if model.system.options.tables or model.system.options.events:
        for nodes in grid.segments:
            run = grid.run[nodes.start]
            yield from model.system.remarks(grid.drives[run], grid.t[nodes], states[nodes], values[run])
