"""The Gaussian posterior of the states and θ about a solution, and how it spreads where there are no samples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from echolens.arrays import Floats
from echolens.inference.likelihood import Solution
from echolens.inference.model import Model, Point
from echolens.inference.noise import Noise
from echolens.inference.shooting import trajectory
from echolens.inference.unknowns import solve


@dataclass(frozen=True)
class Posterior:
    """A smoother loses its digits under a wide prior, so unknown starts enter as columns beside a narrow one."""

    solution: Solution
    given: Floats
    """The variance of each state, given θ."""
    response: Floats
    """How much each state moves for a unit of each quantity."""
    ends: Floats
    """The covariance of each segment's last state, given θ."""
    information: Floats
    """About θ, from the misfit alone."""

    @classmethod
    def of(cls, solution: Solution) -> "Posterior":
        model, linear = solution.model, solution.linear
        grid, size, count = model.grid, len(model.system.states), len(model.unknowns.quantities)
        unknown = np.flatnonzero(~model.known_starts.all(axis=0))
        narrow = replace(solution, diffuse=1.0) if len(unknown) else solution
        given, last = narrow.kalman.variances()[:, :size], np.append(grid.starts[1:], len(grid)) - 1
        ends = narrow.kalman.covariance[last, :size, :size]
        if not count + len(unknown):
            return cls(solution, np.maximum(given, 0), linear.forcing[..., :0], ends, np.eye(0))
        starts = np.zeros((len(grid), size, len(unknown)))
        starts[grid.starts] = (np.eye(size) * ~model.known_starts[:, None])[..., unknown]
        forcing = np.concatenate([linear.forcing[..., :-1], starts], axis=2)
        means, innovations = narrow.filter(forcing, np.pad(linear.slopes, [(0, 0), (0, 0), (0, len(unknown))]))
        moves = narrow.kalman.smooth(means, innovations)[:, :size]
        (response, by_start), (on_theta, on_start) = (np.split(part, [count], axis=2) for part in (moves, innovations))
        paid = np.zeros((len(model.unknowns),) * 2)  # by the starts' prior, for following θ
        if len(unknown):
            prior = np.diag(solution.noise.scales.start_spread[unknown] ** -2)
            for index, nodes in enumerate(grid.segments):
                seen = on_start[nodes].reshape(-1, len(unknown))
                covariance = solve(seen.T @ seen + prior, np.eye(len(unknown)))
                absorbed = covariance @ seen.T @ on_theta[nodes].reshape(len(seen), count)
                on_theta[nodes] -= on_start[nodes] @ absorbed
                response[nodes] -= by_start[nodes] @ absorbed
                given[nodes] += np.vecdot(np.tensordot(by_start[nodes], covariance, 1), by_start[nodes])
                ends[index] += by_start[last[index]] @ covariance @ by_start[last[index]].T
                paid[np.ix_(*[model.unknowns.slots[grid.run[nodes.start]]] * 2)] += absorbed.T @ prior @ absorbed
        products = model.unknowns.products(on_theta, grid.run) if count else np.eye(0)
        information = solution.with_priors(products + paid, np.zeros(len(products)))[0]
        return cls(solution, np.maximum(given, 0), response, ends, information)

    @cached_property
    def covariance(self) -> Floats:
        return solve(self.information, np.eye(len(self.information)))

    def variance(self, covariance: Floats) -> Floats:
        """Of each state at each node, where θ has this covariance."""
        model = self.solution.model
        slots = model.unknowns.slots[:1] if model.unknowns.shared else model.unknowns.slots[model.grid.run]
        return np.asarray(
            self.given + np.vecdot(self.response @ covariance[slots[:, :, None], slots[:, None]], self.response)
        )

    def joint(self, segment: int, covariance: Floats) -> Floats:
        """The covariance of a segment's last state, followed by its run's quantities."""
        model = self.solution.model
        node = model.grid.segments[segment].stop - 1
        slots, size = model.unknowns.slots[model.grid.run[node]], len(model.system.states)
        slopes = np.vstack([self.response[node], np.eye(len(slots))])
        joint = slopes @ covariance[np.ix_(slots, slots)] @ slopes.T
        joint[:size, :size] += self.ends[segment]
        return np.asarray(joint)


def run_on(model: Model, noise: Noise, start: Point, joint: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The states and the readings over one segment with no samples, each with its variance.

    `joint` is the covariance of the first state and the quantities. Once chaos has made a state less certain than its
    whole range, it stays so.
    """
    model = replace(model, grid=replace(model.grid, opens=np.zeros(len(model.grid), bool)))
    point, size = trajectory(model, start.theta, start.states), len(model.system.states)
    finite = np.asarray((np.abs(point.states) < 1e100).all(axis=1))
    linear = model.linearise(point._replace(states=np.where(finite[:, None], point.states, start.states)))
    blind = Solution(linear, replace(noise, outliers=np.ones(model.grid.z.shape, bool)), diffuse=0.0)
    first = np.zeros((len(model.grid), size, size))
    first[0] = np.eye(size)
    forcing = np.concatenate([first, linear.forcing[..., :-1]], axis=2)
    slopes = np.pad(linear.slopes, [(0, 0), (0, 0), (size, 0)])
    moves = blind.filter(forcing, slopes).means[:, :size]
    own, read = blind.kalman.covariance[:, :size, :size], linear.sensing @ moves + slopes
    states = np.einsum("kii->ki", own) + np.vecdot(moves @ joint, moves)
    readings = np.vecdot(linear.sensing @ own, linear.sensing) + np.vecdot(read @ joint, read)
    reach = np.maximum(noise.scales.extent, np.abs(point.states[finite] - noise.scales.centre).max(axis=0))
    lost = np.logical_or.accumulate(~(states < (3 * reach) ** 2).all(axis=1, keepdims=True))
    predicted = np.where(finite[:, None], linear.readings, np.inf)
    return point.states, np.where(lost, np.inf, states), predicted, np.where(lost, np.inf, readings)
