"""A linear model driven one sample at a time."""

from collections import deque
from collections.abc import Mapping
from math import isclose, isnan, nan
from typing import TYPE_CHECKING

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.results import Verdict, worst
from echolens.streaming import next_time

if TYPE_CHECKING:
    from echolens.steps.identify.model import LinearModel

SAME_INTERVAL = 1e-7  # intervals this close differ by the rounding of their stamps
ON_TIME = 1e-3  # of an interval: a delayed sample due this soon has arrived


class LinearStream:
    """Carries the state from sample to sample, and gives the numbers of `LinearModel.simulate`.

    A stream cannot look ahead, so a missing input keeps its last value.
    """

    def __init__(self, model: "LinearModel") -> None:
        self.model = model
        self.outside = False
        """Whether the last sample was far outside the range of the fitted inputs."""
        self._t, self._state, self._u = nan, np.zeros(0), np.zeros(0)
        """The last sample's time, state and delayed inputs."""
        self._warnings: tuple[str, ...] = ()
        self._history: list[deque[tuple[float, float]]] = []
        """For each input, the times and values that its delay still holds back."""
        self._interval, self._step = model.dt, model.system.step(model.dt)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.model.warnings + self._warnings

    @property
    def verdict(self) -> Verdict:
        return worst([self.model.verdict, "poor_fit" if self._warnings else "ok"])

    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """The outputs at this sample. Without `t`, it comes one interval after the last."""
        model, system = self.model, self.model.system
        t = next_time(t, None if isnan(self._t) else self._t, model.dt)
        if isnan(self._t):
            self._begin(t)
        for name, history in zip(model.inputs, self._history, strict=True):
            if name not in sample:
                raise InputError(f"The model needs the input {name!r}. Add it to each sample.")
            history.append((t, history[-1][1] if isnan(sample[name]) else sample[name]))
        latest = np.array([history[-1][1] for history in self._history])[:, None]
        self.outside = bool(model.run.outside(latest).any())
        if self.outside and not self._warnings:
            self._warnings = model.run.range_warnings(model.inputs, latest)
        if not isclose(t - self._t, self._interval, rel_tol=SAME_INTERVAL):
            self._interval, self._step = t - self._t, system.step(t - self._t)
        (a, level, ramp), u = self._step, self._delayed(t)
        self._state = a @ self._state + level @ self._u + ramp @ (u - self._u)
        self._t, self._u = t, u
        baseline = self._start.offset + self._start.drift * (t - self._start.t[-1])
        outputs = system.c @ self._state + system.d @ u + baseline
        return dict(zip(model.outputs, outputs.tolist(), strict=True))

    def _begin(self, t: float) -> None:
        self._start = start = self.model.run.start_of(self.model.system, t, self.model.dt)
        self._history = [deque(zip(start.t.tolist(), row.tolist(), strict=True)) for row in start.u]
        self._t, self._state = float(start.t[-1]), start.state
        self._u = self._delayed(self._t)

    def _delayed(self, t: float) -> Floats:
        system, values = self.model.system, []
        for history, delay in zip(self._history, system.delay.tolist(), strict=True):
            while len(history) > 1 and history[1][0] <= t - delay + ON_TIME * self.model.dt:
                history.popleft()
            then, value = history[0]
            if system.hold == "linear" and len(history) > 1:
                value += (history[1][1] - value) * max(t - delay - then, 0) / (history[1][0] - then)
            values.append(value)
        return np.array(values)
