"""The drives of several runs as one table, in which an input has a value at any time of any run."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.drive import Drive
from echolens.recording import Hold

Indices: TypeAlias = NDArray[np.intp]

ROUNDING = 8 * np.finfo(float).eps  # times that differ by less than this fraction are one time

_known: WeakKeyDictionary[Drive, tuple[tuple[Drive, ...], "Schedule"]] = WeakKeyDictionary()


def ranges(first: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Each range's number and its members, for the ranges of these `counts` that begin at `first`."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (first - np.cumsum(counts) + counts)[owner]


class Schedule:
    """A knot is a distinct time of a run. A run with m knots has m + 1 intervals, of which the outer two are level."""

    def __init__(self, drives: Sequence[Drive]) -> None:
        self._inputs, self._conditions = [drive.inputs for drive in drives], [drive.conditions for drive in drives]
        self._lengths = [len(drive.t) for drive in drives]
        self._t = np.concatenate([drive.t for drive in drives], dtype=float)
        self._run = np.repeat(np.arange(len(drives)), self._lengths)
        self._first_row = np.flatnonzero(np.append(True, (np.diff(self._t) != 0) | (np.diff(self._run) != 0)))
        self._last_row = np.append(self._first_row[1:], len(self._t)) - 1
        self.knots, self._knot_run = self._t[self._first_row], self._run[self._first_row]
        self._keys = self._key(self._knot_run, self.knots)
        self._within = np.diff(self._knot_run) == 0
        self._after = np.arange(len(self.knots)) + self._knot_run + 1  # the interval that follows each knot
        self._origin, self._rate = np.zeros((2, len(self.knots) + len(drives)))
        self._origin[self._after] = self.knots
        self._rate[self._after[:-1][self._within]] = 1 / np.diff(self.knots)[self._within]
        self._kept: dict[tuple[str, ...], Any] = {}

    @staticmethod
    def of(drives: Sequence[Drive]) -> "Schedule":
        """Built once for the same drives."""
        others, schedule = _known.get(drives[0], ((), None))
        if schedule is None or others != tuple(drives[1:]):
            others, schedule = _known[drives[0]] = tuple(drives[1:]), Schedule(drives)
        return schedule

    def condition(self, name: str) -> Floats:
        """Its value in each run."""
        if (name,) not in self._kept:
            if any(name not in conditions for conditions in self._conditions):
                raise InputError(f"The system needs the condition {name!r}. Add it to `conditions`.", ("conditions",))
            self._kept[name,] = np.array([conditions[name] for conditions in self._conditions], float)
        return np.asarray(self._kept[name,])

    @cached_property
    def shortest(self) -> float:
        """The least time between two knots."""
        return float(np.diff(self.knots)[self._within].min(initial=np.inf))

    @cached_property
    def mean_interval(self) -> Floats:
        """Of each run."""
        intervals = np.bincount(self._knot_run) - 1
        spans = np.bincount(self._knot_run[1:], np.diff(self.knots) * self._within, len(intervals))
        return spans / np.maximum(intervals, 1)

    def count(self, run: Indices, t: Floats, side: Literal["left", "right"] = "right") -> Indices:
        """How many knots come before each time, counting those of earlier runs and, from the `right`, one at it."""
        return np.searchsorted(self._keys, self._key(run, t), side)

    def between(self, run: Indices, low: Floats, high: Floats) -> tuple[Indices, Indices]:
        """The knots inside each span, beyond rounding: the span's number, and the knot's."""
        slack = ROUNDING * np.maximum(np.abs(low), np.abs(high))
        first = self.count(run, low + slack)
        return ranges(first, np.maximum(self.count(run, high - slack, "left") - first, 0))

    def snapped(self, run: Indices, t: Floats) -> Floats:
        """`t`, or the knot from which it differs only by rounding."""
        knot = self.knots[np.minimum(self.count(run, t - ROUNDING * np.abs(t), "left"), len(self.knots) - 1)]
        return np.where(np.abs(knot - t) <= ROUNDING * np.abs(t), knot, t)

    def bends(self, name: str, hold: Hold, knots: Indices) -> NDArray[np.bool_]:
        """Whether an input is anything but constant around these knots."""
        curve, after = self._curve(name, hold), self._after[knots]
        return np.asarray(
            (curve[0, after] != curve[0, after - 1])
            | (curve[1:, after] != 0).any(0)
            | (curve[1:, after - 1] != 0).any(0)
        )

    def along(self, name: str, hold: Hold, intervals: Indices, t: Floats) -> Floats:
        """An input at the times `t`, by its formula for each of these `intervals`."""
        level, rise, bulge = self._curve(name, hold).take(intervals, axis=1)
        s = (t - self._origin[intervals]) * self._rate[intervals]
        return np.asarray(level + s * (rise + (1 - s) * bulge))

    def at(self, name: str, hold: Hold, run: Indices, t: Floats) -> Floats:
        """An input at single moments. At a knot it has a value that was logged there."""
        t = self.snapped(run, t)
        return self.along(name, hold, self.count(run, t, "left" if hold == "next" else "right") + run, t)

    def logged(self, name: str, hold: Hold, run: Indices, t: Floats) -> Floats:
        """As `at`, but a time that is asked for several times running gets its rows in turn."""
        knot = np.maximum(self.count(run, t) - 1, 0)
        position, new = np.arange(len(t)), np.append(True, (np.diff(t) != 0) | (np.diff(run) != 0))[: len(t)]
        rows = np.minimum(
            self._first_row[knot] + position - np.maximum.accumulate(position * new), self._last_row[knot]
        )
        on_knot = (self.knots[knot] == t) & (self._knot_run[knot] == run)
        return np.where(on_knot, self._bridged(name, hold)[rows], self.at(name, hold, run, t))

    def _key(self, run: Indices, t: Floats) -> NDArray[Any]:
        """Complex numbers sort by their real part first, so one search serves all runs."""
        if len(self._lengths) == 1:
            return t
        keys = np.empty(np.broadcast_shapes(run.shape, t.shape), complex)
        keys.real, keys.imag = run, np.nan_to_num(t)
        return keys

    def _bridged(self, name: str, hold: Hold) -> Floats:
        """An input at every row."""
        runs = zip(self._inputs, self._lengths, strict=True)
        u = np.concatenate([inputs[name] if name in inputs else np.zeros(rows) for inputs, rows in runs], dtype=float)
        seen, missing = np.flatnonzero(~np.isnan(u)), np.flatnonzero(np.isnan(u))
        if len(missing) and len(seen):
            following = np.searchsorted(seen, missing)
            before, after = seen[np.maximum(following - 1, 0)], seen[np.minimum(following, len(seen) - 1)]
            before = np.where(self._run[before] == self._run[missing], before, after)
            after = np.where(self._run[after] == self._run[missing], after, before)
            gap = self._t[after] - self._t[before]
            share = (self._t[missing] - self._t[before]) / np.where(gap > 0, gap, np.inf)
            share = np.floor(share) if hold == "previous" else np.ceil(share) if hold == "next" else share
            u[missing] = np.where(
                self._run[before] == self._run[missing], u[before] + share * (u[after] - u[before]), 0
            )
        return np.nan_to_num(u)

    def _curve(self, name: str, hold: Hold) -> Floats:
        """In each interval the input is level + s rise + s (1 − s) bulge, for s from 0 to 1."""
        if (name, hold) not in self._kept:
            u = self._bridged(name, hold)
            arriving, leaving, inner = u[self._first_row], u[self._last_row], self._after[:-1][self._within]
            curve = np.zeros((3, len(self._origin)))
            curve[0, self._after - 1], curve[0, self._after] = arriving, leaving
            rise = arriving[1:] - leaving[:-1]
            if hold == "next":
                curve[0, inner] = arriving[1:][self._within]
            elif hold != "previous":
                curve[1, inner] = rise[self._within]
            if hold == "smooth" and len(rise):
                curve[2, inner] = self._bulge(rise, arriving != leaving)[self._within]
            self._kept[name, hold] = curve
        return np.asarray(self._kept[name, hold])

    def _bulge(self, rise: Floats, steps: NDArray[np.bool_]) -> Floats:
        """To meet the middle of the cubic that has, at each knot, the slope of the parabola through its neighbours."""
        width = np.where(self._within, np.diff(self.knots), np.nan)
        curvature = np.pad(np.diff(rise / width) / (width[:-1] + width[1:]), 1, constant_values=np.nan)
        curvature[steps] = np.nan
        left, right = curvature[:-1], curvature[1:]
        both = np.where(np.isnan(left), right, left) + np.where(np.isnan(right), left, right)
        return np.asarray(np.nan_to_num(-(width**2) * both / 2))
