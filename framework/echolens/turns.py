"""Angles that differ by whole turns are the same state."""

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats


def whole_turns(angle: ArrayLike) -> Floats:
    """The multiple of 2π nearest to `angle`; zero for NaN."""
    return np.asarray(2 * np.pi * np.round(np.nan_to_num(angle) / (2 * np.pi)))
