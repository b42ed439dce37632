"""Enough substeps, and a stiff method where needed, to keep the integrator's error below what the data can see."""

from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Scheme
from echolens.inference.model import Model, Point
from echolens.inference.unknowns import Diverged

MOST_SUBSTEPS = {"rk4": 1024, "radau": 16}
IMPLICIT_COST = 100  # one of its steps, in explicit ones
CHEAP = 20_000  # explicit steps over a whole record: fewer take no time worth saving
LOST = 0.03  # in sizes: an integrator that errs this much on most links is not following the equations


def accurate(model: Model, point: Point, tolerance: float, sizes: Floats) -> Model:
    """`model`, with the fewest substeps that err by less than `tolerance` times each state's size."""
    scheme = model.scheme
    if scheme.literal or scheme.method == "euler":
        return model
    found = [_refined(model, replace(scheme, substeps=max(scheme.substeps // 2, 1)), point, tolerance, sizes)]
    costly = not found[0] or cost(found[0]) > max(IMPLICIT_COST, CHEAP / len(model.grid))
    if model.any_integrator and scheme.method == "rk4" and costly:
        found.append(_refined(model, replace(scheme, method="radau", substeps=1), point, tolerance, sizes))
    if not (best := min(filter(None, found), key=cost, default=None)):
        raise Diverged
    return model if best == scheme else replace(model, scheme=best)


def cost(scheme: Scheme) -> int:
    """The work of one link, in explicit steps."""
    return scheme.substeps * (IMPLICIT_COST if scheme.method == "radau" else 1)


def _refined(model: Model, scheme: Scheme, point: Point, tolerance: float, sizes: Floats) -> Scheme | None:
    grid, links = model.grid, model.probes
    starts, values = point.states[grid.before[links]], model.values(point.theta, links)
    most = MOST_SUBSTEPS[scheme.method] if len(grid) < CHEAP / 40 else MOST_SUBSTEPS[scheme.method] // 4

    def ends(scheme: Scheme) -> Floats:
        flow = model.flow_between(scheme, grid.t[grid.before[links]], grid.t[links], links)
        return flow.advance(starts, values)

    coarse = ends(scheme)
    while True:
        finer = replace(scheme, substeps=2 * scheme.substeps)
        fine = ends(finer)
        errors = np.abs(fine - coarse) / np.maximum(sizes, np.sqrt(np.mean((fine - starts) ** 2, axis=0)))
        # The allowance grows with the cost, or a kink in the equations would take every substep there is.
        if (np.sqrt(np.mean(errors**2, axis=0)) <= tolerance * scheme.substeps).all():
            return scheme
        if finer.substeps >= max(most, MOST_SUBSTEPS["radau"]):
            return finer if np.isfinite(fine).all() and np.median(errors.max(axis=1)) < LOST else None
        scheme, coarse = finer, fine
