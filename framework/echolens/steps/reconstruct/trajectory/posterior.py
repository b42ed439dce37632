"""The Gaussian that approximates the posterior at a step's minimum (Laplace's method)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.stacks import diagonals, product, row_dots
from echolens.steps.reconstruct.trajectory.step import Step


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
    def variance(self) -> Floats:
        """Of each state at each node."""
        return np.maximum(diagonals(self.blocks[0]), 0) + self.spread(self.step.response)

    @cached_property
    def freedom(self) -> Floats:
        """For each equation and sensor, the sum of squared residuals that the levels lead one to expect."""
        step = self.step
        left = (step.jacobian.weights > 0) - step.jacobian.leverage(*self.blocks) - self.spread(step.projected)
        left[step.objective.problem.grid.starts, : step.jacobian.size] = 0
        return np.asarray(left.sum(axis=0))

    def spread(self, slopes: Floats) -> Floats | float:
        """The variance that the unknowns give to quantities with these `slopes`."""
        return row_dots(product(slopes, self.parameters[None]), slopes) if slopes.size else 0.0
