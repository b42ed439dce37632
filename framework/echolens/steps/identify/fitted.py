"""A linear system beside one of the records that it was fitted to."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.recording import Recording
from echolens.steps.identify.response import Wave
from echolens.steps.identify.simulation import RecordEnds, fit_start, input_rows
from echolens.steps.identify.state_space import StateSpace


class OneStepAhead(NamedTuple):
    """What a predictor made of a record, a column a sample."""

    states: Floats
    innovations: Floats


@dataclass(frozen=True, eq=False)
class FittedRun:
    recording: Recording
    """The samples that were fitted. One that was left out is NaN."""
    simulated: dict[str, Floats]
    """The response to the inputs and the first state. It is NaN before the first sample that was fitted."""
    predicted: dict[str, Floats]
    """Each sample from those before it. Without a disturbance model, that is the simulation."""
    ends: RecordEnds

    @classmethod
    def of(
        cls,
        recording: Recording,
        system: StateSpace,
        start: tuple[Floats, Floats, Floats] | None = None,
        filtered: OneStepAhead | None = None,
    ) -> tuple[Self, Wave]:
        """The run, and the motion of each pole in it. `start` holds the state at the first fitted sample."""
        t, u = recording.t, input_rows(recording, tuple(recording.inputs))
        y = np.array(list(recording.measured.values()))
        if system.d.shape != (len(y), len(u)):
            raise InputError(f"The recording needs a model with {len(y)} outputs and {len(u)} inputs.")
        seen = ~np.isnan(y).all(axis=0)
        first = int(seen.argmax()) if start and len(u) else 0
        initial, offset, drift = start or fit_start(system, t, u, y)
        response = system.respond(t, u, initial)
        outputs, waves = response.outputs, response.waves
        if first:  # earlier samples answer inputs from before the record, and no state accounts for them
            correction = system.respond(t[first:], 0 * u[:, first:], initial - response.state(first))
            outputs[:, first:] += correction.outputs
            waves[:, first:] += correction.waves
            outputs[:, :first] = np.nan
        ends = RecordEnds.of(system, t, u, (initial, response.state(-1)), offset, drift)
        simulated = predicted = outputs + ends.baseline(t)
        if filtered:
            poles, _, inverse = system.eigen
            waves, predicted = inverse[poles.imag >= 0] @ filtered.states, y - filtered.innovations
            ends = ends._replace(final=filtered.states[:, -1].copy())
        free_run, one_step = (dict(zip(recording.measured, rows, strict=True)) for rows in (simulated, predicted))
        return cls(recording, free_run, one_step, ends), waves if seen.all() else waves[:, seen]
