"""From loose equations to exact ones in stages, keeping the stage that the evidence prefers.

Loose equations make J nearly convex, and each stage starts the next close to its minimum.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.progress import track
from echolens.steps.reconstruct.trajectory.accuracy import accurate
from echolens.steps.reconstruct.trajectory.evidence import Fit, exact, least_model_error, relearned, scored
from echolens.steps.reconstruct.trajectory.newton import SMALL_STEP, STEPS, minimise
from echolens.steps.reconstruct.trajectory.noise import MOST_MEMORY
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import Point
from echolens.steps.reconstruct.trajectory.step import Diverged

TIGHTEN, LEAP = 5.0, 40.0  # q falls by the first factor, or by the second once the evidence has levelled off
BRISK = 50.0  # where the equations are known to hold; a longer leap can land beside a near-tangent orbit
BRISK_STEP = 0.2  # in sizes: there, a stage on the way need only bring the next within reach
STAGE_STEPS = 12  # from the stage before, a descent that needs more is on a wrong branch
LEVELLED = 0.02  # in deviance for each sample
SIGNIFICANT = 4.0  # in deviance: what model error must gain before it is believed
HOPELESS = 0.03  # in deviance for each sample: under white noise, no later stage comes back from such a loss
INTEGRATION_SHARE = 0.3  # of q


def tighten(first: Fit, patient: bool = False, brisk: bool = False) -> Fit:
    """The best stage from `first` downwards.

    Coloured noise passes for model error at first, and the evidence recovers only once the equations are tight.
    A `patient` descent goes on for as long as that is still possible. A `brisk` one leaps from the start.
    """
    best = last = first
    with suppress(Diverged):
        for last in track(_stages(first, brisk), "Tightening the equations"):
            best = min(best, last, key=lambda fit: fit.deviance)
            hopeful = patient and last.settled and last.objective.levels.memory.max() < MOST_MEMORY
            if hopeless(last, best) and not hopeful:
                break
    return last if last.deviance < best.deviance + SIGNIFICANT else best


def hopeless(fit: Fit, best: Fit) -> bool:
    return fit.deviance > best.deviance + SIGNIFICANT + HOPELESS * max(best.objective.problem.freedom, 300)


def stage(objective: Objective, point: Point, steps: int = STEPS, brisk: bool = False) -> Fit:
    reach = BRISK_STEP if brisk and not exact(objective) else SMALL_STEP
    return scored(minimise(integrable(objective, point), point, steps, reach=reach))


def integrable(objective: Objective, point: Point) -> Objective:
    """`objective` with an integrator that is accurate enough for its q."""
    sizes = objective.scales.states
    tolerance = INTEGRATION_SHARE * objective.levels.model_error / sizes
    if not (scheme := accurate(objective.problem, objective.scheme, point, tolerance, sizes)):
        raise Diverged
    return replace(objective, scheme=scheme)


def _stages(fit: Fit, brisk: bool) -> Iterator[Fit]:
    gain = np.inf
    while not exact(fit.objective):
        factor = BRISK if brisk else LEAP if 0 < gain < LEVELLED * fit.objective.problem.freedom else TIGHTEN
        objective = relearned(fit).resized(fit.point)
        levels = replace(objective.levels, model_error=objective.levels.model_error / factor)
        model_error = np.maximum(levels.model_error, least_model_error(objective, levels))
        objective = replace(objective, levels=replace(levels, model_error=model_error))
        tighter = stage(objective, fit.point, STAGE_STEPS, brisk)
        fit, gain = tighter, fit.deviance - tighter.deviance
        yield fit
