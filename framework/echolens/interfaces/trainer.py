"""The trainer interface: how `reconstruct` finds the states and the parameters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from echolens import options
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording
from echolens.registry import Recipe
from echolens.results import Result


@dataclass(frozen=True)
class Training:
    """What a trainer is given. The recordings have been checked against the system."""

    recordings: Sequence[Recording]
    system: PhysicsResidual
    integrator: Literal["euler", "rk4", "radau"] | None = None
    """None leaves the choice to the trainer."""
    reservoir: Recipe | None = None
    seed: int = 0


class Trainer(ABC):
    """Finds every state of a system and its unknown parameters, from runs that share them."""

    trains_reservoir: ClassVar[bool] = False
    """Whether it needs a reservoir and returns its own observer. Otherwise one is fitted to its states."""

    class Options(options.Options):
        pass

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @abstractmethod
    def train(self, training: Training) -> Result:
        """Return a `Reconstruction`. JAX computes in float64 during the call."""
