"""The Kalman filter and smoother of a linear model that varies from node to node:

    xₖ = Fₖ xₖ₋₁ + cₖ + wₖ,   wₖ ~ N(0, Qₖ),          zₖ = Hₖ xₖ + vₖ,   vₖ ~ N(0, diag Rₖ).

Q is never inverted, so any state may be exact. A run starts where F is zero, and Q is then its prior. The means are
linear in (c, z), so both come as columns: one pass filters the data and their slopes along every unknown.
"""

from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array

from echolens.arrays import Floats
from echolens.inference.recursion import FEW_STATES, Recurrence, product, recur, whitener

COLUMNS = 4  # that a small model filters at once, so that their number never calls for new code


@dataclass(frozen=True)
class Kalman:
    """All that does not depend on the data. The innovations have the covariance S = H P Hᵀ + R = L Lᵀ."""

    transition: Floats
    """F."""
    sensing: Floats
    """H, with a row of zeros for a missing sample."""
    covariance: Floats
    """P, of each state given the samples up to its own."""
    whitener: Floats
    """L⁻¹."""
    gain: Floats
    """L⁻¹ H P: what a unit of each whitened innovation adds to the state."""

    @classmethod
    def of(cls, transition: Floats, disturbance: Floats, sensing: Floats, variance: Floats) -> "Kalman":
        """From F, Q, H and R."""
        size = transition.shape[1]
        stacks = transition, disturbance, sensing, variance
        return cls(transition, sensing, *recur(_riccati, max(sensing.shape[1:]), np.zeros((size, size)), *stacks))

    @cached_property
    def precision(self) -> Floats:
        """One over the standard deviation of each sample, given all before it."""
        return np.asarray(np.einsum("kii->ki", self.whitener))

    def filter(self, forcing: Floats, samples: Floats) -> list[Floats]:
        """The filtered means and the whitened innovations, for each column of c and z."""
        return self._by_columns(_forward, (), forcing, samples)

    def smooth(self, means: Floats, innovations: Floats) -> Floats:
        """The means given all the samples, from the columns that `filter` gave."""
        return self._by_columns(_backward, (self.covariance,), means, innovations, reverse=True)[0]

    def variances(self) -> Floats:
        """The variance of each state given all the samples."""
        carry = np.zeros(self.covariance.shape[1:])
        return recur(_information, self._size, carry, *self._matrices, self.covariance, reverse=True)[0]

    @property
    def _size(self) -> int:
        return int(max(self.sensing.shape[1:]))

    @property
    def _matrices(self) -> tuple[Floats, ...]:
        return self.transition, self.sensing, self.whitener, self.gain

    def _by_columns(
        self, step: Recurrence, others: tuple[Floats, ...], *columns: Floats, reverse: bool = False
    ) -> list[Floats]:
        _, size, count = columns[0].shape
        width = count if count == 1 or self._size > FEW_STATES else COLUMNS
        parts = []
        for first in range(0, count, width):
            block = [table[..., first : first + width] for table in columns]
            if missing := width - block[0].shape[2]:
                block = [np.pad(part, [(0, 0), (0, 0), (0, missing)]) for part in block]
            carry = np.zeros((size, width))
            parts.append(recur(step, self._size, carry, *self._matrices, *others, *block, reverse=reverse))
        return [
            (np.concatenate(tables, axis=2) if tables[1:] else tables[0])[..., :count]
            for tables in zip(*parts, strict=True)
        ]


def _riccati(p: Array, f: Array, q: Array, h: Array, r: Array) -> tuple[Array, tuple[Array, ...]]:
    p = product(product(f, p), f.T) + q
    p = (p + p.T) / 2
    shared = product(h, p)
    white = whitener(product(shared, h.T) + r * np.eye(len(r)))
    gain = product(white, shared)
    p -= product(gain.T, gain)
    return p, (p, white, gain)


def _forward(
    x: Array, f: Array, h: Array, white: Array, gain: Array, c: Array, z: Array
) -> tuple[Array, tuple[Array, ...]]:
    x = product(f, x) + c
    innovation = product(white, z - product(h, x))
    x += product(gain.T, innovation)
    return x, (x, innovation)


def _backward(
    adjoint: Array, f: Array, h: Array, white: Array, gain: Array, p: Array, x: Array, innovation: Array
) -> tuple[Array, tuple[Array, ...]]:
    """The smoother of Bryson and Frazier. The adjoint is the slope of the later samples' log-likelihood."""
    pull = product(h.T, product(white.T, innovation - product(gain, adjoint)))
    return product(f.T, adjoint + pull), (x + product(p, adjoint),)


def _information(
    later: Array, f: Array, h: Array, white: Array, gain: Array, p: Array
) -> tuple[Array, tuple[Array, ...]]:
    """`later` is the adjoint's covariance."""
    seen = product(product(white, h), f)
    kept = f - product(gain.T, seen)
    variance = jnp.sum(p * (np.eye(len(p)) - product(p, later)), axis=1)
    return product(seen.T, seen) + product(product(kept.T, later), kept), (variance,)
