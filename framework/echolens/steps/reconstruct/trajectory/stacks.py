"""Arrays that hold a small matrix for each node, and work on them a stretch at a time.

With few states the nodes lie next to each other in memory, so that NumPy's inner loops run over them.
With many, each matrix is contiguous, and goes to BLAS.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from echolens.arrays import Floats
from echolens.threads import in_parallel

FEW_STATES = 7
SPAN_NUMBERS = 2**16  # in the stack of one stretch, so that its temporaries stay in the processor's cache
SHORTEST_SPAN = 8
MANY_SPANS = 24  # of small matrices; on fewer, threads cost more than they save


def layout(size: int) -> Literal["C", "F"]:
    """The memory order for a system with `size` states."""
    return "F" if size <= FEW_STATES else "C"


def spans(count: int, size: int) -> list[slice]:
    """`count` nodes, in stretches of about one length."""
    pieces = -(-count // max(SPAN_NUMBERS // size**2, SHORTEST_SPAN))
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


def shared(size: int, pieces: int) -> bool:
    """Whether so many pieces of work are worth sharing among threads."""
    return size > FEW_STATES or pieces >= MANY_SPANS


def each_span(count: int, size: int, work: Callable[[slice], None]) -> None:
    stretches = spans(count, size)
    in_parallel(work, stretches, shared(size, len(stretches)))


def fill(out: Floats, size: int, part: Callable[[slice], Floats]) -> Floats:
    """`out`, with each stretch of nodes set to its `part`."""

    def write(span: slice) -> None:
        out[span] = part(span)

    each_span(len(out), size, write)
    return out


def shifted(stack: Floats, span: slice, by: int = 0) -> Floats:
    """The entries one node before `span`, at it or one after, wrapping around. A stack of one serves all nodes."""
    start, stop = span.start + by, span.stop + by
    if len(stack) == 1:
        return stack
    if start < 0:
        return np.concatenate([stack[start:], stack[:stop]])
    return np.concatenate([stack[start:], stack[:1]]) if stop > len(stack) else stack[start:stop]


def product(left: Floats, right: Floats) -> Floats:
    """The matrix product at each node."""
    if max(left.shape[1:]) > FEW_STATES:
        return left @ right
    return np.asarray(np.einsum("...ij,...jk->...ik", left, right, order="F"))


def row_dots(left: Floats, right: Floats) -> Floats:
    """The diagonal of left rightᵀ at each node."""
    return np.asarray(np.einsum("...ij,...ij->...i", left, right))


def diagonals(stack: Floats) -> Floats:
    """A view of each matrix's diagonal that can be written to."""
    return np.asarray(np.einsum("kii->ki", stack))
