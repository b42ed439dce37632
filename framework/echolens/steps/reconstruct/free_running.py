"""The fitted equations on a new recording, driven by its inputs alone."""

from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.precision import float64
from echolens.recording import Recording
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.search import search
from echolens.threads import one_blas_thread

OPENING = 50  # samples that the start is taken from


@float64
def free_run(fit: Reconstruction, recording: Recording) -> dict[str, Floats]:
    """What each sensor of `recording` should read. Only its opening samples are looked at."""
    fit.system.check_signals(list(recording.measured), list(recording.inputs))
    values, unknown = np.array(list(fit.values.values())), np.full(len(fit.system.states), np.nan)
    problem = replace(Problem.of([recording], fit.system), unknowns=(), guess=values, initial=unknown)
    grid = problem.grid
    opening = replace(problem, grid=grid[: np.flatnonzero(grid.sampled)[:OPENING][-1] + 1])
    with one_blas_thread(), np.errstate(all="ignore"):
        start = search(opening, fit.scheme, seed=0)[0].point.states[:1]
        [states] = problem.run_freely(fit.scheme, slice(None), start, values[None])
    readings = problem.predict(Point(states, values))[grid.sampled]
    return dict(zip(problem.sensors, readings.T, strict=True))
