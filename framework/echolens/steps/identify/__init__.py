"""The `identify` step: from a recording to the linear model behind it."""

from typing import Any

from echolens.interfaces.identifier import Identifier
from echolens.recording import Recording
from echolens.registry import instance
from echolens.signals import check_signals
from echolens.steps.identify.model import LinearModel
from echolens.steps.identify.modes import Mode

__all__ = ["DEFAULT_IDENTIFIER", "LinearModel", "Mode", "identify"]

DEFAULT_IDENTIFIER = "pruned_rnn"


def identify(recording: Recording, identifier: str | Identifier | None = None, **options: Any) -> Any:
    """Find the order and the model. The default identifier gives a `LinearModel`.

    `identifier` is a name, which `options` configure, or an instance.
    """
    chosen: Identifier = instance("identifier", identifier, DEFAULT_IDENTIFIER, options)
    recording = recording.distinct()
    check_signals(recording, "identify")
    return chosen.identify(recording)
