"""The search over sets of terms: linearise, propose the best sets, fit them, and move to one with more evidence.

A precise record of a real device supports one small term after another, without end. So each term first pays a toll,
a share of the evidence that all of them bring, and is let off only if the equations then leave nothing but noise.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, islice, takewhile

import numpy as np

from echolens.inference.challenges import Term
from echolens.inference.continuation import screened
from echolens.inference.misfit import Spectrum
from echolens.inference.noise import Noise
from echolens.inference.selection import choose
from echolens.inference.terms.candidates import DEGREE, Library, Quadrature
from echolens.inference.terms.evidence import Trial, fit, loosened, power, resolved
from echolens.inference.terms.hypothesis import Hypothesis, Key, definitions
from echolens.inference.terms.proposals import Proposals, Prospect
from echolens.inference.unknowns import Diverged
from echolens.progress import track

MAJOR, MINOR = 0.1, 0.03  # of the evidence that the added terms bring to an equation, on average: the toll
USUAL_PRICE = 7.0  # in deviance: that of a quadratic term among three states
MAJORS_TO_A_MINOR = 3
DISTURBED = 10.0  # an innovation's variance over its sensor's: with more, the equations are far from exact
RESCALED = 0.3  # in deviance for each sample: what a sensor's level of noise may take up once it is fitted again
DOUBT = 10.0  # in deviance: a set that is promised to lose less than this may be a rival, or even gain
REFUND = 20.0  # in deviance: about the most that the evidence gains by doing without an unknown
MOST_ROUNDS, MOST_FITS, MOST_FAINT = 20, 5, 8


@dataclass
class TermSearch:
    library: Library
    opening: Trial
    """The fit of the given equations."""
    held: Collection[str]
    """The states whose equations stay as they are."""
    best: Trial
    trials: dict[Key, Trial | None] = field(default_factory=dict)
    """Each hypothesis that has been fitted under the present noise model, or None if it could not be."""
    rigid: set[Key] = field(default_factory=set)
    """Those that have been tried without process noise."""
    toll: float = 0.0
    """What each term pays besides its price, as a multiple of that price."""
    most_terms: float = np.inf
    most_trials: float = np.inf

    @classmethod
    def best_of(
        cls, openings: Iterable[Trial], degree: int = DEGREE, own: Sequence[str] = (), most_trials: float = np.inf
    ) -> "TermSearch":
        """From one opening after another, until a search leaves only noise. Raises `Diverged` if none can start."""
        searches: list[TermSearch] = []
        for opening in openings:
            with suppress(Diverged):
                searches.append(cls.of(opening, degree, own, most_trials))
                if searches[-1].best.exact:
                    break
        if not searches:
            raise Diverged
        toll = max(search.toll for search in searches)
        return min(searches, key=lambda each: replace(each, toll=toll).deviance(each.best))

    @classmethod
    def of(cls, opening: Trial, degree: int, own: Sequence[str], most_trials: float) -> "TermSearch":
        """One that has found the major terms."""
        model, point = opening.solution.model, opening.solution.point
        held = list(compress(model.system.states, definitions(model)))
        library = Library.of(path := Quadrature.of(model, point), degree, own)
        # More of a given term mends a wrong constant, but it can also rescale a hidden state, so it comes last.
        given = [(each.state, each.formula) for each in opening.hypothesis.summands if model.hidden.any()]
        self = cls(library.without(path, given), opening, held, opening, most_trials=most_trials)
        self.climb(MAJOR)
        self.library = library
        return self

    def refine(self) -> list[Term]:
        """Choose the noise model and let in the other terms. Returns the faint ones that had to go again."""
        if self._choose_noise() and not self.best.exact:
            self.climb(MAJOR)
        coarse = replace(self, trials=dict(self.trials), rigid=set(self.rigid))
        majors = len(self.best.hypothesis.added)
        self.most_terms = majors + max(MOST_FAINT, 3 * len(self.library.widths))
        self.climb(0.0)
        if self._choose_noise():
            self.climb(0.0)
        finest = self.best
        # A random force leaves white innovations, and no long tail of terms.
        forced = Spectrum.of(finest.solution).white and len(finest.hypothesis.added) < majors + MOST_FAINT / 2
        if not (finest.exact or forced):
            self._coarsen(coarse)
        left_out = finest.hypothesis.added.keys() - self.best.hypothesis.added.keys()
        return [] if self.best.exact else sorted(left_out)

    def deviance(self, trial: Trial) -> float:
        """With the toll."""
        allowed = len(trial.hypothesis.added) <= self.most_terms
        return trial.deviance + self.toll * trial.hypothesis.complexity if allowed else np.inf

    def climb(self, share: float) -> None:
        """For as long as any proposal gains, where a usual term's toll is this `share` of the gain so far."""
        for _ in track(range(MOST_ROUNDS), "Weighing sets of terms"):
            self.trials[self.best.hypothesis.key] = self.best
            least = min(trial.deviance for trial in self.trials.values() if trial)
            self.toll = share * self._unit(self.opening.deviance - least)
            if not (any(map(self._improved, self._proposals(share))) or self._made_exact()):
                return

    def _unit(self, gain: float) -> float:
        """The toll at which a usual term pays one equation's part of this gain."""
        return max(gain, 0) / USUAL_PRICE / max(len(self.library.widths) - len(self.held), 1)

    def _proposals(self, share: float) -> Iterator[Iterable[Prospect]]:
        """From one point of view after another. The given terms are questioned last."""
        solution, present = self.best.solution, self.best.hypothesis.added.keys()
        for causal in [False] * (solution.noise.stochastic and not solution.model.hidden.any()) + [True]:
            proposals = Proposals.of(self.best, self.library, causal)
            if share and not present:
                self.toll = share * self._unit(-next(proposals.best(0.0, self.held)).promise)
            yield takewhile(lambda each: each.promise < DOUBT, proposals.best(self.toll, self.held, self.most_terms))
        if solution.noise.stochastic:  # far from the truth, a short step is the surest
            additions = islice(proposals.additions(self.toll / 3, self.held), MOST_FITS)
            yield takewhile(lambda each: each.promise < 0, additions)
        # Other terms may take a given one's place only by fitting better.
        struck = proposals.struck(self.toll, self.held)
        yield (each for each in struck if each.promise < REFUND * (each.hypothesis.added.keys() <= present))

    def _improved(self, proposals: Iterable[Prospect]) -> bool:
        """Whether one of the first few that are new has more evidence than the best so far, and so replaces it."""
        noise, model = self.best.solution.noise, self.best.solution.model
        for promise, hypothesis in self._untried(proposals, self.trials):
            # If a promising set is out of reach of exact equations, looser ones lead to it.
            if not self._try(hypothesis, noise, self._hope(hypothesis)) and promise < 0 and not noise.stochastic:
                self._try(hypothesis, loosened(noise, model), self._hope(hypothesis))
            if self._took_best():
                return True
        return self._took_best()

    def _made_exact(self) -> bool:
        """Whether some set does better with no process noise at all.

        That noise hides whatever acts slowly, and keeps coefficients from the values at which it is not needed.
        """
        solution, noise = self.best.solution, self.best.solution.noise
        levels = [level for level in noise.free if level.source == "process"]
        if not levels or np.median(solution.kalman.precision**-2 / solution.errors.variances) > DISTURBED:
            return False
        with suppress(Diverged):
            rigid = Trial(self.best.hypothesis, replace(solution, noise=noise.removing(*levels)))
            bar = self.best.deviance - rigid.deviance + rigid.promise + RESCALED * solution.model.freedom
            proposals = Proposals.of(rigid, self.library, causal=False).best(self.toll, self.held, self.most_terms)
            for _, hypothesis in self._untried(takewhile(lambda each: each.promise < bar, proposals), self.rigid):
                self.rigid.add(hypothesis.key)
                self._try(hypothesis, rigid.solution.noise, self._hope(hypothesis))
                if self._took_best():
                    return True
        return False

    def _untried(self, proposals: Iterable[Prospect], tried: Collection[Key]) -> Iterator[Prospect]:
        affordable = takewhile(lambda _: len(self.trials) + len(self.rigid) <= self.most_trials, proposals)
        new = (each for each in affordable if each.hypothesis.key not in tried)
        return islice((each for each in new if len(each.hypothesis.added) <= self.most_terms), MOST_FITS)

    def _hope(self, hypothesis: Hypothesis) -> float:
        """The deviance with which it would equal the best."""
        return self.deviance(self.best) - self.toll * hypothesis.complexity

    def _try(self, hypothesis: Hypothesis, noise: Noise, hope: float = np.inf) -> Trial | None:
        """Fit it, from the best trajectory so far. Of two fits of one set, the better is kept."""
        model, point = hypothesis.model(self.best.solution.model, self.best.solution.point.states)
        earlier = self.trials.setdefault(hypothesis.key, None)
        with suppress(Diverged):
            trial = fit(hypothesis, model, noise, point, hope)
            self.trials[hypothesis.key] = earlier if earlier and earlier.deviance < trial.deviance else trial
        return self.trials[hypothesis.key]

    def _took_best(self) -> bool:
        before, self.best = self.best, min([self.best, *filter(None, self.trials.values())], key=self.deviance)
        if before.solution.noise.stochastic and not self.best.solution.noise.stochastic:
            # A set that needed process noise from afar may do without it from here.
            self.trials = {
                key: each for key, each in self.trials.items() if each and not each.solution.noise.stochastic
            }
        return self.best is not before

    def _coarsen(self, coarse: "TermSearch") -> None:
        """To as many terms as the `coarse` search had and a few minor ones, from there and by dropping the weakest."""
        majors = len(coarse.best.hypothesis.added)
        coarse.most_terms = majors + majors // MAJORS_TO_A_MINOR
        coarse.climb(MINOR)
        self._try(coarse.best.hypothesis, loosened(self.best.solution.noise, self.best.solution.model))
        gain = self._unit(self.opening.deviance - self.best.deviance)
        while len(self.best.hypothesis.added) > majors:
            proposals, near = Proposals.of(self.best, self.library, causal=True), self.best.solution
            weakest = int(np.argmin(list(proposals.gains().values())))
            fewer = proposals.proposed(proposals.present - {weakest})
            if not (trial := self._try(fewer, loosened(near.noise, near.model))):
                break
            self.best = trial
        self.most_terms, self.toll = coarse.most_terms, MINOR * gain
        self._took_best()
        self.climb(MINOR)

    def _choose_noise(self) -> bool:
        """Whether it gains to drop outliers, or to allow for noise that grows, is slow, or is on an input."""
        solution, before = self.best.solution, self.best.solution.noise
        with suppress(Diverged):
            noise = replace(screened(solution, before), power=power(solution))
            noise = resolved(choose(replace(solution, noise=noise)).noise, solution.model)
            screening = (noise.outliers != before.outliers).any()
            if screening or noise.free != before.free or noise.growth.any() or noise.inputs.any():
                found = fit(self.best.hypothesis, solution.model, noise, solution.point)
                if screening or found.deviance < self.best.deviance - 1:
                    self.best, self.trials = found, {found.hypothesis.key: found}
                    return True
        return False
