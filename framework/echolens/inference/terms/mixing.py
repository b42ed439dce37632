"""The simplest of the forms that a hidden state allows.

Where x' = h, the state h − a φ describes the record as well as h does, for any a and any other state φ. The equation
for x gains the term a φ, the other coefficients change with a, and some a makes one of them vanish. The record cannot
choose among these forms, so the prior does.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.inference.terms.evidence import Trial, fit
from echolens.inference.terms.hypothesis import Hypothesis
from echolens.inference.terms.proposals import HELD, Proposals
from echolens.inference.terms.search import MOST_FITS, REFUND, USUAL_PRICE, TermSearch
from echolens.inference.unknowns import Diverged


def unmix(search: TermSearch) -> None:
    """Move the search to simpler forms of its best hypothesis, for as long as there are any."""
    while search.held and (simpler := next(_simpler(search), None)):
        search.best, search.trials = simpler, {simpler.hypothesis.key: simpler}
        if simpler.exact:
            search.climb(0.0)


def _simpler(search: TermSearch) -> Iterator[Trial]:
    best, allowed = search.best, REFUND + search.toll * USUAL_PRICE / 10
    forms = {form.key: form for form in _forms(search) if form.price < best.hypothesis.price - 1e-9}
    for form in sorted(forms.values(), key=lambda form: form.price)[:MOST_FITS]:
        model, point = form.model(best.solution.model, _mixed(best, form))
        with suppress(Diverged):
            trial = fit(form, model, best.solution.noise, point, best.deviance + allowed)
            if trial.misfit < best.misfit + allowed:
                yield trial


def _forms(search: TermSearch) -> Iterator[Hypothesis]:
    """Each exchange of a term for a linear one in a definition, where the linearisation sees next to no loss."""
    proposals, given = Proposals.of(search.best, search.library, causal=False), search.best.hypothesis.given
    fixed, members = proposals.priced(0.0, search.held), sorted(proposals.present)
    for k, (term, _) in enumerate(proposals.terms):
        linear = term.formula in ["1", *given.states] and term.formula != given.derivatives[term.state].text
        if term.state in search.held and linear and k not in members:
            quadratic = replace(fixed, prices=np.where(np.arange(len(fixed.prices)) == k, -HELD, fixed.prices))
            losses = quadratic.moves([*members, k])[1][: len(members), -1] + quadratic.prices[members]
            for leaving in np.flatnonzero(
                (losses < 2 * REFUND + search.toll * USUAL_PRICE) & (quadratic.prices[members] > 0)
            ).tolist():
                subset = proposals.present - {leaving} | {k}
                yield proposals.proposed(quadratic.descend(subset, leaving) if search.best.exact else subset)


def _mixed(best: Trial, form: Hypothesis) -> np.ndarray:
    """The trajectory with h − a φ in the place of h."""
    given, states = form.given, best.solution.point.states.copy()
    for term in form.added.keys() - best.hypothesis.added.keys():
        if (hidden := given.derivatives[term.state].text) in given.states and term.formula in ["1", *given.states]:
            shape = 1.0 if term.formula == "1" else states[:, given.states.index(term.formula)]
            states[:, given.states.index(hidden)] -= form.added[term].coefficient * shape
    return states
