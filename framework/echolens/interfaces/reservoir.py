"""A reservoir: a fixed dynamical system whose state summarises its input's past."""

from abc import abstractmethod

import equinox as eqx
from jax import Array

from echolens import options


class Reservoir(eqx.Module):
    """Drawn once from a key and never trained; the framework fits a linear readout to its features."""

    class Options(options.Options):
        pass

    @abstractmethod
    def __init__(self, options: Options, input_size: int, key: Array) -> None: ...

    @abstractmethod
    def initial_state(self) -> Array:
        """The state before any input."""

    @abstractmethod
    def step(self, state: Array, u: Array) -> Array:
        """The state after the input `u`."""

    @abstractmethod
    def features(self, state: Array, u: Array) -> Array:
        """The vector that the readout sees."""
