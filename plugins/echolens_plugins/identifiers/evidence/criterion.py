"""The one evidence by which order, disturbance and delay are chosen, and what the user has ruled out."""

from dataclasses import dataclass
from math import inf, log

import numpy as np
from scipy.linalg.lapack import dgesv

from echolens import Floats, Hold

SHORT_RECORD = 150  # samples; BIC is too lenient on fewer, so they are charged as this many
SURCHARGE = 4.0  # a state; BIC alone admits the best of N noise frequencies in about one record in 100
FEWEST_CYCLES = 10  # over fewer, a mode and a random swell can pass for each other
ROUGHLY = 0.1  # in χ²: training stops when a step promises less, which is a third of a standard deviation
MOST_STEPS = 40
STEPS_AHEAD = 10  # a trial is dropped if this many steps like the next one would not reach its target
RIDGE = 1e-14  # lets coinciding regressors be solved for


@dataclass(frozen=True)
class Constraints:
    """None leaves a choice to the data."""

    max_order: int
    order: int | None = None
    delays: tuple[float | None, ...] = ()
    """In samples."""
    stable: bool | None = None
    feedthrough: bool | None = None
    hold: Hold | None = None
    input_noise: tuple[float | None, ...] = ()
    """Standard deviations, in the recording's units."""
    drop_outliers: bool = True
    feedback: bool = False
    """Whether the inputs answer the outputs, so that an effect within the same sample is the controller's."""


def penalty(parameters: int, states: float, count: int) -> float:
    """BIC's charge on `count` samples, with Hurvich and Tsai's correction for short records."""
    spare = count - parameters - 1
    if spare <= 0:
        return inf
    return parameters * log(max(count, SHORT_RECORD)) + 2 * parameters**2 / spare + SURCHARGE * states


def solve(gram: Floats, right: Floats, ridge: float = RIDGE) -> Floats:
    """gram⁻¹ right, with a ridge in proportion to the diagonal."""
    scale = (np.abs(gram.diagonal())[:, None] + np.finfo(float).tiny) ** -0.5
    balanced = gram * scale * scale.T
    balanced.flat[:: len(gram) + 1] = 1 + ridge
    solution: Floats = scale * dgesv(balanced, scale * right)[2] if len(gram) else right
    return solution


def inverse_root(information: Floats) -> Floats:
    """Independent errors of one standard deviation each, a row each, whose covariance is information⁻¹."""
    scale = (np.abs(information.diagonal()) + np.finfo(float).tiny) ** -0.5
    strengths, axes = np.linalg.eigh(information * scale * scale[:, None])
    root: Floats = (axes / np.sqrt(np.abs(strengths) + RIDGE)).T * scale
    return root
