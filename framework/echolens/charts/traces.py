"""Charts of signals against time, which several kinds of result share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.charts.elements import BLUE, GREY, Axis, Chart, Panel, Series, band, line, samples, time_axis

MOST_SIGNALS = 8  # which keeps a page with every step under 5 MB
MOST_DETAILED = 4  # signals that get a zoom, residuals or a spectrum
ZOOM_PERIODS = 3
ZOOM_SAMPLES = (40, 1500)
MOST_LAGS = 50
LAG_SAMPLES = 100_000  # these fix an autocorrelation to 0.003
CROWDED = 0.02  # if half the samples lie within this part of the span, time is drawn logarithmically
WHITE = "A good fit leaves noise: no pattern in time, and an autocorrelation mostly inside the grey band."


@dataclass(frozen=True, eq=False)
class Trace:
    """One signal's estimate, with whatever it can be compared with."""

    name: str
    t: Floats
    estimate: Floats
    label: str
    colour: str = BLUE
    measured: Floats | None = None
    _: KW_ONLY
    band: tuple[Floats, Floats] | None = None
    """The low and high ends of its 95% band."""
    curve: tuple[Floats, Floats] | None = None
    """Finer times and the estimate at them, where the samples are too sparse to join with straight lines."""
    time_unit: str | None = None
    signal: str | None = None
    """Its name in the data, if the report is to draw its truth."""
    run: int = 0

    def chart(self, rows: slice = slice(None)) -> Chart:
        t = self.t[rows]
        log = bool(0 <= t[0] < np.median(t) < t[0] + CROWDED * (t[-1] - t[0]))
        fine, estimate = self.curve if self.curve and len(t) == len(self.t) else (t, self.estimate[rows])
        series = []
        if self.band is not None and fine is t:
            series.append(band("95% band", self.colour, t, self.band[0][rows], self.band[1][rows], log=log))
        elif self.band is not None:  # it is known only at the samples
            ends = np.column_stack([*self.band, np.nan * t]).ravel()
            series.append(Series("bars", "95% interval", self.colour, np.repeat(t, 3), ends))
        if self.measured is not None:
            series.append(samples("measured", t, self.measured[rows], log=log))
        series.append(line(self.label, self.colour, fine, estimate, log=log))
        return Chart(self.name, time_axis(self.time_unit, log), Axis(), series, self.signal, self.run)


def overview(title: str, caption: str, traces: Sequence[Trace], total: int | None = None) -> Panel:
    """The whole record of the first few `traces`, out of `total`."""
    shown, total = traces[:MOST_SIGNALS], total or len(traces)
    more = f" These are {len(shown)} of {total}." if len(shown) < total else ""
    return Panel(title, caption + more, [trace.chart() for trace in shown], wide=True)


def zoom(traces: Sequence[Trace]) -> Panel:
    """A few cycles around the first signal's largest swing, if the whole record is much longer than that."""
    charts = []
    for trace in traces[:MOST_DETAILED]:
        lead = next(other for other in traces if other.run == trace.run and len(other.t) == len(trace.t)).estimate
        length = int(np.clip(ZOOM_PERIODS * period(lead), *ZOOM_SAMPLES))
        if 2 * length <= len(lead):
            start = int(np.clip(np.argmax(np.abs(_centred(lead))) - length // 4, 0, len(lead) - length))
            charts.append(trace.chart(slice(start, start + length)))
    return Panel("Zoom", "A short stretch around the largest swing.", charts)


def residuals(traces: Sequence[Trace], caption: str = WHITE) -> Panel:
    """What each estimate leaves of its samples, and whether that is white."""
    charts = []
    for trace in [trace for trace in traces if trace.measured is not None][:MOST_DETAILED]:
        left = np.asarray(trace.measured) - trace.estimate
        rest = replace(samples("", trace.t, left), colour=trace.colour)
        charts += [
            Chart(f"{trace.name}: residual", time_axis(trace.time_unit), Axis(), [rest]),
            Chart(f"{trace.name}: autocorrelation", Axis("lag in samples"), Axis(), _correlation(left)),
        ]
    return Panel("Residuals", caption, charts)


def period(signal: Floats) -> float:
    """The samples in a cycle, judged by how often the signal crosses its mean."""
    return 2 * len(signal) / (1 + np.count_nonzero(np.diff(_centred(signal) > 0)))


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
    ends, reach = np.array([0.0, lags[-1] + 1]), np.full(2, 1.96 / np.sqrt(max(len(kept), 1)))
    stems = np.column_stack([0 * correlation, correlation, np.nan * correlation]).ravel()
    return [
        Series("band", "white noise, 95%", GREY, ends, -reach, reach),
        Series("line", "", BLUE, np.repeat(lags, 3).astype(float), stems),
        Series("dots", "", BLUE, lags.astype(float), correlation),
    ]
