"""The terms that a poor fit most likely lacks, by a short search on part of the record."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echolens.dynamics.transcription import as_equations
from echolens.errors import InputError
from echolens.inference.model import Model
from echolens.inference.terms import candidates, openings
from echolens.inference.terms.proposals import Proposals
from echolens.inference.terms.search import TermSearch
from echolens.inference.unknowns import Diverged

EXCERPT, STRETCHES = 2000, 4  # nodes, and the stretches across a longer record from which they come
MOST_CANDIDATES = 700  # five states
MOST_TRIALS = 8  # from each opening
CLEAR = 25.0  # in deviance: a gain that the best of hundreds of idle terms does not reach


class Omission(NamedTuple):
    terms: list[tuple[str, str]]
    """Each state with a formula, coefficient included. The strongest is first."""
    complete: bool
    """Whether only noise is then left."""


def omission(model: Model, seed: int) -> Omission | None:
    """None where no search can be afforded: for many states, stiff equations, tables, and code that is no formula."""
    grid, size = model.grid, len(model.system.states)
    if (
        model.scheme.method == "radau"
        or model.system.options.tables
        or candidates.count(size, len(model.driving), candidates.DEGREE) > MOST_CANDIDATES
    ):
        return None
    if len(grid) > EXCERPT:
        grid = grid.cut(np.arange(len(grid)) % (len(grid) // STRETCHES + 1) < EXCERPT // STRETCHES)
    with suppress(InputError, Diverged):
        given = as_equations(model.system, model.system.inputs)
        plain = replace(Model.of(given, grid, model.scheme.method), scheme=model.scheme)
        search = TermSearch.best_of(openings.from_equations(given, plain, seed), most_trials=MOST_TRIALS)
        best = search.best.hypothesis
        if not best.added or search.best.deviance > search.opening.deviance - CLEAR:
            return Omission([], complete=False)
        gains = Proposals.of(search.best, search.library, causal=True).gains()
        strongest = sorted(gains, key=gains.__getitem__, reverse=True)
        return Omission([(term.state, best.with_numbers(term)) for term in strongest], search.best.exact)
    return None
