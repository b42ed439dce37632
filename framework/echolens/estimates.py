"""What a model makes of a record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.charts import GREEN, Panel, Trace, overview, zoom
from echolens.results import Z95, Result, Verdict, side_by_side


@dataclass(frozen=True, eq=False)
class Prediction:
    """Signals at the times `t`. NaN marks a sample that is not predicted, and infinity one that overflowed."""

    t: Floats
    values: Mapping[str, Floats]
    sd: Mapping[str, Floats] = field(default_factory=dict)
    """How far a measurement is expected to lie from each value, the sensor's noise included."""
    warnings: tuple[str, ...] = ()
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The range of a signal that has one, within which its band is kept."""

    def at(self, t: Floats) -> dict[str, Floats]:
        """The values at `t`, which are the same times, repeated or not."""
        rows = slice(None) if len(t) == len(self.t) else np.searchsorted(self.t, t).clip(max=len(self.t) - 1)
        return {name: values[rows] for name, values in self.values.items()}

    def columns(self) -> dict[str, Any]:
        return side_by_side({"t": self.t}, self.values)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Estimates(Result, Mapping[str, Floats]):
    """Each target by name, at every sample. NaN marks the washout after the start and after a gap."""

    t: Floats
    states: dict[str, Floats]
    outside: NDArray[np.bool_]
    """The samples at which some signal is far outside its training range."""
    verdict: Verdict
    warnings: tuple[str, ...]
    time_unit: str | None = None
    sd: dict[str, Floats] = field(default_factory=dict)
    """The standard deviation of each estimate, if the model knows it."""
    method: str = ""
    """What made them, if the model has a choice."""

    def __getitem__(self, name: str) -> Floats:
        return self.states[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.states)

    def summary(self) -> dict[str, Any]:
        washout = np.isnan(next(iter(self.states.values())))
        counts = {"rows": len(self.t), "washout_rows": int(washout.sum()), "rows_out_of_range": int(self.outside.sum())}
        return ({"method": self.method} if self.method else {}) | counts

    def headlines(self) -> dict[str, str]:
        counts = {key.replace("_", " "): str(count) for key, count in self.summary().items()}
        return {"estimates": ", ".join(self.states), **counts}

    def columns(self) -> dict[str, Any]:
        return side_by_side({"t": self.t}, self.states, {f"{name}_sd": sd for name, sd in self.sd.items()})

    def charts(self) -> Iterator[Panel]:
        bands = {name: (self[name] - Z95 * sd, self[name] + Z95 * sd) for name, sd in self.sd.items()}
        traces = [
            Trace(name, self.t, y, "estimate", GREEN, band=bands.get(name), time_unit=self.time_unit, signal=name)
            for name, y in self.states.items()
        ]
        yield overview("Estimates", "Each uses only the samples up to it. A washout is blank.", traces)
        yield zoom(traces)


def with_deviations(names: Sequence[str]) -> list[str]:
    """`names`, then those of their deviations, as the columns of `Estimates` have them."""
    return list(map(str, side_by_side(dict.fromkeys(names), dict.fromkeys(f"{name}_sd" for name in names))))
