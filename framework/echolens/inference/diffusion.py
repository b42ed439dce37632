"""Noise in continuous time, as the covariance that it adds over each link: Q = ∫ Φ(s) diag(q²) Φ(s)ᵀ ds.

Q is full even where one q is nonzero, so noise reaches a position through its velocity, and q is the same at any
sampling rate.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.inference.model import NUDGE, Linearisation
from echolens.inference.recursion import FEW_STATES

SHORT = 0.25  # ‖A‖ h, up to which five terms of exp(A h) and three nodes of Gauss's rule are good to 1e-7
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Series(NamedTuple):
    """Φ over a part h of each link, short enough for its Taylor series."""

    halvings: Floats
    part: Floats
    """h."""
    flows: Floats
    """Φ at the nodes of Gauss's rule, and last Φ(h)."""

    @classmethod
    def of(cls, rates: Floats, dt: Floats, sizes: Floats) -> "Series":
        """`rates` is A dt for each link, and `sizes` has the size of each state."""
        halvings = np.ceil(np.log2(np.maximum((np.abs(rates) @ sizes / sizes).max(axis=1) / SHORT, 1)))
        terms = [np.broadcast_to(np.eye(len(sizes)), rates.shape), rates / 2 ** halvings[:, None, None]]
        for order in range(2, 6):
            terms.append(terms[-1] @ terms[1] / order)
        powers = np.vander(np.append((_NODES + 1) / 2, 1), len(terms), increasing=True)
        return cls(halvings, dt / 2**halvings, np.tensordot(powers, terms, 1))

    def integral(self, variances: Floats) -> Floats:
        """Q for these q²: over h by Gauss's rule, and then by doubling, Q(2h) = Q(h) + Φ(h) Q(h) Φ(h)ᵀ."""
        noisy, (*inside, whole) = np.flatnonzero(variances), self.flows
        weighted = zip(inside, np.sqrt(np.outer(_WEIGHTS / 2, variances[noisy])), strict=True)
        root = np.concatenate([flow[..., noisy] * weights for flow, weights in weighted], axis=2)
        covariance, links = root @ root.mT * self.part[:, None, None], np.arange(len(root))
        for done in range(int(self.halvings.max())):
            more = self.halvings[links] > done
            links, whole = links[more], whole[more]
            covariance[links] += whole @ covariance[links] @ whole.mT
            whole = whole @ whole
        return np.asarray(covariance)


def from_states(linear: Linearisation, variances: Floats, sizes: Floats) -> Floats | float:
    """Q for these q². It is linear in them, so a small system works out each state's part once."""
    total: Floats | float = 0.0
    for part in np.diag(variances) if len(variances) <= FEW_STATES else [variances]:
        if top := part.max():
            if "series" not in linear.memo:
                linear.memo["series"] = Series.of(_rates(linear, sizes), linear.model.grid.dt, sizes)
            key = (part / top).astype(np.float32).tobytes()
            if key not in linear.memo:
                linear.memo[key] = linear.memo["series"].integral(part / top)
            total = total + top * linear.memo[key]
    return total


def _rates(linear: Linearisation, sizes: Floats) -> Floats:
    """A dt: the logarithm of F where that is near the identity, which spares a call of the equations."""
    step = np.ascontiguousarray(linear.transition) - np.eye(len(sizes))
    step[linear.model.grid.starts] = 0
    square = step @ step
    rates = step - square / 2 + square @ (step / 3 - square / 4)
    if len(far := np.flatnonzero((np.abs(step) @ sizes / sizes).max(axis=1) > SHORT / 3)):
        rates[far] = linear.model.rates(linear.point, far)
    return np.asarray(rates)


def from_inputs(linear: Linearisation, variances: Floats) -> Floats | float:
    """Q for noise of these variances on each sample of the inputs."""
    model, (states, theta) = linear.model, linear.point
    total: Floats | float = 0.0
    for index in np.flatnonzero(variances).tolist():
        if index not in linear.memo:
            scheme, grid, step = model.stepping(theta), model.grid, np.sqrt(variances[index]) * NUDGE**0.5
            offsets = np.add(scheme.offsets or 0.0, step * (np.arange(len(variances)) == index))
            flow = model.flow_between(replace(scheme, offsets=tuple(offsets.tolist())), grid.t[grid.before], grid.t)
            slopes = (flow.advance(states[grid.before], model.values(theta)) - model.ends(linear.point)) / step
            linear.memo[index] = slopes[:, :, None] * slopes[:, None, :]
        total = total + variances[index] * linear.memo[index]
    return total
