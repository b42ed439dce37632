"""What to draw, apart from how. A chart keeps no more points than can be seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echolens.arrays import Floats

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
GREY, BLACK = "#a3abb5", "#1f2933"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK, GREY)

COLUMNS = 750  # nearly the pixels across a wide chart
MARGIN = 0.05  # of the range, above and below the data
FLAT = 1e-12  # of a value: a range below this is rounding


@dataclass(frozen=True, eq=False)
class Series:
    """NaN breaks a line. A band lies between `y` and `top`. A `mark` stands out, and `bars` are thick and faint."""

    style: Literal["line", "dashed", "dots", "marks", "band", "bars"]
    label: str
    colour: str
    x: Floats
    y: Floats
    top: Floats | None = None


@dataclass(frozen=True)
class Axis:
    label: str = ""
    log: bool = False
    names: Sequence[str] = ()
    """Categories, which stand at 0, 1, 2, …"""

    def scaled(self, values: ArrayLike) -> Floats:
        """Position along the axis, or NaN for a value that has none."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values, dtype=float) if self.log else np.asarray(values, float)

    def limits(self, values: Sequence[Floats], margin: float) -> tuple[float, float]:
        """The scaled range that holds `values`."""
        if self.names:
            return -0.6, len(self.names) - 0.4
        scaled = self.scaled(np.concatenate([[], *values]))
        scaled = scaled[np.abs(scaled) < 1e300]
        low, high = (float(scaled.min()), float(scaled.max())) if len(scaled) else (0.0, 0.0)
        spare = margin * (high - low) if high - low > FLAT * abs(high) + 1e-300 else 0.1 * abs(high) or 1.0
        return low - spare, high + spare


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    signal: str | None = None
    """The signal that it shows against time, if the report is to draw its truth there too."""
    run: int = 0

    def limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The scaled ranges. A band, which may be endless, can at most triple that of the curves."""
        marked = any(series.style == "marks" for series in self.series)
        across = self.x.limits([series.x for series in self.series], MARGIN if marked else MARGIN / 5)
        low, high = self.y.limits([series.y for series in self.series if series.style not in ("band", "bars")], MARGIN)
        edges = [edge for s in self.series for edge in (s.y, s.top) if edge is not None]
        lowest, highest = self.y.limits(edges, MARGIN)
        return across, (max(min(lowest, low), 2 * low - high), min(max(highest, high), 2 * high - low))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Numbers as coloured cells."""

    title: str
    values: Floats
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Listing:
    """Text in rows and columns, such as equations. Only the report shows it."""

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


@dataclass(frozen=True)
class Panel:
    """Charts that answer one question, and how to read them."""

    title: str
    caption: str
    charts: Sequence[Chart | Matrix | Listing]
    wide: bool = False
    """Whether each chart takes a whole row."""


def time_axis(unit: str | None, log: bool = False) -> Axis:
    """`unit` is a recording's `time_unit`."""
    return Axis(f"time in {unit}s" if unit else "time", log)


def line(label: str, colour: str, x: Floats, y: Floats, *, dashed: bool = False, log: bool = False) -> Series:
    """A curve over rising `x`. A long one keeps its extremes in each column of pixels, to lose no spike."""
    if len(x) > 2 * COLUMNS:
        first, last = _columns(x, log)
        low, high = np.fmin.reduceat(y, first), np.fmax.reduceat(y, first)
        rising = y[first] <= y[last]
        y = np.column_stack([np.where(rising, low, high), np.where(rising, high, low)]).ravel()
        x = np.column_stack([x[first], x[last]]).ravel()
    return Series("dashed" if dashed else "line", label, colour, x, y)


def samples(label: str, x: Floats, y: Floats, *, log: bool = False) -> Series:
    """Dots, or their envelope where they are too many to tell apart."""
    present = ~np.isnan(y)
    if present.sum() > 2 * COLUMNS:
        return line(label, GREY, x, y, log=log)
    return Series("dots", label, GREY, x[present], y[present])


def band(label: str, colour: str, x: Floats, low: Floats, high: Floats, *, log: bool = False) -> Series:
    if len(x) > COLUMNS:
        first, last = _columns(x, log)
        x, low, high = (x[first] + x[last]) / 2, np.fmin.reduceat(low, first), np.fmax.reduceat(high, first)
    return Series("band", label, colour, x, low, high)


def marks(label: str, colour: str, x: ArrayLike, y: ArrayLike) -> Series:
    return Series("marks", label, colour, np.asarray(x, float), np.asarray(y, float))


def intervals(label: str, colour: str, rows: ArrayLike, low: ArrayLike, high: ArrayLike) -> Series:
    """A horizontal bar from `low` to `high` at each of `rows`."""
    heights = np.asarray(rows, float)
    ends = np.column_stack([np.asarray(low), np.asarray(high), np.nan * heights])
    return Series("line", label, colour, ends.ravel(), np.repeat(heights, 3))


def _columns(x: Floats, log: bool) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and the last index in each column of pixels that holds a point."""
    edges = np.geomspace(x[x > 0][0], x[-1], COLUMNS) if log else np.linspace(x[0], x[-1], COLUMNS)
    first = np.unique(np.searchsorted(x, edges[:-1]))
    return first, np.append(first[1:], len(x)) - 1
