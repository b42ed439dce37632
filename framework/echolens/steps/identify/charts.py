"""The charts of a linear model."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

import numpy as np

from echolens.arrays import Floats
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
    band,
    intervals,
    line,
    marks,
    overview,
    residuals,
    time_axis,
    zoom,
)
from echolens.charts.traces import LAG_SAMPLES, MOST_DETAILED, MOST_LAGS, MOST_SIGNALS
from echolens.results import Z95
from echolens.steps.identify.simulation import Start, input_rows
from echolens.steps.identify.spread import model_variance
from echolens.steps.identify.units import frequency_unit, rate_unit

POINTS = 400  # along a curve of the model's


def panels(model: Any) -> Iterator[Panel]:
    disturbed = model.disturbance.k.any()
    simulated, predicted = _traces(model, "simulated", "model"), _traces(model, "predicted", "one step ahead")
    if disturbed and not model.inputs:
        traces, caption = predicted, "The samples, and the model's prediction of each from those before it."
    else:
        traces, caption = simulated, "The samples and the model's own response, without the disturbance."
    yield overview("Fit", caption, traces)
    yield overview("Inputs", "What drove the system.", _inputs(model))
    yield zoom(traces)
    yield spectra(traces, model.time_unit)
    if model.inputs:
        yield _bode(model)
        yield _step_responses(model)
    if len(model.outputs) > 1:
        yield _shapes(model)
    charts = [_poles(model)] if model.order else []
    if scores := {order: score for order, score in model.evidence.items() if np.isfinite(score)}:
        charts.insert(0, _evidence(scores, model.order))
    caption = "A lower score is better. A pole to the left of the grey line decays; its height is its frequency."
    yield Panel("Order and poles", caption, charts)
    if model.pruning and model.show_pruning:
        stages = zip(("Before pruning", "After pruning"), model.pruning, strict=True)
        caption = "The weight from each state (column) to each state (row)."
        yield Panel("Network", caption, [Matrix(title, weights) for title, weights in stages])
    yield residuals(predicted)
    yield _input_correlations(model)


def _traces(model: Any, curves: str, label: str) -> list[Trace]:
    return [
        Trace(_title(model, name, number), run.recording.t, y, label, BLUE, measured, time_unit=model.time_unit)
        for number, run in enumerate(model.runs)
        for (name, y), measured in zip(getattr(run, curves).items(), run.recording.measured.values(), strict=True)
    ]


def _inputs(model: Any) -> list[Trace]:
    return [
        Trace(_title(model, name, number), run.recording.t, u, "", GREY, time_unit=model.time_unit)
        for number, run in enumerate(model.runs)
        for name, u in run.recording.inputs.items()
    ]


def _title(model: Any, name: str, number: int) -> str:
    return f"{name}, {model.runs[number].recording.label or f'run {number + 1}'}" if len(model.runs) > 1 else name


def _paths(model: Any) -> Iterator[tuple[str, int, int]]:
    """The first few pairs of an output and an input, after a title."""
    pairs = islice(product(enumerate(model.outputs), enumerate(model.inputs)), MOST_DETAILED)
    return ((f"{u} to {y}", i, j) for (i, y), (j, u) in pairs)


def _bode(model: Any) -> Panel:
    even = np.geomspace(1 / np.ptp(model.ends.span), np.pi / model.dt, POINTS)
    omega = np.union1d(even, np.abs(model.poles.imag).clip(even[0], even[-1]))
    response, changes = model.system.transfer(1j * omega, model.deviations)
    x, across, charts = omega / (2 * np.pi), Axis(f"frequency in {frequency_unit(model.time_unit)}", True), []
    for title, i, j in _paths(model):
        if not (g := response[:, i, j]).all():
            continue
        relative, lag = changes[:, :, i, j] / g, omega * model.system.delay[j]
        factor = np.exp(np.minimum(Z95 * np.linalg.norm(relative.real, axis=0), 10))
        phase = np.degrees(np.unwrap(np.angle(g * np.exp(1j * lag))) - lag)
        turn = np.degrees(Z95 * np.linalg.norm(relative.imag, axis=0))
        charts += [
            Chart(f"{title}: gain", across, Axis("gain", True), _banded(x, abs(g), abs(g) / factor, abs(g) * factor)),
            Chart(f"{title}: phase", across, Axis("degrees"), _banded(x, phase, phase - turn, phase + turn)),
        ]
    return Panel("Bode plot", "The response to a steady sine wave, with the dead time.", charts)


def _step_responses(model: Any) -> Panel:
    system, span = model.system, float(np.ptp(model.ends.span))
    settled = system.delay.max() + 6 / max(-model.poles.real.max(initial=-1 / model.dt), 1 / span)
    t, count, charts = np.linspace(0, min(settled, span), POINTS), len(model.inputs), []
    level = np.zeros(len(model.outputs))
    rest = Start(-t[2:0:-1], np.zeros((count, 2)), np.zeros(model.order), level, level)
    for title, i, j in _paths(model):
        u = np.outer(np.eye(count)[j], np.ones(POINTS))
        y, margin = (
            rest.simulate(system, t, u)[i],
            Z95 * np.sqrt(model_variance(system, model.deviations, rest, t, u)[i]),
        )
        charts.append(Chart(title, time_axis(model.time_unit), Axis(), _banded(t, y, y - margin, y + margin)))
    return Panel("Step response", "To a step of one unit in the input, from rest.", charts)


def _banded(x: Floats, y: Floats, low: Floats, high: Floats) -> list[Series]:
    return [band("95% band", BLUE, x, low, high), line("", BLUE, x, y)]


def _shapes(model: Any) -> Panel:
    charts, rows = [], np.arange(len(model.outputs))
    for mode in [mode for mode in model.modes if mode.shape][: MOST_SIGNALS + MOST_DETAILED]:
        shape, margin = np.array([*mode.shape.values()]), np.array([*mode.shape_margin.values()])
        series = [Series("line", "", GREY, np.zeros(2), np.array([-0.5, len(rows) - 0.5]))]
        for label, colour, part, at in ("in phase", BLUE, np.real, rows), ("in quadrature", RED, np.imag, rows - 0.15):
            series += [intervals("", colour, at, part(shape - margin), part(shape + margin))]
            series += [marks(label, colour, part(shape), at)]
        title = f"{mode.frequency_hz.value:.5g} {frequency_unit(model.time_unit)}"
        charts.append(Chart(title, Axis("amplitude"), Axis(names=model.outputs), series))
    return Panel("Mode shapes", "Each output's motion in its own units, with the largest at 1.", charts)


def _input_correlations(model: Any) -> Panel:
    charts = []
    for run in model.runs[-1:]:
        inputs = input_rows(run.recording, model.inputs)[:, :LAG_SAMPLES]
        lags = np.arange(-(reach := min(MOST_LAGS, inputs.shape[1] // 4)), reach + 1)
        for title, i, j in _paths(model):
            name, u = model.outputs[i], inputs[j] - inputs[j].mean()
            left = np.nan_to_num(run.recording.measured[name] - run.predicted[name])[:LAG_SAMPLES]
            products = np.correlate(np.pad(left, reach), u) / (np.linalg.norm(left) * np.linalg.norm(u) or 1)
            chance = np.full(len(lags), Z95 / np.sqrt(len(u)))
            series = [band("chance, 95%", GREY, lags * 1.0, -chance, chance), line("", BLUE, lags * 1.0, products)]
            charts.append(Chart(title, Axis("lag of the residual behind the input, in samples"), Axis(), series))
    caption = "Correlation at positive lags is a response that the model missed. At negative lags it is feedback."
    return Panel("Residuals against inputs", caption, charts)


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
    rate = rate_unit(model.time_unit)
    return Chart("Poles", Axis(f"real part in 1{rate}"), Axis(f"imaginary part in rad{rate}"), series)


def spectra(traces: Sequence[Trace], time_unit: str | None = None) -> Panel:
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
        charts.append(
            Chart(trace.name, Axis(f"frequency in {frequency_unit(time_unit)}", True), Axis("amplitude", True), series)
        )
    return Panel("Spectrum", "A peak of the samples that the model lacks is a mode that it missed.", charts)
