"""The times at which a switch's argument crosses its levels, in many spans at once."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.schedule import ROUNDING, Indices, ranges
from echolens.formulas.switches import Switch

Argument: TypeAlias = Callable[[Indices, Floats], Floats]
"""The argument in the spans with these numbers, at these times."""

LOOKS = 16  # at a curved argument in each span; its sines and powers have been cut at their turns already
MOST_ITERATIONS = 80


def crossings(
    switch: Switch, argument: Argument, low: Floats, high: Floats, link: Indices, room: Indices
) -> tuple[Indices, Floats]:
    """The span and the time of each crossing. Where a `link` has more than its `room`, they are NaN."""
    looks = 1 if switch.straight else LOOKS
    t = low + (high - low) * np.linspace(0, 1, looks + 1)[:, None]
    g = np.broadcast_to(argument(np.arange(len(low)), t), t.shape)
    passed = np.floor(g / switch.period) if switch.period else np.searchsorted(switch.levels, g, "right") - 1.0
    counts = np.where(np.isfinite(g[1:] + g[:-1]) & (high > low), np.abs(np.diff(passed, axis=0)), 0)
    crowded = (np.bincount(link, counts.sum(axis=0), len(room)) > room)[link]
    look, span = np.nonzero(counts * ~crowded)
    first = np.minimum(passed[look, span], passed[look + 1, span]) + 1
    bracket, number = ranges(first.astype(np.intp), counts[look, span].astype(np.intp))
    look, span = look[bracket], span[bracket]
    level = number * switch.period if switch.period else np.array(switch.levels)[number]
    ends = np.stack([look, look + 1])
    roots = _roots(lambda t: argument(span, t) - level, t[ends, span], g[ends, span] - level, switch.straight)
    return np.append(span, np.flatnonzero(crowded)), np.append(roots, np.full(crowded.sum(), np.nan))


def _roots(function: Callable[[Floats], Floats], t: Floats, g: Floats, straight: bool) -> Floats:
    """By the Illinois form of false position, from brackets `t` with the values `g`."""
    (a, b), (ga, gb) = t, g
    tolerance = ROUNDING * np.maximum(np.abs(a), np.abs(b)) / 4
    for _ in range(MOST_ITERATIONS):
        c = b - (b - a) * np.where(ga == gb, 0, gb / np.where(ga == gb, 1, gb - ga))
        if straight or ((gb == 0) | (np.abs(b - a) <= tolerance)).all():
            break
        gc = function(c)
        crossed = (gc < 0) != (gb < 0)
        a, ga, b, gb = np.where(crossed, b, a), np.where(crossed, gb, ga / 2), c, gc
    return np.asarray(np.clip(c, t[0], t[1]))
