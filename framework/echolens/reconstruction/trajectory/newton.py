"""Levenberg-Marquardt on J, with a Schur complement for the parameters."""

from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.reconstruction.trajectory.banded import Cholesky
from echolens.reconstruction.trajectory.normal import normal_equations
from echolens.reconstruction.trajectory.objective import Objective
from echolens.reconstruction.trajectory.problem import Chunk, Point, Problem

PARAMETER_PRIOR = 100.0  # in sizes: keeps a parameter that the data leave free from making the matrix singular
TOWARDS_BOUND = 0.9  # a step covers at most this much of the way, since a bound is often a pole
SMALL_STEP = 0.1  # in sizes: within it the equations are close to linear
LEAST_DAMPING, FIRST_DAMPING, MOST_DAMPING = 1e-6, 1e-3, 1e8  # relative to the weight of a sample
RIDGES = (0.0, 1e-15, 1e-13, 1e-10, 1e-5)  # relative; tried in turn when rounding breaks the factor
STEPS, REGRESSIONS = 30, 3
UPHILL_STEPS = 2  # a good step along stiff, curved equations can raise J until the next one mends it


class Diverged(ArithmeticError):
    """The equations give NaN or overflow at the given point."""


@dataclass(frozen=True)
class Step:
    """The minimum of J linearised about a point, and the Gaussian posterior around it."""

    objective: Objective
    rows: Floats
    cholesky: Cholesky
    """Of the states' part of the normal matrix."""
    response: Floats
    """How much each state falls, for a unit rise in each parameter."""
    projected: Floats
    """Each residual's slope along each parameter, with the states following."""
    information: Floats
    """The Schur complement: the inverse of the parameters' covariance."""
    origin: Point
    """Before the step, where the equations are known to be finite. After it they may just have left their domain."""
    point: Point

    residuals: Floats
    """Predicted after the step."""
    length: float
    """The largest change in any state or parameter, in its own size."""
    gain: float
    """How much J is predicted to fall."""


def minimise(
    objective: Objective,
    point: Point,
    steps: int = STEPS,
    gain: float = np.inf,
    frozen: bool = False,
    shooting: bool = False,
) -> Step:
    """Descend until a step is small and would gain less than `gain`.

    With `frozen`, the parameters stay as they are. With `shooting`, each trial is made to obey the equations.
    """
    best, least, damping, uphill = point, np.inf, 0.0, 0
    for _ in range(steps):
        rows = objective.linearise(point)
        cost = objective.cost(point, rows[..., -1]) if np.isfinite(rows.sum()) else np.inf
        if cost < least:
            best, least, uphill = point, cost, 0
            damping = damping / 10 if damping > LEAST_DAMPING else 0.0
        elif cost < np.inf and uphill < UPHILL_STEPS and not (damping or shooting):
            uphill += 1
        elif least == np.inf or damping > MOST_DAMPING:
            break
        else:
            point, rows = best, objective.linearise(best)
            damping, uphill = (30 * damping or FIRST_DAMPING), UPHILL_STEPS
        step = solve(objective, point, rows, damping, frozen)
        if not damping and step.length < SMALL_STEP and step.gain < gain:
            return step
        point = objective.problem.solution(objective.scheme, step.point) if shooting else step.point
        del step, rows
    if least == np.inf:
        raise Diverged
    rows = objective.linearise(best)
    return replace(solve(objective, best, rows, frozen=frozen), point=best, residuals=rows[..., -1])


def solve(objective: Objective, point: Point, rows: Floats, damping: float = 0, frozen: bool = False) -> Step:
    """One Gauss-Newton step."""
    problem, scales = objective.problem, objective.scales
    pull = damping / scales.relative_noise(objective.levels.noise) ** 2
    cholesky, border = factorise(objective, rows, pull)
    solved = cholesky.solve(border)
    # Forming the Schur complement from these, and not by subtraction, keeps it accurate when q is tiny.
    projected = remainder(problem, rows, solved, rows[..., 2 * len(scales.states) :])
    flat = projected.reshape(-1, projected.shape[2])
    schur = flat.T @ flat
    if pull:
        shifts = (solved / scales.states[:, None]).reshape(-1, solved.shape[2])
        schur += pull * shifts.T @ shifts
    information = schur[:-1, :-1] + np.diag((PARAMETER_PRIOR**-2 + pull * len(rows)) / scales.parameters**2)
    change = (
        np.zeros(len(problem.free))
        if frozen
        else _within(problem, point, information, schur[:-1, -1] + objective.tilt / 2)
    )
    moved = -_combine(solved, change)
    length = max(np.abs(moved / scales.states).max(), np.abs(change / scales.parameters).max(initial=0))
    after, residuals = (
        Point(point.states + moved, problem.changed(point.values, change)),
        _combine(projected, change),
    )
    return Step(
        objective,
        rows,
        cholesky,
        response=solved[..., :-1],
        projected=projected[..., :-1],
        information=information,
        origin=point,
        point=after,
        residuals=residuals,
        length=float(length),
        gain=objective.cost(point, rows[..., -1]) - objective.cost(after, residuals),
    )


def factorise(objective: Objective, rows: Floats, pull: float = 0) -> tuple[Cholesky, Floats]:
    """The states' part of JᵀJ, damped by `pull` and factored, and its border with the gradient last."""
    for ridge in RIDGES:
        band, border = normal_equations(objective.problem, rows)
        if pull or ridge:
            band[:, :, 0] = band[:, :, 0] * (1 + ridge) + pull / objective.scales.states**2
        if cholesky := Cholesky.of(band):
            return cholesky, border
    raise Diverged


def fit_parameters(objective: Objective, point: Point) -> Point:
    """The parameters that best explain the states of `point` as they are."""
    problem, size = objective.problem, len(objective.scales.states)
    for _ in range(REGRESSIONS if problem.free else 0):
        flat = objective.linearise(point)[..., 2 * size :].reshape(-1, len(problem.free) + 1)
        if not np.isfinite(products := flat.T @ flat).all():
            raise Diverged
        information = products[:-1, :-1] + np.diag(objective.scales.parameters**-2)
        change = _within(problem, point, information, products[:-1, -1])
        point = Point(point.states, problem.changed(point.values, change))
    return point


def remainder(problem: Problem, rows: Floats, shifts: Floats, columns: Floats) -> Floats:
    """What is left of the residual `columns` once the states are lowered by `shifts`."""
    left = np.empty(columns.shape)

    def fill(chunk: Chunk) -> None:
        span = chunk.span
        around = shifts[chunk.nodes][: span.stop - span.start + 1]
        pairs = np.concatenate([around[:-1], around[1:]], axis=1)
        np.subtract(columns[span], rows[span, :, : pairs.shape[1]] @ pairs, out=left[span])

    problem.for_each_chunk(fill)
    return left


def _within(problem: Problem, point: Point, information: Floats, gradient: Floats) -> Floats:
    """The Newton step in the parameters, kept inside their bounds."""
    if not len(gradient):
        return gradient
    room = TOWARDS_BOUND * (problem.bounds - point.values[list(problem.free)])
    unit = np.diag(information) ** -0.5
    levels, axes = np.linalg.eigh(information * np.outer(unit, unit))
    root = np.sqrt(np.maximum(levels, np.finfo(float).eps))
    target = -(axes.T @ (unit * gradient)) / root
    change = unit * (axes @ (target / root))
    if ((change < room[0]) | (change > room[1])).any():
        from scipy.optimize import lsq_linear

        change = unit * lsq_linear(root[:, None] * axes.T, target, tuple(room / unit), "bvls").x
    return np.asarray(change)


def _combine(columns: Floats, change: Floats) -> Floats:
    """The last column, plus the others times `change`."""
    if not len(change):
        return columns[..., 0]
    return np.tensordot(columns, np.append(change, 1), 1)
