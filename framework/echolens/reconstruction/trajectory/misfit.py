"""Where, when and by how much the equations and the samples disagree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.reconstruction.trajectory.evidence import Fit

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
        size, span = len(scales.states), round(scales.memory)
        pushes = fit.residuals[:, :size] / objective.weights[:, :size] / scales.states
        pushes[problem.grid.first] = 0
        errors = np.where(objective.seen, problem.predict(fit.point) - problem.grid.z, 0) / scales.sensors
        sums = moving_sums(np.hstack([pushes, errors, objective.seen]).T, span)
        totals, counts = sums[: size + errors.shape[1]], sums[size + errors.shape[1] :]
        totals[size:] /= np.maximum(counts, 1)
        typical = np.sqrt(np.mean(totals**2, axis=1))
        totals = np.abs(totals)
        worst = np.pad(totals[:size].max(axis=0), (span // 2, (span - 1) // 2), "edge")
        sudden = np.where(worst > max(SLIGHT_PEAK, OVER_MEDIAN * np.median(worst)), worst, 0)
        if sudden.any():
            from scipy.ndimage import maximum_filter1d

            sudden = maximum_filter1d(sudden, 2 * NEARBY * span + 1)
        return cls(typical, totals.max(axis=1), totals.argmax(axis=1) + span // 2, sudden)


def moving_sums(signals: Floats, span: int) -> Floats:
    """Along each row, the sum of every `span` neighbours."""
    totals = np.zeros((len(signals), signals.shape[1] + 1))
    np.cumsum(signals, axis=1, out=totals[:, 1:])
    return totals[:, span:] - totals[:, :-span]
