"""The evidence for one hypothesis: its trajectory, coefficients and noise are fitted, and then integrated out."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from echolens.arrays import Floats
from echolens.inference.integration import accurate
from echolens.inference.likelihood import RADIUS, Solution
from echolens.inference.misfit import Spectrum
from echolens.inference.model import Model, Point
from echolens.inference.noise import Level, Noise
from echolens.inference.optimisation import calibrate, integration_tolerance
from echolens.inference.terms.hypothesis import Hypothesis, definitions
from echolens.inference.unknowns import Diverged, newton_step

LEVEL_PRICE = 10.0  # in deviance: a disturbance of an equation is about as likely beforehand as an unusual term
NEAR, REACH = 0.15, 0.5  # in sizes: a stride over which the equations are close to linear, and the longest
MOST_GROWTH = 0.3**2  # of a signal's mean square: noise that grew faster would pass for the signal
RANGE = 30.0  # noise in proportion to the signal falls by at most this factor from its usual level
PRECISION = 1e-5  # in sizes: no sensor is taken to be better, or the terms would have to explain an integrator's errors
TIGHTEN = 100.0  # the most by which a variance falls before the trajectory has followed it
SETTLED = 0.5  # in deviance
HOPELESS = 20.0  # in deviance for each sample: this far behind, a fit must close in fast
LOST = 20.0  # in deviance: a fit this far behind, beyond all that it promises, is given up
MOST_STEPS = 25


@dataclass(frozen=True)
class Trial:
    """A hypothesis about one trajectory, under one noise model."""

    hypothesis: Hypothesis
    solution: Solution
    held: bool = False
    """Whether θ stays as it is."""

    @cached_property
    def foreseen(self) -> Point:
        """The trajectory from which to take slopes along the coefficients.

        Smoothed states know the disturbances that follow them, and a regression on them would explain those. Filtered
        states do not, so they serve as instruments. Exact equations need none.
        """
        solution, sizes = self.solution, self.solution.noise.scales.states
        if not solution.noise.stochastic:
            return solution.point
        shifts = np.clip(solution.unmoved.means[:, : len(sizes), -1], -sizes, sizes)
        return solution.point._replace(states=solution.point.states + shifts)

    @cached_property
    def scored(self) -> Solution:
        """The solution with those slopes."""
        solution, linear = self.solution, self.solution.linear
        if not (solution.noise.stochastic and len(solution.point.theta)):
            return solution
        forcing = solution.model.linearise(self.foreseen).forcing
        forcing[..., -1] = linear.forcing[..., -1]
        return replace(solution, linear=replace(linear, forcing=forcing))

    @cached_property
    def step(self) -> Floats:
        """Gauss-Newton's, in θ."""
        unknowns, theta, (information, gradient) = (
            self.solution.model.unknowns,
            self.solution.point.theta,
            self.scored.normal,
        )
        return newton_step(
            information + np.diag(unknowns.damping(theta)),
            gradient,
            unknowns.room(theta, 0 if self.held else RADIUS / 2),
        )

    @cached_property
    def after(self) -> Point:
        """Where that step leads."""
        return self.solution.moved(self.step)

    @cached_property
    def stride(self) -> np.floating:
        """How far it moves the states, in sizes, by a mean that stresses the longest moves."""
        before, after = self.solution.point.states, self.after.states
        moves = (after - before) / np.max(
            [self.solution.noise.scales.states, before.std(axis=0), after.std(axis=0)], axis=0
        )
        return np.float64(np.mean(np.square(np.square(moves)), axis=0).max() ** 0.25)

    @cached_property
    def misfit(self) -> float:
        """−2 log likelihood, with the trajectory integrated out."""
        return self.scored.misfit(0 * self.step) + self.scored.normaliser

    @cached_property
    def deviance(self) -> float:
        """−2 log of its posterior probability, up to a constant that all hypotheses share."""
        levels = sum(level.source in ("process", "colour", "growth") for level in self.solution.noise.free)
        return self.misfit + self.scored.occam + LEVEL_PRICE * levels + self.hypothesis.price

    @property
    def promise(self) -> float:
        """The deviance that `step` would gain."""
        return self.scored.misfit(0 * self.step) - self.scored.misfit(self.step)

    @cached_property
    def exact(self) -> bool:
        """Whether the equations leave nothing but the noise that the sensors have, or that the user stated."""
        noise, grid = self.solution.noise, self.solution.model.grid
        # Slow noise is the sensor's own only if it is brief, and shows itself a hundred times. Else it may be a misfit.
        lasting = (
            noise.persistence * (noise.colour > 0) > min(grid.correlation_lag, len(grid) / 100) * grid.usual_dt
        ).any()
        return not (noise.entries("process") or lasting) and Spectrum.of(self.solution).white


def fit(
    hypothesis: Hypothesis, model: Model, noise: Noise, point: Point, hope: float = np.inf, held: bool = False
) -> Trial:
    """Gauss-Newton on the states and coefficients, while the noise follows. Raises `Diverged` if it finds no rest.

    It stops short once the deviance that it is heading for is far above `hope`.
    """
    tolerance, before, share = SETTLED * max(1, model.freedom / 1000), None, 1.0
    for steps in range(MOST_STEPS):
        if steps % 4 == 2 or not steps:  # the equations may have become stiffer
            model = accurate(model, point, integration_tolerance(model, noise), noise.scales.states)
        trial = Trial(hypothesis, Solution(model.linearise(point), noise, radius=0), held)
        gain, excess = before.deviance - trial.deviance if before else np.inf, trial.deviance - hope
        if excess > max(HOPELESS * model.freedom, 2 * gain) and steps > 1:
            break
        # Steps that do not shrink go to and fro.
        share = share / 2 if before and trial.stride > 0.8 * before.stride and gain < 0 else min(2 * share, 1)
        # Linearising errs by the square of a stride, which must be lost in the noise on the record's mean.
        still = trial.stride**2 < noise.resolution / np.sqrt(len(model.grid)) / 20 and trial.promise < tolerance
        settled, before = still or abs(gain) < tolerance * share or share < 0.1, trial
        if (trial.stride < NEAR and settled) or (
            noise.stochastic and steps and (trial.stride < NEAR or steps % 3 == 0)
        ):
            tuned, fall = _calibrated(trial.solution, tolerance)
            if (settled and tuned is noise) or (steps > 1 and excess > 3 * (trial.promise + fall) + LOST):
                break
            if tuned is not noise:
                noise, trial, before = tuned, Trial(hypothesis, replace(trial.solution, noise=tuned), held), None
        part = min(share, REACH / trial.stride)
        states = point.states + part * (trial.after.states - point.states)
        point = Point(states, model.unknowns.moved(point.theta, part * trial.step))
    if not trial.stride < (2 * REACH if noise.stochastic else NEAR):
        raise Diverged
    return Trial(hypothesis.at(model, trial.solution.point.theta), trial.solution)


def _calibrated(solution: Solution, tolerance: float) -> tuple[Noise, float]:
    """The likeliest levels of noise within reach, with none that fails to earn its price, and what they gain.

    The noise is the same one if it cannot be bettered.
    """
    before, held = solution.noise, replace(solution, known_occam=0.0)
    noise = resolved(calibrate(held, 2 * SETTLED).noise, solution.model)
    best = replace(held, noise=noise)
    fall = held.deviance - best.deviance
    if (noise.process < before.process / TIGHTEN).any():
        return replace(noise, process=np.maximum(noise.process, before.process / TIGHTEN)), fall
    for level in noise.free:
        if level.source == "process":
            with suppress(Diverged):
                without = replace(held, noise=best.noise.removing(level))
                best = without if without.deviance < best.deviance + LEVEL_PRICE / 2 else best
    return best.noise if fall > 2 * tolerance or best.noise is not noise else before, fall


def resolved(noise: Noise, model: Model) -> Noise:
    """With a slack that no record of this length could tell from none. It keeps a chaotic orbit within reach."""
    growth = np.minimum(noise.growth, MOST_GROWTH * np.nanmean(model.grid.cleaned**2, axis=0))
    least = np.maximum((PRECISION * noise.scales.sensors) ** 2, growth / RANGE**2)
    noise = replace(noise, white=np.maximum(noise.white, least), growth=growth)
    resolution = noise.relative(model.grid)
    return replace(noise, resolution=resolution, slack=resolution / max(len(model.grid), 300))


def loosened(noise: Noise, model: Model, kick: float = 0.0) -> Noise:
    """With process noise of at least this size over a link on every equation that may have some."""
    kick = kick or noise.resolution / 10
    for state in np.flatnonzero(np.isnan(model.system.process_noise) & ~definitions(model)).tolist():
        variance = (kick * noise.scales.states[state]) ** 2 / model.grid.usual_dt
        noise = noise.adding(Level("process", (state,)), max(variance, noise.process[state]))
    return noise


def power(solution: Solution) -> Floats:
    """The square of each reading over its mean square, with which noise may grow."""
    squares = np.nan_to_num(solution.linear.readings) ** 2
    return np.asarray(squares / np.maximum(squares.mean(axis=0), np.finfo(float).tiny))
