"""What the streams of observers and of linear models ask of a sample's time."""

from math import isfinite

from echolens.errors import InputError


def next_time(t: float | None, last: float | None, dt: float) -> float:
    """`t`, checked; without it, one interval after the `last` sample."""
    if t is None:
        return 0.0 if last is None else last + dt
    if not isfinite(t):
        raise InputError(f"A sample's time is {t}. Give each sample a time, or none of them.")
    if last is not None and t <= last:
        raise InputError(f"Time goes from {last:.15g} to {t:.15g}. Send the samples in order.")
    return t
