"""How long a network takes to forget its start, found by restarting it along its training record."""

from typing import NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.observers.network import ReservoirNetwork

LONGEST = 4096  # ticks, and at most a third of the record
MARGIN = 1.25  # a start elsewhere may take longer than the slowest that was tried
MISLEADING = 0.05  # of a target's standard deviation


class Washout(NamedTuple):
    ticks: int
    enough: bool
    """False if the start still matters after the longest washout that the record allows."""


def measure_washout(network: ReservoirNetwork, u: Floats, errors: Floats, restarts: int) -> Washout:
    """The ticks until a restarted network agrees with a running one to within its scaled `errors`."""
    limit = min(len(u) // 3, LONGEST)
    running = network.run(u[: 3 * limit])
    differences = [
        network.run(u[start : start + limit]) - running[start : start + limit]
        for start in np.linspace(limit, 2 * limit, restarts, dtype=int)
    ]
    left = np.abs(differences).max(axis=0) / network.outputs.spread
    last = np.flatnonzero((left > errors).any(axis=1)).max(initial=0)
    at_end = left[int(limit / MARGIN) :]
    return Washout(min(int(MARGIN * last) + 1, limit), bool((at_end < np.maximum(2 * errors, MISLEADING)).all()))
