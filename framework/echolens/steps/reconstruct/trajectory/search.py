"""The best fit over as many starts as it takes."""

from bisect import insort
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.dynamics.integrators import Scheme
from echolens.errors import InputError
from echolens.steps.reconstruct.trajectory import starts
from echolens.steps.reconstruct.trajectory.accuracy import cost
from echolens.steps.reconstruct.trajectory.descent import from_opening, from_parameters, from_states, loosest
from echolens.steps.reconstruct.trajectory.evidence import Fit, exact, flawless
from echolens.steps.reconstruct.trajectory.faults import explain
from echolens.steps.reconstruct.trajectory.filtering import filtered, mended
from echolens.steps.reconstruct.trajectory.misfit import SLIGHT, SLIGHT_PEAK, Misfit
from echolens.steps.reconstruct.trajectory.noise import MOST_MEMORY
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import LONGEST_CHUNK, Point, Problem
from echolens.steps.reconstruct.trajectory.rehearsal import rehearsed
from echolens.steps.reconstruct.trajectory.step import Diverged
from echolens.steps.reconstruct.trajectory.tightening import tighten

Attempt: TypeAlias = Callable[[], Fit]
Start: TypeAlias = Callable[[Objective, Point, np.random.Generator], Point]

MENDINGS = 3
RESCUE = 0.5  # in deviance for each sample: less may come from another balance of q, on the same branch
MOSTLY_NOISE = 0.8  # of a signal's size
NOISE_PEAK = 0.5  # under tight equations, a wrong branch misses the samples by more
OPENING, TRANSIENT = 40, 30  # in correlation times: enough to learn from, and too short to repeat itself
# The most work of one iteration at which each kind of start is worth its wait. A million is about 20 ms.
SWAP_WORK, RESTART_WORK, FILTER_WORK = 2e5, 3e6, 2e7


def search(problem: Problem, scheme: Scheme, seed: int) -> list[Fit]:
    """The fit from each start that was tried, best first."""
    return Search.of(problem, scheme, seed).fits


@dataclass
class Search:
    objective: Objective
    flat: Point
    seed: int
    fits: list[Fit] = field(default_factory=list)
    """Best first."""
    rescued: bool = False
    """Whether a later start did clearly better than the first."""

    @classmethod
    def of(cls, problem: Problem, scheme: Scheme, seed: int) -> "Search":
        """A search that has run."""
        if not (usable := starts.usable(problem, scheme)):
            flat = starts.flat(problem)
            raise InputError(explain(loosest(problem, scheme, flat), flat))
        flat, scheme = usable
        self = cls(loosest(problem, scheme, flat), flat, seed)
        self._until_convinced()
        if not self.fits:
            raise InputError(explain(self.objective, flat))
        transient = len(problem.grid) < TRANSIENT * self.objective.scales.memory
        if transient and problem.hidden.any() and _work(self.fits[0].objective) < SWAP_WORK:
            for start in starts.swapped(problem, self.fits[0].point):
                self._run(partial(from_parameters, self.objective, start))
        return self

    def _futile(self) -> bool:
        """Whether the misfit outlasted every start, and so is the equations' own."""
        return not (self.rescued or _convincing(self.fits[0]))

    def _run(self, attempt: Attempt) -> None:
        with suppress(Diverged):
            insort(self.fits, attempt(), key=lambda fit: fit.deviance)

    def _until_convinced(self) -> None:
        fits = self.fits
        for count, attempt in enumerate(self._attempts()):
            leader = fits[0] if fits else None
            self._run(attempt)
            if fits and fits[0] is not leader:
                gain = leader.deviance - fits[0].deviance if leader else np.inf
                self.rescued |= count > 0 and gain > RESCUE * self.objective.problem.freedom
                if not (exact(fits[0].objective) or Misfit.of(fits[0]).sudden.any()):
                    self._run(partial(tighten, fits[0], patient=True))  # model error may be coloured noise
                if _convincing(fits[0]):
                    return

    def _attempts(self) -> Iterator[Attempt]:
        """In order of their yield for their cost. Each builds on the best fit so far."""
        objective, flat, rng = self.objective, self.flat, np.random.default_rng(self.seed)
        opening = self._opening()
        if opening and flawless(early := opening.fits[0]):
            learned = replace(objective, scheme=early.objective.scheme)
            yield partial(from_opening, learned, replace(flat, values=early.point.values))
        yield partial(from_parameters, objective, flat)
        yield from self._mendings(rng)
        if opening and opening._futile() and self.fits and not Misfit.of(self.fits[0]).sudden.any():
            return

        work = _work(self.fits[0].objective if self.fits else objective)
        if work < FILTER_WORK:
            yield partial(self._restart, filtered, rng, guessed=True)
            yield from self._mendings(rng)
        if work < RESTART_WORK:
            yield from (partial(from_parameters, objective, start) for start in starts.shifted(objective, flat))
            yield partial(self._restart, rehearsed, rng, guessed=True)
            yield partial(self._restart, filtered, rng, guessed=False)

    def _opening(self) -> "Search | None":
        """The search of the first part of a long record, which costs far less."""
        problem = self.objective.problem
        count = max(LONGEST_CHUNK, int(OPENING * self.objective.scales.memory))
        grid = problem.grid[:count]
        if len(problem.grid) >= 4 * count and not grid.first[-1] and np.isfinite(grid.z).any(axis=0).all():
            with suppress(InputError):
                return Search.of(replace(problem, grid=grid), self.objective.scheme, self.seed)
        return None

    def _restart(self, start: Start, rng: np.random.Generator, guessed: bool) -> Fit:
        objective = self.objective
        if not self.fits:
            return from_states(objective, start(objective, self.flat, rng))
        best = self.fits[0]
        point = replace(best.point, values=objective.problem.guess) if guessed else best.point
        sized = replace(objective.resized(point), scheme=best.objective.scheme)
        return from_states(objective, start(sized, point, rng))

    def _mendings(self, rng: np.random.Generator) -> Iterator[Attempt]:
        def mend(fit: Fit, troubled: NDArray[np.bool_]) -> Fit:
            return from_states(self.objective, mended(fit, troubled, rng))

        for _ in range(MENDINGS if self.fits else 0):
            best = self.fits[0]
            troubled = Misfit.of(best).sudden > 0
            if not troubled.any() or _work(best.objective) * troubled.mean() > FILTER_WORK:
                return
            yield partial(mend, best, troubled)
            if self.fits[0] is best:
                return


def _convincing(fit: Fit) -> bool:
    """Whether the fit is too good to be a local minimum."""
    if flawless(fit):  # unless it calls the signal itself noise
        return bool((fit.objective.levels.noise < MOSTLY_NOISE * fit.objective.scales.sensors).any())
    misfit, size = Misfit.of(fit), len(fit.objective.scales.states)
    equations = misfit.typical[:size].max() < SLIGHT and misfit.peak[:size].max() < SLIGHT_PEAK
    lasting = (fit.objective.levels.memory >= MOST_MEMORY) & (misfit.typical[size:] > SLIGHT)
    return bool(equations and misfit.peak[size:].max() < NOISE_PEAK and not lasting.any())


def _work(objective: Objective) -> int:
    problem, size = objective.problem, len(objective.scales.states)
    return len(problem.grid) * size * (size + len(problem.unknowns)) * (2 + cost(objective.scheme))
