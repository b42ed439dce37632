"""The equations and sensors on a grid, with any corrections, and their linearisation about a trajectory."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Flow, Hold, Readings, Scheme, Tangent, angles
from echolens.dynamics.integrators import Method
from echolens.inference.grid import Grid, Indices
from echolens.inference.lags import Lag
from echolens.inference.screening import Mask
from echolens.inference.unknowns import Diverged, Kind, Quantity, Unknowns
from echolens.interfaces.system import OdeSystem, PhysicsResidual

NUDGE = 1e-5  # of a quantity's size, for slopes by finite differences
PROBES = 256


class Point(NamedTuple):
    states: Floats
    """A row a node."""
    theta: Floats


@dataclass(frozen=True)
class Model:
    system: PhysicsResidual
    grid: Grid
    scheme: Scheme
    unknowns: Unknowns
    any_integrator: bool = False

    @classmethod
    def of(cls, system: PhysicsResidual, grid: Grid, integrator: Method | None = None) -> "Model":
        """Unless the user says otherwise, an input that mostly keeps its value is held, and any other is smooth."""
        holds = tuple(likely_hold(name, grid) for name in system.inputs)
        scheme = Scheme(integrator or ("rk4" if isinstance(system, OdeSystem) else "radau"), holds=holds)
        quantities = []
        for name, given in system.unknowns.items():
            prior = (given.prior.mean, given.prior.sd) if given.prior else (0.0, inf)
            size = abs(given.guess) or 1.0
            quantities.append(Quantity("parameter", name, given.guess, size, *given.bounds, given.per_run, prior))
        return cls(system, grid, scheme, Unknowns(tuple(quantities), len(grid.drives)), integrator is None)

    def corrected(self, point: Point, corrections: Sequence[Quantity]) -> tuple["Model", Point]:
        """The model with more unknowns, and the same point with each at the value that changes nothing."""
        wider = replace(self, unknowns=self.unknowns + corrections)
        return wider, Point(point.states, np.append(point.theta, wider.unknowns.guess[len(point.theta) :]))

    @cached_property
    def hidden(self) -> Mask:
        return np.isin(self.system.states, self.grid.sensors, invert=True)

    @cached_property
    def turning(self) -> Mask:
        """The states that are angles."""
        return np.isin(self.system.states, angles(self.system))

    @cached_property
    def kinematic(self) -> Mask:
        """The states whose derivative is simply another state."""
        size, link = len(self.system.states), self.probes[:1]
        somewhere = np.broadcast_to(np.random.default_rng(0).uniform(0.5, 1.5, size), (len(self.grid), size))
        [rates] = self.rates(Point(somewhere, self.unknowns.guess * 1.01), link) / self.grid.dt[link]
        return np.asarray(
            (np.abs(np.sort(rates) - (np.arange(size) == size - 1)) < 1e-4).all(axis=1) & (np.diag(rates) < 0.5)
        )

    def linear(self, point: Point) -> bool:
        """Whether the slopes of the equations and sensors are the same at other states."""
        links, values = self.probes, self.values(point.theta, self.probes)
        slopes = [
            [
                part[links].linearise(states, values, self.free).by_state
                for states in (point.states[links], point.states[links] * 0.7 + 0.1)
            ]
            for part in (self.flow(point.theta), self.readings(point.theta))
        ]
        return all(np.allclose(here, there, rtol=1e-9, atol=0) for here, there in slopes)

    @cached_property
    def event_times(self) -> Indices:
        """The entries of θ that move an event."""
        trees = [time.tree for event in self.system.state_events for time in event.times]
        return self.entries(self.system.vocabulary.sources(*trees))

    def entries(self, parameters: Collection[str]) -> Indices:
        """Those of θ that belong to any of these parameters."""
        columns = [column for column, name in self._of("parameter") if name in parameters]
        return np.flatnonzero(np.isin(self.unknowns.owner, columns))

    @cached_property
    def driving(self) -> list[str]:
        """The inputs that vary."""
        runs = self.grid.recordings
        spans = {name: [run.inputs[name] for run in runs if name in run.inputs] for name in self.system.inputs}
        return [name for name, signals in spans.items() if any(np.nanmax(u) > np.nanmin(u) for u in signals)]

    @cached_property
    def conditions(self) -> dict[str, Floats]:
        """Each condition's value in each run."""
        runs = self.grid.recordings
        return {name: np.array([run.conditions[name] for run in runs]) for name in self.system.options.conditions}

    @cached_property
    def known_starts(self) -> Mask:
        """For each segment, the states whose start is given."""
        return np.isfinite(self.starts(self.unknowns.guess))

    @cached_property
    def freedom(self) -> int:
        """Samples, less the numbers that they must determine."""
        return int(self.grid.seen.sum() - (~self.known_starts).sum() - len(self.unknowns))

    @cached_property
    def probes(self) -> Indices:
        """Links spread over the record."""
        links = np.flatnonzero(self.grid.dt > 0)
        return links[:: -(-len(links) // PROBES)]

    def run_values(self, theta: Floats) -> Floats:
        """Every parameter in every run, for each of any leading axes of θ."""
        values = np.tile(self._known, (*theta.shape[:-1], self.unknowns.runs, 1))
        for column, name in self._of("parameter", "constant"):
            values[..., self._position[name]] = theta[..., self.unknowns.slots[:, column]]
        return values

    def values(self, theta: Floats, nodes: slice | Indices = slice(None)) -> Floats:
        """Every parameter at each of `nodes`, or once where they all share it."""
        values, drifts = self.run_values(theta), self._of("drift")
        if self.unknowns.shared and not drifts:
            return np.asarray(values[0])
        values = values[self.grid.run[nodes]]
        for column, name in drifts:
            values[:, self._position[name]] += theta[self.unknowns.slots[0, column]] * self._progress[nodes]
        return values

    def starts(self, theta: Floats) -> Floats:
        """Each segment's first state where it is given, else NaN."""
        grid, given = self.grid, self.system.initial_states(self.run_values(theta), self.conditions)
        return np.where(grid.opens[grid.starts, None], given[..., grid.run[grid.starts], :], np.nan)

    def stepping(self, theta: Floats) -> Scheme:
        """The scheme, with the inputs' corrections."""
        delays, offsets = (self.amounts(kind, theta, self.system.inputs) for kind in ("delay", "offset"))
        if not (delays or offsets):
            return self.scheme
        by_input = [tuple(found.get(k, 0.0) for k in range(len(self.system.inputs))) for found in (delays, offsets)]
        return replace(self.scheme, delays=by_input[0], offsets=by_input[1])

    def amounts(self, kind: Kind, theta: Floats, names: Sequence[str]) -> dict[int, float]:
        """The corrections of this kind, by their place among `names`."""
        entries = ((name, theta[self.unknowns.slots[0, column]]) for column, name in self._of(kind))
        return {list(names).index(name): float(amount) for name, amount in entries if name in names}

    def flow(self, theta: Floats) -> Flow:
        """Φ over every link."""
        return self._flow if (scheme := self.stepping(theta)) is self.scheme else self._links(scheme)

    def flow_between(self, scheme: Scheme, start: Floats, end: Floats, nodes: slice | Indices = slice(None)) -> Flow:
        return Flow(self.system, scheme, self.grid.drives, self.grid.run[nodes], start, end)

    def readings(self, theta: Floats) -> Readings:
        """h at every node, without the sensors' own corrections."""
        return self._readings if (scheme := self.stepping(theta)) is self.scheme else self._sensors(scheme, self.grid.t)

    def ends(self, point: Point) -> Floats:
        """Where the equations take each node's predecessor."""
        return self.flow(point.theta).advance(point.states[self.grid.before], self.values(point.theta))

    def rates(self, point: Point, links: slice | Indices = slice(None)) -> Floats:
        """A dt for each link, where A = ∂f/∂y halfway along it. The flow over a moment gives it for any system."""
        (states, theta), (flow, moments) = point, self._moments
        middle = (states[links] + states[self.grid.before[links]]) / 2
        slopes = flow[links].linearise(middle, self.values(theta, links), self.free).by_state - np.eye(states.shape[1])
        return np.nan_to_num(slopes * moments[links, None, None], posinf=0, neginf=0)

    def aliased(self, point: Point) -> bool:
        """Whether the equations swing by more than half a turn between samples."""
        turns = np.linalg.eigvals(self.rates(point, self.probes[:: -(-len(self.probes) // 8)]))
        return bool(np.median(np.abs(turns.imag).max(axis=1)) > np.pi)

    def sensed(self, point: Point) -> tuple[Tangent, dict[int, Lag]]:
        """What each sensor should read. The slopes by state are those before a lag."""
        (states, theta), grid = point, self.grid
        values, scheme = self.values(theta), self.stepping(theta)
        found = self.readings(theta).linearise(states, values, self.free)
        changes = [self.amounts(kind, theta, grid.sensors) for kind in ("delay", "gain", "offset", "lag")]
        delays, gains, offsets, lags = changes
        if not any(changes):
            return found, {}
        value, by_state, by_unknown = (np.array(np.broadcast_to(part, (len(grid), *part.shape[1:]))) for part in found)
        for sensor, delay in delays.items():
            if delay:
                then = self.flow_between(scheme, grid.t, grid.t - delay).linearise(states, values, self.free)
                read = self._sensors(scheme, grid.t - delay).linearise(then.value, values, self.free)
                slopes = read.by_state[:, sensor, None]
                value[:, sensor], by_state[:, sensor] = read.value[:, sensor], (slopes @ then.by_state)[:, 0]
                by_unknown[:, sensor] = read.by_unknown[:, sensor] + (slopes @ then.by_unknown)[:, 0]
        for sensor, gain in gains.items():
            for part in value, by_state, by_unknown:
                part[:, sensor] *= gain
        for sensor, offset in offsets.items():
            value[:, sensor] += offset
        filters = {sensor: Lag.of(grid, lag) for sensor, lag in lags.items() if lag}
        for sensor, lag in filters.items():
            lagged = lag(np.column_stack([value[:, sensor], by_unknown[:, sensor]]))
            value[:, sensor], by_unknown[:, sensor] = lagged[:, 0], lagged[:, 1:]
        return Tangent(value, by_state, by_unknown), filters

    def linearise(self, point: Point) -> "Linearisation":
        grid, (states, theta) = self.grid, point
        flow = self.flow(theta).linearise(states[grid.before], self.values(theta), self.free)
        sensed, lags = self.sensed(point)
        forcing = np.empty((*states.shape, len(self.unknowns.quantities) + 1))
        slopes = np.empty((*grid.z.shape, forcing.shape[2] - 1))
        for column, quantity in enumerate(self.unknowns.quantities):
            if quantity.kind == "parameter":
                k = self.free.index(self._position[quantity.name])
                forcing[..., column], slopes[..., column] = flow.by_unknown[..., k], sensed.by_unknown[..., k]
            else:
                forcing[..., column], slopes[..., column] = self.slopes(point, column, flow.value, sensed.value)
        np.subtract(flow.value, states, out=forcing[..., -1])
        flow.by_state[grid.starts], forcing[grid.starts] = 0, self._start_columns(point)
        sensing = sensed.by_state
        if not grid.seen.all():  # a sensor's formula may fail where it has no sample
            sensing, slopes = np.nan_to_num(sensing, posinf=0, neginf=0), np.where(grid.seen[..., None], slopes, 0)
        if not np.isfinite(flow.by_state.sum() + forcing.sum() + sensing.sum() + slopes.sum()):
            raise Diverged
        return Linearisation(self, point, flow.by_state, forcing, sensed.value, sensing, slopes, lags)

    def slopes(self, point: Point, column: int, ends: Floats, readings: Floats) -> tuple[Any, Any]:
        """Of Φ and of the readings along one quantity, by a finite difference from their values at `point`."""
        quantity = self.unknowns.quantities[column]
        step = NUDGE * quantity.size
        nudged = Point(point.states, point.theta + step * (self.unknowns.owner == column))
        of_a_sensor = quantity.name in self.grid.sensors
        along_flow = 0.0 if of_a_sensor else (self.ends(nudged) - ends) / step
        plain = set(self.grid.sensors) <= set(self.system.states)
        along_readings = 0.0 if plain and not of_a_sensor else (self.sensed(nudged)[0].value - readings) / step
        # A slope may not exist, as that of x**p along p where x is negative.
        return np.nan_to_num(along_flow, posinf=0, neginf=0), np.nan_to_num(along_readings, posinf=0, neginf=0)

    def _start_columns(self, point: Point) -> Floats:
        """The slopes of each given start along each quantity, and last its distance from `point`."""
        unknowns, count = self.unknowns, len(self.unknowns.quantities)
        if not self.known_starts.any():
            return np.zeros((*self.known_starts.shape, count + 1))
        steps = NUDGE * unknowns.scale(point.theta)
        nudges = steps * (unknowns.owner == np.arange(count + 1)[:, None])
        above, below = self.starts(point.theta + np.array([nudges, -nudges]))
        width = 2 * unknowns.by_node(steps, self.grid.run[self.grid.starts]).T[..., None]
        columns = [*((above - below)[:-1] / width), above[-1] - point.states[self.grid.starts]]
        return np.where(self.known_starts[..., None], np.stack(columns, axis=2), 0)

    def _of(self, *kinds: Kind) -> list[tuple[int, str]]:
        return [(k, quantity.name) for k, quantity in enumerate(self.unknowns.quantities) if quantity.kind in kinds]

    @cached_property
    def _moments(self) -> tuple[Flow, Floats]:
        """Φ over a moment halfway along each link, and how many of those the link lasts."""
        dt, start = self.grid.dt, self.grid.t - self.grid.dt / 2
        end = start + np.maximum(1e-7 * dt, 1e3 * np.spacing(np.abs(start)))
        return self.flow_between(replace(self.scheme, substeps=1), start, end), np.where(dt > 0, dt / (end - start), 0)

    def _links(self, scheme: Scheme) -> Flow:
        return self.flow_between(scheme, self.grid.t[self.grid.before], self.grid.t)

    def _sensors(self, scheme: Scheme, t: Floats) -> Readings:
        return Readings(self.system, scheme, self.grid.drives, self.grid.sensors, self.grid.run, t)

    @cached_property
    def _flow(self) -> Flow:
        return self._links(self.scheme)

    @cached_property
    def _readings(self) -> Readings:
        return self._sensors(self.scheme, self.grid.t)

    @cached_property
    def _known(self) -> Floats:
        return np.array(list(self.system.values.values()), float)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.system.defaults)}

    @cached_property
    def free(self) -> tuple[int, ...]:
        """Where the parameters to estimate stand among them all."""
        return tuple(self._position[name] for name in self.system.unknowns)

    @cached_property
    def _progress(self) -> Floats:
        """From −½ at the start of each run to ½ at its end."""
        first, last = np.array([run.t[[0, -1]] for run in self.grid.recordings])[self.grid.run].T
        return np.asarray((self.grid.t - (first + last) / 2) / np.where(last > first, last - first, 1))


def likely_hold(name: str, grid: Grid) -> Hold:
    runs = [run for run in grid.recordings if name in run.inputs]
    steps = np.concatenate([[], *(np.diff(run.inputs[name]) for run in runs)])
    likely: Hold = "previous" if 2 * np.count_nonzero(steps) <= len(steps) else "smooth"
    return next((run.hold[name] for run in runs if name in run.hold), likely)


@dataclass(frozen=True)
class Linearisation:
    """About a point, changes δ in the states and δθ obey δₖ = Fₖ δₖ₋₁ + Cₖ (δθ, 1), and add Hₖ δₖ + Dₖ δθ to hₖ."""

    model: Model
    point: Point
    transition: Floats
    """F."""
    forcing: Floats
    """C. Its last column is the defect: where the equations lead, less the state."""
    readings: Floats
    """h."""
    sensing: Floats
    """H, given once where all nodes share it."""
    slopes: Floats
    """D."""
    lags: dict[int, Lag]
    memo: dict[Any, Any] = field(default_factory=dict)
    """What the noise models have worked out about this point."""
