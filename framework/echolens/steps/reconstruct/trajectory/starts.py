"""First trajectories for the search. The flat one is nearly always enough."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from echolens.dynamics.integrators import Scheme
from echolens.formulas.unknowns import numbers
from echolens.steps.reconstruct.trajectory.accuracy import stable
from echolens.steps.reconstruct.trajectory.faults import first_fault
from echolens.steps.reconstruct.trajectory.grid import bridged
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.stacks import layout

FLAT_LEVELS = (0.0, 0.5, 5.0)
MOST_SWAPS = 10


def flat(problem: Problem, hidden: float = 0.0) -> Point:
    """Measured states at their samples. The others stay at their `initial` value, or else at `hidden`."""
    grid, given = problem.grid, numbers(problem.system.options.initial)
    states = np.empty((len(grid), len(problem.system.states)), order=layout(len(problem.system.states)))
    states[:] = [given.get(name, hidden) for name in problem.system.states]
    for name, z in zip(problem.sensors, problem.cleaned.T, strict=True):
        if name in problem.system.states:
            for run in grid.runs:
                samples = bridged(grid.t[run], z[run])
                states[run, list(problem.system.states).index(name)] = np.nan_to_num(
                    samples, nan=given.get(name, hidden)
                )
    return Point(states, problem.guess)


def shifted(objective: Objective, point: Point) -> Iterator[Point]:
    """`point` with its hidden states elsewhere: zero may be an upright arm, or a symmetry's fixed point."""
    problem = objective.problem
    unknown = problem.hidden & np.isnan(problem.initial)
    if (turned := unknown & problem.turning).any():
        yield replace(point, states=point.states + np.pi * turned)
    if unknown.any():
        yield replace(point, states=point.states + objective.scales.expected * unknown)


def swapped(problem: Problem, point: Point) -> Iterator[Point]:
    """`point` with two unknowns exchanged: a chain of two rates often fits as well in either order."""
    low, high = problem.bounds
    for pair in list(combinations(problem.free, 2))[:MOST_SWAPS]:
        values = point.values.copy()
        values[list(pair)] = values[list(reversed(pair))]
        if ((low < values[list(problem.free)]) & (values[list(problem.free)] < high)).all():
            yield replace(point, values=values)


def usable(problem: Problem, scheme: Scheme) -> tuple[Point, Scheme] | None:
    """A flat start at which the equations can be followed, and how. Zero is often a pole, as of 1/x or log x."""
    stiff = []
    for point in (flat(problem, hidden) for hidden in FLAT_LEVELS):
        if np.isfinite(problem.predict(point)).all():
            if not all(np.isfinite(part).all() for part in problem.flow_at_probes(scheme, point)):
                stiff.append(point)
            elif found := stable(problem, scheme, point):
                return point, found
    for point in stiff:  # these take the implicit method to tell from a fault, so they wait until last
        if not first_fault(problem, point) and (found := stable(problem, scheme, point)):
            return point, found
    return None
