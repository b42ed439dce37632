"""Running a fitted model: over its own record, past the end of it, and on new inputs."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.identification.state_space import Response, StateSpace
from echolens.recording import Recording

NEXT_SAMPLE = 1.5  # a record that starts within this many intervals of another's end follows on from it


def input_rows(recording: Recording, names: Sequence[str]) -> Floats:
    """The inputs, a row each, with a missing sample replaced by the value that its neighbours suggest."""
    rows = np.empty((len(names), len(recording)))
    for row, name in zip(rows, names, strict=True):
        if name not in recording.inputs or np.isnan(recording.inputs[name]).all():
            raise InputError(f"The model needs the input {name!r}. Add it to the recording's inputs.")
        row[:] = recording.inputs[name]
        if (missing := np.isnan(row)).any():
            mean = row[~missing].mean()
            centred = row - mean
            # The neighbours say all about a smooth input and nothing about a white one.
            products, squares = centred[1:] * centred[:-1], (centred[1:] ** 2 + centred[:-1] ** 2) / 2
            memory = np.nansum(products) / np.nansum(squares) if np.nansum(squares) else 1.0
            between = np.interp(recording.t[missing], recording.t[~missing], centred[~missing])
            row[missing] = mean + between * 2 * memory / (1 + memory**2)
    return rows


def fit_start(system: StateSpace, t: Floats, u: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The first state and the offsets that bring `system` closest to `y`, and a drift of zero."""
    order, outputs = len(system.a), len(y)
    with np.errstate(over="ignore", invalid="ignore"):
        forced = system.respond(t, u, np.zeros(order)).outputs
        free = [system.respond(t, 0 * u, state).outputs for state in np.eye(order)]
    levels = [np.broadcast_to(level[:, None], y.shape) for level in np.eye(outputs)]
    present, scales = ~np.isnan(y), np.nanstd(y, axis=1, keepdims=True)
    design = (np.array(free + levels) / scales)[:, present]
    if not (np.isfinite(design).all() and np.isfinite(forced).all()):
        raise InputError("The identified model is so unstable that it overflows. Try another identifier.")
    sizes = np.abs(design).max(axis=1)
    sizes[sizes == 0] = 1
    solution = np.linalg.lstsq(design.T / sizes, ((y - forced) / scales)[present])[0] / sizes
    return solution[:order], solution[order:], np.zeros(outputs)


class Run(NamedTuple):
    """What a model keeps of the record that it was fitted to."""

    span: Floats
    """The first time and the last."""
    initial: Floats
    final: Floats
    offset: Floats
    """Of each output, in the middle of the span."""
    drift: Floats
    rest: Floats
    """The level of each input that a new run starts from: zero if the record reached it, else the mean."""
    last_times: Floats
    last_inputs: Floats
    """At `last_times`, which reach back past the longest delay."""

    @classmethod
    def of(
        cls, system: StateSpace, t: Floats, u: Floats, response: Response, offset: Floats, drift: Floats
    ) -> Self:
        rest = np.where(u.min(axis=1) * u.max(axis=1) <= 0, 0, u.mean(axis=1))
        recent = slice(max(int(np.searchsorted(t, t[-1] - system.delay.max(initial=0))) - 2, 0), None)
        ends = response.state(0), response.state(-1)
        return cls(t[[0, -1]], *ends, offset, drift, rest, t[recent].copy(), u[:, recent].copy())

    def baseline(self, t: Floats) -> Floats:
        baseline: Floats = self.offset[:, None] + self.drift[:, None] * (t - self.span.mean())
        return baseline

    def simulate(self, system: StateSpace, t: Floats, u: Floats, initial: ArrayLike | None) -> Floats:
        if initial is not None:
            return system.respond(t, u, np.asarray(initial, float)).outputs + self.offset[:, None]
        if not len(u):
            # Times before the fitted record are those of another run, which is taken to start alike.
            elapsed = t - min(t[0], self.span[0])
            start = system.respond(np.array([0, elapsed[0]]), np.zeros((0, 2)), self.initial).state(-1)
            return system.respond(t, u, start).outputs + self.baseline(self.span[0] + elapsed)
        step = self.last_times[-1] - self.last_times[-2]
        if 0 < t[0] - self.span[1] < NEXT_SAMPLE * step:
            return self.carry_on(system, t, u)
        steady = np.linalg.lstsq(system.a, -system.b @ self.rest)[0]
        before = np.repeat(self.rest[:, None], 2, axis=1)
        return _after(system, t[0] - step * np.array([2, 1]), before, steady, t, u) + self.offset[:, None]

    def carry_on(self, system: StateSpace, t: Floats, u: Floats) -> Floats:
        """The outputs at times after the record, from its last state."""
        return _after(system, self.last_times, self.last_inputs, self.final, t, u) + self.baseline(t)


def _after(system: StateSpace, past: Floats, past_u: Floats, state: Floats, t: Floats, u: Floats) -> Floats:
    """The outputs at `t`, given the state at the last of the `past` times and the inputs still on their way."""
    times, last = np.append(past, t), len(past) - 1
    forced = system.respond(times, np.hstack([past_u, u]), np.zeros_like(state))
    free = system.respond(times[last:], np.zeros((len(u), len(t) + 1)), state - forced.state(last))
    return forced.outputs[:, last + 1 :] + free.outputs[:, 1:]
