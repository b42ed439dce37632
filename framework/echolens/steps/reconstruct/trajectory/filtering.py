"""A first trajectory from a bank of extended Kalman filters, each with another guess at the start.

A filter that has locked on follows the record through turns where a flat start picks the wrong branch.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.progress import track
from echolens.steps.reconstruct.trajectory.evidence import Fit
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import SHORTEST_CHUNK, Point
from echolens.steps.reconstruct.trajectory.step import Diverged
from echolens.steps.reconstruct.trajectory.tangents import Tangent

FILTERS = SHORTEST_CHUNK
SPREAD = 0.25  # of each unknown, in its size
MODEL_ERRORS = (1e-3, 0.1)  # over a correlation time, in sizes: the filters span this range
NEARBY = 0.05  # of the usual scatter, for filters that start from a solved state
SURPRISE = 25.0  # the most that one sample counts against a filter, in deviance


def filtered(objective: Objective, around: Point, rng: np.random.Generator) -> Point:
    """The whole record by the filter that predicts it best."""
    return _follow(objective, around, objective.problem.grid.runs, 1.0, rng)


def mended(fit: Fit, troubled: NDArray[np.bool_], rng: np.random.Generator) -> Point:
    """`fit`, with its `troubled` stretches redone by filters that set out from where it is still right."""
    first = fit.objective.problem.grid.first
    opening = troubled & (first | ~np.roll(troubled, 1))
    closing = troubled & np.roll(first | ~troubled, -1)
    stretches = [slice(*ends) for ends in zip(np.flatnonzero(opening), np.flatnonzero(closing) + 1, strict=True)]
    return replace(_follow(fit.objective, fit.point, stretches, NEARBY, rng), values=fit.point.values)


def _follow(
    objective: Objective, around: Point, stretches: list[slice], scatter: float, rng: np.random.Generator
) -> Point:
    problem, scales = objective.problem, objective.scales
    size, free = len(scales.states), list(problem.free)
    wander = np.geomspace(*MODEL_ERRORS, FILTERS)[:, None] ** 2 / scales.memory
    wander = (wander * np.append(scales.states**2, np.zeros(len(free))))[:, :, None] * np.eye(size + len(free))
    values, states = np.tile(around.values, (FILTERS, 1)), around.states.copy()
    for stretch in stretches:
        sizes = np.append(
            (1 if problem.grid.first[stretch.start] else scatter) * scales.states, scatter * SPREAD * scales.parameters
        )
        draws = rng.standard_normal((FILTERS, len(sizes))) * sizes
        draws[:, :size] *= problem.hidden & np.isnan(problem.initial)
        mean = np.append(states[stretch.start], values[0, free]) + draws
        covariance = np.tile(np.diag(sizes**2) / 4, (FILTERS, 1, 1))
        paths, deviance = np.empty((stretch.stop - stretch.start, FILTERS, size)), np.zeros(FILTERS)
        for node in track(range(stretch.start, stretch.stop), "Following the record with filters"):
            nodes = np.full(FILTERS, node)
            values[:, free] = mean[:, size:] = np.clip(mean[:, size:], *problem.bounds)
            if node > stretch.start:
                flow = problem.flow(objective.scheme, nodes, mean[:, :size], values)
                mean[:, :size], slopes = flow.value, np.ascontiguousarray(flow.slopes)
                covariance[:, :size] = slopes @ covariance
                covariance[:, :, :size] = covariance @ slopes.mT
                covariance += wander * problem.grid.stretch[node] ** 2
            deviance += _update(objective, node, mean, covariance, problem.readings(nodes, mean[:, :size], values))
            paths[node - stretch.start] = mean[:, :size]
        if not np.isfinite(deviance).any():
            raise Diverged
        best = np.nanargmin(deviance)
        states[stretch], values[:] = paths[:, best], values[best]
    return Point(states, values[0])


def _update(objective: Objective, node: int, mean: Floats, covariance: Floats, readings: Tangent) -> Floats:
    """Take in one node's samples, one at a time and in place. Returns each filter's deviance for them."""
    prior, deviance = mean.copy(), np.zeros(len(mean))
    errors, every_slope = objective.problem.grid.z[node] - readings.value, readings.slopes
    for sensor in np.flatnonzero(objective.seen[node]):
        slopes, level = every_slope[:, sensor], objective.levels.noise[sensor]
        error = errors[:, sensor] - np.vecdot(slopes, mean - prior)
        shared = np.matvec(covariance, slopes)
        variance = np.vecdot(slopes, shared) + level**2
        gain = shared / variance[:, None]
        mean += gain * error[:, None]
        covariance -= gain[:, :, None] * shared[:, None, :]
        deviance += np.minimum(error**2 / variance, SURPRISE) + np.log(variance)
    covariance[:] = (covariance + covariance.mT) / 2
    return deviance
