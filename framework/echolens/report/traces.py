"""Charts of signals against time, which several kinds of result share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.report.charts import BLACK, BLUE, GREY, Axis, Chart, Panel, Series, band, line, samples
from echolens.results import Z95
from echolens.turns import whole_turns

MOST_SIGNALS = 8  # which keeps a page with every step under 5 MB
MOST_DETAILED = 4  # signals that get a zoom, residuals or a spectrum
ZOOM_PERIODS = 3
ZOOM_SAMPLES = (40, 1500)
MOST_LAGS = 50
LAG_SAMPLES = 100_000  # these fix an autocorrelation to 0.003
CROWDED = 0.02  # if half the samples lie within this part of the span, time is drawn logarithmically


@dataclass(frozen=True, eq=False)
class Trace:
    """One signal's estimate, with whatever it can be compared with."""

    name: str
    t: Floats
    estimate: Floats
    label: str
    colour: str = BLUE
    measured: Floats | None = None
    sd: Floats | None = None
    truth: Floats | None = None

    def chart(self, rows: slice = slice(None)) -> Chart:
        t, estimate = self.t[rows], self.estimate[rows]
        log = bool(t[0] >= 0 and np.median(t) - t[0] < CROWDED * (t[-1] - t[0]))
        series = []
        if self.sd is not None:
            reach = Z95 * self.sd[rows]
            series.append(band("95% band", self.colour, t, estimate - reach, estimate + reach, log=log))
        if self.measured is not None:
            series.append(samples("measured", t, self.measured[rows], log=log))
        if self.truth is not None:
            series.append(line("truth", BLACK, t, self.truth[rows], dashed=True, log=log))
        series.append(line(self.label, self.colour, t, estimate, log=log))
        return Chart(self.name, Axis("time", log), Axis(), series)


def overview(title: str, caption: str, traces: Sequence[Trace], total: int | None = None) -> Panel:
    """The whole record of the first few `traces`, out of `total`."""
    shown, total = traces[:MOST_SIGNALS], total or len(traces)
    more = f" These are {len(shown)} of {total}." if len(shown) < total else ""
    return Panel(title, caption + more, [trace.chart() for trace in shown], wide=True)


def zoom(traces: Sequence[Trace]) -> Panel:
    """A few cycles around the first signal's largest swing, if the whole record is much longer than that."""
    charts = []
    for trace in traces[:MOST_DETAILED]:
        lead = next(other for other in traces if other.t is trace.t).estimate
        length = int(np.clip(ZOOM_PERIODS * period(lead), *ZOOM_SAMPLES))
        if 2 * length <= len(lead):
            start = int(np.clip(np.argmax(np.abs(_centred(lead))) - length // 4, 0, len(lead) - length))
            charts.append(trace.chart(slice(start, start + length)))
    return Panel("Zoom", "A short stretch around the largest swing.", charts)


def residuals(traces: Sequence[Trace], caption: str) -> Panel:
    """What each estimate leaves of its samples, and whether that is white."""
    charts = []
    for trace in [trace for trace in traces if trace.measured is not None][:MOST_DETAILED]:
        left = np.asarray(trace.measured) - trace.estimate
        rest = replace(samples("", trace.t, left), colour=trace.colour)
        charts += [
            Chart(f"{trace.name}: residual", Axis("time"), Axis(), [rest]),
            Chart(f"{trace.name}: autocorrelation", Axis("lag in samples"), Axis(), _correlation(left)),
        ]
    return Panel("Residuals", caption, charts)


def spectra(traces: Sequence[Trace]) -> Panel:
    charts = []
    for trace in traces[:MOST_DETAILED]:
        even = np.linspace(trace.t[0], trace.t[-1], len(trace.t))
        frequency = np.fft.rfftfreq(len(even), even[1] - even[0])[1:]
        present = ~np.isnan(np.asarray(trace.measured))
        measured, fitted = (
            2 * np.abs(np.fft.rfft(_centred(np.interp(even, trace.t[present], y[present]))))[1:] / len(even)
            for y in (np.asarray(trace.measured), trace.estimate)
        )
        fitted[fitted < measured.min()] = np.nan  # a model with no noise would stretch the axis far down
        curves = [("measured", GREY, measured), (trace.label, trace.colour, fitted)]
        series = [line(label, colour, frequency, y, log=True) for label, colour, y in curves]
        charts.append(Chart(trace.name, Axis("frequency in Hz", True), Axis("amplitude", True), series))
    return Panel("Spectrum", "A peak of the samples that the model lacks is a mode that it missed.", charts)


def period(signal: Floats) -> float:
    """The samples in a cycle, judged by how often the signal crosses its mean."""
    return 2 * len(signal) / (1 + np.count_nonzero(np.diff(_centred(signal) > 0)))


def matching(truth: Mapping[str, Floats], name: str, estimate: Floats) -> Floats | None:
    """The truth for `estimate`, if there is one at the same samples. Whole turns of an angle are removed."""
    if name not in truth or len(truth[name]) != len(estimate):
        return None
    gaps = np.nan_to_num(truth[name] - estimate, posinf=0, neginf=0)
    turns = whole_turns(np.median(gaps))
    return truth[name] - turns if np.median(np.abs(gaps - turns)) < np.pi / 10 else truth[name]


def _centred(signal: Floats) -> Floats:
    """With zero for a missing sample."""
    present = np.isfinite(signal)
    return np.where(present, signal - signal.sum(where=present) / max(present.sum(), 1), 0.0)


def _correlation(residual: Floats) -> list[Series]:
    kept = residual[np.isfinite(residual)][:LAG_SAMPLES]
    centred = _centred(kept)
    centred /= np.abs(centred).max(initial=0) or 1
    lags = np.arange(1, min(MOST_LAGS, max(len(kept) // 2, 1)) + 1)
    correlation = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred or 1)
    ends, reach = np.array([0.0, lags[-1] + 1]), np.full(2, Z95 / np.sqrt(max(len(kept), 1)))
    stems = np.column_stack([0 * correlation, correlation, np.nan * correlation]).ravel()
    return [
        Series("band", "white noise, 95%", GREY, ends, -reach, reach),
        Series("line", "", BLUE, np.repeat(lags, 3).astype(float), stems),
        Series("dots", "", BLUE, lags.astype(float), correlation),
    ]
