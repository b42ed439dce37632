"""Adopting, one at a time, the challenges that the data clearly show."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import expit

from echolens.inference.challenges import FAINT, MOST_TRIALS, Challenges, Departure, Term, Test, merit
from echolens.inference.likelihood import RADIUS, Solution
from echolens.inference.misfit import Spectrum
from echolens.inference.model import Point, likely_hold
from echolens.inference.optimisation import EARNED, Fit, calibrate, maximise, settle
from echolens.inference.schemes import hold_price
from echolens.inference.selection import ROUGHLY, approach, explain, priced
from echolens.inference.unknowns import Diverged, Quantity

MOST_CORRECTIONS = 4


def corrected(fit: Fit) -> Challenges:
    """The tests of the fit that has every correction which the data clearly show."""
    found, model = [_corrected(fit)], fit.model
    likely = replace(model.scheme, holds=tuple(likely_hold(name, model.grid) for name in model.system.inputs))
    if likely != model.scheme and len(found[0].fit.model.unknowns) > len(model.unknowns):
        with suppress(Diverged):  # the unlikely hold may only have stood in for a delay
            found.append(_corrected(approach(Solution(replace(model, scheme=likely).linearise(fit.point), fit.noise))))
    return min(found, key=_price)


def _price(challenges: Challenges) -> float:
    model = challenges.fit.model
    holds = sum(hold_price(model, index) for index in range(len(model.system.inputs)))
    return merit(challenges.fit) + holds + challenges.threshold * len(model.unknowns)


def _corrected(fit: Fit) -> Challenges:
    challenges = Challenges.of(fit)
    if challenges.rigid and priced(challenges.rigid.solution) < priced(fit.solution):
        with suppress(Diverged):
            challenges = Challenges.of(explain(challenges.rigid.solution))
    for _ in range(MOST_CORRECTIONS):
        trials, fit = [], challenges.fit
        for test in _promising(challenges):
            with suppress(Diverged):
                if not _deviations(trial := _adopting(test)) > 2:  # what it gains must be its own doing
                    continue
                if _last(trial).kind == "lag" and _process_noise(trial) > _process_noise(fit):
                    # It only smooths the process noise, as a missing term would, so it stays one of the possibilities.
                    challenges = _passing_over(challenges, fit, [trial], challenges.threshold)
                else:
                    trials.append(trial)
        # Of two that tie, an input's delay is the likelier.
        trials.sort(key=lambda trial: merit(trial) - (_last(trial).name in fit.model.driving))
        try:
            best = next(explain(trial.solution) for trial in trials)
        except (StopIteration, Diverged):
            break
        if not _believed(best, challenges):
            break
        first, *others = trials
        others = [other for other in others if not _last(other).kind == _last(first).kind == "delay"]  # only a clock
        challenges = _passing_over(replace(Challenges.of(best), passed_over=challenges.passed_over), first, others)
    return challenges


def _promising(challenges: Challenges) -> list[Test]:
    """Those that explain about as much as the best test does, and clearly no less than the equations could."""
    tests, freedom = challenges.tests, challenges.fit.model.freedom
    others = max([challenges.binding[0], *(test.statistic for test in tests if not _adoptable(test.what))])
    floor = max([challenges.threshold / 2, 0.8 * others - EARNED, *(test.statistic / 2 for test in tests[:1])])
    floor = max(floor, 2 * challenges.released)  # a bound that binds is the plainer cause
    strong = [test for test in tests if _adoptable(test.what) and test.statistic > floor][:MOST_TRIALS]
    strong = [test for test in strong if not test.scores.solution.noise.stochastic or test.statistic > FAINT * freedom]
    # To first order a lag is a delay, and the delay's test is the sharper.
    sensors = challenges.fit.model.grid.sensors
    for test in list(strong):
        if isinstance(what := test.what, Quantity) and what.kind == "delay" and what.name in sensors:
            lag = replace(what, kind="lag", low=0.0)
            if test.estimate > 0 and any(other.what == lag for other in tests):
                strong = [*(other for other in strong if other.what != lag), test._replace(what=lag)]
    return strong


def _adoptable(what: Quantity | Term) -> bool:
    """The user's equations and constants are reported on, and never overruled."""
    return isinstance(what, Quantity) and what.kind != "constant"


def _adopting(test: Test) -> Fit:
    """The fit with this correction, from as much of the test's own estimate as there is room for."""
    what, solution = test.what, test.scores.solution
    assert isinstance(what, Quantity)
    model, (states, theta) = solution.model.corrected(solution.point, [what])
    change, room = (
        np.append(test.change[: len(theta) - 1], test.estimate - what.guess),
        model.unknowns.room(theta, RADIUS),
    )
    point = Point(states, model.unknowns.moved(theta, np.clip(change, *room)))
    fit = maximise(settle(model, solution.noise, point), tolerance=ROUGHLY, steps=10)
    return fit if fit.noise.stochastic else maximise(calibrate(fit.solution, ROUGHLY), tolerance=ROUGHLY, steps=10)


def _believed(best: Fit, before: Challenges) -> bool:
    spectrum = Spectrum.of(best.solution)
    if _last(best).kind == "drift":
        # It can stand in for almost any slow misfit, so it must leave none. And unless the states come back to
        # where they were, time is just another function of them.
        states = best.point.states
        crossings = np.count_nonzero(np.diff(states > states.mean(axis=0), axis=0), axis=0).max()
        revisited = best.model.driving or crossings > 2 * len(best.model.grid.starts)
        if best.noise.entries("process") or not (spectrum.white and revisited):
            return False
    inflation = max(spectrum.overall.max(), spectrum.of_unknowns[-1])
    return bool((merit(before.fit) - merit(best)) / inflation > before.threshold)


def _passing_over(challenges: Challenges, kept: Fit, others: list[Fit], price: float = 0.0) -> Challenges:
    """With the departure from `kept` of each of `others`, whose last corrections cost this `price` more."""
    found = []
    for other in others:
        theta = other.point.theta[:-1]
        departure = Departure.of(
            other.point.states - kept.point.states, theta - kept.point.theta[: len(theta)], kept.model.grid
        )
        found.append((float(expit((merit(kept) - merit(other) - price) / 2)), departure))
    return replace(challenges, passed_over=(*challenges.passed_over, *found))


def _process_noise(fit: Fit) -> float:
    return float(np.sum(fit.noise.process / fit.noise.scales.states**2))


def _deviations(fit: Fit) -> float:
    """How far the last correction is from changing nothing."""
    last = len(fit.model.unknowns) - 1
    return float(abs(fit.point.theta[last] - fit.model.unknowns.guess[last]) / np.sqrt(fit.covariance[last, last]))


def _last(fit: Fit) -> Quantity:
    return fit.model.unknowns.quantities[-1]
