"""Bringing a recording into the form that one linear model can fit."""

import numpy as np

from echolens import Floats, Recording
from echolens_plugins.identifiers.evidence.findings import Finding

ON_GRID = 1e-3  # of an interval
MOST_PADDING = 4  # times the rows
PULSE_LEVEL = 0.2  # of its peak
PULSE_REACH = 0.01  # of the record; an input that is over by then cannot be told from the initial state


def rows_of(recording: Recording, rows: slice, inputs: dict[str, Floats]) -> Recording:
    measured = {name: values[rows] for name, values in recording.measured.items()}
    return Recording(
        recording.t[rows], measured, {name: u[rows] for name, u in inputs.items()}, recording.noise
    )


def without_constant_inputs(recording: Recording) -> tuple[Recording, list[Finding]]:
    varying = {name: u for name, u in recording.inputs.items() if np.nanmin(u) < np.nanmax(u)}
    findings: list[Finding] = [
        (
            "ok",
            f"The input {name} is constant, so its effect is part of the offset and the model leaves it out.",
        )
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


def opening_pulse(recording: Recording) -> Floats | None:
    """The one input, if it is a pulse at the very start: less its baseline, and cut off where it ends."""
    if len(recording.inputs) != 1:
        return None
    [u] = recording.inputs.values()
    pulse: Floats = np.nan_to_num(u - np.nanmedian(u))
    last = int(np.flatnonzero(np.abs(pulse) > PULSE_LEVEL * np.abs(pulse).max())[-1])
    if last > PULSE_REACH * len(pulse):
        return None
    return pulse[: last + 2 + last // 2]  # with its tail
