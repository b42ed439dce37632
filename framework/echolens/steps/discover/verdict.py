"""Whether the record picks one set of terms from among the candidates and, if not, why and what to try."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from echolens.errors import listed
from echolens.inference.challenges import Term
from echolens.inference.estimation import AS_GOOD
from echolens.inference.optimisation import EARNED
from echolens.inference.terms.evidence import Trial
from echolens.inference.terms.hypothesis import Hypothesis, Summand
from echolens.inference.terms.search import TermSearch
from echolens.steps.discover import writing
from echolens.steps.discover.result import RivalTerms
from echolens.steps.reconstruct.verdict import Finding

MOST_RIVALS = 10


def rivals(search: TermSearch) -> list[RivalTerms]:
    """Likeliest first. A term more that does nothing, given or added, makes no other explanation."""
    best, found = search.best, dict[frozenset[Term], RivalTerms]()
    for trial in sorted(filter(None, search.trials.values()), key=search.deviance):
        terms, behind = frozenset(trial.hypothesis.added), search.deviance(trial) - search.deviance(best)
        loss, more = trial.misfit - best.misfit, len(trial.solution.point.theta) - len(best.solution.point.theta)
        idle = terms == set(best.hypothesis.added) or (terms > set(best.hypothesis.added) and loss > -EARNED)
        # Between sets of one size that fit alike with other hidden states, only the prior speaks, and it is less sure.
        apart = np.sqrt(np.mean((trial.solution.point.states - best.solution.point.states) ** 2, axis=0))
        alike = abs(loss) < 1 and not more and bool((apart > best.solution.noise.scales.states / 2).any())
        if behind < AS_GOOD * (1 + alike) and not (idle or _remixed(trial, search)):
            found.setdefault(terms, _rival(trial, best, behind))
    return list(found.values())[:MOST_RIVALS]


def findings(
    best: Trial, rivals: Sequence[RivalTerms], faint: Sequence[tuple[str, str]], stand_ins: Iterable[tuple[str, str]]
) -> Iterator[Finding]:
    if not best.exact:
        yield _incomplete(best)
    elif places := [f"d{state}/dt" + f" that depend on {signal}" * bool(signal) for state, signal in stand_ins]:
        cause = f"The terms of {listed(places)} do no better than a smooth function with no short formula."
        fix = "They may stand in for others. Offer your own with `terms`, or add a run that starts elsewhere."
        yield Finding("not_identifiable", f"{cause} {fix}")
    if faint:
        terms = listed(f"{term} in d{state}/dt" for state, term in faint)
        yield Finding("ok", f"The record also shows faint terms, which were left out: {terms}.")
    if rivals:
        others = f", or {len(rivals) - 1} more" * (len(rivals) > 1)
        cause = f"The record cannot rule out the equations {rivals[0].difference}{others}."
        fix = "Record for longer or with less noise, or add a run that starts elsewhere."
        yield Finding("not_identifiable" if best.exact else "poor_fit", f"{cause} {fix}")


def _remixed(trial: Trial, search: TermSearch) -> bool:
    """Whether its hidden state is another mix of the same states, which makes it the same explanation."""
    other = trial.hypothesis.added
    mixing = [
        (term, added.coefficient) for term, added in search.best.hypothesis.added.items() if term.state in search.held
    ]
    return any(term not in other or abs(other[term].coefficient / amount - 1) > 0.05 for term, amount in mixing)


def _incomplete(best: Trial) -> Finding:
    model, noise = best.solution.model, best.solution.noise
    fix = "The terms that were found may stand in for others. Offer your own with `terms`, or add a state or an input."
    if not (disturbed := noise.entries("process")):
        return Finding("poor_fit", f"No set of the candidates leaves only noise in {listed(model.grid.sensors)}. {fix}")
    state = max(disturbed, key=lambda k: noise.process[k] / noise.scales.states[k] ** 2)
    name, level = model.system.states[state], np.sqrt(noise.process[state])
    share = level * np.sqrt(model.grid.correlation_lag * model.grid.usual_dt) / noise.scales.states[state]
    return Finding(
        "poor_fit",
        f"No set of the candidates explains all of d{name}/dt: over a correlation time, the rest moves {name} by "
        f"{100 * share:.2g}% of its size. {fix} "
        f"If that rest is random, say so with `model_error: {{{name}: {level:.3g}}}`.",
    )


def _rival(trial: Trial, best: Trial, behind: float) -> RivalTerms:
    own, usual = trial.hypothesis, best.hypothesis
    gained = [_named(own, term) for term in own.added if term not in usual.added]
    lost = [_named(usual, term) for term in usual.added if term not in own.added]
    gained += [_named(own, each) for each in sorted(usual.struck - own.struck)]
    lost += [_named(own, each) for each in sorted(own.struck - usual.struck)]
    words = [f"{word} {listed(terms)}" for word, terms in (("with", gained), ("without", lost)) if terms]
    terms = [{"state": term.state, "term": own.spelled(term)} for term in own.added]
    return RivalTerms(writing.equations(own, own.numbers), terms, " and ".join(words), float(np.exp(-behind / 2)))


def _named(hypothesis: Hypothesis, term: Term | Summand) -> str:
    return f"{hypothesis.spelled(term) if isinstance(term, Term) else term.formula} in d{term.state}/dt"
