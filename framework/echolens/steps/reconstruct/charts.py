"""The charts of a reconstruction."""

from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.charts import BLUE, RED, Axis, Chart, Panel, Series, Trace, intervals, marks, overview, residuals, zoom
from echolens.charts.traces import MOST_SIGNALS, period
from echolens.results import Z95, Estimate

MOST_RUNS = 4
MOST_ROWS = 30  # of a chart with a row for each name
PORTRAIT_POINTS = 4000
POINTS_A_CYCLE = 120
WIDEST_INTERVAL = 200  # percent: past this, all that matters is that the value is unknown


def panels(fit: Any) -> Iterator[Panel]:
    runs = [fit.run == run for run in range(min(fit.run[-1] + 1, MOST_RUNS))]
    hidden = [name for name in fit.states if name not in fit.measured]
    room = MOST_SIGNALS // len(runs)
    seen = list(fit.measured)[: max(room // 2, room - len(hidden))]
    hidden = hidden[: room - len(seen)]
    traces = []
    for run, rows in enumerate(runs):
        t = fit.t[rows]
        for name in filter(None, chain(*zip_longest(seen, hidden))):
            estimate = (fit.fitted[name] if name in seen else fit.states[name])[rows]
            measured = fit.measured[name][rows] if name in seen else None
            reach = Z95 * fit.sd[name][rows] if name in fit.sd else None
            title = name + (" (hidden)" if name in hidden else "") + (f", run {run + 1}" if runs[1:] else "")
            colour = RED if name in hidden else BLUE
            band = None if reach is None else (estimate - reach, estimate + reach)
            traces.append(
                Trace(
                    title,
                    t,
                    estimate,
                    "reconstructed",
                    colour,
                    measured,
                    band=band,
                    time_unit=fit.time_unit,
                    signal=name,
                    run=run,
                )
            )
    total = len(fit.states | fit.measured) * (int(fit.run[-1]) + 1)
    caption = "Hidden states are inferred from the equations and the measured signals."
    yield overview("States", caption, traces, total)
    yield zoom(traces)
    pairs = [(x, y) for x in [*seen, *hidden][:1] for y in [*hidden, *seen] if x != y][:2]
    curves = {name: (fit.states | fit.fitted)[name][runs[0]] for pair in pairs for name in pair}
    yield Panel("Phase portrait", "The reconstructed path.", [_portrait(*pair, curves) for pair in pairs])
    yield Panel(
        "Parameters",
        "Each 95% interval, relative to its estimate. The narrower it is, the better the data fix the value.",
        [_intervals(fit.parameters)] if fit.sd and fit.parameters else [],
    )
    yield residuals(traces)
    if fit.observer:
        yield from fit.observer.charts()


def _portrait(x: str, y: str, curves: Mapping[str, Floats]) -> Chart:
    stride = max(1, int(min(period(curves[x]) / POINTS_A_CYCLE, len(curves[x]) / PORTRAIT_POINTS)))
    across, up = (curves[name][::stride][:PORTRAIT_POINTS] for name in (x, y))
    series = [Series("line", "", BLUE, across, up), marks("start", RED, across[:1], up[:1])]
    return Chart(f"{y} against {x}", Axis(x), Axis(y), series)


def _intervals(estimates: Mapping[str, Estimate]) -> Chart:
    names = list(estimates)[:MOST_ROWS][::-1]
    value, *ends = np.array([[estimates[name].value, estimates[name].low, estimates[name].high] for name in names]).T
    low, high = (100 * (ends - value) / np.abs(value)).clip(-WIDEST_INTERVAL, WIDEST_INTERVAL)
    rows = np.arange(len(names))
    series = [intervals("", BLUE, rows, low, high), marks("", BLUE, 0 * rows, rows)]
    labels = [f"{name} = {number:.5g}" for name, number in zip(names, value, strict=True)]
    return Chart("95% intervals", Axis("percent from the estimate"), Axis(names=labels), series)
