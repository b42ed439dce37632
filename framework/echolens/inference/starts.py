"""First trajectories for the search: a flat one, which is nearly always enough, and one from a bank of filters."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.faults import formula_of
from echolens.dynamics.flow import Tangent
from echolens.errors import InputError
from echolens.inference.grid import bridged
from echolens.inference.integration import accurate
from echolens.inference.model import Model, Point
from echolens.inference.noise import Noise
from echolens.inference.screening import OUTLIER
from echolens.inference.unknowns import Diverged
from echolens.progress import track

FILTERS = 32
ROUGH = 1e-3  # in sizes: an integrator good enough to take the states' sizes from


def flat(model: Model, theta: Floats, hidden: float = 0.0) -> Point:
    """Measured states at their samples. The others stay at their `initial` value, or else at `hidden`."""
    grid, system = model.grid, model.system
    guesses = np.array([system.initial_guesses.get(name, hidden) for name in system.states])
    known = model.starts(theta)
    states = np.where(np.isnan(known), guesses, known)[grid.segment]
    for name, z in zip(grid.sensors, grid.cleaned.T, strict=True):
        if name in system.states:
            column = states[:, list(system.states).index(name)]
            for segment in grid.segments:
                np.copyto(column[segment], samples := bridged(grid.t[segment], z[segment]), where=np.isfinite(samples))
    states[grid.starts] = np.where(np.isnan(known), states[grid.starts], known)
    return Point(np.clip(states, *system.state_bounds), theta)


def usable(model: Model) -> tuple[Model, Point]:
    """A flat start at which the equations can be followed, and how. Zero is often a pole, as of 1/x or log x."""
    theta, messages = model.unknowns.guess, []
    points = [flat(model, theta, hidden) for hidden in (0.0, 0.5, 5.0)]
    # Noise takes a count or a concentration below zero, where its equations may explode.
    for point in [*points, Point(np.abs(points[0].states), theta)]:
        states, values = point.states, model.values(theta)
        sensed = np.isfinite(model.readings(theta).read(states, values)[model.grid.seen]).all()
        if not (sensed and np.isfinite(model.ends(point)).all()):
            fault = model.flow(theta).fault(states[model.grid.before], values)
            if fault := fault or (None if sensed else model.readings(theta).fault(states, values)):
                messages.append(fault)
                continue
        with suppress(Diverged):
            found = accurate(model, point, ROUGH, ROUGH * np.abs(states).max(axis=0) + np.finfo(float).tiny)
            found.linearise(point)
            return found, point
    raise InputError(messages[0] if messages else unfollowable(model, flat(model, theta)))


def unfollowable(model: Model, point: Point) -> str:
    """Why no solve can start from `point`."""
    grid, system, values = model.grid, model.system, model.values(point.theta)
    if fault := model.flow(point.theta).fault(point.states[grid.before], values):
        return fault
    if fault := model.readings(point.theta).fault(point.states, values):
        return fault
    misses = np.nan_to_num(np.abs(model.ends(point) - point.states), nan=np.inf)
    node, state = np.unravel_index(misses.argmax(), misses.shape)
    named = system.values | dict(zip(system.states, point.states[grid.before[node]], strict=True))
    where = ", ".join(f"{name} = {value:.6g}" for name, value in named.items())
    return (
        f"{formula_of(system, system.states[int(state)])} overflows, or changes too fast to follow over the "
        f"{grid.usual_dt:.3g} between samples, from {where:.600}. Check the unit of time, the equation and the guesses."
    )


def shifted(model: Model, noise: Noise, point: Point) -> Iterator[Point]:
    """`point` with its hidden states elsewhere: zero may be an upright arm, or a symmetry's fixed point."""
    unknown = model.hidden & ~model.known_starts.all(axis=0)
    if (turned := unknown & model.turning).any():
        yield point._replace(states=point.states + np.pi * turned)
    if unknown.any():
        yield point._replace(states=point.states + noise.scales.expected * unknown)


def filtered(
    model: Model, noise: Noise, around: Point, stretches: list[slice], scatter: float, rng: np.random.Generator
) -> Point:
    """`around`, with each of `stretches` as the best of a bank of extended Kalman filters follows it.

    Each filter has its own guess at the start, within `scatter` sizes, and its own process noise. One that has locked
    on follows the record through turns where a flat start picks the wrong branch.
    """
    grid, scales, unknowns = model.grid, noise.scales, model.unknowns
    size, variances = len(scales.states), noise.typical(grid) ** 2
    wander = np.geomspace(1e-3, 0.1, FILTERS)[:, None] ** 2 / grid.correlation_lag
    wander = np.pad(wander * scales.states**2, [(0, 0), (0, len(model.free))])[..., None] * np.eye(
        size + len(model.free)
    )
    states, theta, used = around.states.copy(), around.theta.copy(), noise.used(grid)
    flow, readings = model.flow(theta), model.readings(theta)
    for stretch in stretches:
        slots = unknowns.slots[grid.run[stretch.start], : len(model.free)]
        values = np.tile(model.run_values(theta)[grid.run[stretch.start]], (FILTERS, 1))
        unknown = ~model.known_starts[grid.segment[stretch.start]] if grid.first[stretch.start] else scatter
        spread = np.append(unknown * scales.states, scatter * unknowns.scale(theta)[slots] / 4)
        draws = rng.standard_normal((FILTERS, len(spread))) * spread * np.append(model.hidden, np.ones(len(slots)))
        mean = np.append(states[stretch.start], theta[slots]) + draws
        covariance = np.tile(np.diag(spread**2) / 4, (FILTERS, 1, 1))
        paths, deviance = np.empty((stretch.stop - stretch.start, FILTERS, size)), np.zeros(FILTERS)
        for node in track(range(stretch.start, stretch.stop), "Following the record with filters"):
            nodes = np.full(FILTERS, node)
            values[:, model.free] = mean[:, size:] = np.clip(mean[:, size:], *unknowns.bounds[:, slots])
            if node > stretch.start:
                moved = flow[nodes].linearise(mean[:, :size], values, model.free)
                mean[:, :size], slopes = moved.value, np.ascontiguousarray(moved.slopes)
                covariance[:, :size] = slopes @ covariance
                covariance[:, :, :size] = covariance @ slopes.mT
                covariance += wander * grid.dt[node] / grid.usual_dt
            read = readings[nodes].linearise(mean[:, :size], values, model.free)
            deviance += _update(mean, covariance, read, np.where(used[node], grid.z[node], np.nan), variances)
            paths[node - stretch.start] = mean[:, :size]
        if not np.isfinite(deviance).any():
            raise Diverged
        best = np.nanargmin(deviance)
        states[stretch], theta[slots] = paths[:, best], mean[best, size:].clip(*unknowns.bounds[:, slots])
    return Point(states, theta)


def _update(mean: Floats, covariance: Floats, read: Tangent, samples: Floats, variances: Floats) -> Floats:
    """Take in one node's samples, one at a time and in place. Returns each filter's deviance for them."""
    prior, deviance = mean.copy(), np.zeros(len(mean))
    errors, every_slope = samples - read.value, read.slopes
    for sensor in np.flatnonzero(np.isfinite(samples)):
        slopes = every_slope[:, sensor]
        error = errors[:, sensor] - np.vecdot(slopes, mean - prior)
        shared = np.matvec(covariance, slopes)
        variance = np.vecdot(slopes, shared) + variances[sensor]
        gain = shared / variance[:, None]
        mean += gain * error[:, None]
        covariance -= gain[:, :, None] * shared[:, None, :]
        deviance += np.minimum(error**2 / variance, OUTLIER**2) + np.log(variance)
    covariance[:] = (covariance + covariance.mT) / 2
    return deviance
