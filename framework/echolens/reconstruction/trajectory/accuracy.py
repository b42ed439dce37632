"""Enough substeps, and a stiff method where needed, to keep the integrator's error below the model's."""

from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.integrators import Scheme
from echolens.reconstruction.trajectory.problem import Point, Problem

MOST_SUBSTEPS = {"rk4": 256, "radau": 16}
STIFF_SUBSTEPS = 32  # past this the implicit method is tried
IMPLICIT_COST = 40  # one of its steps, in explicit ones


def accurate(problem: Problem, scheme: Scheme, point: Point, tolerance: Floats) -> Scheme:
    """`scheme`, with the fewest substeps that err by less than `tolerance` in each state."""
    if scheme.method == "euler":  # not an approximation: it stands for data made by that very map
        return scheme
    scheme, finite = _refined(problem, replace(scheme, substeps=max(scheme.substeps // 2, 1)), point, tolerance)
    if problem.any_integrator and scheme.method == "rk4" and scheme.substeps > STIFF_SUBSTEPS:
        implicit, works = _refined(problem, replace(scheme, method="radau", substeps=1), point, tolerance)
        if works and (not finite or cost(implicit) <= cost(scheme)):
            return implicit
    return scheme


def cost(scheme: Scheme) -> int:
    """The work of one link, in explicit steps."""
    return scheme.substeps * (IMPLICIT_COST if scheme.method == "radau" else 1)


def _refined(problem: Problem, scheme: Scheme, point: Point, tolerance: Floats) -> tuple[Scheme, bool]:
    links = problem.probes()

    def ends(scheme: Scheme) -> Floats:
        return np.asarray(problem.flow(scheme, links, point.states[links - 1], point.values))[..., -1]

    coarse = ends(scheme)
    while scheme.substeps < MOST_SUBSTEPS[scheme.method]:
        finer = replace(scheme, substeps=2 * scheme.substeps)
        fine = ends(finer)
        # The allowance grows with the cost, or a kink in the equations would take every substep there is.
        if (np.sqrt(np.mean((fine - coarse) ** 2, axis=0)) <= tolerance * scheme.substeps).all():
            break
        scheme, coarse = finer, fine
    return scheme, bool(np.isfinite(coarse).all())
