"""A sweep's figures against the keys that were swept."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from echolens.report.charts import PALETTE, Axis, Chart, Panel, line, marks

if TYPE_CHECKING:
    from pandas import DataFrame

# What a sweep is usually run to compare, most telling first.
FIGURES = (
    r"validation\..*rmse\..*|forecast\.valid_time",
    r"(reconstruct|denoise)\.(observer\.)?rmse\..*",
    r"reconstruct\.parameters\..*\.value|identify\.order|identify\.modes\W+0\W.*\.value|denoise\.width\..*",
    r"reconstruct\.noise\..*",
)
MOST_FIGURES = 8
MOST_POINTS = 200  # on a curve; with more, the line shows them
DECADE = 10  # values that span more than this ratio are drawn logarithmically


def figures(sweep: "DataFrame", swept: Sequence[str]) -> list[str]:
    """The columns worth showing."""
    numeric = [name for name in sweep.select_dtypes("number").dropna(axis=1, how="all") if name not in swept]
    ranked = [str(name) for pattern in FIGURES for name in numeric if re.fullmatch(pattern, str(name))]
    return ranked[:MOST_FIGURES]


def sweep_panel(sweep: "DataFrame", swept: Sequence[str]) -> Panel:
    """Each figure against the key with the most values, with a curve for each combination of the others."""
    keys = [key for key in swept if key != "seed"] or list(swept)
    settings = {key: np.array([setting(value) for value in sweep[key]]) for key in keys}
    numeric = [key for key in keys if sweep[key].dtype.kind in "iuf" and sweep[key].notna().all()]
    across = max(numeric or keys, key=lambda key: len(set(settings[key])))
    if numeric:
        x = sweep[across].to_numpy(float)
        axis = Axis(across, log=bool(0 < DECADE * x.min() < x.max()))
    else:
        places = {name: place for place, name in enumerate(dict.fromkeys(settings[across].tolist()))}
        x, axis = np.array([places[name] for name in settings[across]], float), Axis(across, names=list(places))
    others = [key for key in keys if key != across]
    curves = np.array([", ".join(settings[key][row] for key in others) for row in range(len(sweep))])
    labels = list(dict.fromkeys(curves.tolist()))
    charts = []
    for figure in figures(sweep, swept):
        series = []
        for label, colour in zip(labels, PALETTE, strict=False):
            medians = sweep[figure][curves == label].groupby(x[curves == label]).median()
            at, y = medians.index.to_numpy(float), medians.to_numpy(float)
            series += [line("", colour, at, y)] if numeric else []
            series.append(marks(label, colour, *(v[:: 1 + len(at) // MOST_POINTS] for v in (at, y))))
        log = bool(0 < DECADE * sweep[figure].min() < sweep[figure].max())
        charts.append(Chart(figure, axis, Axis(log=log), series))
    caption = [
        *([f"A colour for each {' and '.join(others)}."] if others else []),
        *([f"These are the first {len(PALETTE)} of {len(labels)}."] if len(labels) > len(PALETTE) else []),
        *(["Each point is the median over seeds."] if len(keys) < len(swept) else []),
    ]
    return Panel("Figures", " ".join(caption), charts)


def setting(value: object) -> str:
    """A cell of the sweep's table as text."""
    if isinstance(value, float):
        return "null" if np.isnan(value) else f"{value:.5g}"
    return "null" if value is None else str(value)
