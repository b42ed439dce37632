"""What every step's result has: a verdict, figures for `result.json`, a table and a plot."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Z95 = 1.959963984540054  # standard deviations on each side of a 95% interval

Verdict: TypeAlias = Literal["ok", "poor_fit", "not_identifiable", "not_converged"]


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
        width = self.high - self.low
        ratio = max(abs(self.low), abs(self.high)) / width if 0 < width < math.inf else 1e4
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
    def columns(self) -> Mapping[str, Any]:
        """The result as a table."""

    def to_frame(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(dict(self.columns()))

    def plot(self) -> "Figure":
        """The figures that the report shows for this result."""
        from echolens.report import plot

        return plot(self)

    def __repr__(self) -> str:
        rows = self.headlines()
        width = max(map(len, rows), default=0)
        lines = [f"{label:<{width}}  {text}" for label, text in rows.items()]
        return "\n  ".join([f"{type(self).__name__}: {self.verdict}", *lines, *self.warnings])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
