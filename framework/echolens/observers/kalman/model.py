"""The fitted equations with all their noise and doubt, as a Markov process in one vector.

The vector holds the system's states, then the reading of each sensor that lags, then the nuisances: the errors of the
estimated parameters and corrections, the slow noise of sensors, and the noise on inputs.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.description import describe, described
from echolens.dynamics.integrators import Method, Scheme, advance
from echolens.dynamics.kernels import across
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording


class Structure(NamedTuple):
    """All that shapes the compiled code."""

    method: Method
    sensors: tuple[str, ...]
    nuisances: tuple[tuple[str, int], ...]
    """What each adds to, and its place: a `parameter`, an `input`, or a sensor's `gain`, `offset`, `delay` or `lag`."""
    lagging: tuple[int, ...]
    delayed: tuple[int, ...]
    lognormal: tuple[int, ...]
    direct: bool
    """Whether every sensor reads a state as it is."""


class Numbers(NamedTuple):
    """The rest, which compiled code takes as arguments. Noise levels are variances."""

    substeps: Any
    values: Any
    """Every parameter."""
    value_bounds: Any
    state_bounds: Any
    mean: Any
    """Of the vector, before any sample."""
    covariance: Any
    centres: Any
    """The means of the narrower Gaussians that are tried beside that one, a row each."""
    spreads: Any
    """Their covariances."""
    diffusion: Any
    """What each entry of the vector gains in a unit of time."""
    saturation: Any
    """The most that it gains in one step: a fast state forgets its noise within it."""
    forgetting: Any
    """The rate at which each entry returns to zero, if it is noise."""
    memory: Any
    """How long an error of linearisation keeps its sign."""
    noise: Any
    """Each sensor's variance is a polynomial in its reading. These are the three rows of coefficients."""
    gain: Any
    offset: Any
    delay: Any
    lag: Any
    skips: Any
    """How many wild samples in succession are left out as outliers."""
    allowance: Any
    """The variance of each sensor's averaged innovations: 1, or more if it was more in the fitted record."""


class Row(NamedTuple):
    """One step of the process, and the samples at its end."""

    piece: Array
    """A row of `Pieces.table`."""
    doubt: Array
    """The variance that an uncertain dose adds to each state, then that of each input which was not logged."""
    moment: Array
    """The time and the forcing."""
    samples: Array
    deviations: Array
    """NaN unless the recording states them."""

    @staticmethod
    def widths(system: PhysicsResidual, structure: Structure) -> list[int]:
        size, forcing, sensors = len(system.states), len(system.forcing_names), len(structure.sensors)
        piece = 3 + 3 * forcing + 2 * size * bool(system.state_events)
        return [piece, size + len(system.inputs), 1 + forcing, sensors, sensors]

    @classmethod
    def of(cls, system: PhysicsResidual, structure: Structure, row: Array) -> Self:
        return cls(*jnp.split(row, np.cumsum(cls.widths(system, structure))[:-1]))


@dataclass(frozen=True, eq=False, kw_only=True)
class StochasticModel:
    system: PhysicsResidual
    scheme: Scheme
    structure: Structure
    numbers: Numbers
    dt: float
    """The usual interval of the fitted record."""
    longest_step: float
    """The longest time that `scheme` is known to cross well."""
    inputs: dict[str, list[float]]
    """For each logged input: its mean, its variance, its longest usual interval, and its mean square change in one."""
    conditions: dict[str, float | None]
    """Those that the equations use, with the value of each that all the fitted runs shared."""
    clipping: dict[str, list[float]]
    """The range of each sensor that saturates."""
    repeating: list[str]
    """The sensors whose logger repeats a reading until it has the next."""

    @property
    def signals(self) -> tuple[str, ...]:
        """The sensors, and then the logged inputs."""
        return (*self.structure.sensors, *self.inputs)

    def table(self, recording: Recording) -> Floats:
        """The `signals` as columns. One that the recording lacks is NaN."""
        signals, missing = recording.measured | recording.inputs, np.full(len(recording), np.nan)
        return np.column_stack([signals.get(name, missing) for name in self.signals])

    @cached_property
    def dose_errors(self) -> Floats:
        """A row for each parameter that sets an event's amount: a change of one standard deviation."""
        system, first = self.system, len(self.numbers.mean) - len(self.structure.nuisances)
        amounts = [amount.tree for event in system.state_events for amount in event.amounts.values()]
        names, sd = system.vocabulary.sources(*amounts) - system.timing, np.sqrt(self.numbers.covariance.diagonal())
        rows = [
            sd[entry] * np.eye(len(system.defaults))[place]
            for entry, (kind, place) in enumerate(self.structure.nuisances, first)
            if kind == "parameter" and list(system.defaults)[place] in names
        ]
        return np.array(rows)

    def written(self) -> dict[str, Any]:
        """For JSON, apart from `numbers`."""
        plain = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        parts = {"system": describe(self.system), "scheme": asdict(self.scheme), "structure": self.structure._asdict()}
        return plain | parts | {"parameters": list(self.system.defaults)}

    @classmethod
    def read(cls, written: Mapping[str, Any], numbers: Numbers) -> Self:
        system = described(written["system"])
        if list(system.defaults) != written["parameters"] or len(system.states) != numbers.state_bounds.shape[1]:
            raise ValueError("the system has other states or parameters")
        scheme, structure = (
            {name: _frozen(part) for name, part in written[key].items()} for key in ("scheme", "structure")
        )
        plain = {name: written[name] for name in _PLAIN_FIELDS}
        return cls(system=system, scheme=Scheme(**scheme), structure=Structure(**structure), numbers=numbers, **plain)


_PLAIN_FIELDS = ("dt", "longest_step", "inputs", "conditions", "clipping", "repeating")


def _frozen(part: Any) -> Any:
    return tuple(map(_frozen, part)) if isinstance(part, list) else part


class Process(NamedTuple):
    """The model inside compiled code."""

    static: Static
    structure: Structure
    numbers: Numbers

    @property
    def size(self) -> int:
        """The number of the system's own states."""
        return len(self.static.system.states)

    def noise(self, row: Row) -> tuple[Array, Array, Array]:
        """The factor on each entry before a step, the variance that it gains then, and what it gains afterwards.

        The process noise is shared between the two ends, which is the trapezium rule for its integral.
        """
        numbers, length = self.numbers, jnp.abs(row.piece[1])
        kept = jnp.exp(-numbers.forgetting * length)
        logged = [place if kind == "input" else None for kind, place in self.structure.nuisances]
        unlogged = [0.0 if place is None else row.doubt[self.size + place] for place in logged]
        lead = len(kept) - len(logged)
        stationary = diagonal(numbers.covariance) + jnp.pad(jnp.array(unlogged, float), (lead, 0))
        half, dose = numbers.diffusion * length / 2, jnp.pad(row.doubt[: self.size], (0, len(kept) - self.size))
        return kept, half + stationary * (1 - kept**2), jnp.minimum(half, numbers.saturation) + dose

    def moved(self, x: Array, row: Row) -> Array:
        """The vector after a step without noise."""
        system, structure, numbers = self.static.system, self.structure, self.numbers
        values, shift, width = self._values(x), self._forcing_errors(x), len(system.forcing_names)
        piece = row.piece + jnp.pad(jnp.tile(shift, 3), (3, len(row.piece) - 3 - 3 * width))
        start = self.bounded(x[: self.size])
        end = across(self.static, structure.method, numbers.substeps, start, values, piece)
        if not structure.lagging:
            return jnp.concatenate([end, x[self.size :]])
        lagging, others = np.array(structure.lagging), self.size + len(structure.lagging)
        older = self._read(x, start, piece[0], piece[3 : 3 + width])
        newer = self._read(x, end, piece[0] + piece[1], piece[3 + 2 * width : 3 + 3 * width])
        rate = jnp.maximum(piece[1] / jnp.abs(self._plus("lag", numbers.lag, x)[lagging]), 1e-300)
        kept, mean = jnp.exp(-rate), -jnp.expm1(-rate) / rate
        lagged = kept * x[self.size : others] + (mean - kept) * older[lagging] + (1 - mean) * newer[lagging]
        return jnp.concatenate([end, lagged, x[others:]])

    def readings(self, x: Array, row: Row) -> Array:
        """What each sensor should read, but for its white noise."""
        found = self._read(x, self.bounded(x[: self.size]), row.moment[0], row.moment[1:] + self._forcing_errors(x))
        places = {sensor: self.size + k for k, sensor in enumerate(self.structure.lagging)}
        found = jnp.stack([x[places[k]] if k in places else reading for k, reading in enumerate(found)])
        return found * self._plus("gain", self.numbers.gain, x) + self._plus("offset", self.numbers.offset, x)

    def variances(self, readings: Array, row: Row) -> Array:
        """Of each sensor's white noise."""
        white, linear, square = self.numbers.noise
        stated = jnp.isfinite(row.deviations) & (row.deviations > 0)
        return jnp.where(stated, row.deviations**2, white + linear * jnp.abs(readings) + square * readings**2)

    def bounded(self, states: Array) -> Array:
        return jnp.clip(states, *self.numbers.state_bounds)

    def _read(self, x: Array, states: Array, t: Array, forcing: Array) -> Array:
        """A late sensor reads the states one step back, with the forcing held."""
        system, structure, values = self.static.system, self.structure, self._values(x)
        found = list(system.observe(structure.sensors, t, states, *system.arguments(forcing, values)))
        for k in structure.delayed:
            back, held = -self._plus("delay", self.numbers.delay, x)[k], jnp.tile(forcing, (3, 1))
            then = advance(self.static, structure.method, 2 * self.numbers.substeps, t, back, states, held, values)
            found[k] = system.observe(structure.sensors, t + back, then, *system.arguments(forcing, values))[k]
        return jnp.stack(found)

    def _values(self, x: Array) -> Array:
        return jnp.clip(self._plus("parameter", self.numbers.values, x), *self.numbers.value_bounds)

    def _forcing_errors(self, x: Array) -> Array:
        system = self.static.system
        errors = self._plus("input", jnp.zeros(len(system.inputs)), x)
        sources = [*system.inputs, *(delay.input for delay in system.vocabulary.delays.values())]
        of_inputs = jnp.array([errors[system.inputs.index(name)] for name in sources], float)
        return jnp.pad(of_inputs, (0, len(system.options.conditions)))

    def _plus(self, kind: str, base: Array, x: Array) -> Array:
        """`base`, with the nuisances of this kind added."""
        nuisances = self.structure.nuisances
        own = [(entry, place) for entry, (each, place) in enumerate(nuisances, len(x) - len(nuisances)) if each == kind]
        return sum((jnp.where(np.arange(len(base)) == place, x[entry], 0) for entry, place in own), base)


def diagonal(matrix: Array) -> Array:
    return jnp.sum(matrix * np.eye(len(matrix)), axis=1)
