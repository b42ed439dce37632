"""`rule: evidence`: the network is trained on the raw samples, and BIC decides what stays.

`search` grows the network and `pruning` cuts it back; `training` fits it at each size, and `noise` gives
the likelihood. `physical` then drops the modes that stand in for nonlinearity.
"""

from echolens import LinearModel, Recording, one_blas_thread
from echolens_plugins.identifiers.evidence.answer import Answer
from echolens_plugins.identifiers.evidence.preparation import (
    first_pulse,
    rows_of,
    with_dropped_rows,
    without_constant_inputs,
)
from echolens_plugins.identifiers.evidence.ring_down import ring_down


@one_blas_thread()
def identify_by_evidence(recording: Recording, max_order: int) -> LinearModel:
    recording, notes = without_constant_inputs(recording)
    if recording.inputs:
        recording = with_dropped_rows(recording)
    elif found := ring_down(recording):
        motion, note = found
        if (model := Answer.of(motion, max_order).model([*notes, note])).order:
            return model
    if pulse := first_pulse(recording):
        # A blow at the very start cannot be told from an initial state, and only a free response shows that
        # a mode wanders. In both cases the ring-down gives the poles, and the blow only their gains.
        rows = slice(pulse.start + len(pulse.force), pulse.stop)
        ring = Answer.of(rows_of(recording, rows, {}), max_order)
        if ring.wanders or not pulse.start:
            model = ring.caused_by(pulse, recording).model(notes)
            if model.verdict == "ok":
                return model
    return Answer.of(recording, max_order).model(notes)
