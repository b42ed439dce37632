"""Recursions along a record, compiled for chunks of a fixed length so that every record shares the code."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.arrays import Floats
from echolens.precision import float64
from echolens.programs import as_one_kernel

Recurrence: TypeAlias = Callable[..., tuple[Array, tuple[Array, ...]]]

FEW_STATES = 12  # up to here, loops written out are quicker than calls to BLAS
SHORT_CHUNK, LONG_CHUNK, CHUNK_NUMBERS = 64, 1024, 2**17


@float64
def recur(step: Recurrence, size: int, carry: Floats, *stacks: Floats, reverse: bool = False) -> list[Floats]:
    """The outputs of `carry, outputs = step(carry, *entries)` at every entry of `stacks`, for `size` states."""
    count = len(stacks[0])
    chunk = max(min(SHORT_CHUNK if count <= 2 * SHORT_CHUNK else LONG_CHUNK, CHUNK_NUMBERS // size**2), 8)
    scan = _as_one_kernel if size <= FEW_STATES else _scan
    state: Any = carry
    tables: list[Floats] = []
    pending: tuple[int, tuple[Array, ...]] | None = None

    def store(first: int, outputs: tuple[Array, ...]) -> None:
        tables[:] = tables or [np.empty((count, *output.shape[1:])) for output in outputs]
        for table, output in zip(tables, outputs, strict=True):
            table[max(first, 0) : first + chunk] = np.asarray(output)[max(-first, 0) : count - first]

    for first in range(count - chunk, -chunk, -chunk) if reverse else range(0, count, chunk):
        state, outputs = scan(step, reverse, state, [_chunk(stack, first, chunk) for stack in stacks])
        if pending:  # while JAX works on this chunk
            store(*pending)
        pending = first, outputs
    assert pending
    store(*pending)
    return tables


def product(left: Array, right: Array) -> Array:
    """A matrix product inside a recurrence."""
    if max(*left.shape, right.shape[1]) > FEW_STATES:
        return left @ right
    return jnp.sum(left[:, :, None] * right[None], axis=1)


def whitener(covariance: Array) -> Array:
    """The inverse of the lower Cholesky factor of `covariance`, inside a recurrence."""
    size = len(covariance)
    if size > FEW_STATES:
        return jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(covariance), jnp.eye(size), lower=True)
    rows = jnp.eye(size)
    for k in range(size):  # Gram-Schmidt
        shared = jnp.sum(covariance * rows[k], axis=1)
        norm = lax.rsqrt(jnp.sum(shared * rows[k]))
        overlap = jnp.where(np.arange(size) > k, jnp.sum(rows * shared, axis=1) * norm**2, 0)
        rows = (rows - overlap[:, None] * rows[k]) * jnp.where(np.arange(size) == k, norm, 1)[:, None]
    return rows


def _chunk(stack: Floats, first: int, length: int) -> Floats:
    """Entries past either end repeat the nearest. They come last in the recursion, and so change nothing."""
    if first >= 0 and first + length <= len(stack):
        return stack[first : first + length]
    return stack.take(np.arange(first, first + length), axis=0, mode="clip")


@partial(jax.jit, static_argnums=(0, 1))
def _scan(step: Recurrence, reverse: bool, carry: Array, stacks: list[Array]) -> tuple[Array, tuple[Array, ...]]:
    return lax.scan(lambda carry, entries: step(carry, *entries), carry, stacks, reverse=reverse)


_as_one_kernel = as_one_kernel(_scan, (0, 1))
