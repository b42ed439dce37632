"""The best fit over as many starts as it takes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.dynamics.integrators import Scheme
from echolens.reconstruction.trajectory import starts
from echolens.reconstruction.trajectory.accuracy import cost
from echolens.reconstruction.trajectory.descent import as_coloured_noise, flawless, from_parameters, from_states, loosest
from echolens.reconstruction.trajectory.evidence import Fit
from echolens.reconstruction.trajectory.filtering import filtered
from echolens.reconstruction.trajectory.misfit import Misfit
from echolens.reconstruction.trajectory.newton import Diverged
from echolens.reconstruction.trajectory.objective import Objective
from echolens.reconstruction.trajectory.problem import Point, Problem

import os
from echolens.errors import InputError
from echolens.reconstruction.trajectory.faults import explain
from echolens.reconstruction.trajectory.tightening import exact
Descent = Callable[[Objective, Point], Fit]

SLIGHT, SLIGHT_PEAK = 0.02, 0.1  # misfits too small to come from a wrong branch
# The most work of one iteration at which each kind of start is worth its wait. A million is about 20 ms.
SWAP_WORK, RESTART_WORK, FILTER_WORK = 2e5, 3e6, 3e7
NOISE_PEAK = 0.5  # under exact equations, a wrong branch misses the samples by more
TRANSIENT = 30  # correlation times


def search(problem: Problem, scheme: Scheme, seed: int) -> list[Fit]:
    """The fit from each start that was tried, best first."""
    if not (usable := starts.usable(problem, scheme)):
        point = starts.flat(problem)
        raise InputError(explain(loosest(problem, scheme, point), point))
    point, scheme = usable
    objective = loosest(problem, scheme, point)
    fits: list[Fit] = []

    def attempt(descend: Descent, start: Point | None) -> None:
        if start is not None:
            with suppress(Diverged):
                fits.append(descend(objective, start))
                if os.environ.get("DBG"): print("ATTEMPT", descend.__name__, fits[-1].deviance, Misfit.of(fits[-1]))
                fits.sort(key=lambda fit: fit.deviance)

    attempt(from_parameters, point)
    if fits and not exact(fits[0].objective):
        attempt(lambda *_: as_coloured_noise(fits[0]), point)
    others = _other_starts(objective, point, fits, np.random.default_rng(seed))
    while not (fits and _convincing(fits[0])) and not os.environ.get("FLAT") and (other := next(others, None)):
        attempt(*other)
    if not fits:
        raise InputError(explain(objective, point))
    if problem.hidden.any() and len(problem.grid) < TRANSIENT * objective.scales.memory and _work(fits[0].objective) < SWAP_WORK:
        for start in starts.swapped(problem, fits[0].point):
            attempt(from_parameters, start)
    return fits


def _convincing(fit: Fit) -> bool:
    """Whether the fit is too good to be a local minimum."""
    if flawless(fit):
        return True
    misfit, size = Misfit.of(fit), len(fit.objective.scales.states)
    if exact(fit.objective):
        return bool(misfit.peak.max() < NOISE_PEAK)
    return bool(misfit.typical[:size].max() < SLIGHT and misfit.peak[:size].max() < SLIGHT_PEAK)


def _work(objective: Objective) -> int:
    problem, size = objective.problem, len(objective.scales.states)
    return len(problem.grid) * size * (size + len(problem.unknowns)) * (2 + cost(objective.scheme))


def _other_starts(
    objective: Objective, flat: Point, fits: list[Fit], rng: np.random.Generator
) -> Iterator[tuple[Descent, Point | None]]:
    """In order of their yield for their cost. Each builds on the best of `fits` so far."""
    from echolens.reconstruction.trajectory.rehearsal import rehearsed

    def around(guessed: bool) -> tuple[Objective, Point]:
        if not fits:
            return objective, flat
        point = replace(fits[0].point, values=flat.values) if guessed else fits[0].point
        return replace(objective.resized(point), scheme=fits[0].objective.scheme), point

    work = _work(fits[0].objective if fits else objective)
    if work < FILTER_WORK:
        yield from_states, filtered(*around(guessed=True), rng)
    if work < RESTART_WORK:
        yield from ((from_parameters, start) for start in starts.shifted(objective, flat))
        yield from_states, rehearsed(*around(guessed=True), rng)
        yield from_states, filtered(*around(guessed=False), rng)
