"""Many solutions at once, each through its own row of consecutive pieces."""

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics import kernels
from echolens.dynamics.compiling import Static
from echolens.dynamics.integrators import Scheme
from echolens.dynamics.schedule import Indices
from echolens.precision import float64
from echolens.threads import in_parallel

FEW_LANES = 8  # are solved one by one
LANES, LANE_NUMBERS = 64, 512  # at once, and fewer of a large system
STEPS_A_CALL, STEPS_A_CALL_ALONE = 128, 2048
WORTH_THREADS = 2**19  # steps of a state


def solve_chains(
    static: Static, scheme: Scheme, table: Floats, first: Indices, counts: Indices, starts: Floats, values: Floats
) -> tuple[Floats, Indices, int]:
    """Lane i runs from `starts[i]` through `counts[i]` pieces, from the row `first[i]` of `table`.

    Returns `states`, `origins` and `stride`: lane i has `states[origins[i] + j * stride]` after its piece j.
    """
    lanes, size = starts.shape
    width = 1 if lanes <= FEW_LANES else min(LANES, max(LANE_NUMBERS // size, 4))
    steps = STEPS_A_CALL_ALONE if width == 1 else STEPS_A_CALL
    implicit = scheme.method == "radau"
    compiled = static.compiled(kernels.chain, (steps, width), scheme.method, fused=not implicit, implicit=implicit)
    table, order = np.ascontiguousarray(table), np.argsort(counts, kind="stable")  # a group's lanes end together
    groups = np.pad(order, (0, -lanes % width), "edge").reshape(-1, width)
    edges = np.append(0, np.cumsum(counts[groups[:, -1]]))
    states = np.empty((edges[-1], width, size))

    @float64
    def solve(number: int) -> None:
        group, path = groups[number], states[edges[number] : edges[number + 1]]
        y, own, block = starts[group], values[group], np.empty((steps, width, table.shape[1]))
        for done in range(0, len(path), steps):
            taken = min(steps, len(path) - done)
            table.take(first[group] + np.arange(done, done + taken)[:, None], axis=0, mode="clip", out=block[:taken])
            path[done : done + taken] = np.asarray(compiled(scheme.substeps, taken, y, own, block))[:taken]
            y = path[done + taken - 1]

    in_parallel(solve, range(len(groups)), states.size * scheme.substeps > WORTH_THREADS)
    origins, (group, lane) = np.empty(lanes, np.intp), np.divmod(np.arange(lanes), width)
    origins[order] = edges[group] * width + lane
    return states.reshape(-1, size), origins, width
