"""What every step's result has: a verdict, figures for `result.json`, a table and a plot."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from echolens.charts import Listing, Panel
from echolens.charts.figure import figure
from echolens.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Z95 = 1.959963984540054  # standard deviations on each side of a 95% interval

Verdict: TypeAlias = Literal["ok", "poor_fit", "not_identifiable", "not_converged"]
Columns: TypeAlias = Mapping[str, Any]
"""Columns of one length, by name."""


class Renamed(str):
    """The name that a column was given because its own was taken."""

    @property
    def taken(self) -> str:
        return self.rpartition(".")[0]


def side_by_side(*parts: Columns) -> dict[str, Any]:
    """One table that loses no column: a name that is taken gets `.1`, `.2`, … as pandas would give it."""
    table: dict[str, Any] = {}
    reserved = {name for part in parts for name in part}
    for part in parts:
        for name, column in part.items():
            others = (other for number in count(1) if (other := f"{name}.{number}") not in reserved)
            table[free := Renamed(next(others)) if name in table else name] = column
            reserved.add(free)
    return table


def stacked(runs: Sequence[Columns]) -> dict[str, Any]:
    """Tables that start with time, one under another. A column `run` counts several from 0."""
    if len(runs) == 1:
        return dict(runs[0])
    time, *others = dict.fromkeys(name for run in runs for name in run)
    joined = {
        name: np.concatenate([run.get(name, np.full(len(run[time]), np.nan)) for run in runs])
        for name in (time, *others)
    }
    numbers = np.repeat(range(len(runs)), [len(run[time]) for run in runs])
    return side_by_side({time: joined.pop(time), "run": numbers}, joined)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The least trustworthy of `verdicts`."""
    return max(verdicts, key=get_args(Verdict).index, default="ok")


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        """Rounded to about two digits of the interval's width."""
        if math.isnan(self.low) and math.isnan(self.high):
            return f"{self.value:.6g}"
        width = self.high - self.low
        ratio = max(abs(self.low), abs(self.high)) / width if 0 < width < math.inf else 1 if width == math.inf else 1e4
        digits = min(3 + int(math.log10(max(ratio, 1))), 10)
        return f"{self.value:.{digits}g} [{self.low:.{digits}g}, {self.high:.{digits}g}]"


class Result(ABC):
    """The outcome of a step. Subclasses are dataclasses with `frozen=True, repr=False, eq=False`."""

    verdict: Verdict
    warnings: tuple[str, ...]

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The step's section of `result.json`, in builtin types."""

    @abstractmethod
    def headlines(self) -> dict[str, str]:
        """The few figures a person reads first, by label."""

    @abstractmethod
    def columns(self) -> Columns:
        """The result as a table."""

    def charts(self) -> Iterable[Panel]:
        """What the report and `plot` show."""
        return ()

    def panels(self) -> list[Panel]:
        """Those of `charts` that are not empty."""
        with np.errstate(all="ignore"):  # a failed fit may hold anything
            return [panel for panel in self.charts() if panel.charts]

    def to_frame(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(dict(self.columns()))

    def plot(self) -> "Figure":
        """The report's charts. A notebook displays the figure; `savefig` saves it."""
        return plot(self.panels(), type(self).__name__)

    def __repr__(self) -> str:
        rows = self.headlines()
        width = max(map(len, rows), default=0)
        lines = [f"{label:<{width}}  {text}" for label, text in rows.items()]
        return "\n  ".join([f"{type(self).__name__}: {self.verdict}", *lines, *self.warnings])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def plot(panels: Sequence[Panel], owner: str) -> "Figure":
    if all(isinstance(chart, Listing) for panel in panels for chart in panel.charts):
        raise InputError(f"This {owner} has nothing to plot. Use `to_frame()` or `summary()`.")
    return figure(panels)
