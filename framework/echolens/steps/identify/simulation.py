"""Running a fitted model: over its own record, past the end of it, and on new inputs."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.recording import Recording
from echolens.steps.identify.state_space import StateSpace

NEXT_SAMPLE = 1.5  # a record that starts within this many intervals of another's end follows on from it
FAR_OUTSIDE = 1.0  # of the fitted range, beyond either end of it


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
            correlation = np.nansum(products) / np.nansum(squares) if np.nansum(squares) else 1.0
            between = np.interp(recording.t[missing], recording.t[~missing], centred[~missing])
            row[missing] = mean + between * 2 * correlation / (1 + correlation**2)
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


class Start(NamedTuple):
    """Where a simulation sets out from."""

    t: Floats
    """Times before it, which reach back past the longest delay."""
    u: Floats
    state: Floats
    offset: Floats
    """This and `state` are those at the last of `t`."""
    drift: Floats

    def simulate(self, system: StateSpace, t: Floats, u: Floats) -> Floats:
        times, last = np.append(self.t, t), len(self.t) - 1
        forced = system.respond(times, np.hstack([self.u, u]), np.zeros_like(self.state))
        free = system.respond(times[last:], np.zeros((len(u), len(t) + 1)), self.state - forced.state(last))
        baseline = self.offset[:, None] + self.drift[:, None] * (t - self.t[-1])
        outputs: Floats = forced.outputs[:, last + 1 :] + free.outputs[:, 1:] + baseline
        return outputs


class RecordEnds(NamedTuple):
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
    input_range: Floats
    """The lowest values, then the highest."""
    last_times: Floats
    last_inputs: Floats

    @classmethod
    def of(cls, system: StateSpace, t: Floats, u: Floats, states: tuple[Floats, Floats], *baseline: Floats) -> Self:
        offset, drift = baseline
        extremes = np.array([u.min(axis=1), u.max(axis=1)])
        rest = np.where(extremes[0] * extremes[1] <= 0, 0, u.mean(axis=1))
        recent = slice(max(int(np.searchsorted(t, t[-1] - system.delay.max(initial=0))) - 2, 0), None)
        return cls(t[[0, -1]], *states, offset, drift, rest, extremes, t[recent].copy(), u[:, recent].copy())

    def covering(self, runs: Sequence["RecordEnds"]) -> Self:
        """With the range of the inputs in all these runs."""
        ranges = np.array([run.input_range for run in runs])
        return self._replace(input_range=np.array([ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)]))

    def baseline(self, t: Floats) -> Floats:
        baseline: Floats = self.offset[:, None] + self.drift[:, None] * (t - self.span.mean())
        return baseline

    def followed_by(self, first: float, dt: float) -> bool:
        """Whether a record that starts at the time `first` follows straight on."""
        return bool(0 < first - self.span[1] < NEXT_SAMPLE * dt)

    def start_of(self, system: StateSpace, first: float, dt: float) -> Start:
        """The start of a simulation whose first sample is at the time `first`."""
        if self.followed_by(first, dt):
            return self.end()
        before = first - dt * np.array([2.0, 1.0])
        if len(self.rest):
            steady = system.steady_state(self.rest)
            return Start(before, np.repeat(self.rest[:, None], 2, axis=1), steady, self.offset, 0 * self.drift)
        if first > self.span[1]:
            return self.end()
        # Times before a free response are those of another run, which is taken to start alike.
        elapsed = max(first - self.span[0], 0) - dt
        offset = self.baseline(self.span[:1] + elapsed)[:, 0]
        return Start(before, np.zeros((0, 2)), system.step(elapsed)[0] @ self.initial, offset, self.drift)

    def outside(self, u: Floats) -> NDArray[np.bool_]:
        """Which samples of each input lie far outside the fitted range."""
        low, high = self.input_range[:, :, None]
        return np.asarray(np.abs(u - (low + high) / 2) > (1 / 2 + FAR_OUTSIDE) * (high - low))

    def range_warnings(self, names: Sequence[str], u: Floats) -> tuple[str, ...]:
        return tuple(
            f"{name} goes far outside the range that the model was fitted on, {low:.4g} to {high:.4g}, where "
            "the system may not be linear. Check its units, or identify on a record that reaches as far."
            for name, low, high, outside in zip(names, *self.input_range, self.outside(u), strict=True)
            if outside.any()
        )

    def end(self) -> Start:
        return Start(self.last_times, self.last_inputs, self.final, self.baseline(self.span[1:])[:, 0], self.drift)
