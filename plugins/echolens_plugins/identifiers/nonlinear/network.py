"""The recurrent network, its free run and that run's slopes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import block_diag

from echolens import Floats, as_one_kernel, float64

STATE_BOUND = 50.0  # states have unit variance in training, so only a run that diverges gets this far
LINEAR_BOUND = 1e6  # without units, a network is as good far from its training as near it
RUN_CHUNK, SLOPE_CHUNK = 1024, 256  # samples a compiled call; a chunk of slopes stays in the processor's cache


class FreeRun(NamedTuple):
    """A row a sample. `states` has one more: the state after the last."""

    states: Floats
    outputs: Floats
    bound: float

    @property
    def diverged(self) -> np.typing.NDArray[np.bool_]:
        return np.asarray(~(np.abs(self.states[1:]) < self.bound).all(axis=1))


class NonlinearRnn(eqx.Module):
    """[x[n + 1]; y[n]] = linear v + outer tanh(inner v), with v = [x[n]; u[n]]. The last entry of u is 1."""

    linear: Floats
    outer: Floats
    inner: Floats
    order: int = eqx.field(static=True)
    """The number of states."""

    def __call__(self, state: Any, drive: Any, xp: Any = jnp) -> tuple[Any, Any]:
        """One step: the next state and this sample's outputs. `xp` is jax.numpy or NumPy."""
        v = xp.concatenate([state, drive])
        both = self.linear @ v + self.outer @ xp.tanh(self.inner @ v)
        return both[: self.order].clip(-self.bound, self.bound), both[self.order :]

    @property
    def units(self) -> int:
        return len(self.inner)

    @property
    def bound(self) -> float:
        """Each state is held within this, so that no run overflows."""
        return STATE_BOUND if self.units else LINEAR_BOUND

    @property
    def weights(self) -> Floats:
        """In the order of the columns of `slopes`."""
        return np.concatenate([np.hstack([self.linear, self.outer]).ravel(), self.inner.ravel()])

    def with_weights(self, weights: Floats) -> Self:
        rows, inner = np.split(weights, [len(weights) - self.inner.size])
        linear, outer = np.hsplit(rows.reshape(len(self.linear), -1), [self.linear.shape[1]])
        return type(self)(linear, outer, inner.reshape(self.inner.shape), self.order)

    @float64
    def run(self, start: Floats, drive: Floats) -> FreeRun:
        states, outputs = [start[None]], []
        for chunk in _chunks(drive, RUN_CHUNK):
            after, given = map(np.asarray, _run(self, states[-1][-1], chunk))
            states.append(after)
            outputs.append(given)
        return FreeRun(np.concatenate(states)[: len(drive) + 1], np.concatenate(outputs)[: len(drive)], self.bound)

    @float64
    def slopes(self, states: Floats, drive: Floats) -> Floats:
        """Of a free run's outputs, by sample and output: along each weight, and then along each first state."""
        count = len(self.weights)
        carried, parts = np.eye(self.order, count + self.order, count), []
        for chunk in _chunks(np.hstack([states[:-1], drive]), SLOPE_CHUNK):
            carried, part = _slopes(self, carried, chunk)
            parts.append(np.asarray(part))
        return np.concatenate(parts)[: len(drive)]

    def in_basis(self, project: Floats, restore: Floats) -> Self:
        """The network of the states `project` @ [x; 1], from which [x; u] = `restore` @ [those states; u]."""
        size, outputs = len(project), len(self.linear) - self.order
        rows = np.block(
            [[project[:, :-1], np.zeros((size, outputs))], [np.zeros((outputs, self.order)), np.eye(outputs)]]
        )
        linear = rows @ self.linear @ restore
        linear[:size, -1] += project[:, -1]
        return type(self)(linear, rows @ self.outer, self.inner @ restore, size)


def joined(networks: Sequence[NonlinearRnn]) -> NonlinearRnn:
    """One network with the states of each in turn, and the outputs of each in turn."""

    def reading(parts: list[Floats]) -> Floats:
        own, shared = zip(
            *(np.hsplit(part, [each.order]) for part, each in zip(parts, networks, strict=True)), strict=True
        )
        return np.hstack([block_diag(*own), np.vstack(shared)])

    is_output = np.concatenate([np.arange(len(each.linear)) >= each.order for each in networks])
    rows = np.argsort(is_output, kind="stable")
    linear, outer = reading([each.linear for each in networks]), block_diag(*(each.outer for each in networks))
    return NonlinearRnn(linear[rows], outer[rows], reading([each.inner for each in networks]), int((~is_output).sum()))


def _chunks(rows: Floats, length: int) -> Floats:
    padded = np.zeros((-(-len(rows) // length) * length, rows.shape[1]))
    padded[: len(rows)] = rows
    return padded.reshape(-1, length, rows.shape[1])


@as_one_kernel
def _run(network: NonlinearRnn, start: jax.Array, drive: jax.Array) -> Any:
    def step(state: jax.Array, u: jax.Array) -> Any:
        after, outputs = network(state, u)
        return after, (after, outputs)

    return jax.lax.scan(step, start, drive)[1]


@as_one_kernel
def _slopes(network: NonlinearRnn, carried: jax.Array, arguments: jax.Array) -> Any:
    """Real-time recurrent learning. Each weight's direct effect is written out, since most of it is zero."""
    order, rows = network.order, len(network.linear)

    def step(carried: jax.Array, v: jax.Array) -> Any:
        activity = jnp.tanh(network.inner @ v)
        gains = network.outer * (1 - activity**2)
        direct: list[Any] = [
            jnp.eye(rows)[:, :, None] * jnp.append(v, activity),
            gains[:, :, None] * v,
            jnp.zeros((rows, order)),
        ]
        transition = network.linear[:, :order] + gains @ network.inner[:, :order]
        both = transition @ carried + jnp.hstack([part.reshape(rows, part.size // rows) for part in direct])
        return both[:order], both[order:]

    return jax.lax.scan(step, carried, arguments)
