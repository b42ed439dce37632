"""Finding the free motion in a record that has a calm start or several blows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from echolens import Floats, Recording
from echolens_plugins.identifiers.evidence.findings import Finding
from echolens_plugins.identifiers.evidence.preparation import SHORTEST_RING_DOWN, can_fit, rows_of
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Signals

SUDDEN = 6.0  # a blow raises the scatter this many times over what went before
STRONG = 0.15  # of the record's largest scatter; a fainter blow is a disturbance
WINDOW_SHARE, SHORTEST_WINDOW = 0.02, 16  # of the record, and in samples, to measure a scatter over
GLANCES = 100  # in a window
SHORTEST_CALM = 8  # samples
FEWEST_SWINGS = 3  # in the window after a blow in mid-record; a smooth wave leaving its peak has none
MOST_BLOWS = 20  # more than this is a bursting signal, and not a series of tests


def ring_down(recording: Recording) -> tuple[Recording, Finding] | None:
    """The strongest free motion, and a note on it, unless that is the whole record."""
    y = Signals.standardise(np.array([_bridged(values) for values in recording.measured.values()])).values
    blows = list(_blows(y)) if len(recording) > 2 * SHORTEST_RING_DOWN else []
    if not 0 < len(blows) <= MOST_BLOWS:
        return None
    stretches = [slice(start, end) for (_, start), (end, _) in pairwise([(0, 0), *blows, (len(recording), 0)])]
    stretches = [rows for rows in stretches if rows.stop - rows.start >= SHORTEST_RING_DOWN]
    rows = max(stretches, key=lambda rows: y[:, rows].var(axis=1).sum() * (rows.stop - rows.start), default=None)
    if rows is None or not can_fit(recording, rows):
        return None
    first, last = recording.t[rows][[0, -1]]
    times = "once" if len(blows) == 1 else f"{len(blows)} times"
    note = (
        f"The signal is set off suddenly {times}, by something that is not among the inputs. "
        "Only the strongest free motion was fitted, from "
        f"t = {first:.6g} to {last:.6g}. Set a window to choose another."
    )
    return rows_of(recording, rows, {}), ("ok", note)


def _bridged(values: Floats) -> Floats:
    present = np.flatnonzero(~np.isnan(values))
    return values if len(present) == len(values) else np.interp(np.arange(len(values)), present, values[present])


def _blows(y: Floats) -> Iterator[tuple[int, int]]:
    """For each sudden and lasting rise in motion, the end of the calm and the start of the free response."""
    window = max(int(WINDOW_SHARE * y.shape[1]), SHORTEST_WINDOW)
    # Medians of three, so that a lone outlier is no blow.
    low, high = np.minimum(y[:, :-2], y[:, 1:-1]), np.maximum(y[:, :-2], y[:, 1:-1])
    y = np.maximum(low, np.minimum(high, y[:, 2:]))
    sudden = _sudden_rises(y, window)
    for run in np.split(sudden, np.flatnonzero(np.diff(sudden) > window) + 1) if len(sudden) else []:
        calm = int(run[-1])
        motion = ((y[:, calm:] - y[:, max(calm - window, 0) : calm].mean(axis=1, keepdims=True)) ** 2).sum(axis=0)
        rise = int(np.argmax(motion > motion[: 10 * window].max() / 4))
        calm_start = rise < calm and SUDDEN**2 * y[:, :calm].var(axis=1).sum() < motion[: rise + window].max() / 4
        if calm_start or (rise < window / 2 and _swings(y[:, calm : calm + window]) >= FEWEST_SWINGS):
            yield calm - 2, calm + rise + 3  # with a margin for the medians and for the blow itself


def _sudden_rises(y: Floats, window: int) -> NDArray[np.intp]:
    totals = np.zeros((2, len(y), y.shape[1] + 1))
    np.cumsum([y, y**2], axis=2, out=totals[:, :, 1:])

    def variance(start: NDArray[np.intp], end: NDArray[np.intp]) -> Floats:
        mean, mean_square = (totals.take(end, axis=2) - totals.take(start, axis=2)) / (end - start)
        return np.asarray(np.abs(mean_square - mean**2).sum(axis=0))

    def rises(here: NDArray[np.intp], factor: float) -> NDArray[np.intp]:
        before = variance(np.maximum(here - window, 0), here)
        after = variance(here, np.minimum(here + np.minimum(here, window), y.shape[1]))
        return np.asarray(here[(after > STRONG**2 * after.max()) & (after > factor**2 * (before + RESOLUTION))])

    # Most records have none, which a coarser and more lenient look shows.
    every = np.arange(SHORTEST_CALM, y.shape[1] - SHORTEST_RING_DOWN)
    some = np.append(every[:window], every[window :: 1 + window // GLANCES])
    return rises(every, SUDDEN) if len(rises(some, SUDDEN / 2)) else every[:0]


def _swings(y: Floats) -> int:
    """How often the liveliest signal crosses from well above its mean to well below, or back."""
    signal = y[y.var(axis=1).argmax()]
    signal = signal - signal.mean()
    return int(np.count_nonzero(np.diff(np.sign(signal[np.abs(signal) > signal.std() / 2]))))
