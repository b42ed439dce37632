"""A reservoir that is fed its own predictions, and its rehearsal on held-out stretches of the record."""

from collections.abc import Sequence
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from echolens.arrays import Floats
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.network import CHUNK, Scaling, drive
from echolens.observers.readout import Lesson

STEPS_A_CALL = 50  # fixed, so that any horizon compiles once
STARTS = 24


class Loop(eqx.Module):
    """How the readout's output, a scaled change of each signal, becomes the reservoir's next input."""

    change: Scaling
    low: Floats
    high: Floats
    """Predictions are held within these, which keeps a forecast that has gone astray finite."""


@dataclass(frozen=True)
class Starts:
    """Places from which to forecast."""

    run: Sequence[int]
    tick: Sequence[int]
    """The first tick that the reservoir has not seen."""
    first: Floats
    """The signals at that tick, of shape (starts, signals)."""
    inputs: Floats
    """Of shape (steps, starts, inputs)."""


def run_free(
    reservoir: Reservoir, loop: Loop, readouts: Floats, runs: Sequence[Floats], starts: Starts
) -> Floats:
    """The signals after each start, for each readout: shape (steps, readouts, starts, signals)."""
    states = np.array(_states_before(reservoir, runs, starts))
    carry = tuple(np.repeat(part[None], len(readouts), axis=0) for part in (states, starts.first))
    steps, paths = len(starts.inputs), []
    for first in range(0, steps, STEPS_A_CALL):
        rows = np.minimum(np.arange(first, first + STEPS_A_CALL), steps - 1)
        carry, path = _steps(reservoir, loop, readouts, carry, starts.inputs[rows])
        paths.append(np.asarray(path))
    return np.concatenate(paths)[:steps]


def rehearsal(taught: Sequence[Lesson], signals: int, steps: int) -> tuple[Starts, Floats]:
    """Starts among the held-out ticks, and the `steps` of signals that follow each; NaN where none is known."""
    places = [(run, tick) for run, lesson in enumerate(taught) for tick in np.flatnonzero(lesson.held_out)]
    roomy = [(run, tick) for run, tick in places if tick + steps < len(taught[run].u)] or places
    chosen = [roomy[index] for index in np.linspace(0, len(roomy) - 1, STARTS, dtype=int)]
    u, truth = [], []
    for run, tick in chosen:
        lesson = taught[run]
        rows = np.minimum(tick + np.arange(steps + 1), len(lesson.u) - 1)
        sound = np.logical_and.accumulate((lesson.fitted | lesson.held_out)[rows[:-1]]) & (np.diff(rows) > 0)
        u.append(lesson.u[rows[:-1]])
        truth.append(np.where(sound[:, None], lesson.u[rows[1:], :signals], np.nan))
    fed, (runs, ticks) = np.stack(u, axis=1), zip(*chosen, strict=True)
    return Starts(runs, ticks, fed[0, :, :signals], fed[:, :, signals:]), np.stack(truth, axis=1)


def _states_before(reservoir: Reservoir, runs: Sequence[Floats], starts: Starts) -> list[Floats]:
    found = {}
    for run in set(starts.run):
        ticks = [tick - 1 for each, tick in zip(starts.run, starts.tick, strict=True) if each == run]
        for chunk, (states, _) in enumerate(drive(reservoir, runs[run][: max(ticks) + 1])):
            found |= {
                (run, n + 1): np.asarray(states)[n % CHUNK].copy() for n in ticks if n // CHUNK == chunk
            }
    return [found[place] for place in zip(starts.run, starts.tick, strict=True)]


@eqx.filter_jit
def _steps(
    reservoir: Reservoir, loop: Loop, readouts: Array, carry: tuple[Array, Array], inputs: Array
) -> tuple[tuple[Array, Array], Array]:
    def tick(readout: Array, state: Array, signals: Array, given: Array) -> tuple[Array, Array]:
        u = jnp.concatenate([signals, given])
        state = reservoir.step(state, u)
        signals += loop.change.undo(reservoir.features(state, u) @ readout)
        return state, jnp.where(jnp.isnan(signals), loop.high, signals.clip(loop.low, loop.high))

    def step(carry: tuple[Array, Array], given: Array) -> tuple[tuple[Array, Array], Array]:
        carry = jax.vmap(jax.vmap(tick, (None, 0, 0, 0)), (0, 0, 0, None))(readouts, *carry, given)
        return carry, carry[1]

    return jax.lax.scan(step, carry, inputs)
