"""A run together with what an observer is to give for it."""

from typing import NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.recording import Recording

FEWEST_SAMPLES = 10  # of a run that a reservoir learns from


class Labelled(NamedTuple):
    recording: Recording
    states: Floats
    """A row for each sample."""

    def distinct(self) -> "Labelled":
        """With one row for each time."""
        if not self.recording.repeats:
            return self
        return Labelled(self.recording.distinct(), self.states[np.append(np.diff(self.recording.t) > 0, True)])

    def head(self, samples: int) -> "Labelled":
        return (
            self
            if len(self.states) <= samples
            else Labelled(self.recording.take(slice(samples)), self.states[:samples])
        )
