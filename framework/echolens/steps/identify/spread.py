"""How far measurements may lie from a simulation: by the disturbance, and by the doubt about the model."""

from typing import NamedTuple, Self

import numpy as np

from echolens.arrays import Floats
from echolens.steps.identify.simulation import Start
from echolens.steps.identify.state_space import StateSpace, Uncertainty

MOST_SIMULATIONS = 24  # with more deviations than this, random sums of them give a spread to about 15%
SMALL = 1e-3  # of a deviation: the response to this much of one is linear


class Disturbance(NamedTuple):
    """All that the inputs do not explain, a step an `interval`: x′ = a x + k e and v = c x + e, where e is white."""

    a: Floats
    k: Floats
    c: Floats
    covariance: Floats
    """Of the innovations e."""
    state: Floats
    """What it held at the end of the record, beyond the state of the plant."""
    interval: float = 1.0

    @classmethod
    def white(cls, variances: Floats) -> Self:
        empty = np.zeros((0, len(variances)))
        return cls(np.zeros((0, 0)), empty, empty.T, np.diag(variances), np.zeros(0))

    def variance(self, elapsed: Floats) -> Floats:
        """Of each output, this long after the last sample that was seen."""
        steps, horizons, known = elapsed / self.interval, [1], [np.zeros(len(self.c))]
        power, added = self.a, self.k @ self.covariance @ self.k.T
        while horizons[-1] < steps.max():  # each round doubles the number of innovations that are summed
            horizons.append(1 + 2 ** (len(horizons) - 1))
            known.append(((self.c @ added) * self.c).sum(axis=1))
            power, added = power @ power, added + power @ added @ power.T
        own = self.covariance.diagonal() + (self.c @ self.state) ** 2
        return np.array(
            [np.interp(steps, horizons, row + at) for row, at in zip(np.transpose(known), own, strict=True)]
        )


def model_variance(system: StateSpace, deviations: Uncertainty, start: Start, t: Floats, u: Floats) -> Floats:
    """Of each simulated output, from the errors of `system`. What the outputs read at `start` is taken as known."""
    deviations = Uncertainty(*map(np.nan_to_num, deviations))
    count, level = len(deviations.a), start.u[:, -1]
    sums = np.eye(count)
    if count > MOST_SIMULATIONS:
        sums = np.random.default_rng(0).choice([-1, 1], (MOST_SIMULATIONS, count)) / np.sqrt(MOST_SIMULATIONS)
    # The errors act on the departure from equilibrium, however far the operating point is from zero.
    departure = start._replace(u=start.u - level[:, None], state=start.state - system.steady_state(level))

    def change(of: StateSpace) -> Floats:
        return departure.simulate(of, t, u - level[:, None]) - (of.c @ departure.state)[:, None]

    best = change(system)
    return sum(((change(system.moved(deviations, SMALL * by)) - best) / SMALL) ** 2 for by in sums) + 0 * best
