"""The trajectory solve from end to end: search, polish, intervals, verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echolens import limits
from echolens.arrays import Floats
from echolens.dynamics.integrators import Method, Scheme
from echolens.errors import InputError
from echolens.interfaces.system import OdeSystem, PhysicsResidual
from echolens.recording import Recording
from echolens.results import Z95, Estimate, worst
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.trajectory import gaps, verdict
from echolens.steps.reconstruct.trajectory.balancing import balance
from echolens.steps.reconstruct.trajectory.constants import contradiction
from echolens.steps.reconstruct.trajectory.evidence import Fit, flawless
from echolens.steps.reconstruct.trajectory.intervals import Deviations
from echolens.steps.reconstruct.trajectory.misfit import Misfit
from echolens.steps.reconstruct.trajectory.newton import minimise
from echolens.steps.reconstruct.trajectory.output_error import simulating
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.search import search
from echolens.steps.reconstruct.trajectory.step import Diverged, Step
from echolens.steps.reconstruct.trajectory.whiteness import Pattern
from echolens.threads import one_blas_thread

# In J. A step that gains less moves no estimate by a third of its deviation, or spreads over a long record.
POLISHED, POLISHED_A_SAMPLE = 0.1, 2e-5
FEWEST_SPARE_SAMPLES = 3
MATRICES_A_NODE = 5  # the solve's memory: the slopes of Φ, and two each for the factor and the covariance


@one_blas_thread()
@np.errstate(all="ignore")  # every trial is checked
def train_trajectory(
    recordings: Sequence[Recording], system: PhysicsResidual, integrator: Method | None, seed: int
) -> Reconstruction:
    """The states and parameters that minimise J, with σ, q and any `integrator` left open chosen by evidence."""
    whole = replace(Problem.of(recordings, system), any_integrator=integrator is None)
    _check_size(whole)
    kept = gaps.solvable(whole)
    scheme = Scheme(integrator or ("rk4" if isinstance(system, OdeSystem) else "radau"))
    fits = search(gaps.cut(whole, kept), scheme, seed)

    fit = min(map(balance, _finalists(fits)), key=lambda fit: fit.deviance)
    if simulated := simulating(fit):
        fit, fits = simulated, [simulated]
    step = _polished(fit)
    fit = replace(fit, origin=step.origin, point=step.point, residuals=step.residuals)

    posterior = Posterior(step)
    misfit, pattern = Misfit.of(fit), Pattern.of(posterior)
    wrong = None if flawless(fit) else contradiction(step)
    deviations = Deviations.of(fit, posterior, misfit, pattern, wrong)
    findings = [*verdict.structural(fit), *verdict.disagreements(fit, misfit, pattern, wrong)]
    for check in verdict.practical(fits, deviations), verdict.convergence(step):
        if worst(finding.verdict for finding in findings) == "ok":  # otherwise they would report its symptoms
            findings += check
    return _reconstruction(whole, fit, *gaps.filled(whole, kept, fit, deviations), deviations, findings)


def _finalists(fits: list[Fit]) -> list[Fit]:
    """Model error gains more from balancing than coloured noise does, so it gets a second chance."""
    levels = fits[0].objective.levels
    looser = [fit for fit in fits if (fit.objective.levels.model_error > 2 * levels.model_error).all()]
    return [fits[0], *looser[:1]] if levels.memory.any() else fits[:1]


def _polished(fit: Fit) -> Step:
    gain = max(POLISHED, POLISHED_A_SAMPLE * fit.objective.problem.freedom)
    try:
        return minimise(fit.objective, fit.point, gain=gain)
    except Diverged:
        return minimise(fit.objective, fit.origin, gain=gain)


def _check_size(problem: Problem) -> None:
    if problem.freedom < FEWEST_SPARE_SAMPLES:
        samples = int(np.isfinite(problem.grid.z).sum())
        raise InputError(
            f"{samples} samples are too few: these initial states and parameters take at least "
            f"{samples - problem.freedom + FEWEST_SPARE_SAMPLES}. Record more, or estimate less."
        )
    size = len(problem.system.states)
    numbers = MATRICES_A_NODE * (max(size, len(problem.sensors)) + 1) * (size + len(problem.unknowns) + 2)
    if (needed := 8 * len(problem.grid) * numbers) > limits.SOLVE_BYTES:
        raise InputError(
            f"{len(problem.grid)} samples of {size} states need about {needed / 1024**3:.0f} GB, and the "
            f"limit is {limits.SOLVE_BYTES // 1024**3} GB. Take part of the record with `window`."
        )


def _reconstruction(
    problem: Problem, fit: Fit, states: Floats, sd: Floats, deviations: Deviations, findings: list[verdict.Finding]
) -> Reconstruction:
    system, grid, levels = problem.system, problem.grid, fit.objective.levels
    sampled = slice(None) if grid.sampled.all() else grid.sampled

    def by_name(names: Sequence[str], table: Floats) -> dict[str, Floats]:
        return dict(zip(names, np.ascontiguousarray(table.T[:, sampled]), strict=True))

    values, reach = fit.point.values[list(problem.free)], Z95 * deviations.parameters
    estimates = np.clip([values, values - reach, values + reach], *problem.bounds).T.tolist()
    return Reconstruction(
        system=system,
        t=grid.t[sampled],
        run=grid.run[sampled],
        states=by_name(system.states, states),
        sd=by_name(system.states, sd),
        measured=by_name(problem.sensors, grid.z),
        fitted=by_name(problem.sensors, problem.predict(Point(states, fit.point.values))),
        inputs=by_name(system.inputs, grid.u[:, -1]),
        parameters={name: Estimate(*row) for name, row in zip(problem.unknowns, estimates, strict=True)},
        noise=dict(zip(problem.sensors, levels.noise.tolist(), strict=True)),
        model_error=dict(zip(system.states, levels.model_error.tolist(), strict=True)),
        outliers=dict(zip(problem.sensors, levels.outliers.sum(axis=0).tolist(), strict=True)),
        scheme=fit.objective.scheme,
        end_covariance=deviations.covariance(-1),
        verdict=worst(finding.verdict for finding in findings),
        warnings=tuple(finding.message for finding in findings),
        unidentifiable=tuple(dict.fromkeys(name for finding in findings for name in finding.names)),
    )
