"""Slopes along the parameters that act outside compiled code: on times, delays and amounts."""

from collections.abc import Callable, Collection

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.pieces import Links
from echolens.interfaces.system import PhysicsResidual

STEP = 1e-6  # of a parameter's size: balances rounding against curvature
SHARE_OF_AN_INTERVAL = 1e-3  # the most that a time far from zero is moved
LEAST_STEP = 1e-11  # of its size, whatever the interval, since the parameter may not be a time


def columns_of(system: PhysicsResidual, names: Collection[str]) -> list[int]:
    """Where those of `names` that are parameters stand among them."""
    return [column for column, name in enumerate(system.defaults) if name in names]


def central_difference(function: Callable[[Floats], Floats], links: Links, values: Floats, column: int) -> Floats:
    """The slope of `function`, which gives a row a link, along one of its `values`."""
    size = np.maximum(np.abs(values[..., column]), abs(list(links.system.values.values())[column]))
    interval = links.schedule.mean_interval.max() or 1.0
    size = np.where(size > 0, size, interval)
    step = np.clip(SHARE_OF_AN_INTERVAL * interval, LEAST_STEP * size, STEP * size)
    above, below = values.astype(float), values.astype(float)
    above[..., column] += step
    below[..., column] -= step
    with np.errstate(all="ignore"):
        return np.asarray((function(above) - function(below)) / (above - below)[..., column, None])
