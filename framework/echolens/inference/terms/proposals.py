"""From one fitted hypothesis to the others that are worth a fit of their own."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.inference.challenges import Term
from echolens.inference.likelihood import RADIUS, Solution
from echolens.inference.terms.candidates import Library, Quadrature
from echolens.inference.terms.evidence import Trial
from echolens.inference.terms.hypothesis import NAME, Added, Hypothesis, Summand, entries
from echolens.inference.terms.subsets import Quadratic, Subset
from echolens.inference.unknowns import solve

ROUNDING = 1e-13  # of the information: what its sum over a record may have lost
MIX_PRICE = 10.0  # in deviance: a function outside the candidates is as likely beforehand as an unusual one of them
HELD = 1e7  # a price that no gain can pay


class Prospect(NamedTuple):
    promise: float
    """The change in deviance that it should bring."""
    hypothesis: Hypothesis


@dataclass(frozen=True)
class Proposals:
    """Every candidate and every given term, linearised about one trial."""

    hypothesis: Hypothesis
    solution: Solution
    terms: list[tuple[Term, Added]]
    """Those of the hypothesis come first. A saturation that it lacks comes once for each knee."""
    summands: list[Summand]
    products: Floats
    """Of the innovations' slopes along θ, the other `terms` and the `summands`, and last of the innovations."""

    @classmethod
    def of(cls, trial: Trial, library: Library, causal: bool) -> "Proposals":
        """`causal` slopes are unbiased. The others are sharper while the equations still foresee little."""
        hypothesis, model, causal = trial.hypothesis, trial.solution.model, causal and trial.solution.noise.stochastic
        solution = trial.scored if causal else trial.solution
        path = Quadrature.of(model, trial.foreseen if causal else solution.point, causal)
        states = list(model.system.states)
        summands = [*hypothesis.summands, *hypothesis.restorable]
        formulas = [*library.formulas, *(f"{each.sign}{each.formula}" for each in summands)]
        slopes, own = path.innovations(solution, formulas), solution.filtered.innovations
        terms, places = list(hypothesis.added.items()), []
        for row, state in enumerate(states):
            for column, (k, knee) in enumerate(library.variants):
                term = Term(state, library.candidates[k].formula)
                if library.widths[row, k] and term not in hypothesis.added:
                    terms.append((term, Added(library.candidates[k], float(library.widths[row, k]), 0.0, knee)))
                    places.append((row, column))
        places += [(states.index(each.state), column) for column, each in enumerate(summands, len(library.variants))]
        rows, columns = np.reshape(places, (-1, 2)).T
        table = np.concatenate([own[..., :-1], slopes[:, :, rows, columns], own[..., -1:]], axis=2)
        return cls(hypothesis, solution, terms, summands, model.unknowns.products(table, model.grid.run))

    @cached_property
    def present(self) -> Subset:
        return frozenset(range(len(self.hypothesis.added)))

    def best(self, toll: float, held: Collection[str], most: float = np.inf) -> Iterator[Prospect]:
        """Best first, where each term pays `toll` times its price more, and the `held` states' equations stay."""
        quadratic = replace(self.priced(toll, held), most=max(most, len(self.present)))
        # Backward elimination from all the simple terms finds those that tell only together.
        simple = np.unique([added.candidate.price for _, added in self.terms if not added.candidate.knees])[1:3]
        starts = [
            frozenset(np.flatnonzero(quadratic.prices <= price).tolist()) for price in [0, *(simple * (1 + toll))]
        ]
        quadratic.explore([self.present, *starts])
        for subset, deviance in sorted(quadratic.seen.items(), key=lambda pair: pair[1]):
            yield Prospect(deviance - quadratic.seen[self.present], self.proposed(subset))

    def additions(self, toll: float, held: Collection[str]) -> Iterator[Prospect]:
        """Each single term more, best first."""
        changes = self.priced(toll, held).moves(sorted(self.present))[1][-1]
        for k in np.argsort(changes)[: np.isfinite(changes).sum()].tolist():
            yield Prospect(float(changes[k]), self.proposed(self.present | {k}))

    def struck(self, toll: float, held: Collection[str]) -> list[Prospect]:
        """The best hypothesis as each given term is struck out or restored, apart from any unknown that goes."""
        found, now = [], self.priced(toll, held).solved(sorted(self.present))[2]
        for column, summand in enumerate(self.summands, len(self.products) - 1 - len(self.summands)):
            if summand.state not in held:
                products, sign = self.products.copy(), 1 if summand in self.hypothesis.struck else -1
                products[-1] += sign * products[column]  # the innovations gain or lose its column
                products[:, -1] += sign * products[:, column]
                hypothesis = replace(self.hypothesis, struck=self.hypothesis.struck ^ {summand})
                quadratic = (without := replace(self, hypothesis=hypothesis, products=products)).priced(toll, held)
                subset = quadratic.descend(self.present)
                found.append(Prospect(quadratic.seen[subset] - now, without.proposed(subset)))
        return sorted(found, key=lambda proposal: proposal.promise)

    def gains(self) -> dict[Term, float]:
        """The log evidence that each added term brings, with all the others free to take its place."""
        members = sorted(self.present)
        losses = self.quadratic.moves(members)[1][:-1, -1] + self.quadratic.prices[members]
        return dict(zip(self.hypothesis.added, (losses / 2).tolist(), strict=True))

    def stand_ins(self, held: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each equation, with the one state or "" for all, whose terms do worse than a mix of every such candidate.

        That mix is a smooth function with no short formula, and so stands for a truth outside the candidates.
        """
        states, mixed, prices = self.solution.model.system.states, self.quadratic.mixed, self.quadratic.prices
        named = [set(NAME.findall(term.formula)).intersection(states) for term, _ in self.terms]
        for state in (state for state in states if state not in held):
            own = [k for k, (term, _) in enumerate(self.terms) if term.state == state]
            for signal in [*states, ""]:
                family = frozenset(k for k in own if not signal or named[k] <= {signal})
                chosen = family & self.present  # these too get the prior that suits them best
                if len(chosen) > 1 and (
                    mixed(self.present, family) + MIX_PRICE < mixed(self.present, chosen) + prices[list(chosen)].sum()
                ):
                    yield state, signal
                    break

    def priced(self, toll: float, held: Collection[str]) -> Quadratic:
        present, fixed = np.arange(len(self.terms)) < len(self.present), [term.state in held for term, _ in self.terms]
        prices = np.where(fixed, np.where(present, -HELD, np.inf), self.quadratic.prices * (1 + toll))
        return replace(self.quadratic, prices=prices)

    @cached_property
    def quadratic(self) -> Quadratic:
        """With the given unknowns free to follow."""
        columns, (across, response) = [*self._columns, -1], self._following
        rest = self.products[np.ix_(columns, columns)] + across.T @ response
        widths, values, prices = np.array(
            [(a.width, a.coefficient / a.width, a.candidate.price) for _, a in self.terms]
        ).T
        own = 1 + ROUNDING * np.diag(self.products)[self._columns] * widths**2
        information = rest[:-1, :-1] * np.outer(widths, widths) + np.diag(own)
        labels = [f"{term.state} {added.candidate.signal or '+ ' + term.formula}" for term, added in self.terms]
        groups = np.unique_inverse(labels).inverse_indices
        return Quadratic(information, rest[:-1, -1] * widths + values, rest[-1, -1], values, prices, groups)

    def proposed(self, subset: Subset) -> Hypothesis:
        """The hypothesis with these terms, and the numbers that suit them."""
        model, hypothesis = self.solution.model, self.hypothesis
        change = self.quadratic.solved(sorted(subset))[0] * [added.width for _, added in self.terms]
        added = {
            term: each._replace(coefficient=each.coefficient + float(change[k]))
            for k in sorted(subset, key=lambda k: _in_writing(*self.terms[k]))
            for term, each in [self.terms[k]]
        }
        theta, step = self.solution.point.theta, np.zeros(len(model.unknowns))
        step[self._given] = self._following[1] @ np.append(change, 1)
        theta = model.unknowns.moved(theta, np.clip(step, *model.unknowns.room(theta, RADIUS)))
        return replace(
            hypothesis, added=added, values={name: theta[entries(model, name)] for name in hypothesis.unknowns}
        )

    @cached_property
    def _given(self) -> list[int]:
        return [k for name in self.hypothesis.unknowns for k in entries(self.solution.model, name)]

    @cached_property
    def _columns(self) -> list[int]:
        """That of each of `terms` among the `products`."""
        model = self.solution.model
        present = [entries(model, coefficient)[0] for coefficient, _ in self.hypothesis.names.values()]
        return [*present, *range(len(model.unknowns), len(self.products) - 1 - len(self.summands))]

    @cached_property
    def _following(self) -> tuple[Floats, Floats]:
        """The products of the given unknowns with each term and with the innovations, and their response to each."""
        information, gradient = self.solution.with_priors(self.products[:-1, :-1], self.products[:-1, -1])
        across = np.column_stack([information[np.ix_(self._given, self._columns)], gradient[self._given]])
        return across, -solve(information[np.ix_(self._given, self._given)], across)


def _in_writing(term: Term, added: Added) -> tuple[bool, float, Term]:
    """The constant comes first, and then the simplest."""
    return term.formula != "1", added.candidate.price, term
