"""The choice of order, disturbance and timing: from each start, take any change that improves the evidence."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import inf, log

import numpy as np
from scipy.special import chdtri

from echolens import Autoregression
from echolens_plugins.identifiers.evidence.criterion import ROUGHLY, STEPS_AHEAD, SURCHARGE, Constraints, penalty
from echolens_plugins.identifiers.evidence.innovations.form import Form
from echolens_plugins.identifiers.evidence.innovations.grid import EvenGrid
from echolens_plugins.identifiers.evidence.innovations.moves import (
    extensions,
    foretold,
    reductions,
    regrouped,
    swells,
    switches,
    timings,
)
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.innovations.starts import invertible
from echolens_plugins.identifiers.evidence.innovations.training import train
from echolens_plugins.identifiers.evidence.output_error.proposals import MOST_TRIED
from echolens_plugins.identifiers.evidence.output_error.search import CLEAR_PROGRESS

MOST_TRIALS = 60
DOUBT = 0.05  # a model that a test at this level cannot set aside is a rival


@dataclass
class Selection:
    grid: EvenGrid
    constraints: Constraints
    stable: bool
    fits: list[PredictionFit] = field(default_factory=list)
    """All that were trained."""
    tried: set[Hashable] = field(default_factory=set)
    allowed: int = MOST_TRIALS

    def best_from(self, starts: Iterable[Form], promise: float = inf) -> PredictionFit:
        """The search sets out from the best start, and then from any other that is not far behind for its size.

        `promise` is the score that the first start is expected to lead to.
        """
        trained = [self.trained(start) for start in starts]
        first, *others = sorted(trained, key=self.score)
        best = self.descended(first)
        if trained[0] is not first and promise < self.score(best):
            others.remove(trained[0])
            self.allowed += len(self.fits)
            best = min(best, self.descended(trained[0]), key=self.score)
        # Extra poles can stand in for noise on an input, and hide what it is worth until they are pruned.
        noisy = [fit for fit in self.fits if fit.form.weights.input_noise.any() and not best.form.rough]
        for other in noisy[-1:] + others:
            # Slow modes can spell a load, so a small model that has a disturbance deserves its turn.
            saving = best.charge(best.form) - best.charge(other.form)
            spelt = other in others[:1] and saving > 0 and any(pole.value.imag for pole in swells(best))
            if spelt or other.deviance < best.deviance + max(saving / 3, 3 * saving / 2) + SURCHARGE:
                best = min(best, self.descended(other), key=self.score)
        return self.steadied(best)

    def score(self, fit: PredictionFit) -> float:
        """The evidence, with a charge for breaking a constraint that no likelihood outweighs."""
        return fit.score + self.breach(fit.form)

    def breach(self, form: Form) -> float:
        wanted, order = self.constraints.order, int(form.fitted.b.any(axis=1).sum())
        if wanted is None:
            distance = max(order - self.constraints.max_order, 0)
        elif form.dimensions[1]:
            distance = abs(order - wanted)
        else:
            sizes = [
                size for size, states in zip(form.sizes, form.sections, strict=True) if form.signs[states.start] > 0
            ]
            distance = max(wanted - sum(sizes), wanted % 2 and 1 not in sizes)
        return 100.0 * self.grid.count * distance

    def trained(self, form: Form, target: float = inf) -> PredictionFit:
        self.tried.add(_outline(form))
        if self.grid.samples.at_rest:  # a first state would stand in for the step
            form = form.fixing("start")
        fit = train(invertible(self.grid, form), self.stable, target)
        self.tried.add(_outline(fit.form))
        if fit.form.fitted.input_noise.any() and fit.deviance < inf and self.constraints.feedback and echoed(fit):
            fit = PredictionFit(self.grid, fit.form.fixing("input_noise"))
        self.fits.append(fit)
        for j in np.flatnonzero(fit.form.fitted.delay) if fit.deviance < target else ():
            whole = fit.form.fixing("delay", j, np.rint(fit.form.weights.delay[j]))
            if (
                foretold(fit, whole) < 2 * (fit.charge(fit.form) - fit.charge(whole))
                and _outline(whole) not in self.tried
            ):
                return min(fit, self.trained(whole), key=self.score)
        return fit

    def descended(self, fit: PredictionFit) -> PredictionFit:
        while fit.deviance < inf and len(self.fits) < self.allowed:
            if sorted((form := regrouped(fit)).sizes) != sorted(fit.form.sizes):
                fit = min(PredictionFit(self.grid, form), fit, key=lambda each: round(each.score))
            trials: Iterator[PredictionFit] = (
                self.trained(form, self.target(fit, form)) for form in self.neighbours(fit)
            )
            trials = islice(trials, self.allowed - len(self.fits))
            better = next((trial for trial in trials if self.score(trial) < self.score(fit) - ROUGHLY), None)
            if better is None:
                break
            fit = better
        return fit

    def target(self, fit: PredictionFit, form: Form) -> float:
        """The deviance that `form` must reach to beat `fit`, or to rival it."""
        extra = int(form.free.sum() - fit.form.free.sum())
        to_beat = self.score(fit) - fit.charge(form) - self.breach(form)
        if form.hold != fit.form.hold and len(form.signs) == len(fit.form.signs):  # which the samples hardly show
            return float(max(to_beat, fit.deviance) + chdtri(1, DOUBT))
        return float(max(to_beat + chdtri(1, DOUBT), fit.deviance - needed(extra) if extra > 0 else -inf))

    def neighbours(self, fit: PredictionFit) -> Iterator[Form]:
        """Those that are worth training, likeliest first."""
        tested = []
        for form in switches(fit, self.constraints):
            deviance = fit.deviance + foretold(fit, form)
            margin = self.target(fit, form) - deviance
            # Wald's test overstates what a removal costs, where the weights have far to move.
            if margin > -max(deviance - fit.deviance, 0) * 3 / 4:
                tested.append((deviance + fit.charge(form) + self.breach(form) - self.score(fit), form))
        tested.sort(key=lambda entry: entry[0])
        for forms in (
            reductions(fit, self.constraints),
            (form for change, form in tested if change < 0),
            timings(fit, self.constraints),
            extensions(fit, self.constraints),
            (form for change, form in tested if change >= 0),
        ):
            for form in forms:
                allowed = (
                    self.breach(form) <= self.breach(fit.form) and len(form.signs) <= 2 * self.constraints.max_order
                )
                if allowed and _outline(form) not in self.tried:
                    yield form

    def steadied(self, fit: PredictionFit) -> PredictionFit:
        """A stable model, unless growth is clear: by twice a state's charge, and by much if the model is inexact."""
        if self.stable or all(pole.value.real < 0 for pole in fit.form.poles):
            return fit
        if self.constraints.stable is False:
            return fit
        bounded = Selection(self.grid, self.constraints, True)
        stable = bounded.trained(fit.form)
        stable = bounded.descended(stable) if len(self.fits) > 1 else stable
        steady = [other for other in self.fits if all(pole.value.real < 0 for pole in other.form.poles)]
        stable = min([stable, *steady], key=self.score)
        inexact = fit.form.fitted.k.any() and not self.constraints.feedback
        clear = 2 * penalty(1, 1, self.grid.count) - inexact * self.grid.count * log(CLEAR_PROGRESS)
        if self.score(stable) > self.score(fit) + clear:
            return fit
        self.stable, self.fits = True, steady + bounded.fits
        return stable

    def rivals(self, best: PredictionFit) -> list[PredictionFit]:
        """Larger models that Akaike's criterion prefers, and others whose evidence is nearly as good."""
        found = {_outline(fit.form): fit for fit in self.fits if fit.deviance < self.target(best, fit.form)}
        found.pop(_outline(best.form), None)
        # Any model can take a faint pole that is slower than the record, and so have any gain.
        settled = (fit for fit in found.values() if _settles(fit) or not _settles(best))
        rivals = sorted(settled, key=self.score)[: 2 * MOST_TRIED]
        unknown = [j for j, given in enumerate(self.constraints.delays) if given is None and best.form.fitted.b.any()]
        # A delay that is a whole number of samples is only as certain as one that is left free.
        if not best.form.fitted.delay[unknown].all():
            rivals.append(train(PredictionFit(self.grid, best.form.freeing("delay", unknown)), self.stable))
        # A response that has not settled by the end of the record owes its gain to the absence of any drift.
        if not _settles(best) and not best.form.fitted.drift.any():
            rivals.append(train(PredictionFit(self.grid, best.form.freeing("drift")), self.stable))
        # The fit itself takes slow noise out of the residual. A gain K that mimics this narrows every interval.
        if best.form.fitted.b.any() and _cancels_slow_noise(best):
            plain = train(PredictionFit(self.grid, best.form.fixing("k")), self.stable)
            rivals += [plain] if plain.score < best.score + best.charge(best.form) else []
        # The deviance has a kink there, so a delay on either side of it may fit as well.
        limit = best.deviance + chdtri(1, DOUBT)
        alike = [fit for fit in self.fits if fit.form.sizes == best.form.sizes and fit.deviance < limit]
        sides = {np.floor(fit.form.weights.delay).tobytes(): fit for fit in alike if fit.form.fitted.delay.any()}
        return [
            *rivals,
            *sides.values(),
            *(fit for j in unknown for way in (-1, 1) for fit in self.shifted(best, j, way)),
        ]

    def shifted(self, best: PredictionFit, source: int, direction: int) -> list[PredictionFit]:
        """The fit at the furthest delay that the profile likelihood allows, for a zero or a lag can make up for it."""
        fit, limit = best, best.deviance + float(chdtri(1, DOUBT))
        found: list[PredictionFit] = []
        for stride in 1.5 ** np.arange(STEPS_AHEAD):
            delay = np.clip(fit.form.weights.delay[source] + direction * stride, 0, self.grid.samples.span / 2)
            if delay == fit.form.weights.delay[source] or fit.deviance > limit + SURCHARGE:
                break
            fit = train(PredictionFit(self.grid, fit.form.fixing("delay", source, delay)), self.stable, limit)
            found = [fit] if fit.deviance < limit + SURCHARGE else found
        return found


def needed(weights: int) -> float:
    """The fall in deviance that makes a rival of a larger model: Akaike's charge, and no less than a test of one."""
    return max(2.0 * weights, float(chdtri(1, DOUBT)))


def _settles(fit: PredictionFit) -> bool:
    """Whether the plant's step response comes within 5% of its end in the length of the record."""
    return not any(pole.driven and abs(pole.value) * fit.grid.samples.span < 3 for pole in fit.form.poles)


def _cancels_slow_noise(fit: PredictionFit) -> bool:
    """Whether the disturbance's gain at zero frequency, det(I − F) / det(I − Φ), is below one."""
    closed, opened = (abs(np.linalg.det(np.eye(len(f)) - f)) for f in (fit.predictor.f, fit.sampled[0]))
    return bool(closed < opened)


def _outline(form: Form) -> Hashable:
    """What makes a form worth training, though a similar one has been."""
    poles = sorted((round(2 * log(abs(pole.value) or 1)), pole.states, *pole[5:]) for pole in form.poles)
    flags = (part.any(axis=0).tobytes() for part in (form.fitted.d, form.fitted.drift, form.fitted.input_noise[None]))
    delays = np.where(form.fitted.delay, np.floor(form.weights.delay) + 1 / 2, form.weights.delay)
    return tuple(poles), form.hold, int(form.fitted.start.sum()), delays.tobytes(), *flags


def echoed(fit: PredictionFit) -> bool:
    """Whether the inputs answer the innovations. Noise on an input does not explain that, and feedback does."""
    errors, count = fit.filtered[1] * fit.grid.groups[0][1], len(fit.grid.samples)
    for u in fit.grid.samples.inputs.values:
        news = Autoregression.fit(u).innovations
        products = np.array([errors[:, : count - lag] @ news[lag:] for lag in range(MOST_TRIED)])
        if (products**2 / (errors.var(axis=1) * (news @ news))).sum() > STEPS_AHEAD + products.size * log(count) / 2:
            return True
    return False
