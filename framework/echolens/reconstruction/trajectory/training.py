"""The trajectory solve from end to end: search, polish, intervals, verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echolens import limits
from echolens.dynamics.integrators import Method, Scheme
from echolens.errors import InputError
from echolens.interfaces.system import OdeSystem, PhysicsResidual
from echolens.reconstruction.result import Reconstruction
from echolens.reconstruction.trajectory import gaps, verdict
from echolens.reconstruction.trajectory.balancing import balance
from echolens.reconstruction.trajectory.constants import contradiction
from echolens.reconstruction.trajectory.evidence import Fit, exact, flawless
from echolens.reconstruction.trajectory.intervals import Z95, Deviations
from echolens.reconstruction.trajectory.misfit import Misfit
from echolens.reconstruction.trajectory.whiteness import Pattern
from echolens.reconstruction.trajectory.newton import Step, minimise, solve
from echolens.reconstruction.trajectory.posterior import Posterior
from echolens.reconstruction.trajectory.problem import Problem
from echolens.reconstruction.trajectory.output_error import simulating
from echolens.reconstruction.trajectory.search import search
from echolens.recording import Recording
from echolens.results import Estimate, worst

import os
POLISHED = 0.1  # in J: a step that gains less moves no estimate by a third of its deviation
UNSETTLED, UNSETTLED_A_SAMPLE = 10.0, 0.02  # in J: kinks in the equations always leave a little
FEWEST_SPARE_SAMPLES = 3


def train_trajectory(
    recordings: Sequence[Recording], system: PhysicsResidual, integrator: Method | None, seed: int
) -> Reconstruction:
    whole = replace(Problem.of(recordings, system), any_integrator=integrator is None)
    kept = gaps.solvable(whole)
    problem = gaps.cut(whole, kept)
    _check_size(problem)
    scheme = Scheme(integrator or ("rk4" if isinstance(system, OdeSystem) else "radau"))
    first, *rivals = search(problem, scheme, seed)
    # Model error gains more from balancing than coloured noise does, so it gets a second chance.
    finalists = [first, *[fit for fit in rivals if exact(first.objective) and not flawless(first) and not exact(fit.objective)][:1]]
    fit = min(map(balance, finalists), key=lambda fit: fit.deviance)
    fit = simulating(fit) or fit
    step = minimise(fit.objective, fit.point, gain=POLISHED)
    fit = replace(fit, point=step.point, residuals=step.residuals)

    posterior = Posterior(step)
    pattern = Pattern.of(posterior)
    wrong = None if flawless(fit) else contradiction(step)
    deviations = Deviations.of(fit, posterior, pattern, wrong)
    if os.environ.get("DBG2"):
        with np.printoptions(precision=3, suppress=True):
            m = Misfit.of(fit); print("  tau", round(fit.objective.scales.memory), "excess", pattern.excess[:6], pattern.systematic[:6], "typ", m.typical[:6], "peak", m.peak[:6], "free", posterior.freedom[:6].round(), wrong, len(rivals), step.length)

    findings = [*verdict.structural(fit), *verdict.disagreements(fit, pattern.systematic, wrong)]
    if all(finding.verdict == "ok" for finding in findings):
        findings += verdict.practical([first, *rivals], deviations)
    if all(finding.verdict == "ok" for finding in findings) and step.gain > UNSETTLED + UNSETTLED_A_SAMPLE * problem.freedom:
        message = "The solve did not settle. Try better guesses or bounds, or a shorter `window`."
        findings.append(verdict.Finding("not_converged", message))
    return _reconstruction(whole, kept, fit, deviations, findings)


def _check_size(problem: Problem) -> None:
    if problem.freedom < FEWEST_SPARE_SAMPLES:
        samples = int(np.isfinite(problem.grid.z).sum())
        raise InputError(
            f"{samples} samples are too few: these initial states and parameters take at least "
            f"{samples - problem.freedom + FEWEST_SPARE_SAMPLES}. Record more, or estimate less."
        )
    size = len(problem.system.states)
    jacobian = 8 * len(problem.grid) * (size + len(problem.sensors)) * (2 * size + len(problem.unknowns) + 1)
    if (needed := 4 * jacobian) > limits.SOLVE_BYTES:
        raise InputError(
            f"{len(problem.grid)} samples of {size} states need about {needed / 1024**3:.0f} GB, and the limit is "
            f"{limits.SOLVE_BYTES // 1024**3} GB. Take part of the record with `window`."
        )


def _reconstruction(problem: Problem, kept: np.ndarray, fit: Fit, deviations: Deviations, findings: list[verdict.Finding]) -> Reconstruction:
    system, grid, levels = problem.system, problem.grid, fit.objective.levels
    states, sd = gaps.filled(problem, kept, fit, deviations)

    def by_name(names: Sequence[str], table: np.ndarray) -> dict[str, np.ndarray]:
        return {name: column[grid.sampled] for name, column in zip(names, table.T, strict=True)}

    values = fit.point.values[list(problem.free)]
    ends = np.clip([values - Z95 * deviations.parameters, values + Z95 * deviations.parameters], *problem.bounds)
    return Reconstruction(
        system=system,
        t=grid.t[grid.sampled],
        run=grid.run[grid.sampled],
        states=by_name(system.states, states),
        sd=by_name(system.states, sd),
        measured=by_name(problem.sensors, grid.z),
        fitted=by_name(problem.sensors, problem.predict(replace(fit.point, states=states))),
        inputs=by_name(system.inputs, grid.u[:, -1]),
        parameters={
            name: Estimate(*map(float, row)) for name, *row in zip(problem.unknowns, values, *ends, strict=True)
        },
        noise=dict(zip(problem.sensors, levels.noise.tolist(), strict=True)),
        model_error=dict(zip(system.states, levels.model_error.tolist(), strict=True)),
        outliers=dict(zip(problem.sensors, levels.outliers.sum(axis=0).tolist(), strict=True)),
        scheme=fit.objective.scheme,
        end_covariance=deviations.covariance(-1),
        verdict=worst(finding.verdict for finding in findings),
        warnings=tuple(finding.message for finding in findings),
        unidentifiable=tuple(dict.fromkeys(name for finding in findings for name in finding.names)),
    )
