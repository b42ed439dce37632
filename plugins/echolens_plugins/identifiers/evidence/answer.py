"""One run of the evidence rule, from samples to all that a `LinearModel` is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import expm

from echolens import Floats, LinearModel, Recording, StateSpace
from echolens_plugins.identifiers.evidence import findings
from echolens_plugins.identifiers.evidence.findings import Finding
from echolens_plugins.identifiers.evidence.physical import physical_modes
from echolens_plugins.identifiers.evidence.preparation import Pulse
from echolens_plugins.identifiers.evidence.realisation import rates, realise
from echolens_plugins.identifiers.evidence.samples import Samples
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.search import Search
from echolens_plugins.identifiers.evidence.training import settled
from echolens_plugins.identifiers.evidence.uncertainty import deviations

FINELY = 1e-4  # in χ²: a hundredth of a standard deviation


@dataclass(frozen=True)
class Answer:
    recording: Recording
    """With the samples that were left out marked as missing."""
    system: StateSpace
    start: tuple[Floats, Floats, Floats]
    deviations: Floats
    evidence: dict[int, float]
    pruning: tuple[Floats, Floats]
    findings: list[Finding]
    wanders: bool

    @classmethod
    def of(cls, recording: Recording, max_order: int) -> Self:
        search, dt = Search(Screen(Samples.of(recording)), max_order), recording.dt
        physical = physical_modes(search.run(), any(np.isnan(u).any() for u in recording.inputs.values()))
        fit = settled(physical.fit, FINELY)
        system, (initial, offset, drift) = realise(fit, dt)
        samples = np.where(fit.samples.used, list(recording.measured.values()), np.nan)
        kept = dict(zip(recording.measured, samples, strict=True))
        return cls(
            recording=Recording(recording.t, kept, recording.inputs, recording.noise),
            system=system,
            start=(initial, offset, drift),
            deviations=deviations(fit, physical.wanders) / dt,
            evidence=search.evidence,
            pruning=(expm(rates(search.networks[max(search.networks)])), expm(rates(fit.network))),
            findings=[
                *findings.exhausted(fit, max_order),
                *findings.undersampled(fit, dt),
                *findings.periodic(fit, physical.dropped, dt),
                *findings.unstable(fit),
                *findings.shadowed(fit, dt),
                *findings.wandering(fit, search.evidence),
                *findings.unpredictive(fit),
                *findings.unexcited(fit, recording),
                *findings.screened(search.screen, fit, recording),
                *findings.simplified(physical, dt),
                *findings.drifting(fit, recording, drift),
            ],
            wanders=bool(physical.wanders),
        )

    def model(self, notes: Sequence[Finding]) -> LinearModel:
        return LinearModel.from_state_space(
            self.recording,
            self.system,
            start=self.start,
            deviations=self.deviations,
            evidence=self.evidence,
            pruning=self.pruning,
            findings=[*self.findings, *notes],
        )

    def caused_by(self, pulse: Pulse, whole: Recording) -> Self:
        """This free response, as the answer of a system at rest to the `pulse` just before it in `whole`."""
        free, (state, offset, drift) = self.system, self.start
        t, order, length = whole.t[pulse.start : pulse.stop], len(state), len(pulse.force)
        force = np.pad(pulse.force, (0, len(t) - length))
        reached = np.zeros((order, order))
        for column, b in zip(reached.T, np.eye(order), strict=True):
            pushed = StateSpace(a=free.a, b=b[:, None], c=free.c)
            column[:] = pushed.respond(t[: length + 1], force[None, : length + 1], 0 * b).state(-1)
        measured = {name: np.append(np.full(length, np.nan), y) for name, y in self.recording.measured.items()}
        return replace(
            self,
            recording=Recording(t, measured, dict.fromkeys(whole.inputs, force), whole.noise),
            system=StateSpace(a=free.a, b=np.linalg.lstsq(reached, state)[0][:, None], c=free.c),
            start=(np.zeros(order), offset - drift * (t[length] - t[0]) / 2, drift),
        )
