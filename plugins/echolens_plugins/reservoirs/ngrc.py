"""Gauthier, Bollt, Griffith & Barbosa (2021), Next generation reservoir computing, Nat. Commun. 12, 5564."""

from itertools import combinations_with_replacement
from math import comb

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from echolens import InputError, Reservoir, limits


class Ngrc(Reservoir):
    """Delayed copies of the input and their products, in place of a random network."""

    tunable = {"order": (1, 2, 3), "delays": (1, 2, 3, 4, 6, 9), "spacing": (1, 2, 5, 10, 20)}

    class Options(Reservoir.Options):
        delays: int = Field(default=2, ge=1, le=1000)
        """The copies of each input, the present one included. Tuned if left out."""
        spacing: int = Field(default=2, ge=1, le=1000)
        """The samples between copies. Tuned if left out."""
        order: int = Field(default=2, ge=1, le=10)
        """The highest degree of the products. Tuned if left out."""

    factors: Array
    """A row a feature: the entries of [1; copies] that it multiplies."""
    spacing: int = eqx.field(static=True)
    shape: tuple[int, int] = eqx.field(static=True)

    def __init__(self, options: Options, input_size: int, key: Array) -> None:
        copies = options.delays * input_size
        if (count := comb(copies + options.order, options.order)) > limits.UNITS:
            raise InputError(
                f"{options.delays} delays of {input_size} signals at order {options.order} make {count} "
                f"features, and the limit is {limits.UNITS}. Lower `delays` or `order`."
            )
        monomials = combinations_with_replacement(range(copies + 1), options.order)
        self.factors = jnp.asarray(np.array(list(monomials), np.int32))
        self.spacing = options.spacing
        self.shape = ((options.delays - 1) * options.spacing + 1, input_size)

    def initial_state(self) -> Array:
        return jnp.asarray(np.zeros(self.shape))

    def step(self, state: Array, u: Array) -> Array:
        return jnp.concatenate([u[None], state[:-1]])

    def features(self, state: Array, u: Array) -> Array:
        return jnp.append(1.0, state[:: self.spacing])[self.factors].prod(axis=1)
