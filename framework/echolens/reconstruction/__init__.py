"""Hidden states and unknown constants from a recording and its equations."""

from echolens.reconstruction.free_running import free_run
from echolens.reconstruction.result import Reconstruction
from echolens.reconstruction.trainers import reconstruct

__all__ = ["Reconstruction", "free_run", "reconstruct"]
