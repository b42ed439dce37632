"""Charts in pixels, for the page's template to write as SVG.

Importing matplotlib and drawing one report with it takes longer than the analysis that the report is about.
"""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from echolens.arrays import Floats
from echolens.charts import Axis, Chart, Series

WIDE, NARROW = (960, 200), (470, 260)  # width and height
TOP, RIGHT, BOTTOM = 8, 18, 40
LEFT = 58
LETTER = 7.2  # the width of a character in a tick's label
LONGEST_LABEL = 24
PIXELS_A_TICK = {"x": 80, "y": 32}
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
FEW_DOTS = 40  # so few are drawn large
NAMED_ROW = 26


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    left: float
    right: float
    top: float
    bottom: float
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    paths: list[tuple[str, str, str]]
    """The style, colour and outline of each series."""


def draw(chart: Chart, wide: bool) -> Drawing:
    width, height = WIDE if wide else NARROW
    if chart.y.names:
        height = TOP + NAMED_ROW * (len(chart.y.names) + 1) + BOTTOM
    across, up = chart.limits()
    bottom, right = height - BOTTOM, width - RIGHT
    y_ticks = ticks(chart.y, *up, (bottom - TOP) / (NAMED_ROW if chart.y.names else PIXELS_A_TICK["y"]))
    longest = max((len(label) for _, label in y_ticks), default=0)
    left = max(LEFT, round(LETTER * longest) + (28 if chart.y.label else 10))
    room = LETTER * (2 + max(map(len, map(_short, chart.x.names)))) if chart.x.names else PIXELS_A_TICK["x"]
    x_ticks = ticks(chart.x, *across, (right - left) / room)

    def x_pixels(scaled: Floats | float) -> Floats:
        return np.round(np.interp(scaled, across, (left, right)), 1)

    def y_pixels(scaled: Floats | float) -> Floats:
        return np.round(np.interp(scaled, up, (bottom, TOP)), 1)

    paths: list[tuple[str, str, str]] = []
    for series in chart.series:
        x = x_pixels(chart.x.scaled(series.x))
        edges = [y_pixels(chart.y.scaled(y)) for y in (series.y, series.top) if y is not None]
        style = "marks" if series.style == "dots" and len(x) < FEW_DOTS else series.style
        paths.append((style, series.colour, _outline(series, x, edges)))
    x_ticks = [(float(x_pixels(at)), label) for at, label in x_ticks]
    y_ticks = [(float(y_pixels(at)), label) for at, label in y_ticks]
    return Drawing(width, height, left, right, TOP, bottom, x_ticks, y_ticks, paths)


def ticks(axis: Axis, low: float, high: float, most: float) -> list[tuple[float, str]]:
    """Round values within the scaled range, with their labels."""
    if axis.names:
        return [(float(at), _short(name)) for at, name in enumerate(axis.names)][:: ceil(len(axis.names) / most)]
    if not axis.log:
        return _round_values(low, high, most)
    if high - low < 1:
        return [(log10(at), label) for at, label in _round_values(10**low, 10**high, most) if at > 0]
    factors = (1, 2, 5) if 3 * (high - low) <= most + 2 else (1,)
    powers = range(floor(low), ceil(high) + 1, ceil((high - low) / (most + 2)))
    found = [(power + log10(factor), _power(factor, power)) for power in powers for factor in factors]
    return [(at, label) for at, label in found if low <= at <= high]


def _round_values(low: float, high: float, most: float) -> list[tuple[float, str]]:
    power = floor(log10((high - low) / most))
    step = next(f * 10.0**power for f in (1, 2, 5, 10) if (high - low) / (f * 10.0**power) <= most + 1)
    size = floor(log10(max(abs(low), abs(high))))
    digits = max(size - power + 1, 6 if size < 6 else 1)
    values = [step * n for n in range(ceil(low / step), floor(high / step) + 1)]
    labels = (f"{value:.{digits}g}".replace("e+0", "e").replace("e-0", "e-") for value in values)
    return [(value, label.replace("-", "−")) for value, label in zip(values, labels, strict=True)]


def _power(factor: int, power: int) -> str:
    if -3 <= power <= 4:
        return f"{factor * 10.0**power:g}"
    return f"{'' if factor == 1 else f'{factor}·'}10{str(power).translate(SUPERSCRIPTS)}"


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else f"…{name[1 - LONGEST_LABEL :]}"


def _outline(series: Series, x: Floats, edges: list[Floats]) -> str:
    """The `d` of an SVG path. A dot is a stroke of no length with round ends."""
    present = np.isfinite(x + edges[0] + edges[-1])
    if series.style == "band":
        x, y = np.r_[x[present], x[present][::-1]], np.r_[edges[0][present], edges[1][present][::-1]]
        return "".join(f"{'L' if at else 'M'}{a:g} {b:g}" for at, (a, b) in enumerate(zip(x, y, strict=True)))
    joined = np.r_[False, present[:-1]] & (series.style in ("line", "dashed", "bars"))
    points = zip(x[present].tolist(), edges[0][present].tolist(), joined[present].tolist(), strict=True)
    return "".join(f"L{a:g} {b:g}" if join else f"M{a:g} {b:g}h0" for a, b, join in points)
