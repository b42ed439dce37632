"""From a model to its best fit: search, choose the noise, challenge the result, and weigh its rivals."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from echolens.inference.challenges import Challenges
from echolens.inference.continuation import Stage
from echolens.inference.corrections import corrected
from echolens.inference.flaws import Flaw, judged, suspects, without
from echolens.inference.integration import CHEAP, accurate, cost
from echolens.inference.intervals import TIE, Improved, Intervals
from echolens.inference.likelihood import Solution
from echolens.inference.misfit import Misfit
from echolens.inference.model import Model, Point
from echolens.inference.noise import LEAST_NOISE, Noise
from echolens.inference.optimisation import PROBE, Fit, maximise, settle
from echolens.inference.posterior import Posterior
from echolens.inference.search import OPENING, Search, distinct
from echolens.inference.selection import approach, explain, opened, priced
from echolens.inference.unknowns import Diverged
from echolens.results import Z95

AS_GOOD = 6.0  # in deviance: odds of 1 to 20


@dataclass(frozen=True)
class Estimation:
    intervals: Intervals
    rivals: list[Fit]
    """Other maxima that the data cannot rule out."""
    flaws: list[Flaw]
    converged: bool

    @property
    def fit(self) -> Fit:
        return self.intervals.fit

    @property
    def ties(self) -> list[Fit]:
        """The rivals that are about as likely as the fit. The others only widen its intervals."""
        return [rival for rival in self.rivals if self.intervals.behind(rival) < TIE]

    @property
    def challenges(self) -> Challenges:
        return self.intervals.challenges

    def apart(self, rival: Fit) -> list[str]:
        """The states and parameters in which a rival differs from the fit."""
        model, (low, high), (states, theta) = self.fit.model, self.intervals.ends, rival.point
        squares = np.mean((states - self.fit.point.states) ** 2, axis=0)
        far, beyond = squares > Z95**2 * np.mean(self.intervals.states**2, axis=0), (theta < low) | (theta > high)
        names = [name for name in model.system.unknowns if beyond[model.entries([name])].any()]
        return [*compress(model.system.states, far), *names]


def estimate(model: Model, seed: int) -> Estimation:
    """Raises `InputError` if the equations cannot be followed from any start."""
    flaws = suspects(model.grid)
    (fit, *others), converged = _explained(Search.of(replace(model, grid=without(model.grid, flaws)), seed))
    if any(flaw.kind == "clipping" for flaw in flaws):
        with suppress(Diverged):
            grid, confirmed = judged(replace(model.grid, drives=fit.model.grid.drives), flaws, fit)
            solution = Solution(replace(fit.model, grid=grid).linearise(fit.point), fit.noise)
            fit, flaws = explain(approach(solution).solution), confirmed
    fit = _across_outliers(fit) if converged else fit
    for last in False, False, True:
        with suppress(Diverged):
            fit = _polished(fit) if converged else fit
        challenges = corrected(fit) if converged else Challenges.of(fit)
        intervals = Intervals(challenges, Misfit.of(challenges.fit.solution), strict=not last)
        try:
            rivals = _rivals(intervals, others, last)
        except Improved as improved:
            fit, others = improved.fit, [*others, fit]
            with suppress(Diverged):
                fit = explain(fit.solution)
        else:
            break
    return Estimation(intervals.beside(rivals), rivals, flaws, converged)


def _explained(search: Search) -> tuple[list[Fit], bool]:
    """Each minimum under the noise that explains the best, in order of preference, and whether there is such noise."""
    found, starts, fits = search.contenders(), [], []
    exact, loose = ([stage for stage in found if stage.noise.tight == tight] for tight in (True, False))
    if loose and not found[0].noise.tight:
        # With slack the search favours θ that make the equations matter little, so the guess gets its own chance.
        openings = [_opened(stage) for stage in [loose[0], *search.at_the_guess()]]
        starts += sorted(filter(None, openings), key=priced)[:1]
    for solution in [*starts, *filter(None, map(_opened, exact[:1]))]:
        with suppress(Diverged):
            fits.append(explain(solution, trusted=not solution.noise.stochastic))
    if not fits:
        solution = found[0].solution
        return [Fit(solution, (), *solution.normal, solution.best_step)], False
    best, *others = sorted(fits, key=lambda fit: priced(fit.solution))
    fits, alike = [best], [other for other in others if set(other.noise.free) == set(best.noise.free)]
    rivals: list[Fit | Stage] = [*alike, *(loose[1:] if best.noise.entries("process") else exact or loose[1:])]
    for other in rivals:
        with suppress(Diverged):
            if distinct(other.point.theta, [fit.point.theta for fit in fits], best.model.unknowns):
                noise = replace(best.noise, scales=_freed(other).scales)
                fits.append(approach(Solution(_like(best, other.model).linearise(other.point), noise)))
    return _preferred(fits), True


def _across_outliers(fit: Fit) -> Fit:
    """An event on the wrong side of a sample makes an outlier of it, and has no slope towards the other side."""
    for entry in fit.model.event_times.tolist():
        grid, noise, (states, theta) = fit.model.grid, fit.noise, fit.point
        distances = np.where(noise.outliers.any(axis=1), grid.t - theta[entry], np.inf)
        if abs(distances[node := np.abs(distances).argmin()]) < 2 * grid.usual_dt:
            for side in -1, 1:
                moved, outliers = theta.copy(), noise.outliers.copy()
                moved[entry], outliers[node] = grid.t[node] + side * PROBE * grid.usual_dt, False
                point = Point(states, np.clip(moved, *fit.model.unknowns.bounds))
                with suppress(Diverged):
                    other = maximise(settle(fit.model, replace(noise, outliers=outliers), point))
                    fit = min(fit, other, key=lambda fit: priced(fit.solution))
    return fit


def _opened(stage: Stage) -> Solution | None:
    with suppress(Diverged):
        solution = opened(stage.model, _freed(stage), stage.point)
        return solution if np.isfinite(solution.deviance) else None
    return None


def _like(fit: Fit, model: Model) -> Model:
    """The model of `fit`, with the integrator that `model` needs."""
    return replace(fit.model, scheme=replace(model.scheme, holds=fit.model.scheme.holds))


def _freed(found: Fit | Stage) -> Noise:
    """The stage's noise, with a prior only on those starts that the data leave nearly as vague as it is."""
    noise, model = found.noise, found.model
    if not (noise.scales.revisited & model.hidden).any():
        return replace(noise, scales=noise.scales.vague(noise.scales.revisited))
    count = min(len(model.grid), OPENING // 8)
    opening = replace(model, grid=model.grid[:count])
    linear = opening.linearise(found.point._replace(states=found.point.states[:count]))
    variance = Posterior.of(Solution(linear, replace(noise, outliers=noise.outliers[:count]))).given[0]
    return replace(noise, scales=noise.scales.vague(variance < noise.scales.start_spread**2 / 2))


def _preferred(fits: list[Fit]) -> list[Fit]:
    """Best first. Of those that tie, one slower than the sampling comes first, and then the nearest to the guess."""
    if len(fits) == 1:
        return fits
    least = min(fit.objective for fit in fits)
    return sorted(
        fits,
        key=lambda fit: (
            fit.objective + AS_GOOD * fit.aliased > least + 0.5,
            fit.aliased,
            max(fit.objective - least, 0.5),
            _distance(fit),
        ),
    )


def _distance(fit: Fit) -> float:
    """From the guess. The wrong sign counts as a factor of a hundred."""
    guess, theta = fit.model.unknowns.guess, fit.point.theta
    ratios = (theta / guess)[guess != 0]
    return float(np.sum((np.abs(np.log(np.abs(ratios))) + np.log(100) * (ratios < 0)) ** 2))


def _rivals(intervals: Intervals, others: list[Fit], last: bool) -> list[Fit]:
    fit, (low, high) = intervals.fit, intervals.ends
    unknowns, theta, rivals = fit.model.unknowns, fit.point.theta, list[Fit]()
    for other in others:
        with suppress(Diverged):
            if (
                len(other.point.theta) != len(theta)
                or other.noise.free != fit.noise.free
                or other.model.grid is not fit.model.grid
                or not np.array_equal(other.noise.outliers, fit.noise.outliers)
            ):
                point = Point(
                    other.point.states, np.append(other.point.theta, theta[len(other.point.theta) :])[: len(theta)]
                )
                model = _like(fit, other.model)
                other = maximise(settle(model, replace(fit.noise, scales=other.noise.scales), point))
            behind = intervals.behind(other)
            if behind < -1 and not last and not other.aliased:
                raise Improved(other)
            there = other.point.theta
            # Well beyond the interval, and not by a sign or a whole turn that changes nothing.
            beyond = (there < low - (theta - low) / 2) | (there > high + (high - theta) / 2)
            margin = high - low
            turned = np.abs((there - theta + np.pi / 2) % np.pi - np.pi / 2) < np.minimum(margin, 0.1)
            flipped = (np.abs(there + theta) < margin) & (theta * unknowns.guess > 0)
            apart = np.sqrt(
                np.mean((other.point.states - fit.point.states) ** 2, axis=0) / np.mean(intervals.states**2, axis=0)
            )
            trivial = (flipped | turned | ~beyond).all() and apart.max() < 3
            unasked = other.aliased and not fit.aliased and _distance(other) > _distance(fit)
            known = any((np.abs(there - rival.point.theta) < margin / 2).all() for rival in rivals)
            if behind < AS_GOOD and beyond.any() and not (trivial or unasked or known):
                rivals.append(other)
    return rivals


def _polished(fit: Fit) -> Fit:
    """A short record is integrated, and its optimum found, to many more digits than its noise calls for."""
    model, noise = fit.model, fit.noise
    if len(model.grid) * cost(model.scheme) > CHEAP / 8:
        return fit
    model = accurate(model, fit.point, LEAST_NOISE / 10 * max(1, len(model.grid) / 100) ** 4, noise.scales.states)
    if len(model.grid) * cost(model.scheme) > CHEAP:
        model = fit.model
    return maximise(settle(model, noise, fit.point), tolerance=1e-4, steps=5)
