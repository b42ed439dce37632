"""95% intervals: from the profile likelihood where it is not quadratic, and wider for whatever is still in doubt."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, stdtrit

from echolens.arrays import Floats
from echolens.inference.challenges import Challenges
from echolens.inference.likelihood import RADIUS
from echolens.inference.misfit import Misfit
from echolens.inference.noise import LEAST_NOISE
from echolens.inference.optimisation import NEAR, Fit, maximise, stepped
from echolens.inference.posterior import Posterior
from echolens.inference.search import OPENING
from echolens.inference.selection import disturbed, priced
from echolens.inference.unknowns import Diverged, newton_step
from echolens.progress import track
from echolens.results import Z95

OPEN = 7.0  # in scales, a factor of a thousand: an end that is still not reached there is open
TIE = 2.0  # in deviance: a rival nearer than this leaves the answer undetermined
PROFILED = 20_000  # the most nodes times unknowns for which profiles are worth their wait


class Improved(Exception):
    """A profile has led to a better optimum."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit


@dataclass(frozen=True)
class Intervals:
    """± 1.96 of the deviations here is a 95% interval."""

    challenges: Challenges
    misfit: Misfit
    strict: bool = False
    """Whether a profile that leads to a better optimum raises `Improved`."""
    rivals: Sequence[Fit] = ()
    """Less likely solutions, which the intervals must allow for."""

    @property
    def fit(self) -> Fit:
        return self.challenges.fit

    def behind(self, other: Fit) -> float:
        """The deviance by which `other` is worse, in the scale of the intervals."""
        return float((other.objective - self.fit.objective) / self.widening.max(initial=1) ** 2)

    def beside(self, rivals: Sequence[Fit]) -> "Intervals":
        """The same, widened for those of `rivals` that are too far behind to call the answer undetermined."""
        if not (rivals := [rival for rival in rivals if self.behind(rival) >= TIE]):
            return self
        wider = replace(self, rivals=rivals)
        vars(wider).update(posterior=self.posterior, profiles=self.profiles)
        return wider

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior.of(self.fit.solution)

    @cached_property
    def student(self) -> float:
        """The factor for levels of noise that come from few samples."""
        model, noise = self.fit.model, self.fit.noise
        if not noise.free:
            return 1.0
        shrunk = 1 + noise.stochastic * len(model.unknowns) / model.freedom  # by maximum likelihood
        return float(stdtrit(max(model.freedom / len(noise.free), 2), 0.975) / Z95 * np.sqrt(shrunk))

    @cached_property
    def widening(self) -> Floats:
        """Of each entry of θ, for few samples and for innovations that are not as the model has them."""
        return np.asarray(self.student * np.sqrt(self.challenges.spectrum.of_unknowns))

    @cached_property
    def nominal(self) -> Floats:
        count = len(self.fit.model.unknowns)
        return self.fit.covariance[:count, :count] if self.fit.noise.stochastic else self.posterior.covariance

    @cached_property
    def doubt(self) -> tuple[Floats, Floats]:
        """The variance that other plausible models add to each state and to θ, and rounding with them."""
        fit, sizes = self.fit, self.fit.noise.scales.states
        states, theta = np.zeros(len(sizes)), np.zeros(len(fit.point.theta))
        for weight, other in self.challenges.departures:
            states, shared = np.maximum(states, weight * other.states**2), theta[: len(other.theta)]
            np.maximum(shared, weight * other.theta**2, out=shared)
        if not self.challenges.spectrum.white:  # the error may sit in another equation, and a hidden state take it up
            errors = self.misfit.typical[: len(sizes)]
            states = states + (np.where(fit.model.hidden, errors.max(), 0) * sizes / 2) ** 2
        for rival in self.rivals:
            odds = expit(-self.behind(rival) / 2)
            states = states + odds * np.mean((rival.point.states - fit.point.states) ** 2, axis=0)
            theta = theta + odds * (rival.point.theta - fit.point.theta) ** 2
        return states + (LEAST_NOISE * sizes) ** 2, theta + self._other_noise()

    @cached_property
    def covariance(self) -> Floats:
        return self.nominal * np.outer(self.widening, self.widening) + np.diag(self.doubt[1])

    @cached_property
    def states(self) -> Floats:
        """The deviation of each state at each node."""
        variance = self._widened.variance(self.nominal * np.outer(self.widening, self.widening)) + self.doubt[0]
        if self.misfit.sudden.any() and not self.challenges.spectrum.white:
            variance += np.outer(self.misfit.sudden, self.fit.noise.scales.states) ** 2
        return np.asarray(np.sqrt(variance))

    def joint(self, segment: int) -> Floats:
        """The covariance of a segment's last state, followed by its run's quantities."""
        model = self.fit.model
        slots = model.unknowns.slots[model.grid.run[model.grid.starts[segment]]]
        joint = self._widened.joint(segment, self.nominal * np.outer(self.widening, self.widening))
        # A fault that the fit has absorbed shows most at the ends, which is where a forecast starts.
        departures, size = self.challenges.departures, len(model.system.states)
        for weight, other in departures:
            share = weight / max(1, sum(weight for weight, _ in departures))
            joint[:size, :size] += share * np.outer(other.ends[segment], other.ends[segment])
        return np.asarray(joint + np.diag(np.append(self.doubt[0], self.doubt[1][slots])))

    @cached_property
    def profiles(self) -> Floats:
        """The ends that this fit's likelihood alone gives."""
        fit, unknowns, theta = self.fit, self.fit.model.unknowns, self.fit.point.theta
        reach = Z95 * self.widening * np.sqrt(np.diag(self.nominal))
        stated = unknowns.stated
        ends = np.array(
            [
                unknowns.moved(theta, np.clip(side * reach, *np.outer([-OPEN, OPEN], unknowns.scale(theta))))
                for side in (-1, 1)
            ]
        )
        ends = np.where(
            unknowns.logarithmic & (reach > OPEN * np.abs(theta)),
            np.clip([theta - reach, theta + reach], *stated),
            ends,
        )
        curved = reach > NEAR * unknowns.scale(theta)
        if curved.any() and unknowns.shared and len(theta) * len(fit.model.grid) < PROFILED:
            for entry in track(
                np.flatnonzero(reach > NEAR / 5 * unknowns.scale(theta)).tolist(), "Profiling the likelihood"
            ):
                for row, side in enumerate((-1, 1)):
                    end = _profile(fit, self.nominal, entry, side, Z95 * self.widening[entry], self.strict)
                    ends[row, entry] = stated[row, entry] if end is None else end
        return ends

    @cached_property
    def ends(self) -> Floats:
        """The low and the high end for each entry of θ, as two rows. One that the data leave open is its bound."""
        unknowns, theta = self.fit.model.unknowns, self.fit.point.theta
        doubt, sides = Z95 * np.sqrt(self.doubt[1]), np.array([[-1], [1]])
        ends = theta + sides * np.hypot(self.profiles - theta, doubt)
        # On a log scale, doubt leads towards zero only by a factor.
        inwards = theta / np.exp(np.hypot(np.log(self.profiles / theta), np.log1p(doubt / np.abs(theta))))
        return np.asarray(
            np.clip(np.where(unknowns.logarithmic & (sides * theta < 0), inwards, ends), *unknowns.stated)
        )

    def _other_noise(self) -> Floats:
        """A short record cannot say for sure whether the equations are disturbed, so the other answer has its odds."""
        fit, count = self.fit, len(self.fit.model.unknowns)
        with suppress(Diverged):
            if count and (other := self.challenges.rigid or (len(fit.model.grid) <= OPENING and disturbed(fit))):
                added = (
                    (other.point.theta - fit.point.theta) ** 2
                    + np.diag(other.covariance)[:count]
                    - np.diag(self.nominal)
                )
                return np.asarray(expit((priced(fit.solution) - priced(other.solution)) / 2) * np.maximum(added, 0))
        return np.zeros(count)

    @cached_property
    def _widened(self) -> Posterior:
        factor = self.student**2 * self.challenges.spectrum.overall.max()
        return replace(self.posterior, given=factor * self.posterior.given, ends=factor * self.posterior.ends)


def _profile(fit: Fit, covariance: Floats, entry: int, side: int, height: float, strict: bool) -> float | None:
    """Where the root of the deviance's rise reaches `height`, with all else at its best. None if it never does.

    That root is straight in the entry where the likelihood is quadratic, so the secant method follows it.
    """
    unknowns, here, root = fit.model.unknowns, fit, 0.0
    unit, logarithmic = np.eye(len(unknowns))[entry], unknowns.logarithmic[entry]
    first, size = fit.solution.point.theta[entry], unknowns.extent(fit.point.theta)[entry]
    stride, longest = height * np.sqrt(covariance[entry, entry]), RADIUS
    for _ in range(30):
        theta = here.solution.point.theta
        scale, outwards = unknowns.scale(theta)[entry], side * theta[entry] > 0
        if logarithmic and outwards and abs(theta[entry]) < size * NEAR:  # on a plateau, as far as the slope suggests
            stride = scale * min(np.log1p(stride / scale), np.log(size / scale))
        else:
            stride = min(stride, longest * scale)
        room = side * unknowns.room(theta, np.inf)[(side + 1) // 2, entry]
        travelled = abs(np.log(theta[entry] / first)) if logarithmic else np.log1p(abs(theta[entry] - first) / size)
        if room < 1e-6 * scale or (travelled > OPEN and not (logarithmic and outwards and abs(theta[entry]) < size)):
            return None
        stride = min(stride, room)
        # The others follow as the information here suggests, within their own room.
        limits = np.hstack([unknowns.room(theta, RADIUS), np.outer([-RADIUS, RADIUS], np.ones(len(here.levels)))])
        limits[:, entry] = 0
        follow = newton_step(
            here.information + np.diag(np.pad(unknowns.damping(theta), (0, len(here.levels))) * 100),
            here.information[entry] * side * min(stride, RADIUS * scale),
            limits,
        )
        change = follow[: len(theta)] + side * stride * unit
        try:
            noise = here.noise.scaled(here.levels, np.exp(follow[len(theta) :]))
            there = maximise(stepped(here.solution, change, noise), [entry], steps=20)
        except Diverged:
            if (longest := min(stride / scale, longest) / 3) < 1e-3:
                break
            stride = longest * scale
            continue
        rise = there.objective - fit.objective
        if strict and rise < -1:
            raise Improved(maximise(there.solution))
        reached = np.sqrt(max(rise, 0))
        needed = (height - root) / max(reached - root, 1e-6)  # in strides
        if abs(reached - height) < NEAR * height or (reached > height and reached - root < height / 2):
            return float(unknowns.moved(theta, side * stride * needed * unit)[entry])
        if reached > height:
            if stride < NEAR**3 * scale * (reached > 10 * height):
                break
            stride *= max(needed, NEAR)
            longest = min(longest, 2 * stride / scale)
            continue
        stride = stride / scale * min(needed - 1, 4) * unknowns.scale(there.solution.point.theta)[entry]
        here, root = there, reached
    return float(unknowns.moved(here.solution.point.theta, side * stride * unit)[entry])
