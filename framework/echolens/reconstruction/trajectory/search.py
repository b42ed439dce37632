"""The best fit over as many starts as it takes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.dynamics.integrators import Scheme
from echolens.errors import InputError
from echolens.reconstruction.trajectory import starts
from echolens.reconstruction.trajectory.accuracy import cost
from echolens.reconstruction.trajectory.descent import from_opening, from_parameters, from_states, loosest
from echolens.reconstruction.trajectory.evidence import Fit, exact, flawless
from echolens.reconstruction.trajectory.faults import explain
from echolens.reconstruction.trajectory.filtering import filtered, mended
from echolens.reconstruction.trajectory.misfit import SLIGHT, SLIGHT_PEAK, Misfit
from echolens.reconstruction.trajectory.noise import MOST_MEMORY
from echolens.reconstruction.trajectory.objective import Objective
from echolens.reconstruction.trajectory.problem import LONGEST_CHUNK, Point, Problem
from echolens.reconstruction.trajectory.rehearsal import rehearsed
from echolens.reconstruction.trajectory.step import Diverged
from echolens.reconstruction.trajectory.tightening import tighten

Attempt: TypeAlias = Callable[[], Fit]

MENDINGS = 3
MOSTLY_NOISE = 0.8  # of a signal's size
NOISE_PEAK = 0.5  # under tight equations, a wrong branch misses the samples by more
OPENING, TRANSIENT = 40, 30  # in correlation times: enough to learn from, and too short to repeat itself
# The most work of one iteration at which each kind of start is worth its wait. A million is about 20 ms.
SWAP_WORK, RESTART_WORK, FILTER_WORK = 2e5, 3e6, 2e7


def search(problem: Problem, scheme: Scheme, seed: int) -> list[Fit]:
    """The fit from each start that was tried, best first."""
    if not (usable := starts.usable(problem, scheme)):
        flat = starts.flat(problem)
        raise InputError(explain(loosest(problem, scheme, flat), flat))
    flat, scheme = usable
    objective = loosest(problem, scheme, flat)
    fits: list[Fit] = []

    def run(attempt: Attempt) -> None:
        with suppress(Diverged):
            fits.append(attempt())
            fits.sort(key=lambda fit: fit.deviance)

    for attempt in _attempts(objective, flat, fits, seed):
        leader = fits[0] if fits else None
        run(attempt)
        if fits and fits[0] is not leader and not (exact(fits[0].objective) or Misfit.of(fits[0]).sudden.any()):
            run(partial(tighten, fits[0], patient=True))  # what looks like model error may be coloured noise
        if fits and _convincing(fits[0]):
            break
    if not fits:
        raise InputError(explain(objective, flat))
    transient = len(problem.grid) < TRANSIENT * objective.scales.memory
    if transient and problem.hidden.any() and _work(fits[0].objective) < SWAP_WORK:
        for start in starts.swapped(problem, fits[0].point):
            run(partial(from_parameters, objective, start))
    return fits


def _attempts(objective: Objective, flat: Point, fits: list[Fit], seed: int) -> Iterator[Attempt]:
    """In order of their yield for their cost. Each builds on the best of `fits` so far."""
    problem, rng = objective.problem, np.random.default_rng(seed)
    if opening := _opening(objective, seed):
        learned = replace(objective, scheme=opening.objective.scheme)
        yield partial(from_opening, learned, replace(flat, values=opening.point.values))
    yield partial(from_parameters, objective, flat)

    def restart(start: Callable[[Objective, Point, np.random.Generator], Point], guessed: bool) -> Fit:
        if not fits:
            return from_states(objective, start(objective, flat, rng))
        point = replace(fits[0].point, values=problem.guess) if guessed else fits[0].point
        sized = replace(objective.resized(point), scheme=fits[0].objective.scheme)
        return from_states(objective, start(sized, point, rng))

    def mend(fit: Fit, troubled: NDArray[np.bool_]) -> Fit:
        return from_states(objective, mended(fit, troubled, rng))

    def mendings() -> Iterator[Attempt]:
        for _ in range(MENDINGS if fits else 0):
            best = fits[0]
            troubled = Misfit.of(best).sudden > 0
            if not troubled.any() or _work(best.objective) * troubled.mean() > FILTER_WORK:
                return
            yield partial(mend, best, troubled)
            if fits[0] is best:
                return

    yield from mendings()
    work = _work(fits[0].objective if fits else objective)
    if work < FILTER_WORK:
        yield partial(restart, filtered, guessed=True)
        yield from mendings()
    if work < RESTART_WORK:
        yield from (partial(from_parameters, objective, start) for start in starts.shifted(objective, flat))
        yield partial(restart, rehearsed, guessed=True)
        yield partial(restart, filtered, guessed=False)


def _opening(objective: Objective, seed: int) -> Fit | None:
    """The fit to the first part of a long record, if it is flawless. Searching there costs far less."""
    problem = objective.problem
    count = max(LONGEST_CHUNK, int(OPENING * objective.scales.memory))
    opening = replace(problem, grid=problem.grid[:count])
    if len(problem.grid) < 4 * count or opening.grid.first[-1] or not np.isfinite(opening.grid.z).any(axis=0).all():
        return None
    with suppress(InputError):
        if flawless(fit := search(opening, objective.scheme, seed)[0]):
            return fit
    return None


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
