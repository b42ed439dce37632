"""Drawing the truth into charts that were made without it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from echolens.arrays import Floats
from echolens.charts import BLACK, Chart, Panel, line
from echolens.turns import whole_turns

Truth: TypeAlias = Sequence[tuple[Floats, Mapping[str, Floats]]]
"""The times and the true signals of each run."""


def with_truth(panels: Iterable[Panel], truth: Truth) -> list[Panel]:
    return [
        replace(panel, charts=[_overlaid(c, truth) if isinstance(c, Chart) else c for c in panel.charts])
        for panel in panels
    ]


def _overlaid(chart: Chart, truth: Truth) -> Chart:
    """The truth goes under the last series, which is the estimate. Whole turns of an angle are removed."""
    if chart.signal is None or chart.run >= len(truth) or chart.signal not in truth[chart.run][1]:
        return chart
    (t, signals), (*others, estimate) = truth[chart.run], chart.series
    rows = slice(np.searchsorted(t, estimate.x[0]), np.searchsorted(t, estimate.x[-1], "right"))
    t, true = t[rows], signals[chart.signal][rows]
    if not len(t):
        return chart
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(true - np.interp(t, estimate.x, estimate.y), posinf=0, neginf=0)
    turns = whole_turns(np.median(gaps))
    true = true - turns if np.median(np.abs(gaps - turns)) < np.pi / 10 else true
    return replace(chart, series=[*others, line("truth", BLACK, t, true, dashed=True, log=chart.x.log), estimate])
