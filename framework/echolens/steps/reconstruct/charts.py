"""The charts of a `Reconstruction`, which imports this module and so is typed here as `Any`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.charts import (
    BLUE,
    GREEN,
    ORANGE,
    RED,
    Axis,
    Chart,
    Matrix,
    Panel,
    Series,
    Trace,
    intervals,
    line,
    marks,
    overview,
    residuals,
    time_axis,
    zoom,
)
from echolens.charts.elements import COLUMNS
from echolens.charts.traces import MOST_DETAILED, MOST_SIGNALS, period
from echolens.results import Estimate
from echolens.steps.reconstruct import listings
from echolens.steps.reconstruct.between import FEWEST_POINTS, curves

MOST_RUNS = 2  # that are shown with all their states; every run is shown with its samples
MOST_RUN_POINTS = 100_000  # in the charts of all the runs, which then take about 4 MB
MOST_ROWS = 30  # of a chart with a row for each name
MOST_CORRELATED = 12
PORTRAIT_POINTS = 4000
POINTS_A_CYCLE = 120
WIDEST_INTERVAL = 200  # percent: past this, all that matters is that the value is unknown


class Runs:
    """A reconstruction, run by run."""

    def __init__(self, fit: Any) -> None:
        self.fit, count = fit, int(fit.run[-1]) + 1
        edges = np.searchsorted(fit.run, np.arange(count + 1))
        self.rows = [*map(slice, edges[:-1], edges[1:])]
        labels = [recording.label for recording in fit.recordings] or [None] * count
        self.labels = [str(label or number) for number, label in enumerate(labels, 1)]
        points = len(fit.measured) * np.diff(edges).clip(FEWEST_POINTS, 4 * COLUMNS)
        self.drawn = max(int(np.searchsorted(np.cumsum(points), MOST_RUN_POINTS)), min(count, MOST_RUNS))
        self.curves = curves(fit, self.drawn)
        self.bands = {name: fit.band(name) for name in fit.sd}

    def title(self, name: str, run: int) -> str:
        return f"{name}, run {self.labels[run]}" if self.rows[1:] else name

    def measures(self, name: str, run: int) -> bool:
        return name in self.fit.measured and not np.isnan(self.fit.measured[name][self.rows[run]]).all()

    def trace(self, name: str, run: int) -> Trace:
        fit, rows, seen = self.fit, self.rows[run], self.measures(name, run)
        t, fine = self.curves.get(run, (None, {}))
        estimate = (fit.fitted if name in fit.fitted else fit.states)[name][rows]
        band = None
        if name in self.bands:  # a sensor's gain or offset moves its readings away from the state
            low, high = (end[rows] + estimate - fit.states[name][rows] for end in self.bands[name])
            band = low, high
        return Trace(
            self.title(name if seen else f"{name} (hidden)", run),
            fit.t[rows],
            estimate,
            "reconstructed",
            BLUE if seen else RED,
            fit.measured[name][rows] if seen else None,
            band=band,
            curve=None if t is None else (t, fine[name]),
            time_unit=fit.time_unit,
            signal=name,
            run=run,
        )


def panels(fit: Any) -> Iterator[Panel]:
    runs = Runs(fit)
    shown = range(min(len(runs.rows), MOST_RUNS))
    hidden = [name for name in fit.states if name not in fit.measured]
    room = MOST_SIGNALS // len(shown)
    seen = list(fit.measured)[: max(room // 2, room - len(hidden))]
    hidden = hidden[: room - len(seen)]
    traces = [runs.trace(name, run) for run in shown for name in chain(*zip_longest(seen, hidden)) if name]
    yield Panel("Equations", "", [listings.equations(fit.system)], wide=True)
    caption = "Hidden states are inferred from the equations and the measured signals."
    yield overview("States", caption, traces, len(fit.states | fit.measured) * len(runs.rows))
    yield zoom(traces)
    if len(runs.rows) > len(shown):
        yield _each_run(runs)
    yield Panel("Inputs", "As they were logged.", _against_time(runs, fit.inputs, shown, GREEN), wide=True)
    pairs = [(x, y) for x in [*seen, *hidden][:1] for y in [*hidden, *seen] if x != y][:2]
    path = (
        runs.curves[0][1]
        if 0 in runs.curves
        else {name: y[runs.rows[0]] for name, y in (fit.states | fit.fitted).items()}
    )
    yield Panel("Phase portrait", "The reconstructed path.", [_portrait(*pair, path) for pair in pairs])
    yield from _estimates(fit, runs.labels)
    yield Panel(
        "Process noise",
        "What had to be added to each equation to follow the samples. A pattern in it points to a missing term.",
        _against_time(
            runs, {name: y for name, y in fit.disturbance.items() if fit.process_noise.get(name)}, shown, ORANGE
        ),
        wide=True,
    )
    yield residuals(traces)
    if fit.observer:
        yield from fit.observer.charts()


def _each_run(runs: Runs) -> Panel:
    signals = [(name, run) for run in range(runs.drawn) for name in runs.fit.measured if runs.measures(name, run)]
    charts = [runs.trace(*signal).chart() for signal in signals]
    cut = f" These are the first {runs.drawn} of {len(runs.rows)} runs." * (runs.drawn < len(runs.rows))
    unlabelled = [replace(chart, series=[replace(series, label="") for series in chart.series]) for chart in charts]
    return Panel("Each run", "The samples, and the fit with its 95% intervals." + cut, unlabelled)


def _against_time(runs: Runs, signals: Mapping[str, Floats], shown: Sequence[int], colour: str) -> list[Chart]:
    charts = (
        Chart(runs.title(name, run), time_axis(runs.fit.time_unit), Axis(), [line("", colour, t[present], y[present])])
        for run in shown
        for name, signal in signals.items()
        for t, y in [(runs.fit.t[runs.rows[run]], signal[runs.rows[run]])]
        if (present := ~np.isnan(y)).any()
    )
    return list(islice(charts, MOST_DETAILED))


def _estimates(fit: Any, labels: Sequence[str]) -> Iterator[Panel]:
    yield Panel(
        "Parameters",
        "Each 95% interval, relative to its estimate. The narrower it is, the better the data fix the value.",
        [_intervals(fit.parameters | fit.derived)] if fit.sd and fit.parameters else [],
    )
    names = list(fit.correlation)[:MOST_CORRELATED]
    matrix = np.array([[fit.correlation[a].get(b, 1.0) for b in names] for a in names], float)
    yield Panel(
        "Correlations",
        "Near 1 or −1, the data fix a combination of two parameters far better than either.",
        [Matrix("Between the estimates", np.nan_to_num(matrix).round(2), names, names)] if names[1:] else [],
    )
    yield Panel("Parameters of each run", "With their 95% intervals.", listings.per_run(labels, fit.per_run))
    caption = "What the model needed besides the equations to explain the record."
    yield Panel("Corrections", caption, listings.corrections(fit.corrections))
    best = {name: estimate.value for name, estimate in fit.parameters.items()}
    rivals = listings.rivals(best, fit.log_likelihood, fit.rivals)
    yield Panel("Rivals", "Other solutions that fit the samples about as well.", rivals, wide=True)


def _portrait(x: str, y: str, path: Mapping[str, Floats]) -> Chart:
    stride = max(1, int(min(period(path[x]) / POINTS_A_CYCLE, len(path[x]) / PORTRAIT_POINTS)))
    across, up = (path[name][::stride][:PORTRAIT_POINTS] for name in (x, y))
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
