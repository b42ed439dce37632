"""What stays fixed during a solve, and the point that moves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from jax import Array
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.flow import angles, propagate
from echolens.dynamics.integrators import Scheme
from echolens.formulas.unknowns import Guess
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording
from echolens.steps.reconstruct.trajectory import tangents
from echolens.steps.reconstruct.trajectory.grid import Grid
from echolens.steps.reconstruct.trajectory.noise import spikes
from echolens.steps.reconstruct.trajectory.tangents import Tangent

Rows: TypeAlias = slice | NDArray[np.intp]

CHUNK_NUMBERS = 2**15  # so that a chunk of Jacobians fits the cache
LONGEST_CHUNK, SHORTEST_CHUNK, SHORT_RECORD = 1024, 32, 128


@dataclass(frozen=True)
class Point:
    """Y and θ: a row of states a node, and every parameter in the system's order."""

    states: Floats
    values: Floats

    def apart(self, other: "Point", free: tuple[int, ...]) -> Floats:
        """The distance to `other` in each state (root mean square) and then in each unknown."""
        states = np.sqrt(np.mean((self.states - other.states) ** 2, axis=0))
        return np.append(states, np.abs(self.values - other.values)[list(free)])


@dataclass(frozen=True)
class Problem:
    system: PhysicsResidual
    sensors: tuple[str, ...]
    grid: Grid
    unknowns: tuple[str, ...]
    noise: Floats
    """Each sensor's standard deviation where the user gave it, else NaN."""
    initial: Floats
    """Each state's known initial value, else NaN."""
    guess: Floats
    """Every parameter's known value or guess."""
    any_integrator: bool = False

    @classmethod
    def of(cls, recordings: Sequence[Recording], system: PhysicsResidual) -> "Problem":
        sensors = tuple(dict.fromkeys(name for recording in recordings for name in recording.measured))
        noise = {name: level for recording in recordings for name, level in recording.noise.items()}
        known = {name: value for name, value in system.options.initial.items() if not isinstance(value, Guess)}
        return cls(
            system,
            sensors,
            Grid.of(recordings, system, sensors),
            tuple(system.unknowns),
            noise=np.array([noise.get(name, np.nan) for name in sensors]),
            initial=np.array([known.get(name, np.nan) for name in system.states]),
            guess=np.array(list(system.values.values()), float),
        )

    @cached_property
    def static(self) -> Static:
        return Static.of(self.system)

    @cached_property
    def free(self) -> tuple[int, ...]:
        """Where each unknown stands among the parameters."""
        return tuple(list(self.system.defaults).index(name) for name in self.unknowns)

    @cached_property
    def bounds(self) -> Floats:
        """The least and the greatest value of each unknown, as two rows."""
        given = self.system.unknowns
        limits = [given[name].bounds if name in given else (-np.inf, np.inf) for name in self.unknowns]
        return np.reshape(limits, (-1, 2)).T

    @cached_property
    def driven(self) -> bool:
        """Whether an input varies."""
        return bool(np.ptp(self.grid.u, axis=(0, 1)).any())

    @cached_property
    def hidden(self) -> NDArray[np.bool_]:
        return np.isin(self.system.states, self.sensors, invert=True)

    @cached_property
    def turning(self) -> NDArray[np.bool_]:
        """The states that are angles."""
        return np.isin(self.system.states, angles(self.system))

    @cached_property
    def known_starts(self) -> Floats:
        """`initial`, for each run."""
        return np.where(self.grid.opens[self.grid.first, None], self.initial, np.nan)

    @cached_property
    def cleaned(self) -> Floats:
        """The samples without their gross spikes."""
        return np.array([np.where(spikes(z), np.nan, z) for z in self.grid.z.T]).T

    @cached_property
    def freedom(self) -> int:
        """Samples, less the numbers that they must determine."""
        starts = np.isnan(self.known_starts).sum()
        return int(np.isfinite(self.grid.z).sum() - starts - len(self.unknowns))

    @cached_property
    def chunk(self) -> int:
        """The nodes that compiled code takes at once."""
        fitting = np.clip(CHUNK_NUMBERS // len(self.system.states) ** 2, SHORTEST_CHUNK, LONGEST_CHUNK)
        return SHORTEST_CHUNK if len(self.grid) <= SHORT_RECORD else int(fitting)

    def changed(self, values: Floats, change: Floats) -> Floats:
        """`values`, with `change` added to the unknowns."""
        values = values.copy()
        values[list(self.free)] += change
        return values

    @cached_property
    def probes(self) -> NDArray[np.intp]:
        """One chunk of links, spread over the record."""
        links = np.flatnonzero(~self.grid.first)
        return links.take(np.linspace(0, len(links) - 1, self.chunk, dtype=np.intp))

    def flow(self, scheme: Scheme, links: Rows, starts: Floats, values: Floats) -> Tangent:
        """Φ over these links."""
        grid, u = self.grid, self.grid.u[links]
        compiled = partial(tangents.flow, self.static, self.free, scheme.method, scheme.substeps)
        u = np.broadcast_to(u[:, :1], u.shape) if scheme.hold else u
        return self._tangent(compiled, starts.shape[1], starts, values, grid.t[links], grid.dt[links], u)

    def flow_at_probes(self, scheme: Scheme, point: Point) -> Tangent:
        return self.flow(scheme, self.probes, point.states[self.probes - 1], point.values)

    def readings(self, nodes: Rows, states: Floats, values: Floats) -> Tangent:
        """h at these nodes."""
        names = list(self.system.states)
        if set(self.sensors) <= set(names):
            read = [names.index(name) for name in self.sensors]
            return Tangent(states[:, read], np.eye(len(names))[None, read], np.zeros((1, len(read), len(self.free))))
        compiled = partial(tangents.readings, self.static, self.free, self.sensors)
        return self._tangent(compiled, len(self.sensors), states, values, self.grid.t[nodes], self.grid.u[nodes, -1])

    def _tangent(
        self, compiled: Callable[..., Array], rows: int, states: Floats, values: Floats, *others: Floats
    ) -> Tangent:
        """Filters and mirror images have a row of `values` each, and come as a chunk of their own."""
        chunk = len(values) if values.ndim == 2 else self.chunk
        each = np.broadcast_to(values, (len(states), values.shape[-1]))
        return tangents.in_chunks(compiled, chunk, rows, len(self.free), states, each, *others)

    def run_freely(self, scheme: Scheme, run: slice, starts: Floats, values: Floats) -> Floats:
        """The equations' own solutions over the nodes of `run`, one for each row of `starts` and `values`."""
        inputs = dict(zip(self.system.inputs, self.grid.u[run, -1].T, strict=True))
        named = dict(zip(self.system.defaults, values.T, strict=True))
        return propagate(self.system, scheme, self.grid.t[run], starts, named, inputs)

    def solution(self, scheme: Scheme, point: Point) -> Point:
        """The equations' own solution from the first states of each run in `point`."""
        runs = [self.run_freely(scheme, run, point.states[run][:1], point.values[None])[0] for run in self.grid.runs]
        return Point(np.concatenate(runs), point.values)

    def predict(self, point: Point) -> Floats:
        """What each sensor would read at each node."""
        return self.readings(slice(None), point.states, point.values).value
