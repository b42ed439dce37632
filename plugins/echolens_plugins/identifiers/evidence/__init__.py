"""`rule: evidence`: the network is trained on the raw samples, and BIC decides what stays.

`search` grows the network and `pruning` cuts it back; `training` fits it at each size, and `noise` gives
the likelihood. `physical` then drops the modes that stand in for nonlinearity.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import expm

from echolens import Floats, LinearModel, Recording, StateSpace
from echolens_plugins.identifiers.evidence import findings, preparation
from echolens_plugins.identifiers.evidence.physical import physical_modes
from echolens_plugins.identifiers.evidence.realisation import rates, realise
from echolens_plugins.identifiers.evidence.ring_down import ring_down
from echolens_plugins.identifiers.evidence.samples import Samples
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.search import Search
from echolens_plugins.identifiers.evidence.training import settled
from echolens_plugins.identifiers.evidence.uncertainty import deviations

FINELY = 1e-4  # in χ²: a hundredth of a standard deviation


def identify_by_evidence(recording: Recording, max_order: int) -> LinearModel:
    recording, notes = preparation.without_constant_inputs(recording)
    if not recording.inputs:
        if found := ring_down(recording):
            motion, note = found
            model = LinearModel.from_state_space(**_identified(motion, max_order, [*notes, note]))
            if model.order:
                return model
    else:
        recording = preparation.with_dropped_rows(recording)
    if (pulse := preparation.opening_pulse(recording)) is not None:
        after = preparation.rows_of(recording, slice(len(pulse), None), {})
        struck = LinearModel.from_state_space(
            **_struck(recording, pulse, _identified(after, max_order, notes))
        )
        if struck.verdict == "ok":
            return struck
    return LinearModel.from_state_space(**_identified(recording, max_order, notes))


def _identified(recording: Recording, max_order: int, notes: Sequence[findings.Finding]) -> dict[str, Any]:
    """The arguments of `LinearModel.from_state_space`."""
    search, dt = Search(Screen(Samples.of(recording)), max_order), recording.dt
    physical = physical_modes(search.run())
    fit = settled(physical.fit, FINELY)
    system, start = realise(fit, dt)
    kept = np.where(fit.samples.used, list(recording.measured.values()), np.nan)
    return {
        "recording": Recording(
            recording.t, dict(zip(recording.measured, kept, strict=True)), recording.inputs, recording.noise
        ),
        "system": system,
        "start": start,
        "deviations": deviations(fit, physical.wanders) / dt,
        "evidence": search.evidence,
        "pruning": (expm(rates(search.largest)), expm(rates(fit.network))),
        "findings": [
            *notes,
            *findings.screened(search.screen, fit, recording),
            *findings.simplified(physical, dt),
            *findings.exhausted(fit, max_order),
            *findings.drifting(fit, recording, start[2]),
            *findings.undersampled(fit, dt),
            *findings.periodic(fit, physical.dropped, dt),
            *findings.unstable(fit),
            *findings.unpredictive(fit),
            *findings.unexcited(fit, recording),
        ],
    }


def _struck(recording: Recording, pulse: Floats, ring: dict[str, Any]) -> dict[str, Any]:
    """From the ring-down after `pulse`, the model in which the pulse causes it, starting from rest."""
    free, (state, offset, drift), t = ring["system"], ring["start"], recording.t
    order, force = len(state), np.pad(pulse, (0, len(t) - len(pulse)))
    during = slice(len(pulse) + 1)
    pushes = [StateSpace(a=free.a, b=b[:, None], c=free.c) for b in np.eye(order)]
    reached = [push.respond(t[during], force[None, during], np.zeros(order)).state(-1) for push in pushes]
    b = np.linalg.lstsq(np.reshape(reached, (order, order)).T, state)[0]
    measured = {
        name: np.append(np.full(len(pulse), np.nan), y) for name, y in ring["recording"].measured.items()
    }
    return ring | {
        "recording": Recording(t, measured, dict.fromkeys(recording.inputs, force), recording.noise),
        "system": StateSpace(a=free.a, b=b[:, None], c=free.c),
        "start": (np.zeros(order), offset - drift * (t[len(pulse)] - t[0]) / 2, drift),
    }
