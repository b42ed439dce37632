"""h, what the sensors read at given moments."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics import kernels
from echolens.dynamics.compiling import Static, chunk_for, in_chunks
from echolens.dynamics.faults import first_fault
from echolens.dynamics.integrators import Scheme
from echolens.dynamics.kernels import Free, Tangent
from echolens.dynamics.pieces import Links, Rows
from echolens.dynamics.schedule import Indices, Schedule
from echolens.dynamics.timing import central_difference, columns_of
from echolens.interfaces.drive import Drive
from echolens.interfaces.system import PhysicsResidual


class Readings:
    """The `sensors` at the times `t` of the runs `run`. An input in a sensor has the value logged at that row."""

    def __init__(
        self,
        system: PhysicsResidual,
        scheme: Scheme,
        drives: Sequence[Drive],
        sensors: tuple[str, ...],
        run: Indices,
        t: Floats,
    ) -> None:
        self.system, self.sensors = system, tuple(sensors)
        self._columns = None
        if not any(name in system.sensors for name in sensors):
            self._columns = [system.states.index(name) for name in sensors]
            return
        t = np.asarray(t, float)
        self._links = Links(system, scheme, Schedule.of(drives), np.asarray(run, np.intp), t, t)
        self._static, self._moments = Static.of(system), moments(self._links)
        words = system.vocabulary
        used = words.sources(*(system.sensors[name].tree for name in sensors if name in system.sensors))
        lags = [delay.lag for label, delay in words.delays.items() if label in used]
        self._delayed, self._moving = bool(lags), columns_of(system, words.sources(*lags))

    def __getitem__(self, rows: Rows) -> Self:
        if self._columns is not None:
            return self
        part = copy(self)
        part._links, part._moments = self._links[rows], self._moments[rows]
        return part

    def read(self, states: Floats, values: Floats) -> Floats:
        """From states of shape (..., K, n), and values of shape (P,) or (..., K, P)."""
        if self._columns is not None:
            return states[..., self._columns]
        *leading, count, size = states.shape
        rows = int(np.prod(leading)) * count
        each = self[np.arange(rows) % count] if leading else self
        if values.ndim > 1:
            values = np.broadcast_to(values, (*leading, count, values.shape[-1])).reshape(rows, values.shape[-1])
        return each._read(states.reshape(rows, size), values, None).reshape(*leading, count, len(self.sensors))

    def linearise(self, states: Floats, values: Floats, free: tuple[int, ...]) -> Tangent:
        """With the slopes along the states and the `free` parameters."""
        size = states.shape[1]
        if (read := self._columns) is not None:
            return Tangent(states[:, read], np.eye(size)[None, read], np.zeros((1, len(read), len(free))))
        tangent = Tangent.of(self._read(states, values, free), size)
        for place, column in enumerate(free):
            if column in self._moving:
                slope = central_difference(lambda moved: self._read(states, moved, None), self._links, values, column)
                tangent.by_unknown[..., place] = slope
        return tangent

    def fault(self, states: Floats, values: Floats) -> str | None:
        """A message about the first sensor that gives NaN or has no finite slope, if there is one."""
        if self._columns is not None:
            return None
        return first_fault(self.system, self.sensors, states, values, self._at(values))

    def _at(self, values: Floats) -> Floats:
        return delayed(self._links, self._moments, values) if self._delayed else self._moments

    def _read(self, states: Floats, values: Floats, free: Free) -> Floats:
        count, size = states.shape
        chunk, slopes = chunk_for(count, size), () if free is None else (size + len(free) + 1,)
        compiled = self._static.compiled(kernels.read, chunk, self.sensors, free)
        return in_chunks(compiled, chunk, (len(self.sensors), *slopes), states, values, self._at(values))


def moments(links: Links) -> Floats:
    """The time and the forcing at the start of each link, with zero for the inputs at earlier times."""
    system, schedule, run, t = links.system, links.schedule, links.run, links.start
    table = np.zeros((len(t), 1 + len(system.forcing_names)), order="F")
    table[:, 0] = t
    for column, name in enumerate(system.inputs):
        hold, delay, offset = links.scheme.of_input(column)
        if delay:  # along a line, or a held input's reading would jump with the least delay
            table[:, 1 + column] = offset + schedule.at(name, hold if hold == "smooth" else "linear", run, t - delay)
        else:
            table[:, 1 + column] = offset + schedule.logged(name, hold, run, t)
    for name in system.options.conditions:
        table[:, 1 + system.forcing_names.index(name)] = schedule.condition(name)[run]
    return table


def delayed(links: Links, table: Floats, values: Floats) -> Floats:
    """`moments`, with the inputs at earlier times filled in."""
    table, count = table.copy(), len(links.system.inputs)
    for column, (name, hold, delay, offset) in enumerate(links.taps(values)[count:], 1 + count):
        table[:, column] = offset + links.schedule.at(name, hold, links.run, links.start - delay)
    return table


def forcing_table(system: PhysicsResidual, scheme: Scheme, drive: Drive, t: Floats, values: Floats) -> Floats:
    """A row of `system.forcing_names` for each time of one run, for `system.arguments`."""
    links = Links(system, scheme, Schedule.of([drive]), np.zeros(len(t), np.intp), t, t)
    return delayed(links, moments(links), values)[:, 1:]
