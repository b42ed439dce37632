"""Compiled code: kept for the systems used last, and called on chunks of one length so that all records share it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from echolens.arrays import Floats
from echolens.interfaces.system import PhysicsResidual
from echolens.precision import float64
from echolens.programs import as_one_kernel, one_at_a_time
from echolens.threads import in_parallel

SYSTEMS_KEPT = 16  # each holds some megabytes of machine code
CHUNK_NUMBERS = 2**15  # so that a chunk of Jacobians fits the cache
LONGEST_CHUNK, SHORTEST_CHUNK, SHORT_RECORD = 1024, 32, 192
QUEUED = 8  # chunks
FEW_STATES = 7  # up to here the rows lie next to each other in memory, so that NumPy's inner loops run over them
MANY_BATCHES = 24  # of small matrices; on fewer, threads cost more than they save


@dataclass(frozen=True)
class Static:
    """A system as a key of compiled code, the same whatever the values of its parameters."""

    system: PhysicsResidual = field(compare=False)
    structure: str

    @classmethod
    def of(cls, system: PhysicsResidual) -> Self:
        return cls(system, system.structure)

    def compiled(
        self,
        kernel: Callable[..., Any],
        shape: Hashable,
        *settings: Hashable,
        fused: bool = False,
        implicit: bool = False,
    ) -> Callable[..., Any]:
        """`kernel(self, *settings, ...)`, for arrays of the one `shape`, so that it is traced only once.

        A `fused` kernel loops and calls no library, so it can be one function if the equations can. An `implicit` one
        solves linear equations.
        """
        kept, key = _kernels(self.structure), (kernel, shape, settings)
        if key not in kept:
            self.system.check_equations()  # what is traced now must not be kept as what the system was before
            kept = _kernels(self.system.structure)
        if key not in kept:
            program = self.system.traced_program
            code = (as_one_kernel if fused and program.inline else jax.jit)(partial(kernel, self, *settings))
            kept[key] = one_at_a_time(code) if implicit or program.factorises else code
        return kept[key]


@lru_cache(SYSTEMS_KEPT)
def _kernels(structure: str) -> dict[Hashable, Callable[..., Any]]:
    return {}


def chunk_for(count: int, size: int) -> int:
    """The rows that compiled code takes at once, of `count` for a system with `size` states."""
    fitting = min(max(CHUNK_NUMBERS // size**2, SHORTEST_CHUNK), LONGEST_CHUNK)
    return SHORTEST_CHUNK if count <= SHORT_RECORD else fitting


def in_chunks(compiled: Callable[[Floats], Array], chunk: int, shape: tuple[int, ...], *parts: Floats) -> Floats:
    """A result of this `shape` for each row of `parts`, which reach `compiled` side by side, states first."""
    count, size = parts[0].shape
    few = size <= FEW_STATES
    table = np.empty((count, *shape), order="F" if few else "C")

    @float64  # the setting belongs to a thread
    def write(firsts: range) -> None:
        low, high = firsts[0], min(firsts[-1] + chunk, count)
        rows, column = np.empty((len(firsts) * chunk, sum(part.shape[-1] for part in parts))), 0
        for part in parts:
            rows[: high - low, column : column + part.shape[-1]] = part[low:high] if part.ndim == 2 else part
            column += part.shape[-1]
        rows[high - low :] = rows[0]
        results = [compiled(rows[first - low : first - low + chunk]) for first in firsts]  # JAX works ahead
        for first, result in zip(firsts, results, strict=True):
            table[first : first + chunk] = (np.asarray(result).T if few else np.asarray(result))[: count - first]

    firsts = range(0, count, chunk)
    batches = [firsts[k : k + QUEUED] for k in range(0, len(firsts), QUEUED)]
    in_parallel(write, batches, not few or len(batches) >= MANY_BATCHES)
    return table
