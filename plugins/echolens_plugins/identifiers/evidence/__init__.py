"""`rule: evidence`: the network is trained on the raw samples, and BIC decides what stays."""

import numpy as np

from echolens import LinearModel, Recording
from echolens_plugins.identifiers.evidence.realisation import rates, realise
from echolens_plugins.identifiers.evidence.samples import Samples
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.search import Search
from echolens_plugins.identifiers.evidence.training import project, train
from echolens_plugins.identifiers.evidence.uncertainty import deviations

FINELY = 1e-4  # in χ²: a hundredth of a standard deviation


def identify_by_evidence(recording: Recording, max_order: int) -> LinearModel:
    samples = Samples.of(recording)
    search = Search(Screen(samples), max_order)
    fit = search.run(samples)
    fit = train(project(fit.samples, fit.network, fit.noise.weighting()), FINELY)
    system, start = realise(fit, recording.dt)
    kept = {
        name: np.where(used, y, np.nan)
        for (name, y), used in zip(recording.measured.items(), fit.samples.used, strict=True)
    }
    return LinearModel.from_state_space(
        Recording(recording.t, kept, recording.inputs, recording.noise),
        system,
        start=start,
        deviations=deviations(fit) / recording.dt,
        evidence=search.evidence,
    )
