"""Finding the minima: continuation from several starts, each tried only while the best fit is unconvincing."""

from bisect import insort
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Scheme
from echolens.errors import InputError
from echolens.inference import starts
from echolens.inference.continuation import (
    FIRST_STEPS,
    LEVELLED,
    Stage,
    descend,
    exactly,
    hopeless,
    loosest,
    resized,
    stage,
    tighten,
)
from echolens.inference.integration import cost
from echolens.inference.likelihood import Solution
from echolens.inference.misfit import SLIGHT, Misfit, Spectrum
from echolens.inference.model import Model, Point
from echolens.inference.noise import Noise
from echolens.inference.optimisation import EARNED
from echolens.inference.scales import RECURRENT, Scales, sized
from echolens.inference.schemes import crude, hold_price, holds, mimicked
from echolens.inference.shooting import Shot, isospectral, shoot, trajectory, transient
from echolens.inference.unknowns import Diverged, Unknowns

OPENING = 1024  # nodes, and at least twice `RECURRENT` correlation times: enough to learn from
CONTENDER = 25.0  # in deviance: a minimum this far behind the best may still win on the whole model
MOST_SHOTS, MENDINGS, TIMES = 4, 3, 12
WORK = 2e7  # of one iteration, past which no other start is worth its wait: about half a second


@dataclass
class Search:
    model: Model
    noise: Noise
    """The loosest."""
    flat: Point
    rng: np.random.Generator
    found: list[Stage] = field(default_factory=list)
    """Best first."""

    @classmethod
    def of(cls, model: Model, seed: int) -> "Search":
        """A search that has run."""
        model, flat = starts.usable(model)
        scales = Scales.of(model, flat)
        model = sized(model, scales, flat)
        flat = flat._replace(theta=model.unknowns.guess)
        self = cls(model, loosest(model, Noise.first_look(model, scales)), flat, np.random.default_rng(seed))
        if opening := self._opening(seed):
            self._extend(opening)
        if not (opening and self.found and convincing(self.best)):
            self._try(partial(descend, self.model, self.noise, self.flat))
        if not opening and np.ptp(model.unknowns.bounds, axis=0).any() and self._worthwhile(rivals=True):
            self._shoot()
            self._match_poles()
        self._mend()
        # A misfit that outlasted every start on the opening is the equations' own.
        if not opening or not self.found or convincing(opening.best) or Misfit.of(self.best.solution).sudden.any():
            for attempt in self._restarts():
                if not self._worthwhile():
                    break
                self._try(attempt)
                self._mend()
        if not self.found:
            raise InputError(starts.unfollowable(model, flat))
        return self

    @property
    def best(self) -> Stage:
        return self.found[0]

    def _worthwhile(self, rivals: bool = False) -> bool:
        """Whether to try another start. The worse the best fit, the longer the wait that one is worth."""
        if not self.found or (rivals and (self.best.noise.tight or len(self.model.grid) < 4 * OPENING)):
            return True
        misfit = Misfit.of(self.best.solution)
        gross = not self.best.settled or misfit.sudden.any() or misfit.typical.max() > SLIGHT / 2
        return not convincing(self.best) and _work(self.best.model) < WORK / (1 if gross else 100)

    def _try(self, attempt: Callable[[], Stage]) -> None:
        with suppress(Diverged):
            found = attempt()
            if not self.found or found.deviance < self.best.deviance - max(EARNED, LEVELLED * found.model.freedom):
                found = _other_schemes(found)
                self.model = replace(self.model, scheme=found.model.scheme)
            insort(self.found, found, key=lambda stage: stage.deviance)

    def _opening(self, seed: int) -> "Search | None":
        """The search of the first part of a long record, which costs far less."""
        model = self.model
        count = max(OPENING, int(2 * RECURRENT * model.grid.correlation_lag))
        grid = model.grid[:count]
        if (
            len(model.grid) >= 4 * count
            and not grid.first[-1]
            and grid.seen.any(axis=0).all()
            and model.unknowns.shared
        ):
            with suppress(InputError):
                return Search.of(replace(model, grid=grid), seed)
        return None

    def _extend(self, opening: "Search") -> None:
        """To the whole record, from each minimum of the opening that is still in the running."""
        self.model = model = replace(self.model, scheme=opening.best.model.scheme)
        for early in opening.contenders()[:MOST_SHOTS]:
            point = starts.flat(model, early.point.theta)
            point.states[:, model.hidden] = early.noise.scales.centre[model.hidden]
            point.states[: len(early.point.states)] = early.point.states
            noise = replace(self.noise, scales=replace(early.noise.scales, sensors=self.noise.scales.sensors))

            def attempt(point: Point = point, noise: Noise = noise, leaping: bool = early.noise.tight) -> Stage:
                first = stage(model, noise, point, FIRST_STEPS, radius=0)
                return tighten(first if leaping else stage(model, noise, first.point), leaping)

            self._try(attempt)

    def contenders(self) -> list[Stage]:
        """The best minimum, and those close behind it with another θ."""
        kept: list[Stage] = []
        for found in self.found:
            alike = [other for other in kept if other.noise.tight or not found.noise.tight]
            close = found.deviance < self.best.deviance + CONTENDER and _new(found.point.theta, alike)
            if close and (found.noise.tight or all(_ridge(found, other) for other in alike)):
                kept.append(found)
        return kept

    def at_the_guess(self) -> list[Stage]:
        """The loosest stage with θ as the user gave it, where the best fit is far from that and much disturbed."""
        with suppress(Diverged):
            if len(self.model.grid) < 4 * OPENING and _new(self.flat.theta, [self.best]) and not convincing(self.best):
                found = stage(self.model, self.noise, self.flat, FIRST_STEPS, radius=0)
                return [replace(found, noise=resized(found.model, found.noise, found.point))]
        return []

    def _shoot(self) -> None:
        best = self.best if self.found else None
        model, scales, around = (
            (best.model, best.noise.scales, best.point) if best else (self.model, self.noise.scales, self.flat)
        )
        around = around._replace(states=np.where(model.hidden, around.states, self.flat.states))
        shots = shoot(model, scales, around, CONTENDER, self.rng)
        shots.sort(key=lambda shot: model.aliased(around._replace(theta=shot.theta)))
        whole = all(shot.whole for shot in shots)
        for rank, shot in enumerate(shots[:MOST_SHOTS]):
            known = [found for found in self.found if found.noise.tight or not whole]
            if whole and _new(shot.theta, known):
                self._try(partial(self._from_shot, shot))
            if (
                _new(shot.theta, self.found)
                and (rank == 0 or not self.found or self.best.noise.tight or transient(model))
                if not whole
                else rank == 0 and not (self.found and convincing(self.best))
            ):
                self._try(partial(descend, self.model, self.noise, self.flat._replace(theta=shot.theta)))

    def _match_poles(self) -> None:
        if self.found and self.model.hidden.any() and (best := self.best).model.linear(best.point):
            tried, follow = [best.point.theta], exactly if best.noise.tight else descend
            for theta in isospectral(best.model, best.noise.scales, best.point, self.rng):
                if len(tried) <= MOST_SHOTS and distinct(theta, tried, self.model.unknowns):
                    tried.append(theta)
                    self._try(partial(follow, best.model, best.noise, best.point._replace(theta=theta)))

    def _from_shot(self, shot: Shot) -> Stage:
        model, noise = self.model, self.noise
        fine = (
            replace(model.scheme, substeps=max(model.scheme.substeps, 64))
            if model.scheme.method == "rk4"
            else model.scheme
        )
        point = trajectory(replace(model, scheme=fine), shot.theta, shot.starts)
        noise = resized(model, noise, point)
        return exactly(model, noise, point)

    def _restarts(self) -> Iterator[Callable[[], Stage]]:
        """In order of their yield for their cost. Only hidden states of nonlinear equations have other branches."""
        for entry in self.model.entries(self.model.system.timing)[:MENDINGS] if self.found else ():
            yield partial(self._rescheduled, entry)
        if self.found and self.best.settled and (not self.model.hidden.any() or self.model.linear(self.best.point)):
            return
        filters = not self.found or not self.best.settled or not transient(self.model) or len(self.model.grid) < OPENING
        if filters:
            yield partial(self._filter, guessed=True)
        for point in starts.shifted(self.model, self.noise, self.flat):
            yield partial(descend, self.model, self.noise, point)
        if filters and len(self.flat.theta):
            yield partial(self._filter, guessed=False)

    def _rescheduled(self, entry: int) -> Stage:
        """A switch at the wrong time has no slope towards the right one, so it is tried all along the record."""
        model, best, span = self.model, self.best, (self.model.grid.t.min(), self.model.grid.t.max())
        chosen = np.arange(len(best.point.theta)) == entry

        def at(time: float) -> Solution:
            theta = np.clip(np.where(chosen, time, self.flat.theta), *model.unknowns.bounds)
            return Solution(model.linearise(best.point._replace(theta=theta)), best.noise)

        for _ in range(MENDINGS):
            times, spacing = np.linspace(*span, TIMES, retstep=True)
            time = min(times[1:-1], key=lambda time: at(time).deviance)
            span = time - spacing, time + spacing
        return descend(model, self.noise, at(time).point, states_known=True)

    def _filter(self, guessed: bool) -> Stage:
        point = self.best.point if self.found else self.flat
        point = point._replace(theta=self.flat.theta) if guessed else point
        noise = resized(self.model, self.noise, point) if self.found else self.noise
        point = starts.filtered(self.model, noise, point, self.model.grid.segments, 1.0, self.rng)
        return descend(self.model, noise, point, states_known=True)

    def _mend(self) -> None:
        """Redo the stretches of sudden misfit with filters that set out from where the fit is still right."""
        for _ in range(MENDINGS if self.found else 0):
            best, first = self.best, self.model.grid.first
            troubled = np.zeros(len(first), bool) if best.noise.tight else Misfit.of(best.solution).sudden > 0
            if not troubled.any() or _work(best.model) * troubled.mean() > WORK:
                return
            opening, closing = troubled & (first | ~np.roll(troubled, 1)), troubled & np.roll(first | ~troubled, -1)
            stretches = [
                slice(*ends) for ends in zip(np.flatnonzero(opening), np.flatnonzero(closing) + 1, strict=True)
            ]

            def attempt(best: Stage = best, stretches: list[slice] = stretches) -> Stage:
                point = starts.filtered(best.model, best.noise, best.point, stretches, SLIGHT / 2, self.rng)
                return descend(best.model, self.noise, point._replace(theta=best.point.theta), states_known=True)

            self._try(attempt)
            if self.best.deviance > best.deviance - EARNED:
                return


def convincing(found: Stage) -> bool:
    """Whether the fit is too good to be a local minimum, and does not merely call the signal noise."""
    noise, grid = found.noise, found.model.grid
    if not found.settled or (noise.typical(grid) > 0.7 * noise.scales.sensors).all():
        return False
    if exact(found):
        return True
    misfit, size = Misfit.of(found.solution), len(noise.scales.states)
    slight = misfit.typical[:size].max() < SLIGHT / 5 and misfit.peak[:size].max() < SLIGHT
    return bool(slight and misfit.peak[size:].max() < 2 * SLIGHT)


def exact(found: Stage) -> bool:
    """Whether the equations hold exactly and leave only white noise."""
    return found.noise.tight and Spectrum.of(found.solution, rescaled=True).white


def _other_schemes(found: Stage) -> Stage:
    """Inputs may be held in another way, and simulated data may come from a cruder step than ours."""
    for index in range(len(found.model.system.inputs)):
        if schemes := holds(found.model, index):
            rivals = [rival for scheme in [found.model.scheme, *schemes] if (rival := _under(scheme, found))]
            best = min(rivals, key=lambda rival: rival.deviance + hold_price(rival.model, index), default=found)
            if best.model.scheme.holds != found.model.scheme.holds:
                found = tighten(best)
    # A crude step is believed only if it makes the equations exact, and so does far better at once.
    for scheme in [] if exact(found) else crude(found.model):
        rival = _under(scheme, found)
        if not (rival and rival.deviance < found.deviance and (rival := tighten(rival)).noise.tight):
            continue
        if rival.deviance < found.deviance - CONTENDER and not mimicked(rival, found.model.scheme):
            found = rival
            break
    if found.model.scheme.literal and (len(found.point.theta) or not exact(found)):
        # It may only have led out of a poor minimum, with θ making up for its error.
        back = _under(replace(found.model.scheme, method="rk4", literal=False), found)
        return back if back and back.deviance < found.deviance + CONTENDER else found
    return found


def _under(scheme: Scheme, found: Stage) -> Stage | None:
    """The same stage under another scheme, if that does about as well or better."""
    with suppress(Diverged):
        rival = stage(replace(found.model, scheme=scheme), found.noise, found.point)
        if not hopeless(rival, found):
            return rival
    return None


def _ridge(found: Stage, better: Stage) -> bool:
    """Whether the cost rises between two stages. If not, they only stopped at different places in one valley."""
    unknowns, (states, theta) = found.model.unknowns, found.point
    halfway = unknowns.moved(theta, unknowns.towards(theta, better.point.theta) / 2)
    with suppress(Diverged):
        between = stage(found.model, found.solution.noise, Point((states + better.point.states) / 2, halfway), radius=0)
        return not between.deviance < found.deviance + max(EARNED, LEVELLED * found.model.freedom)
    return True


def distinct(theta: Floats, others: list[Floats], unknowns: Unknowns) -> bool:
    return all((np.abs(theta - other) > SLIGHT * unknowns.scale(theta)).any() for other in others)


def _new(theta: Floats, others: list[Stage]) -> bool:
    return not others or distinct(theta, [other.point.theta for other in others], others[0].model.unknowns)


def _work(model: Model) -> int:
    size = len(model.system.states)
    return len(model.grid) * size * (size + len(model.unknowns.quantities)) * (2 + cost(model.scheme))
