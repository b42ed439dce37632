"""From one first trajectory to the fit that it leads to, the choice of integrator included."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.dynamics.integrators import Scheme
from echolens.steps.reconstruct.trajectory import noise
from echolens.steps.reconstruct.trajectory.evidence import LEAST_NOISE, Fit, flawless, scored
from echolens.steps.reconstruct.trajectory.misfit import MISLEADING, Misfit
from echolens.steps.reconstruct.trajectory.newton import fit_parameters, minimise
from echolens.steps.reconstruct.trajectory.objective import Levels, Objective
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.scales import Scales
from echolens.steps.reconstruct.trajectory.step import Diverged
from echolens.steps.reconstruct.trajectory.tightening import (
    SIGNIFICANT,
    STAGE_STEPS,
    hopeless,
    integrable,
    stage,
    tighten,
)

LOOSE = 0.5  # the first q, as a part of a state's usual change in one sample
LOOSEST = 100.0  # q over σ: beyond it the samples are simply interpolated
MARGIN, MARGIN_A_SAMPLE = 20.0, 0.02  # in deviance


def loosest(problem: Problem, scheme: Scheme, point: Point) -> Objective:
    """The first objective: noise as the samples alone suggest it, and equations that hardly bind."""
    scales = Scales.of(problem, scheme, point)
    outliers = np.isnan(problem.cleaned) & np.isfinite(problem.grid.z)
    level = np.array([noise.first_look(*sensor) for sensor in zip(problem.cleaned.T, scales.sensors, strict=True)])
    level = np.maximum(np.where(np.isnan(problem.noise), level, problem.noise), LEAST_NOISE * scales.sensors)
    relative = scales.relative_noise(level)
    looseness = min(LOOSE / scales.memory * max(1, 10 * relative), LOOSEST * relative)
    return Objective(problem, scales, scheme, Levels(level, np.zeros(len(level)), looseness * scales.states, outliers))


def from_parameters(objective: Objective, point: Point) -> Fit:
    """For a start whose hidden states are arbitrary: first find them with the parameters held."""
    if objective.problem.unknowns:
        point = minimise(integrable(objective, point), point, frozen=True).point
        objective = objective.resized(point)
    return _descend(objective, point)


def from_states(objective: Objective, point: Point) -> Fit:
    """For a start whose states are roughly right: first find the parameters with the states held."""
    objective = integrable(objective.resized(point), point)
    return _descend(objective, fit_parameters(objective, point))


def from_opening(objective: Objective, point: Point) -> Fit:
    """For a start whose parameters and integrator already explain the opening of the record exactly."""
    if objective.problem.unknowns:
        point = minimise(objective, point, frozen=True).point
    return tighten(stage(objective, point, brisk=True), brisk=True)


def _descend(objective: Objective, point: Point) -> Fit:
    fit = tighten(stage(objective, point))
    if objective.problem.driven:
        held = _under(replace(fit.objective.scheme, hold=True), fit)
        fit = min(fit, tighten(held) if held else fit, key=lambda fit: fit.deviance)
    if fit.objective.scheme.method == "rk4" and not flawless(fit):
        coarse = [replace(fit.objective.scheme, substeps=1, literal=True)] if fit.objective.scheme.substeps > 1 else []
        for scheme in coarse + [Scheme("euler")] * objective.problem.any_integrator:
            if (rival := _under(scheme, fit)) and _clearly_better(rival := tighten(rival, patient=True), fit):
                return rival
    return fit


def _under(scheme: Scheme, fit: Fit) -> Fit | None:
    """The same stage under another scheme, if that does about as well or better."""
    with suppress(Diverged):
        objective = integrable(replace(fit.objective, scheme=scheme), fit.point)
        rival = scored(minimise(objective, fit.point, reach=np.inf))  # one step shows what the rest could gain
        if not (rival.settled or hopeless(rival, fit)):
            rival = stage(objective, fit.point, STAGE_STEPS)
        if rival.deviance < fit.deviance + SIGNIFICANT:
            return rival
    return None


def _clearly_better(rival: Fit, fit: Fit) -> bool:
    """A crude step can mimic real model error, as Euler's does by shifting a velocity, so it must win clearly."""
    if flawless(rival):
        return rival.deviance < fit.deviance - MARGIN
    problem, lasting = rival.objective.problem, rival.objective.levels.memory.max() >= noise.MOST_MEMORY
    if lasting or Misfit.of(rival).typical[: len(problem.system.states)].max() > MISLEADING:
        return False
    return rival.deviance < tighten(fit, patient=True).deviance - MARGIN - MARGIN_A_SAMPLE * problem.freedom
