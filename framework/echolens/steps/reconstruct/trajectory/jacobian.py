"""The weighted residuals of J and their slopes, kept as the few matrices that they are made of.

With F = ∂Φ/∂y, H = ∂h/∂y and the noise's memory ρ, a change δ in the states changes node k's residuals by

    w (δₖ − F δₖ₋₁)  for the equations,        v (H δₖ − ρ H δₖ₋₁)  for the sensors.

F and ρ are zero where a run starts, so stretches may wrap around the record's ends.
"""

from dataclasses import dataclass

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.stacks import diagonals, fill, layout, product, row_dots, shifted


@dataclass(frozen=True)
class Jacobian:
    flow: Floats
    """F."""
    sensing: Floats
    """H."""
    memory: Floats | None
    """ρ, or None for white noise."""
    weights: Floats
    """w, then v."""
    columns: Floats
    """Each residual's slope along each unknown, and last the residual itself."""

    @property
    def size(self) -> int:
        return int(self.flow.shape[1])

    @property
    def residuals(self) -> Floats:
        return self.columns[..., -1]

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.flow.sum() + self.sensing.sum() + self.columns.sum()))

    def remainder(self, columns: Floats, shifts: Floats) -> Floats:
        """What is left of residual `columns` once the states are lowered by `shifts`."""
        size, order = self.size, layout(self.size)

        def part(span: slice) -> Floats:
            before, here = (np.asarray(shifted(shifts, span, by), order=order) for by in (-1, 0))
            change = np.empty_like(columns[span])
            np.subtract(here, product(self.flow[span], before), out=change[:, :size])
            change[:, size:] = product(shifted(self.sensing, span), here)
            if self.memory is not None:
                change[:, size:] -= self.memory[span, :, None] * product(shifted(self.sensing, span, -1), before)
            return columns[span] - self.weights[span, :, None] * change

        return fill(np.empty_like(columns), size, part)

    def pull(self, columns: Floats) -> Floats:
        """Jᵀ times residual `columns`, for the states, laid out as LAPACK solves it."""
        size = self.size

        def part(span: slice) -> Floats:
            here, after = (shifted(self.weights, span, by)[..., None] * shifted(columns, span, by) for by in (0, 1))
            if self.memory is not None:
                here[:, size:] -= shifted(self.memory, span, 1)[..., None] * after[:, size:]
            sensed = product(shifted(self.sensing, span).mT, here[:, size:])
            return here[:, :size] + sensed - product(shifted(self.flow, span, 1).mT, after[:, :size])

        return fill(np.empty((columns.shape[2], len(columns), size)).transpose(1, 2, 0), size, part)

    def blocks(self, span: slice) -> tuple[Floats, Floats]:
        """Blocks (k, k) and (k, k + 1) of JᵀJ, for the states."""
        size = self.size
        here, after = (shifted(self.weights, span, by) for by in (0, 1))
        leaving, trust = after[:, :size, None] * shifted(self.flow, span, 1), here[:, size:] ** 2
        diagonal, beside = product(leaving.mT, leaving), leaving.mT * -after[:, None, :size]
        if self.memory is not None:
            memory = shifted(self.memory, span, 1)
            carried = memory * after[:, size:] ** 2
            self._add_sensed(beside, span, -carried, 1)
            trust += memory * carried
        self._add_sensed(diagonal, span, trust, 0)
        diagonals(diagonal)[:] += here[:, :size] ** 2
        return diagonal, beside

    def _add_sensed(self, blocks: Floats, span: slice, trust: Floats, later: int) -> None:
        """Add Hₖᵀ diag(trust) H, where the second H is of the same node or one `later`."""
        if len(self.sensing) == 1:  # each sensor reads one state
            diagonals(blocks)[:, self.sensing[0].argmax(axis=1)] += trust
        else:
            blocks += product(self.sensing[span].mT * trust[:, None], shifted(self.sensing, span, later))

    def leverage(self, diagonal: Floats, beside: Floats) -> Floats:
        """The variance that states with these blocks of covariance give to each residual."""

        def part(span: slice) -> Floats:
            before, across, here = shifted(diagonal, span, -1), shifted(beside, span, -1), diagonal[span]
            flow, sensing = self.flow[span], shifted(self.sensing, span)
            equations = diagonals(here) + row_dots(product(flow, before) - 2 * across.mT, flow)
            sensors = row_dots(product(sensing, here), sensing)
            if self.memory is not None:
                carried = self.memory[span, :, None] * shifted(self.sensing, span, -1)
                sensors += row_dots(product(carried, before), carried) - 2 * row_dots(product(carried, across), sensing)
            return np.asarray(self.weights[span] ** 2 * np.concatenate([equations, sensors], axis=1))

        return fill(np.empty_like(self.weights), self.size, part)
