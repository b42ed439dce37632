"""The charts of a linear model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from echolens.charts import (
    BLUE,
    GREY,
    RED,
    Axis,
    Chart,
    Matrix,
    Panel,
    Series,
    Trace,
    line,
    marks,
    overview,
    residuals,
    zoom,
)
from echolens.charts.traces import MOST_DETAILED

LARGEST_MATRIX = 32


def panels(model: Any) -> Iterator[Panel]:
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
    yield residuals(traces)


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


def _poles(model: Any) -> Chart:
    poles = model.poles
    reach = np.array([-1.1, 1.1]) * (np.abs(poles.imag).max() or np.abs(poles).max())
    series = [Series("line", "", GREY, np.zeros(2), reach), marks("", RED, poles.real, poles.imag)]
    return Chart("Poles", Axis("real part in 1/s"), Axis("imaginary part in rad/s"), series)


def spectra(traces: Sequence[Trace]) -> Panel:
    charts = []
    for trace in traces[:MOST_DETAILED]:
        even = np.linspace(trace.t[0], trace.t[-1], len(trace.t))
        frequency = np.fft.rfftfreq(len(even), even[1] - even[0])[1:]
        present = ~np.isnan(np.asarray(trace.measured))
        measured, fitted = (
            2 * np.abs(np.fft.rfft(np.interp(even, trace.t[present], y[present] - y[present].mean())))[1:] / len(even)
            for y in (np.asarray(trace.measured), trace.estimate)
        )
        fitted[fitted < measured.min()] = np.nan  # a model with no noise would stretch the axis far down
        curves = [("measured", GREY, measured), (trace.label, trace.colour, fitted)]
        series = [line(label, colour, frequency, y, log=True) for label, colour, y in curves]
        charts.append(Chart(trace.name, Axis("frequency in Hz", True), Axis("amplitude", True), series))
    return Panel("Spectrum", "A peak of the samples that the model lacks is a mode that it missed.", charts)
