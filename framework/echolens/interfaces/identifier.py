"""The identifier interface."""

from abc import ABC, abstractmethod
from typing import Any

from echolens import options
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
