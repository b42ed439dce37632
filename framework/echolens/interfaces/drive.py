"""What acts on one run from outside."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from echolens.arrays import Floats
from echolens.recording import Recording


@dataclass(frozen=True, eq=False)
class Drive:
    """The inputs as logged at the times `t`, and the conditions.

    Missing samples are bridged, and a repeated time with another value is a step. Before the first row an input has
    its first value, and after the last row its last. An input that is absent is zero.
    """

    t: Floats
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    conditions: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, recording: Recording) -> Self:
        return cls(recording.t, recording.inputs, recording.conditions)

    def bridged(self, name: str, t: Floats) -> Floats:
        """An input at any times, along straight lines between its samples."""
        seen = np.isfinite(self.inputs.get(name, np.nan))
        return np.interp(t, self.t[seen], self.inputs[name][seen]) if seen.any() else np.zeros_like(t)
