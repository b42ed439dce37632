"""Warnings about what a run asked of a system's tables and events."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from echolens.errors import MOST_NAMES_LISTED
from echolens.formulas.events import Event
from echolens.formulas.expressions import written
from echolens.formulas.syntax import Node
from echolens.formulas.vocabulary import Vocabulary

TABLE_SLACK = 1e-6  # of a table's range: rounding at its end is not leaving it


def beyond_tables(trees: Sequence[Node], vocabulary: Vocabulary, scope: Mapping[str, Any]) -> Iterator[str]:
    """For each table in `trees` whose argument leaves its range."""
    for node in vocabulary.walk(*trees):
        if node.kind == "table":
            x, (low, high) = vocabulary.value(node.operands[0], scope), node.value.knots[0, [0, -1]]
            excess = np.nan_to_num(np.maximum(low - x, x - high))
            if excess.max() > TABLE_SLACK * (high - low):
                yield (
                    f"{written(node.operands[0])} reaches {x.flat[excess.argmax()]:.4g}, outside the table "
                    f"{node.value.name}, which covers {low:g} to {high:g}. Its end value was used there. "
                    "Extend the table."
                )


def idle_events(
    events: Sequence[Event], vocabulary: Vocabulary, scope: Mapping[str, Any], start: float, end: float
) -> Iterator[str]:
    """For each event with a time outside the record."""
    for event in events:
        times = [float(vocabulary.value(time.tree, scope)) for time in event.times]
        if idle := [time for time in times if not start <= time <= end]:
            listed = ", ".join(f"{time:g}" for time in idle[:MOST_NAMES_LISTED])
            fix = ", or set `start_time` to the first" if min(idle) < start else ""
            yield (
                f"The event at t = {listed}{', …' * (len(idle) > MOST_NAMES_LISTED)} is outside the record, which runs "
                f"from {start:g} to {end:g}, and has no effect on it. Check the time and its unit{fix}."
            )
