"""A reservoir that is fed its own predictions."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.network import CHUNK, Scaling, drive
from echolens.observers.sampling import Sampling

STEPS_A_CALL = 50  # fixed, so that any horizon compiles once

Carry: TypeAlias = tuple[Array, ...]
"""The reservoir's state and the signals, for each readout and start."""


class Loop(eqx.Module):
    """How the readout's output becomes the next input. Signals are scaled as the reservoir sees them."""

    change: Scaling
    """Of the readout's output, which is each signal's change over a tick."""
    usual: Scaling
    """The signals' mean and standard deviation."""
    low: Floats
    high: Floats
    """A forecast that reaches these has gone astray, and is held within them."""

    varies: NDArray[np.bool_]
    """False for a signal that is constant in the record."""

    @classmethod
    def of(
        cls,
        sampling: Sampling,
        inputs: Scaling,
        changes: Scaling,
        usual: Scaling,
        varies: NDArray[np.bool_],
        drift: tuple[Floats, Floats],
    ) -> "Loop":
        """From figures in the signals' own units. They may `drift` so far below and above their training range."""
        count, signals = len(varies), inputs.first(len(varies))
        return cls(
            Scaling(changes.centre / signals.spread, changes.spread / signals.spread),
            Scaling(signals(usual.centre), usual.spread / signals.spread),
            signals(sampling.low[:count] - drift[0]),
            signals(sampling.high[:count] + drift[1]),
            varies,
        )

    def astray(self, paths: Floats) -> NDArray[np.bool_]:
        """Whether each path has left the range by each step. The axes are (..., steps, signals)."""
        outside = ((paths <= self.low) | (paths >= self.high)) & self.varies
        return np.logical_or.accumulate(outside.any(axis=-1, keepdims=True), axis=-2)


class Starts(NamedTuple):
    places: Sequence[tuple[int, int]]
    """For each forecast, the run and the first of its ticks that the reservoir has not seen."""
    first: Floats
    """The signals at that tick, of shape (starts, signals)."""
    inputs: Floats
    """Of shape (steps, starts, inputs)."""


def run_free(reservoir: Reservoir, loop: Loop, readouts: Floats, runs: Sequence[Floats], starts: Starts) -> Floats:
    """The signals after each start, for each readout: shape (steps, readouts, starts, signals)."""
    states = _states_before(reservoir, runs, starts.places)
    carry = tuple(jnp.asarray(np.repeat(part[None], len(readouts), axis=0)) for part in (states, starts.first))
    steps, paths = len(starts.inputs), []
    for first in range(0, steps, STEPS_A_CALL):
        rows = np.minimum(np.arange(first, first + STEPS_A_CALL), steps - 1)
        carry, path = _steps(reservoir, loop, readouts, carry, starts.inputs[rows])
        paths.append(np.asarray(path))
    return np.concatenate(paths)[:steps]


def _states_before(reservoir: Reservoir, runs: Sequence[Floats], places: Sequence[tuple[int, int]]) -> Floats:
    found: dict[tuple[int, int], Floats] = {}
    for run in {run for run, _ in places}:
        ticks = [tick - 1 for each, tick in places if each == run]
        for chunk, (states, _) in enumerate(drive(reservoir, runs[run][: max(ticks) + 1])):
            found |= {(run, n + 1): np.asarray(states)[n % CHUNK].copy() for n in ticks if n // CHUNK == chunk}
    return np.array([found[place] for place in places])


@eqx.filter_jit
def _steps(reservoir: Reservoir, loop: Loop, readouts: Floats, carry: Carry, inputs: Floats) -> tuple[Carry, Array]:
    def tick(readout: Array, state: Array, signals: Array, given: Array) -> tuple[Array, Array]:
        u = jnp.concatenate([signals, given])
        state = reservoir.step(state, u)
        signals += loop.change.undo(reservoir.features(state, u) @ readout)
        return state, jnp.where(jnp.isnan(signals), loop.high, signals.clip(loop.low, loop.high))

    def step(carry: Carry, given: Array) -> tuple[Carry, Array]:
        states, signals = carry
        carry = jax.vmap(jax.vmap(tick, (None, 0, 0, 0)), (0, 0, 0, None))(
            jnp.asarray(readouts), states, signals, given
        )
        return carry, carry[1]

    return jax.lax.scan(step, carry, jnp.asarray(inputs))
