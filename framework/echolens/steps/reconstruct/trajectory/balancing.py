"""Each sensor's σ and each equation's q on its own, by MacKay's fixed point for the evidence.

At the optimum, each one's residuals are as large as its level leads one to expect.
"""

from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.progress import track
from echolens.steps.reconstruct.trajectory.evidence import (
    LEAST_NOISE,
    Fit,
    exact,
    flawless,
    least_model_error,
    relearned,
    scored,
    squares,
)
from echolens.steps.reconstruct.trajectory.marginal import tilt
from echolens.steps.reconstruct.trajectory.newton import minimise
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.step import Diverged
from echolens.steps.reconstruct.trajectory.tightening import integrable

ROUNDS = 40
SHORTEST_MOVE, LONGEST_MOVE = 0.02, np.log(4)  # in the logarithm of a level
SETTLED, SETTLED_A_SAMPLE = 0.2, 2e-4  # in deviance
PATIENCE = 3  # rounds without such a gain
FEWEST_SAMPLES = 50  # fewer cannot tell one equation's error from another's, or from noise
TINY = 1e-30


def balanceable(fit: Fit) -> bool:
    return exact(fit.objective) or fit.objective.problem.freedom >= FEWEST_SAMPLES


def balance(fit: Fit) -> Fit:
    """The best fit near `fit`. Exact equations stay exact."""
    problem, loose = fit.objective.problem, not exact(fit.objective)
    adjustable = np.append(np.full(len(problem.system.states), loose), np.isnan(problem.noise))
    adjustable &= balanceable(fit)
    settled = SETTLED + SETTLED_A_SAMPLE * problem.freedom
    best, objective, idle = fit, relearned(fit), 0
    if flawless(fit) and not objective.levels.memory.any() and _level(fit):
        return fit
    boost, previous = np.ones(len(adjustable)), np.zeros(len(adjustable))
    for count in track(range(ROUNDS), "Weighing sensors against equations"):
        try:
            step = minimise(integrable(objective, fit.point), fit.point)
            posterior, fit = Posterior(step), scored(step)
            pull = tilt(posterior) if loose and problem.unknowns else objective.tilt
        except Diverged:
            break
        idle = 0 if fit.deviance < best.deviance - settled else idle + 1
        best = min(fit, best, key=lambda fit: fit.deviance) if count else fit
        move = adjustable * np.log(np.maximum(squares(fit), TINY) / np.maximum(posterior.freedom, TINY)) / 2
        del step, posterior
        # The fixed point creeps where a level heads for zero, so moves that keep their direction grow.
        boost = np.where(move * previous > 0, 2 * boost, np.maximum(boost / 4, 1))
        previous, move = move, np.clip(boost * move, -LONGEST_MOVE, LONGEST_MOVE)
        if idle >= PATIENCE or (not loose and np.abs(move).max() < SHORTEST_MOVE):
            break
        objective = replace(_moved(relearned(fit), np.exp(move), loose), tilt=pull)
    if not loose:
        return best
    # Under the first q, a hidden state may have been held far below its real size.
    scales = best.objective.scales
    sizes = np.maximum(scales.states, scales.at(problem, best.point).states)
    return replace(best, objective=replace(best.objective, scales=replace(scales, states=sizes)))


def _level(fit: Fit) -> bool:
    """Whether the sensors' σ are right already. Exact equations absorb so little that counting samples will do."""
    problem, counts = fit.objective.problem, fit.objective.seen.sum(axis=0)
    found = squares(fit)[len(problem.system.states) :] / counts
    return bool((np.abs(np.log(found) / 2) < SHORTEST_MOVE)[np.isnan(problem.noise)].all())


def _moved(objective: Objective, factors: Floats, loose: bool) -> Objective:
    levels, size = objective.levels, len(objective.scales.states)
    noise = np.maximum(levels.noise * factors[size:], LEAST_NOISE * objective.scales.sensors)
    levels = replace(levels, noise=noise, model_error=loose * levels.model_error * factors[:size])
    model_error = np.maximum(levels.model_error, least_model_error(objective, levels))
    return replace(objective, levels=replace(levels, model_error=model_error))
