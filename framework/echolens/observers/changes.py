"""A test for changed constants that needs no equations when it runs: the reservoir has a readout for each constant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolens.arrays import Floats
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.envelope import BLOCK
from echolens.observers.readout import NormalEquations, RidgeRegression, Split, blocks

WINDOW = 3 * BLOCK  # samples over which a readout is averaged
LONGEST_WASHOUT = 2 * BLOCK
AVERAGED = 64  # ticks to a row of the regression
HEADROOM = 1.4  # on the farthest that unchanged runs went
HARMLESS = 0.1  # of the moves that the readouts were taught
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


def regress_means(reservoir: Reservoir, splits: Sequence[Split]) -> RidgeRegression:
    """On the features' means over a few ticks, so that the readout is not spent on what averaging removes anyway."""
    chunks = (np.column_stack([x, y, *masks]) for x, y, masks in blocks(reservoir, splits))
    means = np.concatenate([chunk.reshape(-1, AVERAGED, chunk.shape[1]).mean(axis=1) for chunk in chunks])
    fitted, held_out = (means[means[:, mask] == 1, :-2] for mask in (-2, -1))
    features = fitted.shape[1] - splits[0].targets.shape[1]
    return RidgeRegression(*(NormalEquations(part.T @ part, features, len(part)) for part in (fitted, held_out)))


def _means(readouts: Floats) -> Floats:
    """Over the `WINDOW` that ends with each block."""
    if len(readouts) < WINDOW:
        return readouts[:0]
    return np.asarray(sliding_window_view(readouts, WINDOW, axis=0)[::BLOCK].mean(axis=2))
