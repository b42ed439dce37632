"""A test for changed constants that needs no equations when it runs: the reservoir has a readout for each constant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolens.arrays import Floats
from echolens.observers.envelope import BLOCK

WINDOW = 3 * BLOCK  # samples over which a readout is averaged
HEADROOM = 1.5  # on the farthest that unchanged runs went
HARMLESS = 0.02  # of the moves that the readouts were taught
FEWEST_WINDOWS = 20  # for each constant, to know how their means scatter


@dataclass(frozen=True)
class ChangeTest:
    """The ellipsoid within which the readouts' means stay while the constants are as fitted.

    Their errors are strongly correlated, so one readout alone would miss most changes.
    """

    names: Sequence[str]
    centre: Sequence[float]
    whitener: Sequence[Sequence[float]]
    """Takes the ellipsoid to the unit sphere."""

    @classmethod
    def of(cls, names: Sequence[str], unchanged: Sequence[Floats]) -> Self | None:
        """From the readouts on some runs. None if those are too short to tell."""
        means = np.concatenate([_means(run) for run in unchanged])
        if len(means := means[np.isfinite(means).all(axis=1)]) < FEWEST_WINDOWS * len(names):
            return None
        centre, (powers, directions) = means.mean(axis=0), np.linalg.eigh(np.atleast_2d(np.cov(means.T)))
        whitener = directions / np.sqrt(np.abs(powers) + HARMLESS**2)
        reach = HEADROOM * max(np.linalg.norm((means - centre) @ whitener, axis=1).max(), 1)
        return cls(names, centre.tolist(), (whitener / reach).tolist())

    def warnings(self, t: Floats, readouts: Floats) -> dict[str, str]:
        moves = _means(readouts) - self.centre
        if not (changed := np.linalg.norm(moves @ self.whitener, axis=1) > 1).any():
            return {}
        first = changed.argmax()
        return {
            "constant": f"By t = {t[BLOCK * first + WINDOW - 1]:.10g} the samples no longer obey the fitted equations: "
            f"a constant has changed, perhaps {self.names[np.abs(moves[first]).argmax()]}. Fit them to the new data."
        }


def _means(readouts: Floats) -> Floats:
    """Over the `WINDOW` that ends with each block."""
    if len(readouts) < WINDOW:
        return readouts[:0]
    return np.asarray(sliding_window_view(readouts, WINDOW, axis=0)[::BLOCK].mean(axis=2))
