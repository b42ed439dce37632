"""The pull on the parameters that comes from integrating the states out.

J alone favours parameters under which model error buys the most, such as too little damping for an oscillator
that noise keeps going. The evidence adds log det of the normal matrix, and this is that term's slope.
"""

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.problem import Point
from echolens.steps.reconstruct.trajectory.step import Step, factorise

NUDGE = 0.01  # in sizes: the longest difference taken
UNDETERMINED = 0.5  # in sizes: along such an axis nothing would balance the pull
LONGEST_PULL = 2.0  # in sizes


def tilt(posterior: Posterior) -> Floats:
    """The slope along each unknown, from differences along the posterior's axes."""
    sizes = posterior.step.objective.scales.parameters
    variances, axes = np.linalg.eigh(posterior.parameters / np.outer(sizes, sizes))
    kept = (variances > 0) & (variances < UNDETERMINED**2)
    deviations, axes = np.sqrt(variances[kept]), axes[:, kept]
    steepest = 2 * LONGEST_PULL / deviations
    slopes = np.clip(rises(posterior.step, sizes * (axes * deviations).T), -steepest, steepest)
    return np.asarray(axes @ (slopes / deviations) / sizes)


def rises(step: Step, changes: Floats) -> Floats:
    """How much log det rises with each row of `changes` to the unknowns, the states following."""
    objective = step.objective

    def log_determinant(change: Floats) -> float:
        states = step.point.states - step.response @ change
        jacobian = objective.linearise(Point(states, objective.problem.changed(step.point.values, change)))
        return factorise(objective, jacobian).log_determinant if jacobian.finite else np.nan

    here = log_determinant(np.zeros(changes.shape[1]))
    parts = np.minimum(1, NUDGE / np.abs(changes / objective.scales.parameters).max(axis=1))
    return np.nan_to_num(
        [(log_determinant(part * change) - here) / part for part, change in zip(parts, changes, strict=True)]
    )
