"""The identifier interface."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from echolens import options
from echolens.recording import Recording

if TYPE_CHECKING:
    from echolens.steps.identify import LinearModel


class Identifier(ABC):
    """Finds the linear system behind a recording."""

    class Options(options.Options):
        pass

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @abstractmethod
    def identify(self, recording: Recording) -> "LinearModel":
        """Return `LinearModel.from_state_space(recording, StateSpace(...))`, which derives all the rest.

        Every signal varies and has enough samples, but some may be NaN and the times may be uneven.
        """
