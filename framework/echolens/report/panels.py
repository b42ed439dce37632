"""The charts of each kind of result."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from echolens.arrays import Floats
from echolens.report.charts import BLUE, GREEN, GREY, RED, Axis, Chart, Matrix, Panel, Series, band, line, marks
from echolens.report.traces import (
    MOST_DETAILED,
    MOST_SIGNALS,
    Trace,
    matching,
    overview,
    period,
    residuals,
    spectra,
    zoom,
)
from echolens.results import Estimate, Result

if TYPE_CHECKING:  # importing these would load JAX for every report
    from echolens.observers.estimates import Estimates
    from echolens.observers.observer import Observer
    from echolens.steps.denoise import Denoised
    from echolens.steps.forecast import Forecast
    from echolens.steps.identify import LinearModel
    from echolens.steps.reconstruct import Reconstruction

Truth: TypeAlias = Mapping[str, Floats]

MOST_RUNS = 4
MOST_ROWS = 30  # of a chart with a row for each name
PORTRAIT_POINTS = 4000
POINTS_A_CYCLE = 120
WIDEST_INTERVAL = 200  # percent: past this, all that matters is that the value is unknown
FEWEST_PAST = 20  # samples of the record before a forecast
LARGEST_MATRIX = 32
WHITE = "A good fit leaves noise: no pattern in time, and an autocorrelation mostly inside the grey band."


def panels(result: Result, truth: Truth) -> list[Panel]:
    """Those that apply. A result of a kind that is unknown here has none."""
    for kind in type(result).__mro__:
        if draw := DRAWERS.get(kind.__name__):
            with np.errstate(all="ignore"):  # a failed fit may hold anything
                return [panel for panel in draw(result, truth) if panel.charts]
    return []


def _reconstruction(fit: "Reconstruction", truth: Truth) -> Iterator[Panel]:
    runs = [fit.run == run for run in range(min(fit.run[-1] + 1, MOST_RUNS))]
    hidden = [name for name in fit.states if name not in fit.measured]
    room = MOST_SIGNALS // len(runs)
    seen = list(fit.measured)[: max(room // 2, room - len(hidden))]
    hidden = hidden[: room - len(seen)]
    traces = []
    for number, rows in enumerate(runs, 1):
        t = fit.t[rows]
        for name in filter(None, chain(*zip_longest(seen, hidden))):
            estimate = fit.fitted[name] if name in seen else fit.states[name]
            parts = [fit.measured.get(name), fit.sd.get(name), matching(truth, name, estimate)]
            measured, sd, true = (None if part is None else part[rows] for part in parts)
            title = name + (" (hidden)" if name in hidden else "") + (f", run {number}" if runs[1:] else "")
            colour = RED if name in hidden else BLUE
            traces.append(Trace(title, t, estimate[rows], "reconstructed", colour, measured, sd, true))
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
    yield residuals(traces, WHITE)
    if fit.observer:
        yield from _observer(fit.observer, truth)


def _portrait(x: str, y: str, curves: Mapping[str, Floats]) -> Chart:
    stride = max(1, int(min(period(curves[x]) / POINTS_A_CYCLE, len(curves[x]) / PORTRAIT_POINTS)))
    across, up = (curves[name][::stride][:PORTRAIT_POINTS] for name in (x, y))
    series = [Series("line", "", BLUE, across, up), marks("start", RED, across[:1], up[:1])]
    return Chart(f"{y} against {x}", Axis(x), Axis(y), series)


def _intervals(estimates: Mapping[str, Estimate]) -> Chart:
    names = list(estimates)[:MOST_ROWS][::-1]
    value, low, high = np.array([list(vars(estimates[name]).values()) for name in names]).T
    ends = 100 * (np.column_stack([low, high, np.nan * value]) - value[:, None]) / np.abs(value[:, None])
    rows = np.arange(len(names), dtype=float)
    series = [
        Series("line", "", BLUE, ends.clip(-WIDEST_INTERVAL, WIDEST_INTERVAL).ravel(), np.repeat(rows, 3)),
        marks("", BLUE, 0 * rows, rows),
    ]
    labels = [f"{name} = {number:.5g}" for name, number in zip(names, value, strict=True)]
    return Chart("95% intervals", Axis("percent from the estimate"), Axis(names=labels), series)


def _observer(observer: "Observer", _: Truth) -> Iterator[Panel]:
    names = list(observer.held_out)[:MOST_ROWS][::-1]
    errors = np.array([observer.held_out[name] for name in names]) * 100
    series = [
        marks("", GREEN, errors, range(len(names))),
        Series("line", "", GREY, np.zeros(2), np.array([-1, len(names)])),
    ]
    yield Panel(
        "Observer",
        "The reservoir's error on samples that it was not fitted to, against the states that it was taught.",
        [Chart("Held-out error", Axis("percent of the standard deviation"), Axis(names=names), series)],
    )


def _estimates(found: "Estimates", truth: Truth) -> Iterator[Panel]:
    traces = [
        Trace(name, found.t, y, "estimate", GREEN, truth=matching(truth, name, y)) for name, y in found.states.items()
    ]
    yield overview("Estimates", "Each uses only the samples up to it. The washout is blank.", traces)
    yield zoom(traces)


def _denoised(smooth: "Denoised", truth: Truth) -> Iterator[Panel]:
    recording = smooth.recording
    traces = [
        Trace(name, recording.t, y, "denoised", BLUE, recording.measured[name], truth=matching(truth, name, y))
        for name, y in smooth.signals.items()
    ]
    yield overview("Signals", "The samples and their smoothed copy.", traces)
    yield zoom(traces)
    charts = []
    for name, (widths, criterion) in list(smooth.curves.items())[:MOST_DETAILED]:
        width, order = smooth.width[name], np.argsort(widths)
        series = [line("", BLUE, widths[order], criterion[order])]
        if width:
            series.append(marks("chosen", RED, [width], [np.interp(width, series[0].x, series[0].y)]))
        charts.append(Chart(name, Axis("width in samples", True), Axis("criterion", criterion.min() > 0), series))
    yield Panel("Width curve", "The criterion is lowest where what is removed looks most like noise.", charts)
    yield residuals(traces, "What was removed. A pattern in it is signal that was lost.")


def _linear_model(model: "LinearModel", _: Truth) -> Iterator[Panel]:
    traces = [Trace(name, model.t, y, "model", BLUE, model.measured[name]) for name, y in model.fitted.items()]
    yield overview("Fit", "The samples and the model's own response.", traces)
    yield zoom(traces)
    yield spectra(traces)
    charts = [_poles(model)] if model.order else []
    if scores := {order: score for order, score in model.evidence.items() if np.isfinite(score)}:
        charts.insert(0, _evidence(scores, model.order))
    caption = "A lower score is better. A pole to the left of the grey line decays; its height is its frequency."
    yield Panel("Order and poles", caption, charts)
    if model.pruning:
        stages = zip(("Before pruning", "After pruning"), model.pruning, strict=True)
        matrices = [Matrix(title, m[:LARGEST_MATRIX, :LARGEST_MATRIX]) for title, m in stages if m.size]
        yield Panel("Network", "The weight from each state (column) to each state (row).", matrices)
    yield residuals(traces, WHITE)


def _evidence(scores: Mapping[int, float], chosen: int) -> Chart:
    orders, excess = np.array([*scores.items()], float).T
    excess += 1 - excess.min()
    series = [
        line("chosen", RED, np.full(2, float(chosen)), np.array([1, max(excess.max(), 2)]), dashed=True),
        line("", BLUE, orders, excess),
        marks("", BLUE, orders, excess),
    ]
    axis = Axis("order", names=[str(order) for order in range(max(chosen, *scores) + 1)])
    return Chart("Evidence against order", axis, Axis("1 + score above the best", log=True), series)


def _poles(model: "LinearModel") -> Chart:
    poles = model.poles
    reach = np.array([-1.1, 1.1]) * (np.abs(poles.imag).max() or np.abs(poles).max())
    series = [Series("line", "", GREY, np.zeros(2), reach), marks("", RED, poles.real, poles.imag)]
    return Chart("Poles", Axis("real part in 1/s"), Axis("imaginary part in rad/s"), series)


def _forecast(forecast: "Forecast", _: Truth) -> Iterator[Panel]:
    horizon = forecast.t[-1] - forecast.history_t[-1]
    past = slice(max(np.searchsorted(forecast.history_t, forecast.history_t[-1] - horizon) - FEWEST_PAST, 0), None)
    charts = []
    for name, y in list(forecast.states.items())[:MOST_SIGNALS]:
        series = [
            line("record", GREY, forecast.history_t[past], forecast.history[name][past]),
            band("95% band", RED, forecast.t, forecast.low[name], forecast.high[name]),
            line("forecast", RED, forecast.t, y),
        ]
        charts.append(Chart(name, Axis("time"), Axis(), series))
    yield Panel("Forecast", "The end of the record, and what follows it.", charts, wide=True)


DRAWERS: dict[str, Callable[[Any, Truth], Iterator[Panel]]] = {
    "Denoised": _denoised,
    "Estimates": _estimates,
    "Forecast": _forecast,
    "LinearModel": _linear_model,
    "Observer": _observer,
    "Reconstruction": _reconstruction,
}
