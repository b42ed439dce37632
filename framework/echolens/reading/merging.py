"""One time axis for signals that each have their own times, as in a long table or with a clock for each channel."""

from collections.abc import Collection, Mapping
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats

K = TypeVar("K")
Rows: TypeAlias = NDArray[np.intp]

NO_ROW = -1
SAME_TIME = 1e-3  # of the shortest interval: two clocks that agree this well took their samples together


def merged(series: Mapping[K, tuple[Floats, Rows]], held: Collection[K], exact: bool) -> tuple[Floats, dict[K, Rows]]:
    """The times of all `series`, and each one's row at each. A time repeats as often as any of them repeats it.

    For those that are `held`, the last row at a time also fills its remaining repeats. Times are `exact` if one
    clock gave them all.
    """
    steps = np.concatenate([np.diff(t) for t, _ in series.values()])
    slack = 0.0 if exact or not steps.any() else SAME_TIME * steps[steps > 0].min()
    times = np.unique(np.concatenate([t for t, _ in series.values()]))
    times = times[np.diff(times, prepend=-np.inf) > slack]
    slots = {key: np.searchsorted(times, t, "right") - 1 for key, (t, _) in series.items()}
    counts = np.max([np.bincount(slot, minlength=len(times)) for slot in slots.values()], axis=0)
    starts, slot_of_row = np.cumsum(counts) - counts, np.repeat(np.arange(len(times)), counts)
    lined_up = {}
    for key, (_, rows) in series.items():
        slot, filling = slots[key], np.full(len(times), NO_ROW)
        if key in held:
            filling[slot] = rows
        lined_up[key] = filling[slot_of_row]
        repeat = np.arange(len(slot)) - np.searchsorted(slot, slot)
        lined_up[key][starts[slot] + repeat] = rows
    return times[slot_of_row], lined_up


def changes(t: Floats, rows: Rows, values: Floats) -> tuple[Floats, Rows]:
    """The first row with each value at each time. In a long table, an input's column repeats it for every name."""
    first = np.sort(np.unique(np.column_stack([t, values]), axis=0, return_index=True)[1])
    return t[first], rows[first]
