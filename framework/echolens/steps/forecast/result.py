"""What a forecast returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.charts import GREY, RED, Axis, Chart, Panel, band, line, time_axis
from echolens.charts.traces import MOST_SIGNALS
from echolens.errors import InputError
from echolens.interfaces.model import ForecastingModel
from echolens.results import Z95, Result, Verdict, side_by_side

VALID_ERROR = 0.4  # the customary end of a chaotic forecast, in standard deviations of the signals
FEWEST_PAST = 20  # samples of the record that are drawn before a forecast


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Forecast(Result):
    """Each state or signal after the record's last sample, with a 95% band."""

    method: str
    """`equations`, `reservoir`, or the kind of an identified model."""
    t: Floats
    states: dict[str, Floats]
    low: dict[str, Floats]
    high: dict[str, Floats]
    history_t: Floats
    history: dict[str, Floats]
    """The run that the forecast continues."""
    verdict: Verdict
    warnings: tuple[str, ...]
    time_unit: str | None = None
    forecaster: ForecastingModel | None = None
    """The reservoirs that made it, if any did. They can be saved, and continue another record."""

    def __getitem__(self, name: str) -> Floats:
        return self.states[name]

    def valid_time(self, truth: Mapping[str, ArrayLike]) -> float:
        """How long the error stays below 0.4: the RMS over the signals, each in its standard deviations.

        `truth` holds values at `t`. Where it ends early or is NaN to the end, the answer stops there.
        """
        errors = {}
        for name in self.states.keys() & truth.keys():
            true = np.full(len(self.t), np.nan)
            true[: np.size(truth[name])] = np.asarray(truth[name], float)[: len(self.t)]
            errors[name] = np.where(np.isnan(self.states[name]), np.inf, self.states[name]) - true
        if not errors:
            raise InputError(f"The truth needs one of the forecast's signals: {', '.join(self.states)}.")
        return self._time_within(errors)

    @property
    def expected_valid_time(self) -> float:
        """The valid time that the band predicts, without a truth. NaN if there is no band."""
        if all(np.isnan(low).all() for low in self.low.values()):
            return np.nan
        return self._time_within({name: (self.high[name] - self.low[name]) / (2 * Z95) for name in self.states})

    def _time_within(self, errors: Mapping[str, Floats]) -> float:
        scaled = np.array([error / (np.nanstd(self.history[name]) or 1) for name, error in errors.items()])
        known = (~np.isnan(scaled)).sum(axis=0)
        lost = np.nansum(np.minimum(np.abs(scaled), len(scaled)) ** 2, axis=0) > known * VALID_ERROR**2
        valid = np.flatnonzero((known > 0) & ~np.logical_or.accumulate(lost))
        return float(self.t[valid[-1]] - self.history_t[-1]) if len(valid) else 0.0

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "horizon": float(self.t[-1] - self.history_t[-1]),
            "expected_valid_time": self.expected_valid_time,
        }

    def headlines(self) -> dict[str, str]:
        unit, expected = f" {self.time_unit}s" if self.time_unit else "", self.expected_valid_time
        return {
            "method": self.method,
            "span": f"t = {self.t[0]:.10g} to {self.t[-1]:.10g}{unit}",
            **({} if np.isnan(expected) else {"expected valid time": f"{expected:.4g}{unit}"}),
        }

    def columns(self) -> dict[str, Any]:
        bands = {f"{name}_{end}": getattr(self, end)[name] for name in self.states for end in ("low", "high")}
        return side_by_side({"t": self.t}, self.states, bands)

    def charts(self) -> Iterator[Panel]:
        horizon = self.t[-1] - self.history_t[-1]
        past = slice(max(np.searchsorted(self.history_t, self.history_t[-1] - horizon) - FEWEST_PAST, 0), None)
        charts = []
        for name, y in list(self.states.items())[:MOST_SIGNALS]:
            series = [
                line("record", GREY, self.history_t[past], self.history[name][past]),
                band("95% band", RED, self.t, self.low[name], self.high[name]),
                line("forecast", RED, self.t, y),
            ]
            charts.append(Chart(name, time_axis(self.time_unit), Axis(), series))
        yield Panel("Forecast", "The end of the record, and what follows it.", charts, wide=True)
