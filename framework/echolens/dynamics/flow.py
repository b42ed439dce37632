"""Φ, the map from a state at one time to the state at another, over many links at once."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Self

import numpy as np

from echolens import limits
from echolens.arrays import Floats
from echolens.dynamics import kernels
from echolens.dynamics.chains import LANES, solve_chains
from echolens.dynamics.compiling import SHORTEST_CHUNK, Static, chunk_for, in_chunks
from echolens.dynamics.faults import first_fault
from echolens.dynamics.integrators import Scheme
from echolens.dynamics.kernels import Free, Tangent
from echolens.dynamics.pieces import Links, Pieces, Rows
from echolens.dynamics.readings import Readings, delayed, forcing_table, moments
from echolens.dynamics.schedule import Indices, Schedule
from echolens.dynamics.timing import central_difference, columns_of
from echolens.interfaces.drive import Drive
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Hold

__all__ = [
    "Drive",
    "Flow",
    "Hold",
    "Readings",
    "Scheme",
    "Tangent",
    "angles",
    "forcing_table",
]

LINKS_AT_ONCE = 2**16  # of members that are cut each in its own way, so that the pieces stay in the cache


class Flow:
    """Φ over K links. Link k leads from the time `start[k]` to `end[k]` of the run `drives[run[k]]`.

    Links may come in any order, repeat, have no length, or lead a short way back. An event at the time a acts in the
    link with start ≤ a < end. `values` holds every parameter, in shape (P,) or (K, P).
    """

    def __init__(
        self, system: PhysicsResidual, scheme: Scheme, drives: Sequence[Drive], run: Indices, start: Floats, end: Floats
    ) -> None:
        self.system, self.scheme, self._static = system, scheme, Static.of(system)
        times = np.asarray(start, float), np.asarray(end, float)
        self._links = Links(system, scheme, Schedule.of(drives), np.asarray(run, np.intp), *times)
        amounts = [amount.tree for event in system.state_events for amount in event.amounts.values()]
        self._moving = columns_of(system, system.timing | system.vocabulary.sources(*amounts))
        self._last: tuple[bytes, Pieces] | None = None

    def __len__(self) -> int:
        return len(self._links.run)

    def __getitem__(self, rows: Rows) -> Self:
        """The flow over some of the links, or a repetition of them."""
        if not self._moving:
            self._pieces(np.zeros(len(self.system.defaults)))
        part = copy(self)
        part._links = self._links[rows]
        shared = self._last and len(self._last[0]) == 8 * len(self._moving)
        part._last = (self._last[0], self._last[1][rows]) if self._last and shared else None
        return part

    def advance(self, states: Floats, values: Floats) -> Floats:
        """The state at the end of each link, from that at its start."""
        return self._through(self._pieces(values), states, values, None)

    def linearise(self, states: Floats, values: Floats, free: tuple[int, ...]) -> Tangent:
        """With the slopes along the states and the `free` parameters."""
        tangent = Tangent.of(self._through(self._pieces(values), states, values, free), states.shape[1])

        def advanced(moved: Floats) -> Floats:
            return self._through(self._links.cut(moved, anchor=values), states, moved, None)

        for place, column in enumerate(free):
            if column in self._moving:
                tangent.by_unknown[..., place] = central_difference(advanced, self._links, values, column)
        return tangent

    def simulate(self, starts: Floats, values: Floats) -> Floats:
        """The state at the end of each link, (B, K, n), with each run's links chained from `starts`, (B, R, n).

        The links of a run must be consecutive. `values` has the shape (B, R, P), or broadcasts to it.
        """
        (members, runs, size), count, run = starts.shape, len(self), self._links.run
        values = np.broadcast_to(values, (members, runs, len(self.system.defaults)))
        if not count or not members:
            return np.empty((members, count, size))
        moving, batch = values[..., self._moving], max(LINKS_AT_ONCE // count // LANES, 1) * LANES
        alike = (moving == moving[0, 0]).all()
        if not alike and members > batch:
            return np.concatenate(
                [self.simulate(starts[k : k + batch], values[k : k + batch]) for k in range(0, members, batch)]
            )
        opens = np.diff(run, prepend=-1) != 0
        edges, chain = np.append(np.flatnonzero(opens), count), np.cumsum(opens) - 1
        if alike:
            pieces, shift = self._pieces(values[0, 0]), np.zeros((1, 1), np.intp)
        else:  # each member has links of its own
            pieces = self._links[np.tile(np.arange(count), members)].cut(values[:, run].reshape(members * count, -1))
            shift = count * np.arange(members)[:, None]
        bounds = pieces.first[edges + shift]
        first, counts = (
            np.broadcast_to(part, (members, len(edges) - 1)).ravel() for part in (bounds[:, :-1], np.diff(bounds))
        )
        each = (part[:, run[opens]].reshape(len(first), part.shape[2]).astype(float) for part in (starts, values))
        states, origins, stride = solve_chains(self._static, self.scheme, pieces.table, first, counts, *each)
        last = pieces.first[np.arange(1, count + 1) + shift] - 1 - bounds[:, chain]
        rows: Indices = origins.reshape(members, -1).take(chain, axis=1) + stride * last
        return states.take(rows, axis=0)

    def fault(self, states: Floats, values: Floats) -> str | None:
        """A message about the first equation that gives NaN or has no finite slope at the start of a link, if any."""
        if crowded := self.crowded(values):
            return crowded
        return first_fault(self.system, None, states, values, delayed(self._links, moments(self._links), values))

    def crowded(self, values: Floats) -> str | None:
        """A message about the first link with more switches than the limit, if any. Such a link gives NaN."""
        table = self._pieces(values).table
        for start in table[np.isnan(table[:, 1]), 0][:1]:
            return (
                f"The equations switch too often to follow after t = {start:g}: the limit is {limits.SWITCHES} times "
                "between two samples. Check the unit of time and the period."
            )
        return None

    def _pieces(self, values: Floats) -> Pieces:
        """Cut again only when a parameter that moves them has changed."""
        moving = np.asarray(values[..., self._moving], float)
        if moving.ndim == 2 and len(moving) and (moving == moving[0]).all():
            moving, values = moving[0], values[0]
        key, last = moving.tobytes(), self._last
        if last is None or last[0] != key:
            last = self._last = key, self._links.cut(values)
        return last[1]

    def _through(self, pieces: Pieces, states: Floats, values: Floats, free: Free) -> Floats:
        """The states after each link's pieces or, given `free`, the columns of their `Tangent`."""
        count, size = states.shape
        chunk, shape = chunk_for(count, size), (size,) if free is None else (size, size + len(free) + 1)
        method = self.scheme.method
        compiled = self._static.compiled(
            kernels.step, chunk, method, free, fused=method == "rk4", implicit=method == "radau"
        )
        step = partial(compiled, self.scheme.substeps)
        across = partial(in_chunks, step, chunk, shape)
        result = across(states, values, pieces.rounds[0][1])
        for links, table in pieces.rounds[1:]:
            before, each = result[links], values if values.ndim == 1 else values[links]
            after = across(before if free is None else before[..., -1], each, table)
            if free is not None:
                with np.errstate(all="ignore"):
                    chained = after[..., :size] @ before[..., :-1]
                    after[..., :size] = 0
                    after[..., :-1] += chained
            result[links] = after
        return result


def angles(system: PhysicsResidual) -> list[str]:
    """The states that enter the equations only through functions of period 2π."""
    size, rng = len(system.states), np.random.default_rng(0)
    y, moment = rng.uniform(0.5, 1.5, size), rng.uniform(0.5, 1.5, 1 + len(system.forcing_names))
    shifts = np.concatenate([np.zeros((size, size)), 2 * np.pi * np.eye(size), np.eye(size)])
    compiled = Static.of(system).compiled(kernels.residuals, SHORTEST_CHUNK, None)
    values = np.array(list(system.values.values()), float)
    here, turned, moved = in_chunks(compiled, SHORTEST_CHUNK, (size,), y + shifts, values, moment).reshape(
        3, size, size
    )
    periodic = np.abs(turned - here).max(axis=1) < 1e-9 * np.abs(moved - here).max(axis=1)
    return [name for name, is_angle in zip(system.states, periodic, strict=True) if is_angle]
