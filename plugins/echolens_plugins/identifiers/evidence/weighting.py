"""How training weighs a residual, and sums of products under that weighting."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from echolens import Floats, in_parallel
from echolens_plugins.identifiers.evidence.samples import SHARED_FROM, Picks

BLOCK = 8192  # samples that are whitened and multiplied while they are in the processor's cache


class Weighting(NamedTuple):
    """r[n] − memory × r[n − 1], times each output's scale.

    A filter of higher order could cancel a resonance, and the fit would then ignore it.
    """

    scale: Floats
    memory: float = 0.0
    emphasis: Floats | None = None
    """A weight for each time, where the noise changes in size."""

    def whiten(self, rows: Floats, used: Picks | None = None) -> Floats:
        rows = _picked(rows, used)
        if self.emphasis is not None:
            rows = rows * _picked(self.emphasis, used)
        if not self.memory:
            return rows
        white = np.empty_like(rows)
        np.multiply(rows[:, :-1], -self.memory, out=white[:, 1:])
        white[:, 1:] += rows[:, 1:]
        white[:, 0] = rows[:, 0] * (1 - self.memory**2) ** 0.5
        return white

    def transposed(self, white: Floats, used: Picks) -> Floats:
        """The transpose of `whiten`, at the samples in use. It works in place."""
        if self.memory:
            white[:, 0] *= (1 - self.memory**2) ** 0.5
            white[:, :-1] -= self.memory * white[:, 1:]
        if self.emphasis is not None:
            white *= _picked(self.emphasis, used)
        return white

    def products(self, rows: Floats, signals: Floats, used: Picks) -> tuple[Floats, Floats]:
        """Of the whitened `rows` with themselves, and with the whitened `signals`."""

        def part(start: int) -> tuple[Floats, Floats]:
            lead = min(start, 1)  # the sample that the block's first is whitened against
            block = used[start - lead : start + BLOCK]
            white = self.whiten(rows, block)[:, lead:]
            return white @ white.T, white @ self.whiten(signals, block)[:, lead:].T

        grams, crosses = zip(*in_parallel(part, range(0, len(used), BLOCK), len(used) > SHARED_FROM), strict=True)
        return reduce(np.add, grams), reduce(np.add, crosses)

    def pull(self, rows: Floats, white: Floats, used: Picks) -> Floats:
        """The products of the whitened `rows` with `white`, which is overwritten."""
        white = self.transposed(white, used)
        if isinstance(used, range):
            return _picked(rows, used) @ white.T
        spread = np.zeros((len(white), rows.shape[1]))
        spread[:, used] = white
        return rows @ spread.T


def _picked(rows: Floats, used: Picks | None) -> Floats:
    if used is None:
        return rows
    return rows[..., used.start : used.stop] if isinstance(used, range) else rows.take(used, axis=-1)
