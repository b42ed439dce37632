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
from echolens.inference.screening import Mask

SHORT = 0.25  # ‖A‖ h, up to which five terms of exp(A h) and three nodes of Gauss's rule are good to 1e-7
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Propagator(NamedTuple):
    """Φ over a part h of each link, short enough for its Taylor series."""

    halvings: Floats
    part: Floats
    """h."""
    flows: list[Floats]
    """Φ at the nodes of Gauss's rule, and last Φ(h)."""

    @classmethod
    def of(cls, rates: Floats, dt: Floats, sizes: Floats) -> "Propagator":
        """`rates` is A dt for each link, and `sizes` has the size of each state."""
        halvings = np.ceil(np.log2(np.maximum(_norms(rates, sizes) / SHORT, 1)))
        powers = [rates * 0.5 ** halvings[:, None, None]]
        for _ in range(4):
            powers.append(_product(powers[-1], powers[0]))
        weights = np.cumprod(np.append((_NODES + 1) / 2, 1)[:, None] / np.arange(1, 6), axis=1)
        flows = np.tensordot(weights, [power.T for power in powers], 1) + np.eye(len(sizes))[..., None]
        return cls(halvings, dt * 0.5**halvings, [flow.T for flow in flows])

    def integral(self, variances: Floats) -> Floats:
        """Q for these q²: over h by Gauss's rule, and then by doubling, Q(2h) = Q(h) + Φ(h) Q(h) Φ(h)ᵀ."""
        noisy, (*inside, whole) = np.flatnonzero(variances), self.flows
        weighted = zip(inside, np.sqrt(np.outer(_WEIGHTS / 2, variances[noisy])), strict=True)
        root = np.concatenate([flow.T[noisy] * weights[:, None, None] for flow, weights in weighted]).T
        covariance, links = _product(root, root.mT) * self.part[:, None, None], np.arange(len(root))
        for done in range(int(self.halvings.max())):
            more = np.flatnonzero(self.halvings[links] > done)
            links, whole = links[more], whole.T.take(more, axis=2).T
            half = covariance.T.take(links, axis=2).T
            covariance[links], whole = half + _product(_product(whole, half), whole.mT), _product(whole, whole)
        return np.asarray(covariance)


def from_states(linear: Linearisation, variances: Floats, sizes: Floats) -> Floats | float:
    """Q for these q². It is linear in them, so a small system works out each state's part once."""
    total: Floats | float = 0.0
    for part in np.diag(variances) if len(variances) <= FEW_STATES else [variances]:
        if top := part.max():
            if "propagator" not in linear.memo:
                linear.memo["propagator"] = Propagator.of(_rates(linear, sizes), linear.model.grid.dt, sizes)
            key = (part / top).astype(np.float32).tobytes()
            if key not in linear.memo:
                linear.memo[key] = linear.memo["propagator"].integral(part / top)
            total = total + top * linear.memo[key]
    return total


def _rates(linear: Linearisation, sizes: Floats) -> Floats:
    """A dt: the logarithm of F where that is near the identity, which spares a call of the equations."""
    step = np.subtract(linear.transition, np.eye(len(sizes)), order="F")
    step[linear.model.grid.starts] = 0
    square = _product(step, step)
    rates = step - square / 2 + _product(square, step / 3 - square / 4)
    if len(far := np.flatnonzero(_norms(step, sizes) > SHORT / 3)):
        rates[far] = linear.model.rates(linear.point, far)
    return np.asarray(rates)


def _norms(matrices: Floats, sizes: Floats) -> Floats:
    return np.asarray(np.einsum("kij,ij->ki", np.abs(matrices), sizes / sizes[:, None]).max(axis=1))


def _product(left: Floats, right: Floats) -> Floats:
    """For each link. Small matrices lie with their links adjacent in memory, where one long loop beats BLAS."""
    if left.shape[1] > FEW_STATES // 2:
        return np.ascontiguousarray(left) @ np.ascontiguousarray(right)
    return np.asarray(np.einsum("kij,kjl->kil", left, right, order="F"))


def from_inputs(linear: Linearisation, variances: Floats) -> Floats | float:
    """Q for noise of these variances on each sample of the inputs."""
    total: Floats | float = 0.0
    for index in np.flatnonzero(variances).tolist():
        push = input_push(linear, index, np.sqrt(variances[index]))
        total = total + push[:, :, None] * push[:, None, :]
    return total


def input_push(linear: Linearisation, index: int, error: float) -> Floats:
    """What this small error in an input adds to the states over each link."""
    if index not in linear.memo:
        model, (states, theta), step = linear.model, linear.point, error * NUDGE**0.5
        scheme, grid = model.stepping(theta), model.grid
        offsets = np.add(scheme.offsets or 0.0, step * (np.arange(len(model.system.inputs)) == index))
        flow = model.flow_between(replace(scheme, offsets=tuple(offsets.tolist())), grid.t[grid.before], grid.t)
        linear.memo[index] = (flow.advance(states[grid.before], model.values(theta)) - model.ends(linear.point)) / step
    return np.asarray(error * linear.memo[index])


def matern(elapsed: Floats, first: Mask, order: int) -> tuple[Floats, Floats]:
    """F and Q of white noise through one or two equal lags, over links that last `elapsed` time constants.

    The first state is the result, and has a variance of one.
    """
    steady = np.array([[1.0, 1], [1, 2]])[:order, :order]
    kept = (~first * np.exp(-elapsed))[:, None, None] * (np.eye(order) + elapsed[:, None, None] * np.eye(order, k=1))
    return kept, steady - kept @ steady @ kept.mT
