"""Where, when and by how much the equations and the samples disagree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.evidence import Fit

SLIGHT, SLIGHT_PEAK = 0.02, 0.1  # in sizes: too small to come from a wrong branch
OVER_MEDIAN = 8.0  # Gaussian errors stay below this
NEARBY = 5  # correlation times, over which a wrong branch leaves the right one and returns
MISLEADING = 0.08  # in sizes: a systematic error this large takes the estimates with it


@dataclass(frozen=True)
class Misfit:
    """For each equation and then each sensor, its error over a correlation time, in the signal's size."""

    typical: Floats
    peak: Floats
    node: NDArray[np.intp]
    """Where the peak is."""
    sudden: Floats
    """For each node: the largest error of an equation nearby that stands out from the record's usual, else 0."""

    @classmethod
    def of(cls, fit: Fit) -> "Misfit":
        objective = fit.objective
        problem, scales = objective.problem, objective.scales
        span, first, stretch = round(scales.memory), problem.grid.starts, problem.grid.stretch
        figures, worst = [], np.zeros(len(problem.grid) - span + 1)

        def note(sums: Floats) -> Floats:
            sums = np.abs(sums, out=sums)
            figures.append((np.sqrt(sums @ sums / len(sums)), sums.max(), sums.argmax() + span // 2))
            return sums

        for residuals, share in zip(fit.residuals.T, objective.levels.model_error / scales.states, strict=False):
            pushes = share * stretch * residuals
            pushes[first] = 0
            np.maximum(worst, note(moving_sums(pushes, span)), out=worst)
        sensors = zip(problem.predict(fit.point).T, problem.grid.z.T, objective.seen.T, scales.sensors, strict=True)
        for fitted, z, seen, size in sensors:
            counts = span if seen.all() else np.maximum(moving_sums(seen, span), 1)
            note(moving_sums(np.where(seen, fitted - z, 0), span) / (size * counts))

        worst = np.pad(worst, (span // 2, (span - 1) // 2), "edge")
        sudden = np.where(worst > max(SLIGHT_PEAK, OVER_MEDIAN * np.median(worst)), worst, 0)
        if sudden.any():
            from scipy.ndimage import maximum_filter1d

            sudden = maximum_filter1d(sudden, 2 * NEARBY * span + 1)
        typical, peak, node = map(np.array, zip(*figures, strict=True))
        return cls(typical, peak, node, sudden)


def moving_sums(signals: NDArray[Any], span: int) -> Floats:
    """Along the last axis, the sum of every `span` neighbours."""
    totals = running_totals(signals)
    return totals[..., span:] - totals[..., :-span]


def running_totals(signals: NDArray[Any]) -> Floats:
    return np.asarray(np.cumulative_sum(signals, axis=-1, dtype=float, include_initial=True))
