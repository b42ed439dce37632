"""The Gaussian that approximates the posterior at a step's minimum (Laplace's method)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echolens.arrays import Floats
from echolens.reconstruction.trajectory.newton import Step
from echolens.reconstruction.trajectory.problem import Chunk


@dataclass(frozen=True)
class Posterior:
    step: Step

    @cached_property
    def parameters(self) -> Floats:
        """The covariance of the unknowns."""
        information = self.step.information
        unit = np.outer(*[np.diag(information) ** -0.5] * 2)
        return unit * np.linalg.inv(information * unit + np.finfo(float).eps * np.eye(len(unit)))

    @cached_property
    def blocks(self) -> tuple[Floats, Floats]:
        """For known parameters, the covariance of each node's states, and with the next node's."""
        return self.step.cholesky.inverse_blocks()

    @property
    def own_variance(self) -> Floats:
        """The variance of each state, were the parameters known."""
        return np.maximum(np.diagonal(self.blocks[0], axis1=1, axis2=2), 0)

    @cached_property
    def freedom(self) -> Floats:
        """For each equation and sensor, the sum of squared residuals that the levels lead one to expect."""
        step, (diagonal, beside) = self.step, self.blocks
        size, first = diagonal.shape[1], step.objective.problem.grid.first
        left, covariance = (step.objective.weights > 0).astype(float), self.parameters

        def subtract_leverage(chunk: Chunk) -> None:
            span = chunk.span
            before = np.maximum(np.arange(span.start, span.stop) - 1, 0)
            previous, current = step.rows[span, :, :size], step.rows[span, :, size : 2 * size]
            left[span] -= _dots(previous @ diagonal[before], previous)
            left[span] -= _dots(current @ diagonal[span] + 2 * previous @ beside[before], current)
            left[span] -= spread(step.projected[span], covariance)

        step.objective.problem.for_each_chunk(subtract_leverage)
        left[first, :size] = 0
        return np.asarray(left.sum(axis=0))


def spread(slopes: Floats, covariance: Floats) -> Floats:
    """The variance that parameters with this `covariance` give to quantities with these `slopes`."""
    return _dots(np.tensordot(slopes, covariance, 1), slopes)


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("kij,kij->ki", left, right))
