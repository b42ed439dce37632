"""Bringing a recording into the form that one linear model can fit."""

from typing import NamedTuple

import numpy as np

from echolens import Floats, Recording
from echolens_plugins.identifiers.evidence.findings import Finding

ON_GRID = 1e-3  # of an interval
MOST_PADDING = 4  # times the rows
PULSE_LEVEL = 0.2  # of its peak
PULSE_REACH = 0.01  # of the record: the longest that a pulse lasts
SHORTEST_RING_DOWN = 30  # samples


def rows_of(recording: Recording, rows: slice, inputs: dict[str, Floats]) -> Recording:
    measured = {name: values[rows] for name, values in recording.measured.items()}
    return Recording(recording.t[rows], measured, {name: u[rows] for name, u in inputs.items()}, recording.noise)


def without_constant_inputs(recording: Recording) -> tuple[Recording, list[Finding]]:
    varying = {name: u for name, u in recording.inputs.items() if np.nanmin(u) < np.nanmax(u)}
    findings: list[Finding] = [
        ("ok", f"The input {name} is constant, so its effect is part of the offset and the model leaves it out.")
        for name in recording.inputs
        if name not in varying
    ]
    return rows_of(recording, slice(None), varying) if findings else recording, findings


def with_dropped_rows(recording: Recording) -> Recording:
    """With a row of missing samples for each that an even grid lacks, since inputs go on acting in a gap."""
    if recording.uniform:
        return recording
    elapsed = recording.t - recording.t[0]
    places = np.append(0, np.cumsum(np.rint(np.diff(elapsed) / recording.dt))).astype(int)
    step = elapsed[-1] / places[-1]
    if np.abs(elapsed / step - places).max() > ON_GRID or places[-1] > MOST_PADDING * len(places):
        return recording

    def padded(signals: dict[str, Floats]) -> dict[str, Floats]:
        table = np.full((len(signals), places[-1] + 1), np.nan)
        table[:, places] = list(signals.values())
        return dict(zip(signals, table, strict=True))

    t = recording.t[0] + step * np.arange(places[-1] + 1)
    return Recording(t, padded(recording.measured), padded(recording.inputs), recording.noise)


class Pulse(NamedTuple):
    """The first blow in an input that is otherwise still."""

    start: int
    force: Floats
    """Less its baseline, for as long as it lasts."""
    stop: int
    """Where the next blow begins, or the record ends."""


def first_pulse(recording: Recording) -> Pulse | None:
    if len(recording.inputs) != 1:
        return None
    [u] = recording.inputs.values()
    baseline = np.nanmedian(u)
    force = np.nan_to_num(u - baseline)
    peak, reach = np.abs(force).max(), PULSE_REACH * len(u)
    strong = np.flatnonzero(np.abs(force) > PULSE_LEVEL * peak)
    if len(strong) > reach or abs(baseline) > peak / 2:  # the start of an early step is no pulse
        return None
    first, *later = np.split(strong, np.flatnonzero(np.diff(strong) > reach) + 1)
    flank = 2 + int(first[-1] - first[0]) // 2
    start, end = max(int(first[0]) - flank, 0), int(first[-1]) + flank
    stop = int(later[0][0]) - flank if later else len(u)
    if end - start > reach + 2 * flank or not can_fit(recording, slice(end, stop)):
        return None
    return Pulse(start, force[start:end], stop)


def can_fit(recording: Recording, rows: slice) -> bool:
    """Whether every signal has enough samples in `rows`, and varies there."""
    present = [y[rows][~np.isnan(y[rows])] for y in recording.measured.values()]
    return all(len(y) >= SHORTEST_RING_DOWN and np.ptp(y) > 0 for y in present)
