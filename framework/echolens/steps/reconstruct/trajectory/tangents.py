"""Φ and h with their slopes, by JAX. Compiled code sees chunks of one length, so that all records share it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.integrators import Method, advance
from echolens.precision import float64
from echolens.steps.reconstruct.trajectory.stacks import layout, shared
from echolens.threads import in_parallel

QUEUED = 8  # chunks


class Tangent(NamedTuple):
    """A function of the states and the unknowns, at each of some nodes. Slopes that all share are given once."""

    value: Floats
    by_state: Floats
    by_unknown: Floats

    @property
    def slopes(self) -> Floats:
        return np.concatenate([self.by_state, self.by_unknown], axis=2)


def in_chunks(compiled: Callable[..., Array], chunk: int, rows: int, unknowns: int, *columns: Floats) -> Tangent:
    """A `compiled` function of `rows` values, over `columns` that start with the states and have a row a node."""
    count, size = columns[0].shape
    table = np.empty((count, rows, size + unknowns + 1), order=layout(size))

    def start(first: int) -> Array:
        nodes = slice(first, first + chunk) if first + chunk <= count else np.arange(first, first + chunk) % count
        return compiled(*(column[nodes] for column in columns))

    @float64  # the setting belongs to a thread
    def write(firsts: range) -> None:
        parts = [start(first) for first in firsts]  # JAX works on these while the next are being handed over
        for first, part in zip(firsts, parts, strict=True):
            table[first : first + chunk] = np.asarray(part)[: count - first]

    firsts = range(0, count, chunk)
    batches = [firsts[k : k + QUEUED] for k in range(0, len(firsts), QUEUED)]
    in_parallel(write, batches, shared(size, len(batches)))
    return Tangent(table[..., -1], table[..., :size], table[..., size:-1])


def with_slopes(function: Callable[[Array, Array], Array], free: tuple[int, ...], y: Array, values: Array) -> Array:
    """The columns [∂f/∂y, ∂f/∂θ, f] of f(y, values), where θ are the `free` values."""
    basis = np.eye(len(y) + len(values))[[*range(len(y)), *(len(y) + index for index in free)]]

    def along(*tangents: ArrayLike) -> tuple[Array, ...]:
        return jax.jvp(function, (y, values), tangents)

    value, slopes = jax.vmap(along, out_axes=(None, 1))(basis[:, : len(y)], basis[:, len(y) :])
    return jnp.concatenate([slopes, value[:, None]], axis=1)


@partial(jax.jit, static_argnums=(0, 1, 2))
def flow(static: Static, free: tuple[int, ...], method: Method, substeps: Array, *links: Array) -> Array:
    def link(y: Array, values: Array, end: Array, dt: Array, u: Array) -> Array:
        step = partial(advance, static, method, substeps, end - dt, dt)
        return with_slopes(lambda y, values: step(y, u, values), free, y, values)

    return jax.vmap(link)(*links)


@partial(jax.jit, static_argnums=(0, 1, 2))
def readings(static: Static, free: tuple[int, ...], sensors: tuple[str, ...], *nodes: Array) -> Array:
    def node(y: Array, values: Array, t: Array, u: Array) -> Array:
        observe = partial(static.system.observe, sensors, t)
        return with_slopes(lambda y, values: observe(y, u, static.named(values)), free, y, values)

    return jax.vmap(node)(*nodes)
