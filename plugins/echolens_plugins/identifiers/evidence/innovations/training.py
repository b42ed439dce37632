"""The prediction-error method: Levenberg-Marquardt on the deviance, within the bounds of the weights."""

from dataclasses import replace
from math import inf, log

import numpy as np

from echolens_plugins.identifiers.evidence.criterion import MOST_STEPS, RIDGE, ROUGHLY, STEPS_AHEAD
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.output_error.projection import CAUTIOUS

LINEAR = "b", "start", "d", "level", "drift"  # the innovations are linear in these


def train(fit: PredictionFit, stable: bool, target: float = inf, tolerance: float = ROUGHLY) -> PredictionFit:
    """Move the free weights to the least deviance, giving up early if the `target` for it is out of reach."""
    grid, limits = fit.grid, (fit.grid.samples.span, stable, fit.grid.feedback)
    bounded = np.where(fit.form.free, np.clip(fit.form.vector, *fit.form.bounds(*limits)), fit.form.vector)
    if not np.array_equal((form := fit.form.at(bounded)).vector, fit.form.vector):
        fit = PredictionFit(grid, form)
    if fit.deviance == inf:
        return fit
    linear = fit.form.free & np.any([fit.form.mask(name) for name in LINEAR], axis=0)
    damping, (change, gain) = CAUTIOUS**2 * tolerance, fit.step(linear, 0)
    if gain > max(fit.step(fit.form.free, damping)[1] / 2, STEPS_AHEAD):
        projected = PredictionFit(grid, replace(fit.form, vector=fit.form.vector + change))
        fit = min(fit, projected, key=lambda trial: trial.deviance)
    for step in range(MOST_STEPS):
        form, (low, high) = fit.form, fit.form.bounds(*limits)
        change, gain = fit.step(form.free, damping)
        if (beyond := form.free & ((form.vector + change < low) | (form.vector + change > high))).any():
            allowed = np.clip(change, low - form.vector, high - form.vector) * beyond
            if fit.step(form.free & ~beyond, damping, allowed)[1] <= tolerance:  # stay off the bounds that are far
                beyond &= np.abs(allowed) < CAUTIOUS * np.abs(change)
                change, gain = fit.step(form.free & ~beyond, damping)
            else:
                change, gain = fit.step(form.free & ~beyond, damping, allowed)
        # Far from the optimum, the logarithm in the deviance falls further than its quadratic model does.
        hoped = -grid.count * log(max(1 - max(STEPS_AHEAD - step, 2) * gain / grid.count, RIDGE))
        if not gain > tolerance or damping > 1 / CAUTIOUS or fit.deviance - hoped > target:
            break
        trial = PredictionFit(grid, form.at(np.where(form.free, np.clip(form.vector + change, low, high), form.vector)))
        if not trial.deviance < fit.deviance and linear.any() and trial.deviance < inf:
            # As in variable projection, the linear weights follow the others around a curved valley.
            trial = PredictionFit(grid, replace(trial.form, vector=trial.form.vector + trial.step(linear, 0)[0]))
        achieved = fit.deviance - trial.deviance
        damping = damping / 10 if achieved > gain / 4 else max(10 * damping, CAUTIOUS / 10)
        if achieved > 0:
            fit = trial
            # Against a model that is inexact, steps of a hundredth of a weight's charge can go on for ever.
            if achieved < tolerance * max(1, step - STEPS_AHEAD / 2) ** 2 and gain < STEPS_AHEAD * max(1, step) ** 2:
                break
    return fit
