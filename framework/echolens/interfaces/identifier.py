"""The identifier interface."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from echolens import options
from echolens.recording import Recording

if TYPE_CHECKING:
    from echolens.identification import LinearModel


class Identifier(ABC):
    class Options(options.Options):
        pass

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @abstractmethod
    def identify(self, recording: Recording) -> "LinearModel": ...
