"""The `identify` step: from a recording to the linear model behind it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echolens.errors import InputError
from echolens.interfaces.identifier import Identifier
from echolens.recording import Recording
from echolens.registry import instance
from echolens.signals import check_signals
from echolens.steps.identify.figures import Mode
from echolens.steps.identify.model import LinearModel

__all__ = ["DEFAULT_IDENTIFIER", "LinearModel", "Mode", "identify"]

DEFAULT_IDENTIFIER = "pruned_rnn"


def identify(
    recording: Recording | Sequence[Recording], identifier: str | Identifier | None = None, **options: Any
) -> Any:
    """Find the order and the model. The default identifier gives a `LinearModel`.

    Several recordings are runs of one system. `identifier` is a name, which `options` configure, or an instance.
    """
    chosen: Identifier = instance("identifier", identifier, DEFAULT_IDENTIFIER, options)
    runs = [_stepped(run) for run in ([recording] if isinstance(recording, Recording) else recording)]
    if not runs:
        raise InputError("There is nothing to identify. Give at least one recording.")
    for run in runs:
        if (run.measured.keys(), run.inputs.keys()) != (runs[0].measured.keys(), runs[0].inputs.keys()):
            raise InputError("The runs of one model must have the same signals. Name the same ones for each.")
        check_signals(run, "identify")
    if len(runs) == 1:
        return chosen.identify(runs[0])
    order = {role: list(getattr(runs[0], role)) for role in ("measured", "inputs")}
    alike = [
        {role: {name: getattr(run, role)[name] for name in names} for role, names in order.items()} for run in runs
    ]
    return chosen.identify_runs([run.replace(**signals) for run, signals in zip(runs, alike, strict=True)])


def _stepped(recording: Recording) -> Recording:
    """One row a time. Where an input steps at the first time, an unmeasured row before it keeps the earlier level."""
    distinct = recording.distinct()
    if not any(abs(u[0] - distinct.inputs[name][0]) > 0 for name, u in recording.inputs.items()) or len(distinct) < 2:
        return distinct
    return distinct.replace(
        t=np.append(distinct.t[0] - distinct.dt, distinct.t),
        measured={name: np.append(np.nan, y) for name, y in distinct.measured.items()},
        inputs={name: np.append(recording.inputs[name][0], u) for name, u in distinct.inputs.items()},
        noise=distinct.noise,
        smoothed={},
    )
