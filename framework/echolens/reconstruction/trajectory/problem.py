"""What stays fixed during a solve, and the point that moves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.flow import angles, propagate
from echolens.dynamics.integrators import Method, Scheme, Static, advance
from echolens.interfaces.system import Guess, PhysicsResidual
from echolens.reconstruction.trajectory.grid import Grid
from echolens.reconstruction.trajectory.noise import spikes
from echolens.reconstruction.trajectory.numerics import in_parallel
from echolens.recording import Recording

Rows: TypeAlias = slice | NDArray[np.intp]

# Compiled code sees chunks of one length, so that records of any length share it. A chunk fits the cache.
CHUNK_NUMBERS = 2**15
LONGEST_CHUNK, SHORTEST_CHUNK, SHORT_RECORD = 1024, 32, 128
FEW_STATES = 6


class Chunk(NamedTuple):
    span: slice
    links: Rows
    """The same nodes, padded to full length by repeating the last."""
    nodes: Rows
    """Those, with the node before them."""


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
        return np.column_stack([np.where(spikes(z), np.nan, z) for z in self.grid.z.T])

    @cached_property
    def freedom(self) -> int:
        """Samples, less the numbers that they must determine."""
        starts = np.isnan(self.known_starts).sum()
        return int(np.isfinite(self.grid.z).sum() - starts - len(self.unknowns))

    @cached_property
    def chunk(self) -> int:
        fitting = np.clip(CHUNK_NUMBERS // len(self.system.states) ** 2, SHORTEST_CHUNK, LONGEST_CHUNK)
        return SHORTEST_CHUNK if len(self.grid) <= SHORT_RECORD else int(fitting)

    def changed(self, values: Floats, change: Floats) -> Floats:
        """`values`, with `change` added to the unknowns."""
        values = values.copy()
        values[list(self.free)] += change
        return values

    @cached_property
    def chunks(self) -> list[Chunk]:
        chunks = []
        for start in range(0, len(self.grid), self.chunk):
            span = slice(start, min(start + self.chunk, len(self.grid)))
            if start and span.stop - start == self.chunk:
                chunks.append(Chunk(span, span, slice(start - 1, span.stop)))
            else:
                nodes = np.arange(start - 1, start + self.chunk).clip(0, len(self.grid) - 1)
                chunks.append(Chunk(span, nodes[1:], nodes))
        return chunks

    @property
    def small(self) -> bool:
        """Whether a node's matrices are so small that calling BLAS, or a thread, costs more than the work."""
        return len(self.system.states) <= FEW_STATES

    def for_each_chunk(self, work: Callable[[Chunk], None]) -> None:
        if self.small:
            for chunk in self.chunks:
                work(chunk)
        else:
            in_parallel(work, self.chunks)

    @cached_property
    def probes(self) -> NDArray[np.intp]:
        """One chunk of links, spread over the record."""
        links = np.flatnonzero(~self.grid.first)
        return links.take(np.linspace(0, len(links) - 1, self.chunk, dtype=np.intp))

    def flow(self, scheme: Scheme, links: Rows, starts: Floats, values: Floats) -> Array:
        """Φ over a chunk of links. For each state, a row: ∂/∂y, ∂/∂θ and the value."""
        dt = self.grid.dt[links]
        u = self.grid.u[links][:, [0, 0, 0]] if scheme.hold else self.grid.u[links]
        flow: Array = _flow(
            self.static,
            self.free,
            scheme.method,
            scheme.substeps,
            self.grid.t[links] - dt,
            dt,
            starts,
            u,
            _each(values, starts),
        )
        return flow

    def readings(self, nodes: Rows, states: Floats, values: Floats) -> Array:
        """h over a chunk of nodes, laid out as `flow` is."""
        t, u = self.grid.t[nodes], self.grid.u[nodes, -1]
        readings: Array = _readings(self.static, self.free, self.sensors, t, states, u, _each(values, states))
        return readings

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
        states = list(self.system.states)
        if set(self.sensors) <= set(states):
            return point.states[:, [states.index(name) for name in self.sensors]]
        chunks = [np.asarray(self.readings(nodes, point.states[nodes], point.values)) for _, _, nodes in self.chunks]
        return np.concatenate([chunk[1:, :, -1] for chunk in chunks])[: len(self.grid)]


def _each(values: Floats, states: Floats) -> Floats:
    """A row of parameters for each row of `states`, since filters and mirror images have their own."""
    return values if values.ndim == 2 else values[None].repeat(len(states), axis=0)


def with_slopes(function: Callable[[Array, Array], Array], free: tuple[int, ...], y: Array, values: Array) -> Array:
    """The columns [∂f/∂y, ∂f/∂θ, f] of f(y, values)."""
    basis = np.eye(len(y) + len(values))[[*range(len(y)), *(len(y) + index for index in free)]]

    def along(*tangents: ArrayLike) -> tuple[Array, ...]:
        return jax.jvp(function, (y, values), tangents)

    value, slopes = jax.vmap(along, out_axes=(None, 1))(basis[:, : len(y)], basis[:, len(y) :])
    return jnp.concatenate([slopes, value[:, None]], axis=1)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _flow(static: Static, free: tuple[int, ...], method: Method, substeps: Array, *links: Array) -> Array:
    def link(t: Array, dt: Array, y: Array, u: Array, values: Array) -> Array:
        return with_slopes(lambda y, values: advance(static, method, substeps, t, dt, y, u, values), free, y, values)

    return jax.vmap(link)(*links)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _readings(static: Static, free: tuple[int, ...], sensors: tuple[str, ...], *nodes: Array) -> Array:
    def node(t: Array, y: Array, u: Array, values: Array) -> Array:
        return with_slopes(
            lambda y, values: static.system.observe(sensors, t, y, u, static.named(values)), free, y, values
        )

    return jax.vmap(node)(*nodes)
