"""A reservoir: a fixed dynamical system whose state summarises its input's past."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import equinox as eqx
from jax import Array
from pydantic import Field

from echolens import options


class Reservoir(eqx.Module):
    """Drawn once from a key and never trained; the framework fits a linear readout to its features.

    The methods are compiled by JAX. A number kept in an array field is saved with the model, and can
    change without a new compilation.
    """

    tunable: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """For each option that is chosen from the data when the user leaves it out, its values in order.
    Put the option that matters most first."""
    pilot: ClassVar[Mapping[str, int]] = {}
    """Ceilings on options while tuning, which make each trial cheap: `{"units": 150}`."""

    class Options(options.Options):
        """The framework acts on these three. A plugin's options subclass them."""

        ridge: float | None = Field(default=None, gt=0)
        """The readout's regularisation, γ of eq. 5 in Doan et al. By default chosen on held-out samples."""
        washout: int | None = Field(default=None, ge=0)
        """Samples that the reservoir needs to forget its start. By default measured."""
        standardise: bool = True
        """Give each input zero mean and unit variance before the reservoir sees it."""

    @abstractmethod
    def __init__(self, options: Options, input_size: int, key: Array) -> None: ...

    @abstractmethod
    def initial_state(self) -> Array:
        """The state before any input."""

    @abstractmethod
    def step(self, state: Array, u: Array) -> Array:
        """The state after the input `u`, with the shape and dtype of `state`."""

    @abstractmethod
    def features(self, state: Array, u: Array) -> Array:
        """The vector that the readout sees, given `u` and the state after it. Include a constant."""
