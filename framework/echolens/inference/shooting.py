"""Least squares on the equations' own solutions, from many starts at once.

Rates span decades, so the starts are spread over the logarithm of each. All advance together, as one batch of
simulations, on a stretch of the record short enough that chaos and a wrong frequency do not hide the minimum.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.inference.integration import accurate, cost
from echolens.inference.likelihood import RADIUS
from echolens.inference.model import Model, Point
from echolens.inference.recursion import FEW_STATES
from echolens.inference.scales import RECURRENT, Scales
from echolens.inference.screening import Mask
from echolens.inference.unknowns import Diverged
from echolens.interfaces.system import OdeSystem

DRAWS, STARTS = 256, 24  # the best of the first number are refined
SPREAD = np.log(100)  # how far off a guess may be
NODES, RUNS = 64, 8  # the most that are simulated
WORK = 6e5  # the most steps of one state in one batch: about 15 ms
ITERATIONS = 25
MATCHED = 1e-3  # of the fastest pole


class Shot(NamedTuple):
    theta: Floats
    starts: Floats
    """The first state of each segment that was simulated."""
    whole: bool
    """Whether that was all of the record."""


def shoot(model: Model, scales: Scales, around: Point, margin: float, rng: np.random.Generator) -> list[Shot]:
    """The distinct minima within a deviance of `margin`, best first. `around` is the best trajectory so far."""
    shooter = _Shooter.of(model, scales, around)
    steps = shooter.pieces * cost(shooter.model.scheme) * len(scales.states)
    draws, starts = min(DRAWS, int(8 * WORK / steps)), min(STARTS, int(4 * WORK / steps / (shooter.size + 7)))
    if starts < 2 or shooter.freedom < 1:
        return []
    points = shooter.draws(draws, rng)
    # Half are the best of the draws. The others keep the spread, since a flat solution fits fairly and leads nowhere.
    order = np.argsort(_squares(shooter.residuals(points)))
    points = points[list(dict.fromkeys([*order[: starts // 2], *np.sort(order[: 3 * draws // 4])]))[:starts]]
    points, squares = _levenberg_marquardt(shooter, points)
    order, shots = np.argsort(squares)[: np.isfinite(squares).sum()], []
    behind = shooter.freedom * np.log((squares + 1e-8) / (squares.min() + 1e-8))
    while len(order) and behind[best := order[0]] < margin:
        shots.append(
            Shot(
                *shooter.decoded(points[best]),
                whole=shooter.model.grid.t[-1] >= model.grid.t[-1 - len(model.grid) // NODES - 1]
                and len(shooter.first) == len(model.grid.starts),
            )
        )
        # Two points are one minimum if there is no ridge between them.
        between = _squares(shooter.residuals((points[order] + points[best]) / 2))
        apart = np.abs(points[order] - points[best])[:, : len(model.unknowns.quantities)].max(axis=1) > 0.1
        order = order[apart & (shooter.freedom * np.log((between + 1e-8) / (squares[order] + 1e-8)) > 1)]
    return shots


def isospectral(model: Model, scales: Scales, best: Point, rng: np.random.Generator) -> list[Floats]:
    """Other θ that give linear equations the same poles. Such a second solution is easy for the shots to miss."""
    matcher = _PoleMatcher(model, scales, best.states[model.grid.starts], 1, best.theta)
    count = len(model.unknowns.quantities)
    if len(scales.states) > FEW_STATES or not model.unknowns.shared:
        return []
    centre = model.unknowns.towards(model.unknowns.guess, best.theta) / model.unknowns.scale(model.unknowns.guess)
    centre = np.pad(centre, (0, matcher.size - count))
    moving = np.abs(matcher.residuals(centre + np.eye(matcher.size))).max(axis=1) > MATCHED**2
    if moving.sum() < 2:
        return []
    points = centre + moving * rng.standard_normal((STARTS, matcher.size))
    points, squares = _levenberg_marquardt(matcher, points.clip(*matcher.bounds))
    return list(matcher.decoded(points[squares < MATCHED**2])[0])


def transient(model: Model) -> bool:
    """Whether each run is too short to repeat itself."""
    return len(model.grid) < RECURRENT * model.grid.correlation_lag * len(model.grid.starts)


def trajectory(model: Model, theta: Floats, starts: Floats) -> Point:
    """The equations' own solution from the first state of each segment."""
    grid = model.grid
    by_segment = replace(grid, run=grid.segment, drives=[grid.drives[run] for run in grid.run[grid.starts]])
    flow = replace(model, grid=by_segment).flow(theta)
    return Point(flow.simulate(starts[None], model.run_values(theta)[None, grid.run[grid.starts]])[0], theta)


@dataclass(frozen=True)
class _Shooter:
    """A point is each quantity's distance from its guess, in scales, and then each unknown start in its size."""

    model: Model
    scales: Scales
    first: Floats
    pieces: int
    """Of one simulation: inputs are followed from sample to sample."""

    @classmethod
    def of(cls, model: Model, scales: Scales, around: Point) -> "_Shooter":
        grid = model.grid
        place = np.arange(len(grid)) - grid.starts[grid.segment]
        longest = place.max() + 1 if transient(model) else max(RECURRENT * grid.correlation_lag / 2, NODES / 2)
        if model.driving:
            longest = min(
                longest,
                WORK
                / 8
                / (len(model.unknowns.quantities) + 10)
                / len(scales.states)
                / cost(model.scheme)
                / min(RUNS, len(grid.starts)),
            )
        chosen = np.unique(np.linspace(0, grid.opens.sum() - 1, RUNS).round())
        kept = (place < longest) & grid.opens[grid.starts][grid.segment] & np.isin(grid.run, chosen)
        pieces, stride = int(kept.sum()), int(np.ceil(longest / NODES))
        kept &= (place % stride == 0) & (grid.first | grid.seen.any(axis=1) | (stride == 1))
        short = replace(model, grid=replace(grid, z=grid.cleaned)[kept], scheme=replace(model.scheme, substeps=1))
        pieces = pieces if model.driving else len(short.grid)
        with suppress(Diverged):
            short = accurate(short, around._replace(states=around.states[kept]), 1e-3, scales.states)
        if short.any_integrator and isinstance(short.system, OdeSystem) and short.scheme.method == "radau":
            # A rate too fast for this many explicit steps has the effect of an infinite one, and they cost far less.
            short = replace(
                short, scheme=replace(short.scheme, method="rk4", substeps=NODES * NODES // 8 // len(short.grid))
            )
        if not short.scheme.literal and short.scheme.method == "rk4":  # room for rates above those of the best fit
            substeps = max((1 if model.driving else 2) * short.scheme.substeps, 2 * NODES // pieces)
            short = replace(short, scheme=replace(short.scheme, substeps=substeps))
        return cls(short, scales, around.states[grid.first & kept], pieces)

    @cached_property
    def size(self) -> int:
        return len(self.model.unknowns.quantities) + int((~self.model.known_starts).sum())

    @cached_property
    def freedom(self) -> int:
        return int(self.model.grid.seen.sum()) - self.size

    @cached_property
    def logarithmic(self) -> Mask:
        unknowns = self.model.unknowns
        return np.pad(unknowns.logarithmic[unknowns.slots[0]], (0, self.size - len(unknowns.quantities)))

    @cached_property
    def bounds(self) -> Floats:
        unknowns, count = self.model.unknowns, len(self.model.unknowns.quantities)
        room = unknowns.towards(unknowns.guess, unknowns.bounds) / unknowns.scale(unknowns.guess)
        room = np.sort(room[:, unknowns.slots[0]], axis=0)
        return np.hstack([room, np.outer([-np.inf, np.inf], np.ones(self.size - count))])

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """A Latin hypercube, drawn ever wider about the guess. A parameter keeps its guess's sign."""
        unknowns, quantities = self.model.unknowns, len(self.model.unknowns.quantities)
        cube = (rng.permuted(np.tile(np.arange(count) + 0.5, (self.size, 1)), axis=1).T / count) * 2 - 1
        cube *= np.sqrt(rng.permutation(count) / count)[:, None]
        cube[0], slots = 0, unknowns.slots[0]
        powers, guess = SPREAD * cube[:, :quantities], unknowns.guess[slots]
        linear = np.where(guess, np.sign(guess) * np.expm1(powers), 3 * cube[:, :quantities])
        hidden = np.broadcast_to(self.model.hidden, self.first.shape)[~self.model.known_starts]
        points = np.hstack([np.where(unknowns.logarithmic[slots], powers, linear), 2 * hidden * cube[:, quantities:]])
        low, high = self.bounds
        inside = np.where(np.isfinite(high - low), low + (high - low) * rng.random(points.shape), 0)
        return np.where((low <= points) & (points <= high), points, inside)

    def decoded(self, points: Floats) -> tuple[Floats, Floats]:
        """θ and the starts."""
        unknowns, count = self.model.unknowns, len(self.model.unknowns.quantities)
        theta = unknowns.moved(unknowns.guess, points[..., unknowns.owner] * unknowns.scale(unknowns.guess))
        starts, unknown = self.model.starts(theta), ~self.model.known_starts
        sizes = np.broadcast_to(self.scales.states, unknown.shape)
        starts[..., unknown] = self.first[unknown] + sizes[unknown] * points[..., count:]
        return theta, starts

    def residuals(self, points: Floats) -> Floats:
        model, grid, (theta, starts) = self.model, self.model.grid, self.decoded(points)
        values, by_run = model.run_values(theta), np.zeros((len(points), model.unknowns.runs, starts.shape[2]))
        by_run[:, grid.run[grid.starts]] = starts
        states = model.flow(theta[0]).simulate(by_run, values)
        readings = model.readings(theta[0]).read(states, values[:, grid.run])
        return np.asarray(((readings - grid.z) / self.scales.sensors)[:, grid.seen])


@dataclass(frozen=True)
class _PoleMatcher(_Shooter):
    """Its residuals are the sums of the poles' powers, which fix the poles in whatever order."""

    target: Floats

    @cached_property
    def poles(self) -> NDArray[np.complex128]:
        return self._poles(self.target[None]).ravel()

    def residuals(self, points: Floats) -> Floats:
        poles = np.vstack([self.poles, self._poles(self.decoded(points)[0])]) / np.abs(self.poles).max()
        sums = np.sum(poles[..., None] ** np.arange(1, len(self.poles) + 1), axis=1).real
        return np.asarray(np.arcsinh(sums[1:]) - np.arcsinh(sums[0]))

    def _poles(self, thetas: Floats) -> NDArray[np.complex128]:
        """Those of one link, less one."""
        model, links = self.model, np.full(len(thetas), self.model.probes[0])
        flow = model.flow(self.target)[links]
        slopes = flow.linearise(self.first[0 * links], model.run_values(thetas)[:, 0], model.free).by_state
        return np.asarray(np.linalg.eigvals(np.nan_to_num(slopes, posinf=0, neginf=0)) - 1, complex)


def _squares(residuals: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf))


def _levenberg_marquardt(shooter: _Shooter, points: Floats) -> tuple[Floats, Floats]:
    """Every point descends on its own, and leaves the batch when it has come to rest."""
    nudge, size, dampings = 1e-6, shooter.size, np.array([0.02, 1, 20])
    squares, damping = _squares(shooter.residuals(points)), np.full(len(points), 1e-2)
    active = np.flatnonzero(np.isfinite(squares))
    for iteration in range(ITERATIONS):
        if not len(active):
            break
        here = points[active, None]
        steps = np.where(here + nudge > shooter.bounds[1], -nudge, nudge)
        probed = shooter.residuals((here + steps * np.eye(size + 1, size)).reshape(-1, size))
        probed = probed.reshape(len(active), size + 1, -1)
        slopes = np.nan_to_num((probed[:, :-1] - probed[:, -1:]) / steps.mT, posinf=0, neginf=0).clip(-1e100, 1e100)
        levels, axes = np.linalg.eigh(slopes @ slopes.mT)
        tried = damping[active, None] * dampings
        inverse = 1 / (levels[:, None].clip(0) + (tried * squares[active, None])[..., None] + 1e-300)
        moves = -(inverse * (probed[:, -1:] @ slopes.mT @ axes)) @ axes.mT
        reach = RADIUS * np.maximum(1, np.abs(here) / 4 * ~shooter.logarithmic)
        moves = np.nan_to_num(moves / np.maximum(np.abs(moves / reach).max(axis=2, keepdims=True), 1))
        trials = np.clip(here + moves, *shooter.bounds)
        found = shooter.residuals(trials.reshape(-1, size)).reshape(*tried.shape, -1)
        # A second step with the same slopes takes out what the first one's curvature left, and so follows a valley.
        bends = -(inverse * ((found - probed[:, -1:] - (trials - here) @ slopes) @ slopes.mT @ axes)) @ axes.mT
        bent = np.clip(trials + np.nan_to_num(bends).clip(-reach / 2, reach / 2), *shooter.bounds)
        found = np.hstack([_squares(found), _squares(shooter.residuals(bent.reshape(-1, size))).reshape(tried.shape)])
        trials, tried = np.hstack([trials, bent]), np.tile(tried, 2)
        pick = np.arange(len(active)), found.argmin(axis=1)
        gain = squares[active] - found[pick]
        better = gain > 0
        points[active[better]], squares[active[better]] = trials[pick][better], found[pick][better]
        damping[active] = np.where(better, tried[pick], damping[active] * 1e3)
        resting = better & (gain * shooter.freedom < 0.01 * squares[active]) | (damping[active] > 1e7)
        # Later on, one that would not catch up with the best at its present pace is given up.
        lagging = (squares[active] - 2 * squares.min() > gain * (ITERATIONS - iteration)) & (iteration > ITERATIONS / 4)
        active = active[~(resting | lagging)]
    return points, squares
