"""A reservoir with its readout, run over a record in chunks of one size, so that it compiles once."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from echolens import registry
from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.reservoir import Reservoir
from echolens.registry import Recipe

CHUNK = 1024  # ticks; the features of 600 units then stay in the processor's cache
LARGEST_INPUT = 1e12  # after scaling; beyond it a wild sample could overflow the state for good
DRAWS_COMPARED = 5


class Scaling(eqx.Module):
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, values: Floats) -> "Scaling":
        """The mean and standard deviation of each column. A constant one keeps its unit."""
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        return cls(np.nanmean(values, axis=0), np.where(varies, np.nanstd(values, axis=0), 1.0))

    @classmethod
    def none(cls, size: int) -> "Scaling":
        return cls(np.zeros(size), np.ones(size))

    def first(self, count: int) -> "Scaling":
        return Scaling(self.centre[:count], self.spread[:count])

    def __call__(self, values: Any) -> Any:
        return ((values - self.centre) / self.spread).clip(-LARGEST_INPUT, LARGEST_INPUT)

    def undo(self, scaled: Any) -> Any:
        return scaled * self.spread + self.centre


class ReservoirNetwork(eqx.Module):
    """Eq. 2 and 3 of Doan et al., between signals in their own units."""

    reservoir: Reservoir
    readout: Floats
    """W_out, transposed: a row a feature."""
    inputs: Scaling
    outputs: Scaling

    def step(self, state: Array, u: Array) -> tuple[Array, Array]:
        """The state and the outputs after one tick."""
        u = self.inputs(u)
        state = self.reservoir.step(state, u)
        # As a sum, because XLA hands even so small a matrix product to other threads.
        return state, self.outputs.undo((self.reservoir.features(state, u) * self.readout.T).sum(axis=1))

    def run(self, u: Floats) -> Floats:
        """The outputs at every tick, from the initial state."""
        outputs = [_read(features, self.readout) for _, features in drive(self.reservoir, self.inputs(u))]
        return np.asarray(self.outputs.undo(np.concatenate(outputs)[: len(u)]))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Every number by its path, such as `reservoir.bias`."""
        leaves = jax.tree.leaves_with_path(self)
        return {_name(path): np.asarray(leaf) for path, leaf in leaves if eqx.is_array_like(leaf)}

    @classmethod
    def from_arrays(
        cls, drawn: Callable[[int], Reservoir], arrays: Mapping[str, NDArray[Any]], inputs: int, outputs: int
    ) -> "ReservoirNetwork":
        """The saved network, given a way to draw its reservoir from a seed."""
        reservoir = drawn(0)
        features = jax.eval_shape(lambda: reservoir.features(reservoir.initial_state(), jnp.zeros(inputs)))
        blank = cls(reservoir, np.zeros((features.size, outputs)), Scaling.none(inputs), Scaling.none(outputs))

        def varies(path: Any) -> bool:
            """Whether the array's shape is left to chance, as that of a sparse matrix may be."""
            draws = (replace(blank, reservoir=drawn(seed)).to_arrays() for seed in range(DRAWS_COMPARED))
            return len({each[_name(path)].shape for each in draws}) > 1

        def restore(path: Any, leaf: Any) -> Any:
            if not eqx.is_array_like(leaf):
                return leaf
            saved = arrays.get(_name(path))
            if (
                saved is None
                or saved.dtype.kind != np.asarray(leaf).dtype.kind
                or (saved.shape != np.shape(leaf) and not varies(path))
            ):
                raise InputError(
                    f"Its array {_name(path)!r} is damaged, or does not fit the installed reservoir plugin. "
                    "Copy the file again, install the plugin's version that wrote it, or train again."
                )
            return jnp.asarray(saved) if isinstance(leaf, Array) else saved if eqx.is_array(leaf) else saved.item()

        network: ReservoirNetwork = jax.tree.map_with_path(restore, blank)
        return network


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def draw(name: str, settings: Mapping[str, Any], input_size: int, seed: int) -> Reservoir:
    """The reservoir plugin `name` with these options."""
    plugin = registry.find("reservoir", name)
    bits = jax.device_put(np.random.SeedSequence(seed).generate_state(2))
    key = jax.random.wrap_key_data(bits, impl="threefry2x32")  # unlike jax.random.key, it compiles nothing
    reservoir: Reservoir = plugin(plugin.Options.parse(settings), input_size, key)
    return reservoir


def saved_reservoir(recipe: Recipe, input_size: int) -> Callable[[int], Reservoir]:
    """What `ReservoirNetwork.from_arrays` takes."""
    if recipe.name not in registry.names("reservoir"):
        raise InputError(
            f"The model needs the reservoir plugin {recipe.name!r}. Install the package that offers it; "
            "`echolens list` shows any that failed to load."
        )
    return partial(draw, recipe.name, recipe.settings, input_size)


def drive(reservoir: Reservoir, u: Floats) -> Iterator[tuple[Array, Array]]:
    """The states and features of each chunk of ticks, a row a tick. The last chunk is padded."""
    state = reservoir.initial_state()
    for chunk in chunks(u):
        state, states, features = _advance(reservoir, state, chunk)
        yield states, features
        state.block_until_ready()  # or the chunks of a long record would queue up in memory


def chunks(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """`rows` in blocks of `CHUNK`, the last filled with zeros."""
    for start in range(0, len(rows), CHUNK):
        chunk = np.zeros((CHUNK, *rows.shape[1:]), rows.dtype)
        chunk[: len(rows) - start] = rows[start : start + CHUNK]
        yield chunk


@eqx.filter_jit
def _advance(reservoir: Reservoir, state: Array, u: Floats) -> tuple[Array, Array, Array]:
    def tick(state: Array, u: Array) -> tuple[Array, Array]:
        state = reservoir.step(state, u)
        return state, state

    state, states = jax.lax.scan(tick, state, inputs := jnp.asarray(u))
    return state, states, jax.vmap(reservoir.features)(states, inputs)


@jax.jit
def _read(features: Array, readout: Array) -> Array:
    return jnp.dot(features, readout)
