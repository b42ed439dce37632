"""A nonlinear model driven one sample at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from echolens import Floats, InputError, Verdict, next_time, worst
from echolens_plugins.identifiers.nonlinear.network import joined
from echolens_plugins.identifiers.nonlinear.stretches import ticks

DIVERGED = (
    "The network's state runs away under these inputs, and is held at a bound. Do not use its outputs from there on. "
    "Train on a record with inputs like these."
)
ROWS_TO_KNOW_THE_RATE = 32


class NetworkStream:
    """Carries a `NonlinearModel`'s states from sample to sample, and gives the numbers of its `simulate`.

    A stream cannot look ahead, so a missing input keeps its last value.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.outside = False
        """Whether the last sample lay where training did not go."""
        self._t: float | None = None
        self._intervals: list[float] = []
        self._network, self._state = joined(model.networks), np.zeros(0)
        self._firsts = np.cumsum([0, *(network.order for network in model.networks[:-1])])
        self._before = np.zeros((0, 0))
        self._warnings: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.model.warnings, *self._warnings)

    @property
    def verdict(self) -> Verdict:
        return worst([self.model.verdict, "poor_fit" if self._warnings else "ok"])

    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """The outputs at this sample. Without `t`, it comes one interval after the last."""
        model = self.model
        for name in model.inputs:
            if name not in sample or np.isinf(sample[name]):
                raise InputError(f"The model needs the input {name!r}. Give each sample a number for it, or NaN.")
        t = next_time(t, self._t, model.dt)
        if self._t is None:
            states, self._before = model.origin(t)
            self._state = np.concatenate(states)
        else:
            self._skip_to(t, self._t)
        self._t, u = t, np.array([sample[name] for name in model.inputs], float)
        u = np.where(np.isnan(u), self._before[-1], u)
        outputs = self._advance(u)
        row = np.append(u, outputs)[None]
        lost = bool(np.mean(np.maximum.reduceat(np.abs(self._state), self._firsts) >= self._network.bound) >= 1 / 2)
        self.outside = lost or bool(model.coverage.outside(row).any())
        if self.outside and not self._warnings:
            self._warnings = model.coverage.warnings(model.inputs + model.outputs, row)
        if lost and DIVERGED not in self._warnings:
            self._warnings += (DIVERGED,)
        return dict(zip(model.outputs, outputs.tolist(), strict=True))

    def _skip_to(self, t: float, last: float) -> None:
        """Through any missing rows."""
        if len(self._intervals) == ROWS_TO_KNOW_THE_RATE:
            self.model.check_intervals(np.array(self._intervals))
        if len(self._intervals) <= ROWS_TO_KNOW_THE_RATE:
            self._intervals.append(t - last)
        if round((t - last) / self.model.dt) > 1:
            for _ in range(ticks(np.array([last, t]), self.model.dt)[1] - 1):
                self._advance(self._before[-1])

    def _advance(self, u: Floats) -> Floats:
        drive = self.model.scaling.drive(u[None], self._before)[0]
        self._before = np.vstack([self._before[1:], u])
        self._state, outputs = self._network(self._state, drive, np)
        each = np.sort(self.model.scaling.readings(outputs.reshape(len(self._firsts), -1)), axis=0)
        return np.asarray((each[len(each) // 2] + each[(len(each) - 1) // 2]) / 2)  # np.median takes longer than a step
