"""A ring-down's poles by PyDMD's optimised DMD."""

import sys
import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydmd import BOPDMD

DELAY_ROWS = 100


def poles(t: np.ndarray, y: np.ndarray, order: int) -> np.ndarray:
    delays = -(-DELAY_ROWS // len(y))
    snapshots = sliding_window_view(y, delays, axis=1).transpose(0, 2, 1).reshape(len(y) * delays, -1)
    with warnings.catch_warnings(action="ignore"):
        return BOPDMD(svd_rank=order, num_trials=0).fit(snapshots, t[: snapshots.shape[1]]).eigs


if __name__ == "__main__":
    table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
    np.save("peer.npy", poles(table[0], table[1:], order=2))
