"""The contract of a reservoir."""

import pickle
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from echolens.arrays import Floats
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.network import drive
from echolens.precision import float64
from echolens.testing.contract import configured, require, requiring

SAMPLES = 1000
FORGOTTEN = 1e-3  # what may be left of an early difference in the input, relative to the features


@float64
def check_reservoir(plugin: type[Reservoir] | str, /, **options: Any) -> None:
    """It is fixed by its key, compiles, keeps its shapes, follows its input and forgets its start."""
    found, parsed = configured("reservoir", plugin, options)
    for name, values in [*found.tunable.items(), *((name, [most]) for name, most in found.pilot.items())]:
        with requiring("`tunable` and `pilot` must hold options and values that they allow."):
            for value in values:
                found.Options.parse(options | {name: value})
    for input_size in 1, 3:
        reservoir, twin = (found(parsed, input_size, jax.random.key(0)) for _ in range(2))
        require(eqx.tree_equal(reservoir, twin), "The same key must draw the same reservoir.")
        _check_shapes(reservoir, input_size)
    u = np.random.default_rng(0).standard_normal((SAMPLES, input_size))
    features = _features(reservoir, u)
    require(np.isfinite(features).all(), "Its features must stay finite for inputs of unit variance.")
    require(np.ptp(features[SAMPLES // 2 :], axis=0).any(), "Its features must depend on the input.")
    other = _features(reservoir, np.vstack([-u[: SAMPLES // 10], u[SAMPLES // 10 :]]))
    left = np.abs(other[-1] - features[-1]).max()
    require(left <= FORGOTTEN * np.abs(features[-1]).max(), "It must forget the start of its input.")
    with requiring("It must survive pickling, which takes it to a worker. Define it at a module's top level."):
        pickle.loads(pickle.dumps(reservoir))


def _check_shapes(reservoir: Reservoir, input_size: int) -> None:
    state, u = reservoir.initial_state(), jnp.zeros(input_size)
    require(eqx.is_array(state), "`initial_state` must return one array.")
    with requiring("`step` and `features` must use `jax.numpy`, and `jnp.where` for `if`."):
        after = eqx.filter_eval_shape(type(reservoir).step, reservoir, state, u)
        features = eqx.filter_eval_shape(type(reservoir).features, reservoir, state, u)
    kept = (after.shape, after.dtype) == (state.shape, state.dtype)
    require(kept, f"`step` must keep the state's shape and dtype, {state.shape} and {state.dtype}.")
    require(features.ndim == 1, "`features` must return a vector.")


def _features(reservoir: Reservoir, u: Floats) -> Floats:
    return np.concatenate([features for _, features in drive(reservoir, u)])[: len(u)]
