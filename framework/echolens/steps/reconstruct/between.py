"""The path between sparse samples, for drawing. Straight lines would hide a peak or a dose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Drive, Flow, Readings
from echolens.precision import float64

SPARSE = 60  # times in a run; with more, straight lines will do
POINTS = 150


@float64
def curves(fit: Any, runs: int) -> dict[int, tuple[Floats, dict[str, Floats]]]:
    """For each sparse run among the first `runs` of a reconstruction, finer times and every signal at them.

    The equations lead on from each sample, and what they then miss of the next is spread over the interval.
    """
    system, rows = fit.system, np.flatnonzero((np.diff(fit.t) > 0) & (np.diff(fit.run) == 0))
    counts = np.bincount(fit.run[rows], minlength=runs)
    rows = rows[(fit.run[rows] < runs) & (counts[fit.run[rows]] < SPARSE)]
    if not len(rows) or not fit.recordings:
        return {}
    widths = fit.t[rows + 1] - fit.t[rows]
    spans = np.bincount(fit.run[rows], widths)[fit.run[rows]]
    parts = np.maximum(POINTS * widths / spans, 4).astype(int)
    before, ends = np.repeat(rows, parts + 1), np.cumsum(parts + 1) - 1
    share = np.concatenate([np.linspace(0, 1, count + 1) for count in parts])
    run, start = fit.run[before], fit.t[before]
    t = np.minimum(start + share * np.repeat(widths, parts + 1), fit.t[before + 1])

    drives, sensors = [Drive.of(recording) for recording in fit.recordings], tuple(fit.fitted)
    values = np.column_stack([_by_run(fit, name)[run] for name in system.defaults] or [np.zeros((len(t), 0))])
    states = np.column_stack([fit.states[name][before] for name in system.states])
    states = Flow(system, fit.scheme, drives, run, start, t).advance(states, values)
    readings = Readings(system, fit.scheme, drives, sensors, run, t).read(states, values)
    led: Mapping[str, Floats] = dict(zip([*system.states, *sensors], [*states.T, *readings.T], strict=True))
    joined = {}
    for name, known in (fit.states | fit.fitted).items():
        first, last = (np.repeat(known[rows + end] - led[name][ends - parts * (1 - end)], parts + 1) for end in (0, 1))
        joined[name] = led[name] + (1 - share) * first + share * last
    numbers, firsts = np.unique(run, return_index=True)
    pieces = map(slice, firsts, [*firsts[1:], len(t)])
    return {
        int(n): (t[part], {name: y[part] for name, y in joined.items()})
        for n, part in zip(numbers, pieces, strict=True)
    }


def _by_run(fit: Any, name: str) -> Floats:
    if name in fit.per_run:
        return np.array([estimate.value for estimate in fit.per_run[name]])
    return np.full(len(fit.recordings), float(fit.values[name]))
