"""The normal equations: JᵀJ is block tridiagonal in the states, with a border for the parameters."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.arrays import Floats
from echolens.reconstruction.trajectory.problem import Chunk, Problem


def normal_equations(problem: Problem, rows: Floats) -> tuple[Floats, Floats]:
    """The band of the states' part, and its border with the gradient as the last column."""
    count, size = len(rows), len(problem.system.states)
    band, border = np.empty((count, size, 2 * size)), np.empty((count, size, rows.shape[2] - 2 * size))

    def fill(chunk: Chunk) -> None:
        span = chunk.span
        links = rows[span.start : span.stop + 1]
        if missing := problem.chunk + 1 - len(links):
            links = np.concatenate([links, np.zeros((missing, *links.shape[1:]))])
        parts = _small(links, size) if problem.small else _packed(np, links[..., : 2 * size].mT @ links, size)
        band[span], border[span] = (np.asarray(part)[: span.stop - span.start] for part in parts)

    problem.for_each_chunk(fill)
    return band, border


@partial(jax.jit, static_argnums=1)
def _small(links: Array, size: int) -> tuple[Any, Any]:
    """With the nodes last, the products run on vectors. The barriers keep that layout."""
    by_row = lax.optimization_barrier(links.transpose(1, 2, 0))
    gram = lax.optimization_barrier(sum(row[: 2 * size, None] * row for row in by_row))
    return _packed(jnp, gram.transpose(2, 0, 1), size)


def _packed(xp: Any, gram: Any, size: int) -> tuple[Any, Any]:
    """A node gathers from the link that ends at it and from the one that leaves it."""
    ending, leaving = gram[:-1, size:, size:], gram[1:, :size]
    diagonal, beside = ending[..., :size] + leaving[..., :size], leaving[..., size : 2 * size]
    blocks = xp.concatenate([diagonal, beside, xp.zeros_like(beside)], axis=2).reshape(len(beside), -1)
    # Making the rows one longer shifts each left by one more than the last, to start at the diagonal.
    band = xp.pad(blocks, ((0, 0), (0, size))).reshape(len(beside), size, -1)[..., : 2 * size]
    return band, ending[..., size:] + leaving[..., 2 * size :]
