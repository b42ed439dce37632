"""A first trajectory from a bank of extended Kalman filters, each with another guess at the start.

A filter that has locked on follows the record through turns where a flat start picks the wrong branch.
"""

import numpy as np

from echolens.arrays import Floats
from echolens.progress import track
from echolens.reconstruction.trajectory.newton import Diverged
from echolens.reconstruction.trajectory.objective import Objective
from echolens.reconstruction.trajectory.problem import SHORTEST_CHUNK, Point

FILTERS = SHORTEST_CHUNK
SPREAD = 0.25  # of each unknown, in its size
MODEL_ERRORS = (1e-3, 0.1)  # over a correlation time, in sizes: the filters span this range
SURPRISE = 25.0  # the most that one sample counts against a filter, in deviance


def filtered(objective: Objective, around: Point, rng: np.random.Generator) -> Point:
    """The path of the filter that predicts the samples best."""
    problem, scales = objective.problem, objective.scales
    size, free = len(scales.states), list(problem.free)
    sizes = np.concatenate([scales.states, SPREAD * scales.parameters])
    wander = np.geomspace(*MODEL_ERRORS, FILTERS)[:, None] ** 2 / scales.memory
    wander = (wander * np.append(scales.states**2, np.zeros(len(free))))[:, :, None] * np.eye(len(sizes))
    values = np.tile(around.values, (FILTERS, 1))
    states = np.empty_like(around.states)
    for run in problem.grid.runs:
        draws = rng.standard_normal((FILTERS, len(sizes))) * sizes
        draws[:, :size] *= problem.hidden & np.isnan(problem.initial)
        mean = np.append(around.states[run.start], values[0, free]) + draws
        covariance = np.tile(np.diag(sizes**2) / 4, (FILTERS, 1, 1))
        paths, deviance = np.empty((run.stop - run.start, FILTERS, size)), np.zeros(FILTERS)
        for node in track(range(run.start, run.stop), "Following the record with filters"):
            nodes = np.full(FILTERS, node)
            values[:, free] = mean[:, size:] = np.clip(mean[:, size:], *problem.bounds)
            if node > run.start:
                flow = np.asarray(problem.flow(objective.scheme, nodes, mean[:, :size], values))
                mean[:, :size] = flow[..., -1]
                covariance[:, :size] = flow[..., :-1] @ covariance
                covariance[:, :, :size] = covariance @ flow[..., :-1].mT
                covariance += wander * problem.grid.stretch[node] ** 2
            if (seen := objective.seen[node]).any():
                readings = np.asarray(problem.readings(nodes, mean[:, :size], values))[:, seen]
                deviance += _update(
                    mean, covariance, readings, problem.grid.z[node, seen], objective.levels.noise[seen]
                )
            paths[node - run.start] = mean[:, :size]
        if not np.isfinite(deviance).any():
            raise Diverged
        best = np.nanargmin(deviance)
        states[run], values[:] = paths[:, best], values[best]
    return Point(states, values[0])


def _update(mean: Floats, covariance: Floats, readings: Floats, z: Floats, noise: Floats) -> Floats:
    """Take in one node's samples, one at a time and in place. Returns each filter's deviance for them."""
    prior, deviance = mean.copy(), np.zeros(len(mean))
    for reading, sample, level in zip(readings.swapaxes(0, 1), z, noise, strict=True):
        slopes = reading[:, :-1]
        error = sample - reading[:, -1] - np.vecdot(slopes, mean - prior)
        shared = np.matvec(covariance, slopes)
        variance = np.vecdot(slopes, shared) + level**2
        gain = shared / variance[:, None]
        mean += gain * error[:, None]
        covariance -= gain[:, :, None] * shared[:, None, :]
        deviance += np.minimum(error**2 / variance, SURPRISE) + np.log(variance)
    covariance[:] = (covariance + covariance.mT) / 2
    return deviance
