"""The values that the signals took in training. A network knows nothing of any others."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from echolens import Floats
from echolens_plugins.identifiers.nonlinear.stretches import Mask

MARGIN = 0.1  # of a signal's range; another record of the same excitation seldom reaches further beyond it
BINS = 100


class Coverage(NamedTuple):
    """A row for each input and then for each output."""

    ranges: Floats
    """The lowest value and the highest."""
    near: Mask
    """For each of `BINS` equal parts of the range, whether training came within `MARGIN` of it."""

    @classmethod
    def of(cls, u: Floats, y: Floats) -> Self:
        """An output passes through the values between its samples, but an input may jump over them."""
        table = np.hstack([u, y])
        coverage = cls(
            np.column_stack([np.nanmin(table, axis=0), np.nanmax(table, axis=0)]), np.ones((len(table.T), BINS), bool)
        )
        for near, places in zip(coverage.near, coverage._places(np.nan_to_num(table)).T[: len(u.T)], strict=False):
            near[:] = (np.abs(np.arange(BINS)[:, None] - np.unique(_bins(places))) <= MARGIN * BINS).any(axis=1)
        return coverage

    def outside(self, table: Floats) -> Mask:
        """For each value of a table with a row a sample."""
        places = self._places(table)
        return np.asarray(
            (np.abs(places - 1 / 2) > 1 / 2 + MARGIN) | ~self.near[np.arange(len(self.near)), _bins(places)]
        )

    def warnings(self, names: Sequence[str], table: Floats) -> tuple[str, ...]:
        found = []
        for name, (low, high), values, outside in zip(names, self.ranges, table.T, self.outside(table).T, strict=True):
            if outside.any():
                worst = values[outside][np.abs(values[outside] - (low + high) / 2).argmax()]
                where = "in a gap of" if low <= worst <= high else "outside"
                found.append(
                    f"{name} reaches {worst:.4g}, {where} the range that the network was trained on, {low:.4g} to "
                    f"{high:.4g}, so the network is extrapolating. Check the units, or train on a record "
                    "that goes there."
                )
        return tuple(found)

    def _places(self, table: Floats) -> Floats:
        """From 0 to 1 within the range."""
        low, high = self.ranges.T
        return np.asarray((table - low) / np.where(high > low, high - low, np.abs(low) + (low == 0)))


def _bins(places: Floats) -> np.typing.NDArray[np.intp]:
    return (places * BINS).clip(0, BINS - 1).astype(np.intp)
