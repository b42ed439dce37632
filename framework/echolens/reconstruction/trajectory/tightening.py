"""From loose equations to exact ones in stages, keeping the stage that the evidence prefers.

Loose equations make J nearly convex, and each stage starts the next close to its minimum.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from echolens.progress import track
from echolens.reconstruction.trajectory.accuracy import accurate
from echolens.reconstruction.trajectory.evidence import Fit, least_model_error, relearned, scored
from echolens.reconstruction.trajectory.newton import Diverged, minimise
from echolens.reconstruction.trajectory.noise import MOST_MEMORY
from echolens.reconstruction.trajectory.objective import Objective
from echolens.reconstruction.trajectory.problem import Point

import os
DEBUG = os.environ.get("DBG")
TIGHTEN = 5.0  # q falls by this factor from stage to stage
STEPS = 30
SIGNIFICANT = 4.0  # in deviance: what model error must gain before it is believed
HOPELESS = 0.03  # in deviance for each sample: under white noise, no later stage comes back from such a loss
INTEGRATION_SHARE = 0.3  # of q


def tighten(objective: Objective, point: Point, patient: bool = False) -> Fit:
    """The best stage from the levels in `objective` downwards.

    Coloured noise passes for model error at first, and the evidence recovers only once the equations are tight.
    A `patient` descent goes on for as long as that is still possible.
    """
    best = last = None
    for last in track(_stages(objective, point), "Tightening the equations"):
        best = min(best or last, last, key=lambda fit: fit.deviance)
        losing = last.deviance > best.deviance + SIGNIFICANT + HOPELESS * max(objective.problem.freedom, 300)
        if losing and not (patient and last.settled and last.objective.levels.memory.max() < MOST_MEMORY):
            break
    if best is None or last is None:
        raise Diverged
    return last if last.deviance < best.deviance + SIGNIFICANT else best


def exact(objective: Objective) -> bool:
    """Whether the equations are held as tightly as they can be."""
    return bool((objective.levels.model_error < 2 * least_model_error(objective, objective.levels)).all())


def integrable(objective: Objective, point: Point) -> Objective:
    """`objective` with an integrator that is accurate enough for its q."""
    tolerance = INTEGRATION_SHARE * objective.levels.model_error / objective.scales.states
    scheme = accurate(objective.problem, objective.scheme, point, tolerance, objective.scales.states)
    if not scheme:
        raise Diverged
    return replace(objective, scheme=scheme)


def _stages(objective: Objective, point: Point) -> Iterator[Fit]:
    while True:
        try:
            fit = scored(minimise(integrable(objective, point), point, STEPS, gain=None))
        except Diverged:
            return
        if DEBUG: show("stage", fit)
        yield fit
        if exact(fit.objective):
            return
        point, objective = fit.point, relearned(fit).resized(fit.point)
        levels = replace(objective.levels, model_error=objective.levels.model_error / TIGHTEN)
        least = least_model_error(objective, levels)
        objective = replace(objective, levels=replace(levels, model_error=np.maximum(levels.model_error, least)))


def show(label, fit):
    from echolens.reconstruction.trajectory import objective as o
    l = fit.objective.levels
    with np.printoptions(precision=3, linewidth=200):
        print(label, o.COUNT, f"{fit.deviance:.1f}", fit.objective.scheme.method, fit.objective.scheme.substeps, fit.objective.scheme.hold, "q", l.model_error[:4], "s", l.noise[:3], l.memory[:3], l.outliers.sum(), fit.point.values[list(fit.objective.problem.free)], fit.objective.scales.states[:4])
