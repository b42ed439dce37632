"""The charts of a `Discovery`, which imports this module and so is typed here as `Any`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from echolens.charts import BLUE, Axis, Chart, Listing, Panel, intervals, marks

MOST_TERMS = 30
OF_THE_FIT = ("States", "Zoom", "Phase portrait", "Residuals")


def panels(found: Any) -> Iterator[Panel]:
    rows = [(f"d{state}/dt", text) for state, text in found.equations.items()]
    yield Panel("Equations", "The set of terms with the most evidence.", [Listing("", rows)], wide=True)
    if terms := [term for term in found.terms if term.log_evidence is not None][:MOST_TERMS]:
        caption = "The log evidence that each term gains. Above 5, the odds are over 150 to 1 that it does something."
        yield Panel("Terms", caption, [_evidence(terms[::-1])], wide=True)
    if rivals := [(rival.difference, f"{rival.odds:.2f}") for rival in found.rivals]:
        caption = "Other sets of terms that the record cannot rule out, with their odds against the best."
        yield Panel("Rivals", caption, [Listing("", rivals, ("set", "odds"))], wide=True)
    yield from (panel for panel in found.fit.charts() if panel.title in OF_THE_FIT)


def _evidence(terms: list[Any]) -> Chart:
    gains, rows = np.maximum([term.log_evidence for term in terms], 1), np.arange(len(terms))
    names = [f"{term.term} in d{term.state}/dt" for term in terms]
    series = [intervals("", BLUE, rows, np.ones(len(rows)), gains), marks("", BLUE, gains, rows)]
    return Chart("evidence", Axis("gain in log evidence", log=True), Axis(names=names), series)
