"""Charts as a matplotlib figure, for notebooks and papers."""

from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens.charts.elements import Chart, Listing, Matrix, Panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, WIDE_ROW, NARROW_ROW = 10.0, 2.0, 2.8  # inches
MOST_CHARTS = 24  # of a panel; the report can hold more
STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.1},
    "dashed": {"linewidth": 0.9, "linestyle": "--"},
    "bars": {"linewidth": 4, "alpha": 0.25},
    "dots": {"linestyle": "", "marker": ".", "markersize": 4},
    "marks": {"linestyle": "", "marker": "o", "markersize": 5},
}


def figure(shown: Sequence[Panel]) -> "Figure":
    """Outside pyplot, so that no window opens and no figure is kept alive."""
    from matplotlib.figure import Figure

    rows: list[list[tuple[Panel, Chart | Matrix]]] = []
    for panel in shown:
        for at, chart in enumerate([chart for chart in panel.charts if not isinstance(chart, Listing)][:MOST_CHARTS]):
            room = rows and len(rows[-1]) == 1 and not rows[-1][0][0].wide
            if room and not panel.wide and (at % 2 or len(panel.charts) == 1):
                rows[-1].append((panel, chart))
            else:
                rows.append([(panel, chart)])
    heights = [WIDE_ROW if row[0][0].wide else NARROW_ROW for row in rows]
    sheet = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
    grid = sheet.add_gridspec(len(rows), 2, height_ratios=heights)
    for at, row in enumerate(rows):
        for column, (panel, chart) in enumerate(row):
            axes = sheet.add_subplot(grid[at, :] if panel.wide else grid[at, column])
            axes.set_title(_literal(f"{panel.title} · {chart.title}"), loc="left", fontsize="medium")
            if isinstance(chart, Matrix):
                reach = np.abs(chart.values).max() or 1
                sheet.colorbar(axes.imshow(chart.values, cmap="RdBu", vmin=-reach, vmax=reach))
                for axis, names in (axes.xaxis, chart.columns), (axes.yaxis, chart.rows):
                    if names:
                        axis.set_ticks(range(len(names)), [*map(_literal, names)])
            else:
                _draw(axes, chart)
    vars(sheet)["_repr_png_"] = lambda: _png(sheet)  # notebooks learn to show figures only through pyplot
    return sheet


def _draw(axes: "Axes", chart: Chart) -> None:
    handles = []
    for series in chart.series:
        handle: Any
        if series.top is None:
            [handle] = axes.plot(series.x, series.y, color=series.colour, **STYLES[series.style])
        else:
            handle = axes.fill_between(series.x, series.y, series.top, color=series.colour, alpha=0.2, lw=0)
        handles += [(handle, _literal(series.label))] if series.label else []
    for name, axis, limits in zip("xy", (chart.x, chart.y), chart.limits(), strict=True):
        axes.set(**{f"{name}scale": "log" if axis.log else "linear", f"{name}label": _literal(axis.label)})
        axes.set(**{f"{name}lim": 10 ** np.array(limits) if axis.log else limits})
        if axis.names:
            getattr(axes, f"{name}axis").set_ticks(range(len(axis.names)), [*map(_literal, axis.names)])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if handles:
        place: dict[str, Any] = {"loc": "upper right", "ncols": len(handles), "fontsize": "small"}
        axes.legend(*zip(*handles, strict=True), **place)


def _literal(text: str) -> str:
    """matplotlib reads what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _png(sheet: "Figure") -> bytes:
    image = BytesIO()
    sheet.savefig(image, format="png")
    return image.getvalue()
