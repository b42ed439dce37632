"""Levenberg-Marquardt on J."""

from dataclasses import replace

import numpy as np

from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import Point
from echolens.steps.reconstruct.trajectory.step import Diverged, Step, gram, solve, within_bounds

SMALL_STEP = 0.1  # in sizes: within it the equations are close to linear
LEAST_DAMPING, FIRST_DAMPING, MOST_DAMPING = 1e-6, 1e-3, 1e8  # relative to the weight of a sample
STEPS, REGRESSIONS = 30, 3
UPHILL_STEPS = 2  # a good step along stiff, curved equations can raise J until the next one mends it


def minimise(
    objective: Objective,
    point: Point,
    steps: int = STEPS,
    gain: float = np.inf,
    reach: float = SMALL_STEP,
    frozen: bool = False,
    shooting: bool = False,
) -> Step:
    """Descend until a step is shorter than `reach` and would gain less than `gain`.

    With `frozen`, the parameters stay as they are. With `shooting`, each trial is made to obey the equations.
    """
    best, least, damping, uphill = point, np.inf, 0.0, 0
    for _ in range(steps):
        jacobian = objective.linearise(point)
        cost = objective.cost(point, jacobian.residuals) if jacobian.finite else np.inf
        if cost < least:
            best, least, uphill = point, cost, 0
            damping = damping / 10 if damping > LEAST_DAMPING else 0.0
        elif cost < np.inf and uphill < UPHILL_STEPS and not (damping or shooting):
            uphill += 1
        elif least == np.inf or damping > MOST_DAMPING:
            break
        else:
            point, jacobian = best, objective.linearise(best)
            damping, uphill = (30 * damping or FIRST_DAMPING), UPHILL_STEPS
        step = solve(objective, point, jacobian, damping, frozen)
        if not damping and step.length < reach and step.gain < gain:
            return step
        point = objective.problem.solution(objective.scheme, step.point) if shooting else step.point
        del step, jacobian
    if least == np.inf:
        raise Diverged
    jacobian = objective.linearise(best)
    return replace(solve(objective, best, jacobian, frozen=frozen), point=best, residuals=jacobian.residuals)


def fit_parameters(objective: Objective, point: Point) -> Point:
    """The parameters that best explain the states of `point` as they are."""
    problem = objective.problem
    for _ in range(REGRESSIONS if problem.free else 0):
        if not np.isfinite(products := gram(objective.linearise(point).columns)).all():
            raise Diverged
        information = products[:-1, :-1] + np.diag(objective.scales.parameters**-2)
        change = within_bounds(problem, point, information, products[:-1, -1])
        point = Point(point.states, problem.changed(point.values, change))
    return point
