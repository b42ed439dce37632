"""Hidden states and unknown constants from a recording and its equations."""

from echolens.steps.reconstruct.free_running import free_run
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.training import reconstruct

__all__ = ["Reconstruction", "free_run", "reconstruct"]
