"""Many solutions at once, each through its own row of consecutive pieces."""

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics import kernels
from echolens.dynamics.compiling import Static
from echolens.dynamics.integrators import Scheme
from echolens.dynamics.pieces import Pieces
from echolens.dynamics.schedule import Indices
from echolens.precision import float64
from echolens.threads import in_parallel

FEW_LANES = 2  # are solved one by one
LANES, LANE_NUMBERS = 64, 512  # at once, and fewer of a large system
STEPS_A_CALL, STEPS_A_CALL_ALONE = 128, 2048


def solve_chains(
    static: Static,
    scheme: Scheme,
    pieces: Pieces,
    links: Indices,
    slots: Indices,
    starts: Floats,
    values: Floats,
    out: Floats,
) -> None:
    """Lane i runs from `starts[i]` through the links `links[0, i]` to `links[1, i]`. The state after link k goes to
    `out[slots[i] + k]`, and the last row of `out` is scratch."""
    count, size = starts.shape
    width = 1 if count <= FEW_LANES else min(LANES, max(LANE_NUMBERS // size, 4))
    steps = STEPS_A_CALL_ALONE if width == 1 else STEPS_A_CALL
    compiled = static.compiled(kernels.chain, (steps, width), scheme.method)
    table = np.ascontiguousarray(pieces.table)
    closes = np.full(len(table), -1)  # the link that each piece completes
    closes[pieces.first[1:] - 1] = np.arange(len(pieces.first) - 1)
    first, stop = pieces.first[links]

    @float64
    def solve(lanes: Indices) -> None:
        lanes = np.resize(lanes, width)
        y, longest = starts[lanes], (stop - first)[lanes].max()
        block = np.zeros((steps, width, table.shape[1]))
        for done in range(0, longest, steps):
            taken = min(steps, longest - done)
            rows = first[lanes] + np.arange(done, done + taken)[:, None]
            table.take(rows, axis=0, mode="clip", out=block[:taken])
            path = np.asarray(compiled(scheme.substeps, int(taken), y, values[lanes], block))[:taken]
            link = np.where(rows < stop[lanes], closes.take(rows, mode="clip"), -1)
            out[np.where(link < 0, -1, slots[lanes] + link)], y = path, path[-1]

    order = np.argsort(stop - first, kind="stable")  # so that the lanes of a group end together
    groups = [order[k : k + width] for k in range(0, count, width)]
    in_parallel(solve, groups, (stop - first).sum() * scheme.substeps > LANES * STEPS_A_CALL_ALONE)
