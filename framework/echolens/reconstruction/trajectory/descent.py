"""From one first trajectory to the fit that it leads to, the choice of integrator included."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.dynamics.integrators import Scheme
from echolens.reconstruction.trajectory import noise
from echolens.reconstruction.trajectory.evidence import LEAST_NOISE, Fit, relearned, scored
from echolens.reconstruction.trajectory.misfit import MISLEADING, Misfit
from echolens.reconstruction.trajectory.newton import Diverged, fit_parameters, minimise
from echolens.reconstruction.trajectory.objective import Levels, Objective
from echolens.reconstruction.trajectory.problem import Point, Problem
from echolens.reconstruction.trajectory.scales import Scales
from echolens.reconstruction.trajectory.tightening import SIGNIFICANT, STEPS, exact, integrable, tighten

LOOSE = 0.5  # the first q, as a part of a state's usual change in one sample
LOOSEST = 100.0  # q over σ: beyond it the samples are simply interpolated
# Euler's map can mimic real model error by shifting a velocity half a sample, so it must win clearly.
EULER_MARGIN, EULER_MARGIN_A_SAMPLE = 20.0, 0.02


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
    objective = integrable(objective, point)
    point = minimise(objective, point, STEPS, gain=None, frozen=True).point
    return _with_best_scheme(tighten(objective.resized(point), point))


def from_states(objective: Objective, point: Point) -> Fit:
    """For a start whose states are roughly right: first find the parameters with the states held."""
    objective = integrable(objective.resized(point), point)
    return _with_best_scheme(tighten(objective, fit_parameters(objective, point)))


def as_coloured_noise(fit: Fit) -> Fit:
    """The fit that results if what looks like model error in `fit` is the sensors' noise instead."""
    return tighten(relearned(fit), fit.point, patient=True)


def _with_best_scheme(fit: Fit) -> Fit:
    for scheme in _rival_schemes(fit):
        objective = replace(fit.objective, scheme=scheme)
        with suppress(Diverged):
            if scored(minimise(objective, fit.point, STEPS // 3, gain=None)).deviance < fit.deviance + SIGNIFICANT:
                rival = tighten(objective, fit.point, patient=True)
                if rival.deviance < fit.deviance - _margin(rival):
                    fit = rival
    return fit


def _rival_schemes(fit: Fit) -> Iterator[Scheme]:
    objective = fit.objective
    if objective.problem.driven:
        yield replace(objective.scheme, hold=True)
    if objective.problem.any_integrator and objective.scheme.method == "rk4" and not flawless(fit):
        yield Scheme("euler")


def _margin(rival: Fit) -> float:
    if rival.objective.scheme.method != "euler":
        return 0.0
    if flawless(rival):
        return EULER_MARGIN
    if Misfit.of(rival).typical[: len(rival.objective.scales.states)].max() > MISLEADING:
        return np.inf
    return EULER_MARGIN + EULER_MARGIN_A_SAMPLE * rival.objective.problem.freedom


def flawless(fit: Fit) -> bool:
    """Whether the equations hold exactly and leave only white noise."""
    return exact(fit.objective) and not fit.objective.levels.memory.any()
