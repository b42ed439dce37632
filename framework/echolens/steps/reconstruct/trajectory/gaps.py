"""Gaps too long to solve across. In a chaotic system many paths join the two sides, and the solve would pick one.

So the record is cut there, and the gap is filled by forecasts from its near side.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.evidence import Fit
from echolens.steps.reconstruct.trajectory.intervals import Deviations
from echolens.steps.reconstruct.trajectory.problem import Problem
from echolens.steps.reconstruct.trajectory.scales import correlation_time

LONG = 8  # in correlation times: a gap this long is cut, if the stretches beside it are as long
FEWEST_NODES = 30
FORECASTS = 64


def solvable(problem: Problem) -> NDArray[np.bool_]:
    """The nodes outside long gaps."""
    kept, seen = np.ones(len(problem.grid), bool), np.isfinite(problem.grid.z).sum(axis=1) > 0
    if seen.all():
        return kept
    long = max(LONG * correlation_time(problem.cleaned[seen]), FEWEST_NODES)
    for run in problem.grid.runs:
        nodes, start = np.append(run.start + np.flatnonzero(seen[run]), run.stop), run.start
        for gap in np.flatnonzero(np.diff(nodes) > long):
            last, resumed = nodes[gap], nodes[gap + 1]
            if seen[start:last].sum() > long and (resumed == run.stop or seen[resumed : run.stop].sum() > long):
                kept[last + 1 : resumed], start = False, resumed
    return kept


def cut(problem: Problem, kept: NDArray[np.bool_]) -> Problem:
    if kept.all():
        return problem
    return replace(problem, grid=replace(problem.grid, first=problem.grid.first | ~np.roll(kept, 1))[kept])


def filled(whole: Problem, kept: NDArray[np.bool_], fit: Fit, deviations: Deviations) -> tuple[Floats, Floats]:
    """The states and their standard deviations at every node of `whole`."""
    if kept.all():
        return fit.point.states, deviations.states
    objective, rng = fit.objective, np.random.default_rng(0)
    scales, size = objective.scales, len(objective.scales.states)
    states, sd = np.empty((2, len(kept), size))
    states[kept], sd[kept] = fit.point.states, deviations.states
    position = np.cumsum(kept) - 1
    edges = np.flatnonzero(np.diff(kept, append=True))
    for last, end in edges.reshape(-1, 2):
        covariance = deviations.covariance(position[last])
        draws = rng.multivariate_normal(np.zeros(len(covariance)), covariance, FORECASTS // 2, "ignore", method="eigh")
        draws = np.vstack([draws, -draws])
        values = np.array([whole.changed(fit.point.values, draw[size:]) for draw in draws])
        paths = whole.run_freely(objective.scheme, slice(last, end + 1), states[last] + draws[:, :size], values)[:, 1:]
        drift = np.sqrt(np.arange(1, end - last + 1)) * (objective.levels.model_error / scales.states).max()
        spread = np.hypot(paths.std(axis=0), np.outer(np.minimum(drift, 1), scales.states))
        known = spread < scales.extent  # forecasts that run away say less than the record's own mean
        states[last + 1 : end + 1] = np.where(known, paths.mean(axis=0), scales.centre)
        sd[last + 1 : end + 1] = np.where(known, spread, scales.extent)
    return states, sd
