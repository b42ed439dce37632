"""Enough substeps, and a stiff method where needed, to keep the integrator's error below the model's."""

from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.integrators import Scheme
from echolens.steps.reconstruct.trajectory.problem import Point, Problem

MOST_SUBSTEPS = {"rk4": 256, "radau": 16}
IMPLICIT_COST = 40  # one of its steps, in explicit ones
ROUGH = 1e-3
LOST = 0.03  # in sizes: an integrator that errs this much on most links is not following the equations


def accurate(problem: Problem, scheme: Scheme, point: Point, tolerance: Floats | float, sizes: Floats) -> Scheme | None:
    """`scheme`, with the fewest substeps that err by less than `tolerance` times each state's size."""
    if scheme.literal or scheme.method == "euler":
        return scheme
    found = [_refined(problem, replace(scheme, substeps=max(scheme.substeps // 2, 1)), point, tolerance, sizes)]
    if problem.any_integrator and scheme.method == "rk4" and (not found[0] or cost(found[0]) > IMPLICIT_COST):
        found.append(_refined(problem, replace(scheme, method="radau", substeps=1), point, tolerance, sizes))
    return min(filter(None, found), key=cost, default=None)


def stable(problem: Problem, scheme: Scheme, point: Point) -> Scheme | None:
    """A scheme good enough to take the states' sizes from."""
    return accurate(problem, scheme, point, ROUGH, ROUGH * np.abs(point.states).max(axis=0) + np.finfo(float).tiny)


def cost(scheme: Scheme) -> int:
    """The work of one link, in explicit steps."""
    return scheme.substeps * (IMPLICIT_COST if scheme.method == "radau" else 1)


def _refined(problem: Problem, scheme: Scheme, point: Point, tolerance: Floats | float, sizes: Floats) -> Scheme | None:
    starts = point.states[problem.probes - 1]

    def ends(scheme: Scheme) -> Floats:
        return problem.flow_at_probes(scheme, point).value

    coarse = ends(scheme)
    while True:
        finer = replace(scheme, substeps=2 * scheme.substeps)
        fine = ends(finer)
        errors = np.abs(fine - coarse) / np.maximum(sizes, np.sqrt(np.mean((fine - starts) ** 2, axis=0)))
        # The allowance grows with the cost, or a kink in the equations would take every substep there is.
        if (np.sqrt(np.mean(errors**2, axis=0)) <= tolerance * scheme.substeps).all():
            return scheme
        if finer.substeps >= MOST_SUBSTEPS[scheme.method]:
            return finer if np.isfinite(fine).all() and np.median(errors.max(axis=1)) < LOST else None
        scheme, coarse = finer, fine
