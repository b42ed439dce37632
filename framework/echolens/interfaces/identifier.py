"""The identifier interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from echolens import options
from echolens.errors import InputError
from echolens.interfaces.model import IdentifiedModel
from echolens.recording import Recording


class Identifier(ABC):
    """Finds the system behind a recording."""

    class Options(options.Options):
        pass

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @abstractmethod
    def identify(self, recording: Recording) -> IdentifiedModel:
        """Return any `IdentifiedModel`. `LinearModel.from_state_space` derives a whole one from four matrices.

        Every signal varies and has enough samples, but some may be NaN and the times may be uneven.
        """

    def identify_runs(self, recordings: Sequence[Recording]) -> IdentifiedModel:
        """One model of several runs, which have the same signals. An identifier need not offer this."""
        raise InputError("This identifier takes one run. To identify each of several, sweep `data.file`.")
