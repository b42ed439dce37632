"""How probable the samples are under given levels of noise and model error (the Laplace evidence)."""

from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory import noise
from echolens.steps.reconstruct.trajectory.newton import SMALL_STEP
from echolens.steps.reconstruct.trajectory.objective import Levels, Objective
from echolens.steps.reconstruct.trajectory.problem import Point
from echolens.steps.reconstruct.trajectory.step import Step

LEAST_NOISE, LEAST_MODEL_ERROR = 1e-8, 1e-11  # in sizes: below these, rounding would pass for signal
NEGLIGIBLE = 0.03  # model error that, summed over the record, is this part of the noise on its mean
TIGHTEST = 2e-6  # q over σ: its square must stay well above rounding in the normal matrix


@dataclass(frozen=True)
class Fit:
    """A minimum of J, and its score."""

    objective: Objective
    origin: Point
    point: Point
    residuals: Floats
    """Weighted. A row a node: the equations, then the sensors."""
    deviance: float
    """−2 log evidence, up to a constant. Lower is better."""
    settled: bool
    """Whether the descent came to rest."""


def squares(fit: Fit | Step) -> Floats:
    """The sum of squared residuals of each equation and sensor."""
    total = np.einsum("ki,ki->i", fit.residuals, fit.residuals)
    size = len(fit.objective.scales.states)
    total[:size] -= np.square(fit.residuals[fit.objective.problem.grid.starts, :size]).sum(axis=0)
    return np.asarray(np.maximum(total, 0))


def scored(step: Step) -> Fit:
    """The fit at `step`. Unless the noise is known, σ and q are scaled together by the best factor."""
    objective = step.objective
    problem, levels = objective.problem, objective.levels
    misfit, left_out = squares(step).sum(), levels.outliers.sum(axis=0)
    factor = 1.0
    if np.isnan(problem.noise).all():
        least = LEAST_NOISE / objective.scales.relative_noise(levels.noise)
        factor = max(np.sqrt(misfit / max(problem.freedom - left_out.sum(), 1)), least)
    starts = objective.weights[problem.grid.starts, : len(levels.model_error)]
    deviance = (
        misfit / factor**2
        + 2 * problem.freedom * np.log(factor)
        + 2 * (len(problem.grid) - len(starts)) * np.log(levels.model_error).sum()
        + 2 * np.isfinite(problem.grid.z).sum(axis=0) @ np.log(levels.noise)
        + objective.chained.sum(axis=0) @ np.log1p(-(levels.memory**2))
        + (0 if levels.growth is None else 2 * np.log(levels.growth[np.isfinite(problem.grid.z)]).sum())
        + left_out.sum() * noise.OUTLIER**2
        - 2 * np.log(starts).sum()
        + step.cholesky.log_determinant
        + np.linalg.slogdet(step.information).logabsdet
    )
    scaled = replace(levels, noise=factor * levels.noise, model_error=factor * levels.model_error)
    return Fit(
        replace(objective, levels=scaled),
        step.origin,
        step.point,
        step.residuals / factor,
        float(deviance),
        step.length < SMALL_STEP,
    )


def least_model_error(objective: Objective, levels: Levels) -> Floats:
    """The q at which the equations are exact for all that the data can tell."""
    scales = objective.scales
    ratio = max(NEGLIGIBLE / len(objective.problem.grid), TIGHTEST)
    loosest = TIGHTEST * (levels.model_error / scales.states).max()
    least = max(ratio * scales.relative_noise(levels.noise), loosest, LEAST_MODEL_ERROR)
    return np.maximum(least * scales.states, LEAST_MODEL_ERROR / 100 * np.abs(scales.centre))


def exact(objective: Objective) -> bool:
    """Whether the equations are held as tightly as they can be."""
    return bool((objective.levels.model_error < 2 * least_model_error(objective, objective.levels)).all())


def flawless(fit: Fit) -> bool:
    """Whether the equations hold exactly and leave only white noise."""
    return exact(fit.objective) and not fit.objective.levels.memory.any()


def relearned(fit: Fit) -> Objective:
    """The objective with the outliers, and the noise's growth and memory, that `fit` shows."""
    problem, levels = fit.objective.problem, fit.objective.levels
    signals = problem.predict(fit.point).T
    errors = signals - problem.grid.z.T
    counted = np.where(fit.objective.seen.T & np.isnan(problem.noise)[:, None], errors, np.nan)
    growth = np.array([noise.growth(*sensor) for sensor in zip(signals, counted, strict=True)])
    errors, levels = errors / growth, replace(levels, growth=growth.T if (growth != 1).any() else None)
    outliers = np.array([noise.outliers(*sensor) for sensor in zip(errors, levels.noise, strict=True)]).T
    chained = replace(fit.objective, levels=replace(levels, outliers=outliers)).chained.T
    memory = np.array([noise.memory(*sensor, len(errors)) for sensor in zip(errors, chained, strict=True)])
    return replace(fit.objective, levels=replace(levels, outliers=outliers, memory=memory))
