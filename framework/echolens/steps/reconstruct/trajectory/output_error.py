"""A fit that reproduces a driven record from its inputs alone, for equations that are plainly incomplete.

The evidence rewards predicting the next sample. With a large model error, the parameters that do so can be
useless in a simulation, which is what such a model is for.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from echolens.steps.reconstruct.trajectory.descent import loosest
from echolens.steps.reconstruct.trajectory.evidence import Fit, least_model_error, scored
from echolens.steps.reconstruct.trajectory.misfit import MISLEADING, Misfit
from echolens.steps.reconstruct.trajectory.newton import minimise
from echolens.steps.reconstruct.trajectory.problem import Point
from echolens.steps.reconstruct.trajectory.step import Diverged

USEFUL = 0.3  # in sizes: the largest error at which a simulation still follows the record
CLEARLY = 0.9  # of the other fit's error
STEPS, GAIN = 150, 0.01


def simulating(fit: Fit) -> Fit | None:
    """The best fit under exact equations, where `fit` has a large model error and simulates clearly worse."""
    problem, scales = fit.objective.problem, fit.objective.scales
    if not (problem.driven and problem.unknowns) or (fit.settled and Misfit.of(fit).typical.max() < MISLEADING):
        return None
    found, least = None, min(USEFUL, CLEARLY * _error(fit, problem.solution(fit.objective.scheme, fit.point)))
    schemes = [replace(fit.objective.scheme, hold=hold) for hold in (True, False)]
    for scheme, values in product(schemes, (problem.guess, fit.point.values)):
        start = problem.solution(scheme, replace(fit.point, values=values))
        if np.isfinite(start.states).all():
            objective = loosest(problem, scheme, start).resized(start)
            levels = replace(objective.levels, noise=USEFUL * scales.sensors)
            objective = replace(objective, levels=replace(levels, model_error=least_model_error(objective, levels)))
            with suppress(Diverged):
                shot = scored(minimise(objective, start, STEPS, GAIN, shooting=True))
                if (error := _error(shot, shot.point)) < least:
                    found, least = replace(shot, objective=shot.objective.resized(shot.point)), error
    return found


def _error(fit: Fit, point: Point) -> float:
    problem = fit.objective.problem
    errors = ((problem.predict(point) - problem.grid.z) / fit.objective.scales.sensors)[fit.objective.seen]
    return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf))
