"""The path between sparse samples, for drawing. Straight lines would hide a peak or a dose."""

from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Drive, Flow, Readings
from echolens.dynamics.schedule import Indices
from echolens.precision import float64

SPARSE = 60  # times in a run; with more, straight lines will do
POINTS, FEWEST_POINTS = 750, 100  # in a run, fewer where there are many runs
POINTS_IN_ALL = 10_000


@float64
def curves(fit: Any, runs: int) -> dict[int, tuple[Floats, dict[str, Floats]]]:
    """For each sparse run among the first `runs` of a reconstruction, finer times and every signal at them.

    The equations lead on from each sample, and what they then miss of the next is spread over the interval.
    """
    rows = np.flatnonzero((np.diff(fit.t) > 0) & (np.diff(fit.run) == 0))
    rows = rows[(fit.run[rows] < runs) & (np.bincount(fit.run[rows])[fit.run[rows]] < SPARSE)]
    if not len(rows) or not fit.recordings:
        return {}
    run, widths = fit.run[rows], fit.t[rows + 1] - fit.t[rows]
    points = np.clip(POINTS_IN_ALL // runs, FEWEST_POINTS, POINTS)
    counts = 2 + np.ceil(points * widths / np.bincount(run, widths)[run]).astype(int)
    interval, lasts = np.repeat(np.arange(len(rows)), counts), np.cumsum(counts) - 1
    share = np.concatenate([np.linspace(0, 1, count) for count in counts])
    t = np.minimum(fit.t[rows][interval] + share * widths[interval], fit.t[rows + 1][interval])

    led, joined = _led_on(fit, rows, interval, t), {}
    late = {found.signal for found in fit.corrections if found.kind in ("lag", "delay")}  # sensors behind their state
    for name, known in (fit.states | fit.fitted).items():
        first, last = known[rows] - led[name][lasts - counts + 1], known[rows + 1] - led[name][lasts]
        astray = ~(np.abs(last) <= np.nanmax(known) - np.nanmin(known))[interval] | (name in late)
        straight = (1 - share) * known[rows][interval] + share * known[rows + 1][interval]
        joined[name] = np.where(astray, straight, led[name] + (1 - share) * first[interval] + share * last[interval])
    for name, low, high in zip(fit.system.states, *fit.system.state_bounds, strict=True):
        joined[name] = joined[name].clip(low, high)
    numbers, firsts = np.unique(run[interval], return_index=True)
    parts = zip(numbers.tolist(), map(slice, firsts, [*firsts[1:], len(t)]), strict=True)
    return {number: (t[part], {name: y[part] for name, y in joined.items()}) for number, part in parts}


def _led_on(fit: Any, rows: Indices, interval: Indices, t: Floats) -> dict[str, Floats]:
    """Every signal at the times `t`, with each `interval` simulated as a run of its own from its row's states."""
    system, run, sensors = fit.system, fit.run[rows], tuple(fit.fitted)
    each = [Drive.of(recording) for recording in fit.recordings]
    drives = [each[number] for number in run]
    values = np.reshape([_by_run(fit, name)[run] for name in system.defaults], (-1, len(rows))).T
    starts = np.column_stack([fit.states[name][rows] for name in system.states])
    before = np.where(np.diff(interval, prepend=-1) > 0, t, np.roll(t, 1))
    [states] = Flow(system, fit.scheme, drives, interval, before, t).simulate(starts[None], values[None])
    readings = Readings(system, fit.scheme, drives, sensors, interval, t).read(states, values[interval])
    return dict(zip([*system.states, *sensors], [*states.T, *readings.T], strict=True))


def _by_run(fit: Any, name: str) -> Floats:
    if name in fit.per_run:
        return np.array([estimate.value for estimate in fit.per_run[name]])
    return np.full(len(fit.recordings), float(fit.values[name]))
