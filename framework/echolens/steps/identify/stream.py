"""A linear model driven one sample at a time."""

from collections import deque
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise, takewhile
from math import isnan, nan
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.results import Verdict, worst
from echolens.steps.identify.response import EVEN
from echolens.streaming import next_time


class LinearStream:
    """Carries a `LinearModel`'s state from sample to sample, and gives the numbers of its `simulate`.

    A stream cannot look ahead, so a missing input keeps its last value.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.outside = False
        """Whether the last sample was far outside the range of the fitted inputs."""
        self._t, self._state, self._u = nan, np.zeros(0), np.zeros(0)
        """The last sample's time, state and delayed inputs."""
        self._warnings: tuple[str, ...] = ()
        self._history: list[deque[tuple[float, float]]] = []
        """For each input, the values that its delay still holds back, each after the time when it arrives."""
        self._step = lru_cache(lambda intervals: model.system.step(intervals * model.dt))

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.model.warnings, *self._warnings)

    @property
    def verdict(self) -> Verdict:
        return worst([self.model.verdict, "poor_fit" if self._warnings else "ok"])

    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """The outputs at this sample. Without `t`, it comes one interval after the last."""
        model, system = self.model, self.model.system
        t = next_time(t, None if isnan(self._t) else self._t, model.dt)
        if isnan(self._t):
            self._begin(t)
        for name, history, delay in zip(model.inputs, self._history, system.delay.tolist(), strict=True):
            if name not in sample:
                raise InputError(f"The model needs the input {name!r}. Add it to each sample.")
            history.append((t + delay, history[-1][1] if isnan(sample[name]) else sample[name]))
        latest = np.array([history[-1][1] for history in self._history])[:, None]
        self.outside = bool(model.ends.outside(latest).any())
        if self.outside and not self._warnings:
            self._warnings = model.ends.range_warnings(model.inputs, latest)
        for start, end in pairwise([self._t, *self._arrivals(t), t]):
            # Intervals that differ by the rounding of their stamps share one matrix exponential.
            (a, level, ramp), u = self._step(round((end - start) / model.dt, 9)), self._delayed(end)
            self._state = a @ self._state + level @ self._u + ramp @ (u - self._u)
            self._t, self._u = end, u
        baseline = self._start.offset + self._start.drift * (t - self._start.t[-1])
        outputs = system.c @ self._state + system.d @ self._u + baseline
        return dict(zip(model.outputs, outputs.tolist(), strict=True))

    def _begin(self, t: float) -> None:
        system = self.model.system
        self._start = start = self.model.ends.start_of(system, t, self.model.dt)
        self._history = [
            deque(zip((start.t + delay).tolist(), row.tolist(), strict=True))
            for row, delay in zip(start.u, system.delay, strict=True)
        ]
        self._t, self._state = float(start.t[-1]), start.state
        self._u = self._delayed(self._t)

    def _arrivals(self, t: float) -> list[float]:
        """The times between the last sample and `t` at which a delayed value arrives."""
        margin = EVEN * self.model.dt
        due = (takewhile(lambda entry: entry[0] < t - margin, history) for history in self._history)
        return sorted({then for entries in due for then, _ in entries if then > self._t + margin})

    def _delayed(self, t: float) -> Floats:
        values = []
        for history in self._history:
            while len(history) > 1 and history[1][0] <= t + EVEN * self.model.dt:
                history.popleft()
            then, value = history[0]
            if self.model.system.hold == "linear" and len(history) > 1:
                value += (history[1][1] - value) * max(t - then, 0) / (history[1][0] - then)
            values.append(value)
        return np.array(values)
