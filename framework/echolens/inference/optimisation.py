"""Maximising the marginal likelihood: over the trajectory, over the noise levels, and over θ."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from echolens.arrays import Floats
from echolens.inference.integration import accurate
from echolens.inference.likelihood import RADIUS, Solution
from echolens.inference.model import Model, Point
from echolens.inference.noise import Level, Noise
from echolens.inference.recursion import FEW_STATES
from echolens.inference.screening import Mask
from echolens.inference.unknowns import Diverged, newton_step, solve

EARNED = 4.0  # in deviance: what a level of noise must gain to be believed
NEAR = 0.1  # in sizes: within it the equations are close to linear
SETTLED = 0.05  # in deviance: a step that gains less moves no estimate by a quarter of its deviation
MOST_STEPS, MOST_SWEEPS = 60, 10
MANY = 2000  # samples, which give a level of noise to 2%
PROBE = 1e-3  # of a level, or of a deviation of θ, for slopes by finite differences


@dataclass(frozen=True)
class Fit:
    """A maximum of the marginal likelihood, along θ followed by the logarithm of each of `levels`."""

    solution: Solution
    levels: tuple[Level, ...]
    information: Floats
    gradient: Floats
    step: Floats
    """The last, too small to be worth checking."""

    @property
    def model(self) -> Model:
        return self.solution.model

    @property
    def noise(self) -> Noise:
        return self.solution.noise

    @cached_property
    def point(self) -> Point:
        return self.solution.moved(self.step[: len(self.model.unknowns)])

    @cached_property
    def objective(self) -> float:
        return objective(self.solution) - _gain(self.information, self.gradient, self.step)

    @cached_property
    def covariance(self) -> Floats:
        return solve(self.information, np.eye(len(self.information)))

    @cached_property
    def aliased(self) -> bool:
        return self.model.aliased(self.solution.point)

    @property
    def unfinished(self) -> float:
        """The deviance that a full step promises and did not deliver."""
        room = _room(self.solution, self.levels, RADIUS, ())
        return _gain(self.information, self.gradient, newton_step(self.information, self.gradient, room))


def settle(model: Model, noise: Noise, point: Point) -> Solution:
    """The iterated Kalman smoother: the most probable trajectory for this θ, by Gauss-Newton from `point`."""
    # Linearising errs by the square of a step, which must be lost in the noise on the record's mean.
    tolerance, last = np.sqrt(SETTLED * noise.resolution / np.sqrt(len(model.grid))), np.inf
    for _ in range(MOST_SWEEPS):
        solution = Solution(model.linearise(point), noise)
        after = solution.moved(np.zeros(len(point.theta)))
        length = float(
            np.mean(np.square(np.square((after.states - point.states) / noise.scales.states)), axis=0).max() ** 0.25
        )
        if length < tolerance or NEAR > length > 0.8 * last:  # a kink in the equations can keep it from going further
            return solution
        point, last = after, length
    if not length < NEAR:
        raise Diverged
    return solution


def maximise(solution: Solution, held: Sequence[int] = (), tolerance: float = SETTLED, steps: int = MOST_STEPS) -> Fit:
    """Fisher scoring in a trust region, from a settled trajectory, with these entries of θ `held`.

    For exact equations that is least squares. Otherwise the noise levels move with θ, since each tells on the other.
    """
    model, stochastic = solution.model, solution.noise.stochastic
    unknowns, levels = model.unknowns, solution.noise.free if stochastic else ()
    count, times = len(unknowns), model.event_times
    tolerance *= max(1, stochastic * model.freedom / 200)
    radius, leeway, here = RADIUS, np.inf, _Slopes.of(solution, levels)
    for remaining in reversed(range(steps + 1)):
        theta, room = solution.point.theta, _room(solution, levels, radius, held)
        room[:, times] = room[:, times].clip(-leeway, leeway)
        damped = here.curvature + np.diag(np.pad(unknowns.damping(theta), (0, len(levels))))
        step = newton_step(damped, here.gradient, room)
        if (gain := _gain(here.curvature, here.gradient, step)) < tolerance or not remaining:
            break
        try:
            trial = stepped(solution, step[:count], solution.noise.scaled(levels, factors(step[count:])))
            fall = objective(solution) - objective(trial)
            there = _Slopes.of(trial, levels) if fall > 0 or not stochastic else None
        except Diverged:
            fall, there = -np.inf, None
        length = np.abs(np.append(step[:count] / unknowns.scale(theta), np.log(factors(step[count:])) / 2)).max()
        if fall > gain / 4:
            radius = min(max(radius, 2 * length), RADIUS)
        elif (moved := np.abs(step[times]).max(initial=0)) > PROBE * model.grid.usual_dt:
            leeway = moved / 4  # the likelihood jumps where an event passes a sample, so its time is blamed first
        else:
            radius = length / (2 if fall > -gain else 4)
        if there and fall > -10 * gain:
            here = here.bent(there, step)
        if there and fall > 0:
            foretold = abs(fall - gain) < gain / 4 and fall > EARNED
            solution, here = trial, there if foretold else there.curved_like(here)
    near = (np.abs(step[:count]) < NEAR * unknowns.scale(solution.point.theta)).all() and not len(times)
    return Fit(solution, levels, here.information, here.gradient, step * (gain < tolerance and near))


@dataclass(frozen=True)
class _Slopes:
    """Large residuals bend the likelihood in ways that the information misses, and that the gradients show."""

    information: Floats
    gradient: Floats
    units: Floats
    """Of each entry's own coordinate, which may be its logarithm."""
    learned: Floats | None = None

    @classmethod
    def of(cls, solution: Solution, levels: tuple[Level, ...]) -> "_Slopes":
        units = np.append(np.where(solution.model.unknowns.logarithmic, solution.point.theta, 1), np.ones(len(levels)))
        return cls(*(_scoring(solution, levels) if solution.noise.stochastic else solution.normal), units)

    @property
    def curvature(self) -> Floats:
        return self.information if self.learned is None else self.learned

    def bent(self, there: "_Slopes", step: Floats) -> "_Slopes":
        """BFGS's update, where the slope has changed by more than was foreseen."""
        change, foreseen = there.gradient * there.units / self.units - self.gradient, self.curvature @ step
        if not change @ step > step @ foreseen:
            return self
        update = np.outer(change, change) / (change @ step) - np.outer(foreseen, foreseen) / (step @ foreseen)
        return replace(self, learned=self.curvature + update)

    def curved_like(self, other: "_Slopes") -> "_Slopes":
        ratios = other.units / self.units
        return self if other.learned is None else replace(self, learned=other.learned * np.outer(ratios, ratios))


def factors(step: Floats) -> Floats:
    """What a step makes of the levels. Upwards it is taken in the variance, where a small one is no plateau."""
    return np.where(step > 0, 1 + step, np.exp(np.minimum(step, 0)))


def stepped(solution: Solution, change: Floats, noise: Noise) -> Solution:
    """The settled trajectory after a step in θ. A long one may have made the equations stiffer."""
    model, point = solution.model, solution.moved(change)
    if (
        np.abs(change)
        > (1 if model.scheme.method == "radau" else 2 * NEAR) * model.unknowns.scale(solution.point.theta)
    ).any():
        model = accurate(model, point, integration_tolerance(model, noise), noise.scales.states)
    return settle(model, noise, point)


def integration_tolerance(model: Model, noise: Noise) -> float:
    """In sizes over one link: an error that, summed over the record, is a hundredth of the noise."""
    grid = model.grid
    disturbance = np.sqrt(noise.process * grid.usual_dt) / noise.scales.states
    return float(max(noise.resolution / len(grid) / 100, noise.slack / 3, disturbance.max() / len(grid) ** 0.5 / 10))


def objective(solution: Solution) -> float:
    """What `maximise` lowers: the deviance, up to a constant."""
    theta, (mean, sd) = solution.point.theta, solution.model.unknowns.prior
    if not solution.noise.stochastic:
        return solution.misfit(np.zeros(len(theta)))
    return float(_terms(solution).sum() + np.sum(((theta - mean) / sd) ** 2) + _off_zero(solution.noise))


def calibrate(solution: Solution, tolerance: float = SETTLED, wanted: float = 0.0) -> Solution:
    """The noise levels with the greatest evidence, by Fisher scoring on this one linearisation.

    It gives up once the gain that is `wanted` is far beyond what the steps promise.
    """

    def cost(solution: Solution) -> float:
        return solution.deviance + _off_zero(solution.noise)

    tolerance *= max(1, solution.model.freedom / MANY)  # a long record gains from changes that matter to nobody
    if _plain(solution) and len(free := solution.noise.free) > FEW_STATES:  # a probe for each would take too long
        ratios = _mean_squares(solution)[solution.noise.entries("white")]
        return (
            solution
            if _calibrated(solution, tolerance)
            else replace(solution, noise=solution.noise.scaled(free, ratios))
        )
    for _ in range(MOST_STEPS // 2 if solution.noise.free and not _calibrated(solution, tolerance) else 0):
        noise, levels = solution.noise, solution.noise.free
        if len(levels) > FEW_STATES and not noise.stochastic:  # one sensor's noise hardly bears on another's
            special = {level.entries for level in levels if level.source != "white"}
            levels = tuple(level for level in levels if level.entries in special) or levels
        nudged = [replace(solution, noise=noise.scaled((level,), np.array([1 + PROBE]))) for level in levels]
        gradient = np.array([cost(other) - cost(solution) for other in nudged]) / (2 * PROBE)
        rows = np.stack([_rows(solution, other, solution.best_step).ravel() / PROBE for other in nudged])
        information = rows @ rows.T + np.diag(_prior_weights(noise, levels) + PROBE**2)
        # In the variances themselves, in which the likelihood is nearest to quadratic.
        step = newton_step(information, gradient, np.outer([-0.9, 99], np.ones(len(levels))))
        while (gain := _gain(information, gradient, step)) > tolerance:
            with suppress(Diverged):
                if cost(trial := replace(solution, noise=noise.scaled(levels, 1 + step))) < cost(solution):
                    break
            step = np.cbrt(1 + step) - 1
        if not gain > tolerance:
            break
        solution, wanted = trial, wanted - (fall := cost(solution) - cost(trial))
        if wanted > 10 * fall:
            break
    return solution


def _plain(solution: Solution) -> bool:
    """Where many samples have only white noise, the squares of the innovations show its levels without a probe."""
    noise = solution.noise
    return (
        not noise.stochastic and {level.source for level in noise.free} == {"white"} and solution.model.freedom >= MANY
    )


def _mean_squares(solution: Solution) -> Floats:
    return np.asarray(np.square(solution.innovations(solution.best_step)).sum(axis=0) / solution.used.sum(axis=0))


def _calibrated(solution: Solution, tolerance: float) -> bool:
    if not _plain(solution):
        return False
    gains = solution.used.sum(axis=0) * (_mean_squares(solution) - 1) ** 2 / 2
    return bool(gains[solution.noise.entries("white")].sum() < tolerance)


def _off_zero(noise: Noise) -> float:
    """Beside process noise, a sensor's own can be too faint to measure. Its likeliest level is then zero, and would
    promise exact states. A prior in proportion to σ holds it about one standard error up."""
    return float(-2 * _prior_weights(noise, noise.free) @ [np.log(noise.level(level)) for level in noise.free])


def _prior_weights(noise: Noise, levels: tuple[Level, ...]) -> Floats:
    return np.array([0.5 * (noise.stochastic and level.source == "white") for level in levels])


def _gain(information: Floats, gradient: Floats, step: Floats) -> float:
    return float(-step @ (2 * gradient + information @ step))


def _room(solution: Solution, levels: tuple[Level, ...], radius: float, held: Sequence[int]) -> Floats:
    room = solution.model.unknowns.room(solution.point.theta, radius)
    room[:, list(held)] = 0
    return np.hstack([room, np.outer([-radius, np.expm1(2 * radius)], np.ones(len(levels)))])


def _scoring(solution: Solution, levels: tuple[Level, ...]) -> tuple[Floats, Floats]:
    """Fisher's information and the gradient, from how the innovations and their variances change along each entry."""
    model, noise, theta = solution.model, solution.noise, solution.point.theta
    unknowns, none = model.unknowns, np.zeros(len(theta))
    sd = np.minimum(np.diag(solution.normal[0]) ** -0.5, unknowns.scale(theta))
    steps = PROBE * sd * np.where(theta + PROBE * sd > unknowns.bounds[1], -1, 1)
    along = unknowns.by_node(steps, model.grid.run)
    terms, informative, rows, slopes = _terms(solution), _informative(solution), [], []

    def probe(other: Solution, step: Floats | float) -> None:
        rows.append(_rows(solution, other, none) * np.tile(informative, 2) / step)
        slopes.append(np.sum((_terms(other) - terms) / (2 * step), axis=1))

    for column in range(len(unknowns.quantities)):
        change = steps * (unknowns.owner == column)
        following = solution.shifts(change) - solution.shifts(none)
        point = Point(solution.point.states + following[:, : len(model.system.states)], unknowns.moved(theta, change))
        probe(Solution(model.linearise(point), noise), along[:, column, None])
    for level in levels:
        probe(replace(solution, noise=noise.scaled((level,), np.array([1 + PROBE]))), PROBE)
    if not rows:
        return np.zeros((0, 0)), none
    information = unknowns.products(np.stack(rows, axis=2), model.grid.run)
    gradient = unknowns.products(np.column_stack([*slopes, np.ones(len(terms))])[:, None], model.grid.run)[:-1, -1]
    information[len(theta) :, len(theta) :] += np.diag(_prior_weights(noise, levels) + PROBE**2)
    gradient[len(theta) :] -= _prior_weights(noise, levels)
    return solution.with_priors(information, gradient)


def _rows(solution: Solution, other: Solution, change: Floats) -> Floats:
    """The change in each innovation v and in its variance S, as δv / √S and δ log S / √2: their squares inform."""
    widening = other.log_variances - solution.log_variances
    return np.hstack(
        [other.innovations(change) * np.exp(widening / 2) - solution.innovations(change), widening / 2**0.5]
    )


def _terms(solution: Solution) -> Floats:
    """The deviance of each sample, given those before it."""
    innovations, errors = solution.unmoved.innovations[..., 0], solution.errors
    return np.where(
        _informative(solution), innovations**2 + solution.log_variances + errors.misfit + errors.constant, 0
    )


def _informative(solution: Solution) -> Mask:
    """All samples but the first few of each segment, which only fix its start and whose deviance depends on units."""
    used, grid = solution.used, solution.model.grid
    counts = np.cumsum(used).reshape(used.shape)
    spent = counts[grid.starts, 0] - used[grid.starts, 0] + (~solution.model.known_starts).sum(axis=1)
    return np.asarray(used & (counts > spent[grid.segment, None]))
