"""What a forecast returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.results import Z95, Result, Verdict
from echolens.steps.forecast.request import Method

VALID_ERROR = 0.4  # the customary end of a chaotic forecast, in standard deviations of the signals


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Forecast(Result):
    """Each state or signal after the record's last sample, with a 95% band."""

    method: Method
    t: Floats
    states: dict[str, Floats]
    low: dict[str, Floats]
    high: dict[str, Floats]
    history_t: Floats
    history: dict[str, Floats]
    """The run that the forecast continues."""
    verdict: Verdict
    warnings: tuple[str, ...]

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
        """The valid time that the band predicts, without a truth."""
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
        return {
            "method": self.method,
            "span": f"t = {self.t[0]:.10g} to {self.t[-1]:.10g}",
            "expected valid time": f"{self.expected_valid_time:.4g}",
        }

    def columns(self) -> dict[str, Any]:
        bands = {f"{name}_{end}": getattr(self, end)[name] for name in self.states for end in ("low", "high")}
        return {"t": self.t, **self.states, **bands}
