"""The colour of a residual, as an autoregression."""

from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np
from scipy.linalg.blas import drotm

from echolens.arrays import Floats

HIGHEST_ORDER = 16
SAMPLES_PER_COEFFICIENT = 20  # with fewer, the coefficients would follow a signal as readily as the noise
PATIENCE = 3  # orders tried beyond the best so far
ROUNDING = 1e-14  # keeps a perfect prediction from dividing by zero


@dataclass(frozen=True, eq=False)
class Autoregression:
    """Σ polynomial[k] r[n − k] = innovations[n], fitted by Burg's method with the order that BIC prefers."""

    polynomial: Floats
    innovations: Floats
    """White, and as long as the residual: the first few come from the lower orders, rescaled."""
    cost: float
    """What the colour adds to −2 log L and BIC, beside N log of the innovations' variance."""

    @classmethod
    def fit(cls, residual: Floats, highest_order: int = HIGHEST_ORDER, patience: int = PATIENCE) -> Self:
        count = len(residual)
        polynomial, cost = np.ones(1), 0.0
        energy = float(residual @ residual)
        best, lowest = cls(polynomial, residual, cost), _deviance(energy, count)
        echoes = sum((residual[lag:] @ residual[:-lag] / (energy or 1)) ** 2 for lag in range(1, PATIENCE + 1))
        if count * echoes < log(count):  # the first lags together do not pay for one coefficient
            return best
        forward, backward, first = np.array(residual, float), np.array(residual, float), np.zeros(0)
        for order in range(1, min(highest_order, count // SAMPLES_PER_COEFFICIENT) + 1):
            if order > best.order + patience:
                break
            opening, forward, backward = forward[0], forward[1:], backward[:-1]
            power = float(forward @ forward + backward @ backward) * (1 + ROUNDING)
            reflection = -2 * float(forward @ backward) / (power or 1)
            # Each gains `reflection` times the other, in place and in one pass.
            forward, backward = drotm(
                forward, backward, [0, 0, reflection, reflection, 0], overwrite_x=1, overwrite_y=1
            )
            polynomial = np.concatenate([polynomial, [0]])
            polynomial = polynomial + reflection * polynomial[::-1]
            first = np.concatenate([first, [opening]]) * (1 - reflection**2) ** 0.5
            cost += log(count) - order * log(1 - reflection**2)
            score = _deviance(first @ first + forward @ forward, count) + cost
            if score < lowest:
                best, lowest = cls(polynomial, np.concatenate([first, forward]), cost), score
        return best

    @property
    def order(self) -> int:
        return len(self.polynomial) - 1

    @property
    def variance(self) -> float:
        """Of the innovations: the part of the residual that its past does not predict."""
        return float(self.innovations @ self.innovations) / len(self.innovations)


def _deviance(energy: float, count: int) -> float:
    return count * log(energy + np.finfo(float).tiny)
