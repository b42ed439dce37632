"""An observer run a sample at a time."""

from collections.abc import Mapping
from math import nan
from typing import TYPE_CHECKING

import jax
import numpy as np

from echolens.arrays import Floats
from echolens.observers.envelope import BLOCK
from echolens.observers.sampling import check_names, input_warnings
from echolens.observers.ticks import Ticker
from echolens.precision import float64
from echolens.results import Verdict, worst
from echolens.streaming import next_time

if TYPE_CHECKING:
    from echolens.observers.observer import Observer

GLANCES = 500  # at JAX's thread before sleeping, since waking takes longer than a tick
RATE_CHECKS = (4, 32, 256)  # after so many intervals; each check is finer than the last


class Stream:
    """Carries the reservoir's state from sample to sample, and gives the numbers of `Observer.apply`."""

    @float64
    def __init__(self, observer: "Observer") -> None:
        self.observer = observer
        self.outside = False
        """Whether the last sample was far outside the training range."""
        network, sampling = observer.network, observer.sampling
        self._names = sampling.names
        self._state = network.reservoir.initial_state()
        self._tick = jax.jit(lambda state, u: network.step(state, u))  # the weights become constants
        self._tick(self._state, np.zeros(len(self._names)))  # compile before the first sample is waiting
        self._outputs = [np.zeros(len(observer.targets))] * 2
        self._ticker: Ticker | None = None
        self._intervals: list[float] = []
        self._block: list[tuple[float, Floats, Floats]] = []
        self._warnings: dict[str, str] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        """The observer's own, then one for each kind of fault that the samples have shown."""
        return (*self.observer.warnings, *self._warnings.values())

    @property
    def verdict(self) -> Verdict:
        return worst([self.observer.verdict, "poor_fit" if self._warnings else "ok"])

    @float64
    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """The targets at this sample; NaN in the washout. Without `t`, it is one interval after the last."""
        observer, sampling = self.observer, self.observer.sampling
        check_names(self._names, sample.keys())
        values = np.array([sample[name] for name in self._names], float)
        t, ticker = self._time(t)
        off_grid = False
        if ticker.keeps_time(t, values):
            self._advance(values)
            estimates = self._outputs[-1 - observer.lead] * (1 if ticker.age >= observer.washout else nan)
        else:
            ticks = ticker.push(np.array([t]), values[None])
            outputs = [*self._outputs, *map(self._advance, ticks.u)]
            estimates, off_grid = observer.at_samples(np.array(outputs), ticks)[0], ticks.off_grid[0]

        bounds = zip(sampling.low, values.tolist(), sampling.high, strict=True)
        outside = [value < low or value > high for low, value, high in bounds]
        self.outside = any(outside)
        if self.outside or off_grid:
            self._note(input_warnings(sampling, *map(np.array, ([t], [outside], [off_grid]))))
        self._check_block(t, values, estimates)
        return dict(zip(observer.targets, estimates.tolist(), strict=True))

    def _check_block(self, t: float, values: Floats, estimates: Floats) -> None:
        self._block.append((t, values, estimates))
        if len(self._block) == BLOCK:
            self._note(self.observer.doubts(*map(np.array, zip(*self._block, strict=True))))
            self._block.clear()

    def _note(self, warnings: Mapping[str, str]) -> None:
        for cause, text in warnings.items():
            self._warnings.setdefault(cause, text)

    def _advance(self, u: Floats) -> Floats:
        self._state, output = self._tick(self._state, u)
        for _ in range(GLANCES):
            if output.is_ready():
                break
        self._outputs = [self._outputs[1], np.asarray(output)]
        return self._outputs[1]

    def _time(self, t: float | None) -> tuple[float, Ticker]:
        """This sample's time, checked against the last one's and against the model's rate."""
        sampling = self.observer.sampling
        t = next_time(t, self._ticker.t if self._ticker else None, sampling.dt)
        if self._ticker is None:
            self._ticker = Ticker(sampling, t)
        elif len(self._intervals) < RATE_CHECKS[-1]:
            self._intervals.append(t - self._ticker.t)
            if len(self._intervals) in RATE_CHECKS[0 if sampling.even else 1 :]:
                sampling.check_intervals(np.array(self._intervals))
        return t, self._ticker
