"""What is compiled. A row holds the states, the parameters, and then a piece or a moment of the run."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from echolens.arrays import Floats
from echolens.dynamics.compiling import FEW_STATES, Static
from echolens.dynamics.integrators import Method, advance
from echolens.interfaces.system import PhysicsResidual

Free = tuple[int, ...] | None
"""The parameters along which to take slopes, or None for the value alone."""


class Tangent(NamedTuple):
    """A function of the states and the unknowns, at each of some rows. Slopes that all share are given once."""

    value: Floats
    by_state: Floats
    by_unknown: Floats

    @classmethod
    def of(cls, columns: Floats, size: int) -> Self:
        """From the columns [∂f/∂y, ∂f/∂θ, f], for `size` states."""
        return cls(columns[..., -1], columns[..., :size], columns[..., size:-1])

    @property
    def slopes(self) -> Floats:
        return np.concatenate([self.by_state, self.by_unknown], axis=2)


def unpacked(system: PhysicsResidual, piece: Array, y: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The start, length, margin and forcing in a row of `Pieces.table`, and `y` after that row's event."""
    width = len(system.forcing_names)
    if system.state_events:
        kept, added = piece[3 + 3 * width :].reshape(2, -1)
        y = kept * y + added
    return piece[0], piece[1], piece[2], piece[3 : 3 + 3 * width].reshape(3, width), y


def across(static: Static, method: Method, substeps: Array, y: Array, values: Array, piece: Array) -> Array:
    """The state at the end of a piece."""
    start, length, margin, forcing, y = unpacked(static.system, piece, y)
    return jnp.where(length == 0, y, advance(static, method, substeps, start, length, y, forcing, values, margin))


def step(static: Static, method: Method, free: Free, substeps: Array, rows: Array) -> Array:
    """Φ over a piece each."""
    return _each(static, free, rows, partial(across, static, method, substeps))


def read(static: Static, sensors: tuple[str, ...], free: Free, rows: Array) -> Array:
    """h at a moment each: the time, then the forcing."""
    system = static.system

    def sensed(y: Array, values: Array, moment: Array) -> Array:
        return system.observe(sensors, moment[0], y, *system.arguments(moment[1:], values))

    return _each(static, free, rows, sensed)


def residuals(static: Static, free: Free, rows: Array) -> Array:
    """The equations at a moment each, with every derivative at 1."""
    system = static.system

    def residual(y: Array, values: Array, moment: Array) -> Array:
        return jnp.asarray(system.residual(moment[0], y, jnp.ones_like(y), *system.arguments(moment[1:], values)))

    return _each(static, free, rows, residual)


def chain(
    static: Static, method: Method, substeps: Array, count: Array, y: Array, values: Array, pieces: Array
) -> Array:
    """The states after each of the first `count` pieces, of shape (steps, lanes, states)."""
    each = jax.vmap(partial(across, static, method, substeps))

    def onward(k: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        y = each(carry[0], values, pieces[k])
        return y, lax.dynamic_update_index_in_dim(carry[1], y, k, 0)

    path: Array = lax.fori_loop(0, count, onward, (y, jnp.zeros((len(pieces), *y.shape))))[1]
    return path


def _each(static: Static, free: Free, rows: Array, function: Callable[[Array, Array, Array], Array]) -> Array:
    size, count = len(static.system.states), len(static.system.defaults)

    def one(y: Array, values: Array, rest: Array) -> Array:
        if free is None:
            return function(y, values, rest)
        basis = np.eye(size + count)[[*range(size), *(size + index for index in free)]]

        def along(*tangents: ArrayLike) -> tuple[Array, ...]:
            return jax.jvp(lambda y, values: function(y, values, rest), (y, values), tangents)

        value, slopes = jax.vmap(along, out_axes=(None, 1))(basis[:, :size], basis[:, size:])
        return jnp.concatenate([slopes, value[:, None]], axis=1)

    results = jax.vmap(one)(rows[:, :size], rows[:, size : size + count], rows[:, size + count :])
    return results.T if size <= FEW_STATES else results  # in the order in which `in_chunks` keeps them
