"""A first trajectory from a reservoir that has learned the system on simulations of it."""

from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.recording import Recording
from echolens.registry import Recipe
from echolens.steps.reconstruct.trajectory.grid import bridged
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.step import Diverged

DRAWN, KEPT = 96, 16  # simulations; those most like the recording are kept
LENGTH = 40  # in correlation times
SHORTEST, LONGEST = 300, 1500  # in samples
SPREAD = 0.25  # of the logarithm of each unknown
ESCAPED = 100.0  # in sizes
UNITS = 300


def rehearsed(objective: Objective, around: Point, rng: np.random.Generator) -> Point:
    """What the reservoir makes of the recording, after simulations near `around`."""
    from echolens.observers.fitting import FEWEST_SAMPLES, fit_observer  # Equinox loads only for a reservoir

    problem, memory = objective.problem, objective.scales.memory
    run = max(problem.grid.runs, key=lambda run: run.stop - run.start)
    run = slice(run.start, min(run.stop, run.start + int(np.clip(LENGTH * memory, SHORTEST, LONGEST))))
    simulations = _simulations(objective, around, run, rng)
    if not simulations or min(run.stop - run.start for run in problem.grid.runs) < FEWEST_SAMPLES:
        raise Diverged
    noise = objective.levels.noise
    recordings = [_recording(problem, run, z + noise * rng.standard_normal(z.shape)) for _, z in simulations]
    targets = [dict(zip(problem.system.states, point.states.T, strict=True)) for point, _ in simulations]
    settings = {
        "units": UNITS,
        "leak_rate": min(1.0, 2 / memory),
        "input_scaling": 0.5,
        "spectral_radius": 0.9,
        "bias_scaling": 1.0,
        "washout": min(
            int(2 * memory), (run.stop - run.start) // 4, min(r.stop - r.start for r in problem.grid.runs) // 4
        ),
    }
    observer = fit_observer(recordings, targets, Recipe("sparse_esn", settings), int(rng.integers(2**31)))
    states = np.empty_like(around.states)
    for run in problem.grid.runs:
        estimates = observer.apply(_recording(problem, run, problem.grid.z[run]))
        for column, name in enumerate(problem.system.states):
            states[run, column] = bridged(problem.grid.t[run], estimates[name])
    return Point(states, np.median([point.values for point, _ in simulations], axis=0))


def _simulations(
    objective: Objective, around: Point, run: slice, rng: np.random.Generator
) -> list[tuple[Point, Floats]]:
    """Solutions from scattered starts and parameters, each with what the sensors would read."""
    problem, scales = objective.problem, objective.scales
    values = np.tile(around.values, (DRAWN, 1))
    drawn = values[:, problem.free] * np.exp(SPREAD * rng.standard_normal((DRAWN, len(problem.free))))
    values[:, problem.free] = np.clip(drawn, *problem.bounds)
    starts = around.states[rng.integers(len(around.states), size=DRAWN)]
    starts += problem.hidden * scales.states * rng.uniform(0, 1, (DRAWN, 1)) * rng.standard_normal(starts.shape)
    paths = problem.run_freely(objective.scheme, run, starts, values)
    bounded = (np.abs(paths - scales.centre) < ESCAPED * scales.extent).all(axis=(1, 2))
    part = replace(problem, grid=problem.grid[run])
    points = [Point(*pair) for pair in zip(paths[bounded], values[bounded], strict=True)]
    simulations = [(point, part.predict(point)) for point in points]
    lag = max(1, min(round(scales.memory / 2), len(part.grid) // 4))
    nodes = np.arange(len(problem.grid), dtype=float)
    wanted = _character(np.column_stack([bridged(nodes, z) for z in problem.cleaned.T]), lag)
    simulations.sort(key=lambda pair: np.nansum(((_character(pair[1], lag) - wanted) / scales.sensors) ** 2))
    return simulations[:KEPT]


def _character(z: Floats, lag: int) -> Floats:
    """Each signal's level, its spread, and how far it moves in `lag` and in three times as many samples."""
    moves = [z[step:] - z[:-step] for step in (lag, 3 * lag)]
    return np.array([z.mean(axis=0), *(signal.std(axis=0) for signal in (z, *moves))])


def _recording(problem: Problem, run: slice, z: Floats) -> Recording:
    """The nodes as an even recording without gaps, the inputs among its signals."""
    t = np.arange(len(z), dtype=float)
    signals = np.hstack([z, problem.grid.u[run, -1]]).T
    return Recording(t, {f"signal {k}": np.nan_to_num(bridged(t, signal)) for k, signal in enumerate(signals)})
