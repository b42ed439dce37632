"""The `denoise` step and its result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.charts import BLUE, RED, Axis, Chart, Panel, Trace, line, marks, overview, residuals, zoom
from echolens.charts.traces import MOST_DETAILED
from echolens.interfaces.denoiser import Denoiser
from echolens.recording import Recording
from echolens.registry import instance
from echolens.results import Result, Verdict, side_by_side
from echolens.signals import check_signals

DEFAULT_DENOISER = "autocorr_gaussian"


class Curve(NamedTuple):
    """The criterion at each width that was tried. Lower is better."""

    widths: Floats
    criterion: Floats


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Denoised(Result):
    """A smoothed copy of each measured signal of `recording`. A missing sample stays missing."""

    recording: Recording
    signals: dict[str, Floats]
    width: dict[str, float]
    """In samples. Zero means that the signal was left as it is."""
    curves: dict[str, Curve] = field(default_factory=dict)
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()

    @property
    def removed(self) -> dict[str, float]:
        """The standard deviation of what was taken out of each signal."""
        samples = self.recording.measured
        return {name: float(np.nanstd(samples[name] - signal)) for name, signal in self.signals.items()}

    def summary(self) -> dict[str, Any]:
        return {"width": {name: float(width) for name, width in self.width.items()}, "removed": self.removed}

    def headlines(self) -> dict[str, str]:
        return {
            f"width of {name}": f"{self.width[name]:.3g} samples, removing noise of sd {removed:.3g}"
            for name, removed in self.removed.items()
        }

    def columns(self) -> dict[str, Any]:
        return side_by_side({"t": self.recording.t}, self.signals)

    def charts(self) -> Iterator[Panel]:
        t, samples, unit = self.recording.t, self.recording.measured, self.recording.time_unit
        traces = [
            Trace(name, t, y, "denoised", BLUE, samples[name], time_unit=unit, signal=name)
            for name, y in self.signals.items()
        ]
        yield overview("Signals", "The samples and their smoothed copy.", traces)
        yield zoom(traces)
        charts = []
        for name, (widths, criterion) in list(self.curves.items())[:MOST_DETAILED]:
            width, order = self.width[name], np.argsort(widths)
            series = [line("", BLUE, widths[order], criterion[order])]
            if width:
                series.append(marks("chosen", RED, [width], [np.interp(width, series[0].x, series[0].y)]))
            charts.append(Chart(name, Axis("width in samples", True), Axis("criterion", criterion.min() > 0), series))
        yield Panel("Width curve", "The criterion is lowest where what is removed looks most like noise.", charts)
        yield residuals(traces, "What was removed. A pattern in it is signal that was lost.")


def denoise(recording: Recording, denoiser: str | Denoiser | None = None, **options: Any) -> Denoised:
    """Smooth each measured signal. `denoiser` is a name, which `options` configure, or an instance."""
    chosen: Denoiser = instance("denoiser", denoiser, DEFAULT_DENOISER, options)
    recording = recording.distinct()
    check_signals(recording, "denoise")
    if not isinstance(smooth := chosen.denoise(recording), Denoised):
        raise TypeError(f"{type(chosen).__name__}.denoise must return an echolens.Denoised.")
    return smooth
