"""Lorenz (1996), Predictability: a problem partly solved, ECMWF Seminar on Predictability."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from echolens import OdeSystem, Parameters, Vector


class Lorenz96(OdeSystem):
    """Weather on a ring of sites x1, x2, …, forced by F."""

    defaults = {"F": 8.0}

    class Options(OdeSystem.Options):
        size: int = Field(40, ge=4, le=1000)
        """The number of states."""

    def __init__(self, options: Options | None = None, /, **settings: Any) -> None:
        options = self.Options.parse(settings) if options is None else options
        self.states = [f"x{site + 1}" for site in range(options.size)]
        self.start = dict.fromkeys(self.states, 8.0) | {"x1": 9.0}
        super().__init__(options)

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        return (jnp.roll(y, -1) - jnp.roll(y, 2)) * jnp.roll(y, 1) - y + params["F"]
