"""The recordings as the search reads them: no longer than it can hold, and no denser than their filters allow."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from echolens.arrays import Floats
from echolens.inference.grid import bridged
from echolens.recording import Recording

BANDS = 3  # to an octave
FEWEST_BINS = 30  # in a band, which then has its power to a quarter
FLAT, CLIFF, BELOW = 2.5, 1000.0, 100.0  # ratios of power: within a floor, to an octave above it, and to the signal


def readable(recordings: Sequence[Recording], most_rows: int) -> tuple[list[Recording], list[str]]:
    """With a sentence for each change."""
    runs, notes, total = list(recordings), [], sum(map(len, recordings))
    if total > most_rows:
        runs = [run.take(slice(max(len(run) * most_rows // total, 2))) for run in runs]
        notes.append(
            f"The search read the first {sum(map(len, runs)):,} of {total:,} rows. Choose others with `window`."
        )
    longest = max(runs, key=len)
    for name, signal in longest.measured.items() if longest.uniform else ():
        if (stride := oversampling(bridged(longest.t, signal))) > 1:
            runs = [_thinned(run, name, stride) for run in runs]
            notes.append(f"{name} has been low-pass filtered, so only one sample in {stride} has news and was read.")
    return runs, notes


def oversampling(signal: Floats) -> int:
    """How many samples apart the noise is white, if a steep filter has cut it off, and otherwise 1.

    Filtered noise is smooth from sample to sample, so a fit would take it for something that the equations lack. It
    shows in the spectrum as a floor, far below the signal, that ends in a cliff.
    """
    window = np.blackman(len(signal)) ** 2
    power = np.abs(np.fft.rfft((signal - signal.mean()) * window)) ** 2 / (window @ window)
    edges = (len(power) * 2 ** (-np.arange(10 * BANDS) / BANDS)).astype(int)  # from the highest frequency down
    bands = np.array([power[low:high].mean() for high, low in pairwise(edges) if high - low >= FEWEST_BINS])
    for top in range(BANDS, len(bands) - BANDS + 1):
        floor, oversampled = bands[top : top + BANDS], len(power) / edges[top]
        if CLIFF * bands[top - BANDS] < floor.max() < min(FLAT * floor.min(), signal.var() * oversampled / BELOW):
            return int(np.ceil(oversampled))
    return 1


def _thinned(run: Recording, name: str, stride: int) -> Recording:
    read = np.arange(len(run)) % stride == 0
    return run.replace(measured={each: np.where(read | (each != name), y, np.nan) for each, y in run.measured.items()})
