"""One Gauss-Newton step on J: a banded factor for the states, and a Schur complement for the parameters."""

from dataclasses import dataclass

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.banded import Cholesky, banded
from echolens.steps.reconstruct.trajectory.jacobian import Jacobian
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.stacks import layout

PARAMETER_PRIOR = 100.0  # in sizes: keeps a parameter that the data leave free from making the matrix singular
TOWARDS_BOUND = 0.9  # a step covers at most this much of the way, since a bound is often a pole
RIDGES = (0.0, 1e-15, 1e-13, 1e-10, 1e-5)  # relative; tried in turn when rounding breaks the factor


class Diverged(ArithmeticError):
    """The equations give NaN or overflow at the given point."""


@dataclass(frozen=True)
class Step:
    """The minimum of J linearised about a point, and the Gaussian posterior around it."""

    objective: Objective
    jacobian: Jacobian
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


def solve(objective: Objective, point: Point, jacobian: Jacobian, damping: float = 0, frozen: bool = False) -> Step:
    """With `frozen`, the parameters stay as they are."""
    problem, scales = objective.problem, objective.scales
    pull = damping / scales.relative_noise(objective.levels.noise) ** 2
    cholesky = factorise(objective, jacobian, pull)
    solved = np.asarray(cholesky.solve(jacobian.pull(jacobian.columns)), order=layout(jacobian.size))
    # Forming the Schur complement from these, and not by subtraction, keeps it accurate when q is tiny.
    projected = jacobian.remainder(jacobian.columns, solved)
    schur = gram(projected) + (pull * gram(solved / scales.states[:, None]) if pull else 0)
    information = schur[:-1, :-1] + np.diag((PARAMETER_PRIOR**-2 + pull * len(solved)) / scales.parameters**2)
    change = np.zeros(len(problem.free))
    if not frozen:
        change = within_bounds(problem, point, information, schur[:-1, -1] + objective.tilt / 2)

    fall, residuals = _combined(solved, change), _combined(projected, change)
    after = Point(point.states - fall, problem.changed(point.values, change))
    reach = np.maximum(fall.max(axis=0), -fall.min(axis=0))
    return Step(
        objective,
        jacobian,
        cholesky,
        response=solved[..., :-1],
        projected=projected[..., :-1],
        information=information,
        origin=point,
        point=after,
        residuals=residuals,
        length=float(np.append(reach / scales.states, np.abs(change / scales.parameters)).max()),
        gain=objective.cost(point, jacobian.residuals) - objective.cost(after, residuals),
    )


def factorise(objective: Objective, jacobian: Jacobian, pull: float = 0) -> Cholesky:
    """The states' part of JᵀJ, damped by `pull`."""
    for ridge in RIDGES:
        band = banded(len(jacobian.columns), jacobian.size, jacobian.blocks)
        if pull or ridge:
            band[:, :, 0] = band[:, :, 0] * (1 + ridge) + pull / objective.scales.states**2
        if cholesky := Cholesky.of(band):
            return cholesky
    raise Diverged


def gram(columns: Floats) -> Floats:
    """The products of `columns` with each other, summed over nodes and rows."""
    flat = columns.reshape(-1, columns.shape[2], order="A")
    return flat.T @ flat


def within_bounds(problem: Problem, point: Point, information: Floats, gradient: Floats) -> Floats:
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


def _combined(columns: Floats, change: Floats) -> Floats:
    """The last column, plus the others times `change`."""
    return np.einsum("kic,c->ki", columns, np.append(change, 1)) if len(change) else columns[..., 0]
