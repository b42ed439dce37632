"""A linear model in the forms that scipy.signal and python-control take."""

from collections.abc import Sequence
from typing import Any
from warnings import warn

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.steps.identify.simulation import RecordEnds
from echolens.steps.identify.state_space import StateSpace


def matrices(system: StateSpace, dt: float | None) -> tuple[Floats, Floats, Floats, Floats]:
    """A, B, C and D, in discrete time if there is a `dt`. A free response gets an input that does nothing."""
    if system.delay.any():
        warn("These matrices cannot hold the model's dead time. `to_control()` keeps it.", stacklevel=3)
    if not system.d.size:
        system = StateSpace(a=system.a, b=np.zeros((len(system.a), 1)), c=system.c)
    return system.discrete(dt) if dt else (system.a, system.b, system.c, system.d)


def to_control(
    system: StateSpace, outputs: Sequence[str], inputs: Sequence[str], ends: RecordEnds, dt: float | None
) -> Any:
    """Its last input, `one`, is to be held at 1, and adds the offsets."""
    try:
        import control
    except ImportError:
        raise InputError("This needs python-control. Install the package `control`.") from None
    if not dt and system.delay.any():
        raise InputError("python-control has no dead time in continuous time. Use `to_control(discrete=True)`.")
    if ends.drift.any():
        warn("python-control cannot hold the drift that was fitted beside the model.", stacklevel=3)
    a, b, c, d = _with_delay_lines(system, dt) if dt else (system.a, system.b, system.c, system.d)
    b, d = np.column_stack([b, np.zeros(len(b))]), np.column_stack([d, ends.offset])
    # python-control keeps the full stop for the signals of a subsystem.
    sources, sensors = ([name.replace(".", "_") for name in names] for names in ([*inputs, "one"], outputs))
    return control.ss(a, b, c, d, dt or 0, inputs=sources, outputs=sensors)


def _with_delay_lines(system: StateSpace, dt: float) -> tuple[Floats, Floats, Floats, Floats]:
    """The sampled system, with a state for each sample that a delay holds back, latest first."""
    transition, delays, pushes, direct = system.taps(dt)
    order, size = len(transition), len(transition) + delays.sum()
    whole = np.zeros((size + len(system.c), size + len(delays)))  # [[A, B], [C, D]]
    whole[:order, :order], whole[size:, :order] = transition, system.c
    rows = np.r_[:order, size : len(whole)]
    for j, (delay, first) in enumerate(zip(delays, order + np.cumsum(delays) - delays, strict=True)):
        by_lag = [size + j, *range(first, first + delay)]
        whole[by_lag[1:], by_lag[:-1]] = 1
        for tap in range(min(delay + 1, len(pushes))):
            whole[rows, by_lag[delay - tap]] += np.append(pushes[tap, :, j], direct[tap, :, j])
        if delay + 1 < len(pushes):  # a ramp reaches to the next sample, and a change of state absorbs that
            whole[rows, size + j] += whole[rows, :order] @ pushes[delay + 1, :, j]
    return whole[:size, :size], whole[:size, size:], whole[size:, :size], whole[size:, size:]
