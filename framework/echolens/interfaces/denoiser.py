"""The denoiser interface."""

from abc import ABC, abstractmethod
from typing import Any

from echolens import options
from echolens.recording import Recording
from echolens.results import Result


class Denoiser(ABC):
    """Estimates each measured signal without its noise."""

    class Options(options.Options):
        pass

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @abstractmethod
    def denoise(self, recording: Recording) -> Result:
        """Return `Denoised(recording=recording, signals=..., width=...)`, with an entry for each signal.

        Every signal varies and has enough samples, but some may be NaN and the times may be uneven.
        """
