"""Running a system forward over given times."""

from collections.abc import Mapping
from functools import partial

import jax
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.integrators import Method, Scheme, advance
from echolens.interfaces.system import PhysicsResidual
from echolens.precision import float64

STEPS_A_CALL = 512  # a fixed length, so that one compilation serves every record


def input_table(system: PhysicsResidual, t: Floats, inputs: Mapping[str, ArrayLike]) -> Floats:
    """A column an input, zero where an optional one is absent."""
    table = np.zeros((len(t), len(system.inputs)))
    for column, name in enumerate(system.inputs):
        table[:, column] = inputs.get(name, 0.0)
    return table


def between_samples(t: Floats, u: Floats, hold: bool) -> Floats:
    """The inputs at the start, middle and end of each interval: shape (samples − 1, 3, inputs)."""
    if hold:
        return np.stack([u[:-1]] * 3, axis=1)
    middle = (u[:-1] + u[1:]) / 2
    if len(t) > 2 and u.size:  # the midpoint of the cubic with these values and slopes
        middle -= np.diff(t)[:, None] * np.diff(np.gradient(u, t - t[0], axis=0, edge_order=2), axis=0) / 8
    return np.stack([u[:-1], middle, u[1:]], axis=1)


@float64
def propagate(
    system: PhysicsResidual,
    scheme: Scheme,
    t: Floats,
    starts: Floats,
    values: Mapping[str, ArrayLike],
    inputs: Mapping[str, ArrayLike],
) -> Floats:
    """The solution from each of `starts`, of shape (starts, times, states). `values` may differ by start."""
    table = np.empty((len(starts), len(system.defaults)))
    for column, name in enumerate(system.defaults):
        table[:, column] = values[name]
    u = between_samples(t, input_table(system, t, inputs), scheme.hold)
    static, dt = Static.of(system), np.diff(t)
    paths = [np.asarray(starts, float)[:, None]]
    for first in range(0, len(dt), STEPS_A_CALL):
        rows = np.minimum(np.arange(first, first + STEPS_A_CALL), len(dt) - 1)
        path = _steps(static, scheme.method, scheme.substeps, t[rows], dt[rows], paths[-1][:, -1], u[rows], table)
        paths.append(np.asarray(path))
    return np.concatenate(paths, axis=1)[:, : len(t)]


@partial(jax.jit, static_argnums=(0, 1))
def _steps(
    static: Static, method: Method, substeps: Array, t: Array, dt: Array, y: Array, u: Array, values: Array
) -> Array:
    each = jax.vmap(partial(advance, static, method, substeps), (None, None, 0, None, 0))

    def step(y: Array, interval: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        t, dt, u = interval
        y = each(t, dt, y, u, values)
        return y, y

    return lax.scan(step, y, (t, dt, u))[1].swapaxes(0, 1)


@float64
def observe(
    system: PhysicsResidual,
    names: list[str],
    t: Floats,
    states: Floats,
    values: Mapping[str, float],
    inputs: Mapping[str, ArrayLike],
) -> dict[str, Floats]:
    """Each named state or sensor along a trajectory."""
    signals = dict(zip(system.states, states.T, strict=True))
    if sensors := [name for name in names if name not in signals]:
        read = jax.jit(jax.vmap(partial(system.observe, sensors), (0, 0, 0, None)))
        readings = read(t, states, input_table(system, t, inputs), dict(values))
        signals.update(zip(sensors, np.asarray(readings).T, strict=True))
    return {name: signals[name] for name in names}
