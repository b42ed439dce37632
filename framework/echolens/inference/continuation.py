"""From loose equations to exact ones, in stages.

With slack in the equations the cost of weak-constraint 4D-Var is nearly convex, and each stage starts the next close
to its minimum. This is a way to find the optimum. It does not choose the process noise.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from echolens.inference import screening
from echolens.inference.integration import accurate
from echolens.inference.likelihood import RADIUS, Solution
from echolens.inference.misfit import Spectrum
from echolens.inference.model import Model, Point
from echolens.inference.noise import LEAST_NOISE, Noise
from echolens.inference.optimisation import EARNED, NEAR, calibrate, integration_tolerance, maximise, settle
from echolens.inference.unknowns import Diverged
from echolens.progress import track

TIGHTEN, LEAP = 5.0, 50.0  # the slack falls by the first factor, or by the second once the evidence has levelled off
LEVELLED = 0.02  # in deviance for each sample
FIRST_STEPS, STAGE_STEPS = 40, 12  # from the stage before, a descent that needs more is on a wrong branch
UPHILL_STEPS = 2  # a good step along stiff, curved equations can raise the cost until the next one mends it


@dataclass(frozen=True)
class Stage:
    """A minimum at one slack."""

    solution: Solution
    noise: Noise
    """The solution's, with its levels and its slack scaled to the misfit."""
    deviance: float
    settled: bool

    @property
    def model(self) -> Model:
        return self.solution.model

    @property
    def point(self) -> Point:
        return self.solution.optimum


def loosest(model: Model, noise: Noise) -> Noise:
    """With half of a state's usual change in one link as slack, though never so much that samples are interpolated."""
    relative = noise.relative(model.grid)
    return replace(noise, slack=min(max(1, 10 * relative) / (2 * model.grid.correlation_lag), 100 * relative))


def descend(model: Model, noise: Noise, point: Point, states_known: bool = False) -> Stage:
    """The best stage that `point` leads to. Unless they are known roughly, its states are found before θ moves."""
    if not states_known:
        point = stage(model, noise, point, FIRST_STEPS, radius=0).point
    return tighten(stage(model, resized(model, noise, point), point, FIRST_STEPS))


def exactly(model: Model, noise: Noise, point: Point) -> Stage:
    """The last stage alone, from a solution of the equations, with each sensor's noise from its own misfit."""
    solution = settle(*_integrable(model, replace(noise, slack=noise.least_slack), point), point)
    for _ in range(3):
        noise = calibrate(solution, EARNED / 4).noise
        noise, before = replace(noise, resolution=noise.relative(model.grid)), solution.noise.resolution
        solution = maximise(settle(solution.model, replace(noise, slack=noise.least_slack), solution.point)).solution
        if noise.resolution > before / 2:
            break
    return _scored(replace(solution, radius=0), settled=True)


def tighten(first: Stage, leaping: bool = False) -> Stage:
    """The best stage from `first` downwards. Where the equations are known to hold, it is `leaping` at once."""
    best = last = first
    with suppress(Diverged):
        for last in track(_stages(first, leaping), "Tightening the equations"):
            best = min(best, last, key=lambda stage: stage.deviance)
            if hopeless(last, best):
                break
    if last.deviance < best.deviance + EARNED:
        return last
    faint = best.noise.slack < best.noise.resolution / LEAP**2 and Spectrum.of(best.solution, rescaled=True).white
    return replace(best, noise=replace(best.noise, tolerated=best.noise.slack)) if faint else best


def hopeless(found: Stage, best: Stage) -> bool:
    """Under white noise, no later stage comes back from such a loss."""
    return found.deviance > best.deviance + EARNED + LEVELLED * max(best.model.freedom, 400)


def stage(model: Model, noise: Noise, point: Point, steps: int = STAGE_STEPS, radius: float = RADIUS) -> Stage:
    """Gauss-Newton on the states and θ together, which steps back from wherever the cost has risen for long."""
    model = _integrable(model, noise, point)[0]
    best, least, share, uphill = None, np.inf, 1.0, 0
    for _ in range(steps):
        try:
            solution = Solution(model.linearise(point), noise, radius=radius)
            cost = _cost(solution)
            if cost < least:
                best, least, share, uphill = solution, cost, min(2 * share, 1), 0
            elif (uphill := uphill + 1) > UPHILL_STEPS * (share == 1):
                raise Diverged
            if _length(solution) < NEAR:
                return _scored(solution, settled=True)
        except Diverged:
            if best is None or not np.isfinite(best.deviance):
                raise
            solution, share = best, share / 4
            if share < NEAR**3:
                break
        point, stride = solution.point, share * solution.best_step
        states = point.states + share * (solution.optimum.states - point.states)
        point = Point(states, model.unknowns.moved(point.theta, stride))
        if (np.abs(stride) > 2 * NEAR * model.unknowns.scale(point.theta)).any():
            with suppress(Diverged):
                model = _integrable(model, noise, point)[0]
    if best is None:
        raise Diverged
    # The step from here is not to be trusted, so neither is the fall in cost that it promises.
    return _scored(best, settled=False, misfit=least)


def resized(model: Model, noise: Noise, point: Point) -> Noise:
    return replace(noise, scales=noise.scales.at(model, point))


def screened(solution: Solution, noise: Noise) -> Noise:
    """`noise`, with the outliers that `solution` shows."""
    grid = solution.model.grid
    if not grid.drops_outliers:
        return noise
    # Against the error of prediction: where the equations are disturbed, a sample may be off because the state was.
    ratios = np.where(solution.used, solution.kalman.precision**-2 / solution.errors.variances, np.nan)[
        :: 1 + len(grid) // 1000
    ]
    variances = noise.errors(grid, solution.linear.readings).variances * np.fmax(np.nanmedian(ratios, axis=0), 1)
    errors = solution.residuals / np.sqrt(np.maximum(variances, noise.colour))
    outliers = np.transpose([screening.outliers(signal) for signal in errors.T]) & ~grid.follows("poisson")
    return replace(noise, outliers=outliers)


def _integrable(model: Model, noise: Noise, point: Point) -> tuple[Model, Noise]:
    return accurate(model, point, integration_tolerance(model, noise), noise.scales.states), noise


def _stages(found: Stage, leaping: bool) -> Iterator[Stage]:
    gain = np.inf
    while not found.noise.tight:
        model, point = found.model, found.point
        noise = resized(model, screened(found.solution, found.noise), point)
        factor = LEAP if leaping or 0 < gain < LEVELLED * model.freedom else TIGHTEN
        tighter = stage(model, replace(noise, slack=max(noise.slack / factor, noise.least_slack)), point)
        found, gain = tighter, found.deviance - tighter.deviance
        yield found


def _cost(solution: Solution) -> float:
    """J of weak-constraint 4D-Var, at the point of linearisation."""
    model, noise, (states, theta), errors = solution.model, solution.noise, solution.point, solution.errors
    (mean, sd), scales = model.unknowns.prior, noise.scales
    starts = (states[model.grid.starts] - scales.centre) / scales.start_spread * scales.revisited * ~model.known_starts
    cost = np.sum(solution.linear.forcing[..., -1] ** 2 / noise.kicks(model.grid)) + np.sum(starts**2)
    cost += solution.over_samples(errors.residuals**2 / errors.variances + errors.misfit)
    return float(cost + np.sum(((theta - mean) / sd) ** 2))


def _length(solution: Solution) -> float:
    """Of the next step, in sizes. One in θ that the data hardly notice does not count."""
    unknowns, (states, theta), step = solution.model.unknowns, solution.point, solution.best_step
    reach = np.abs(solution.optimum.states - states).max(axis=0) / solution.noise.scales.states
    noticed = step @ solution.normal[0] @ step > 1
    return float(np.append(reach, noticed * np.abs(step) / unknowns.scale(theta)).max())


def _scored(solution: Solution, settled: bool, misfit: float | None = None) -> Stage:
    """Unless the user gave a level, the noise and the slack are scaled together by the factor that fits best."""
    model, noise = solution.model, solution.noise
    promised = solution.misfit(solution.best_step)
    misfit, freedom = promised if misfit is None else misfit, max(model.freedom - noise.outliers.sum(), 1)
    factor = 1.0
    if len(noise.free) == len(noise.white) and not model.grid.stated:
        factor = max(promised / freedom, (LEAST_NOISE / noise.resolution) ** 2)
    deviance = solution.deviance - promised + misfit / factor + freedom * np.log(factor)
    # Each sensor also moves towards its own misfit, as far as its samples warrant.
    squares, counts = np.square(solution.innovations(solution.best_step)).sum(axis=0), solution.used.sum(axis=0)
    own = (squares * counts.sum() / freedom + screening.FEWEST_SAMPLES * factor) / (counts + screening.FEWEST_SAMPLES)
    scaled = noise.scaled(noise.free, own[noise.entries("white")])
    scaled = replace(scaled, resolution=scaled.relative(model.grid))
    slack = scaled.least_slack if noise.tight else max(noise.slack * factor**0.5, scaled.least_slack)
    return Stage(solution, replace(scaled, slack=slack), float(deviance), settled)
