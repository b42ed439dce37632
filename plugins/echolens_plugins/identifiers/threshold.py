"""`rule: threshold`, section 2.2 of Hossain (2018): train on the denoised signal, then prune small weights.

Two things are added, without which the spare state never falls below the threshold: an L1 charge on the
connections, heavier for later states, and a horizon that grows during training.
"""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from echolens import Floats, InputError, LinearModel, LinearRnn, Recording, StateSpace, denoise
from echolens_plugins.identifiers.evidence import identify_by_evidence
from echolens_plugins.identifiers.evidence.criterion import Constraints

STEPS = 3000
LEARNING_RATE = 3e-3
FIRST_SPREAD = 0.02  # of the first weights around the identity
FIRST_HORIZON = 40  # samples
GROWING = 0.6  # the share of the steps over which the horizon reaches the whole record
SPARSITY = 0.1  # the L1 charge on a connection of the second state; it grows as the square of the index
START_SCALE = 10.0  # the first state has much further to move than a weight, at the same learning rate
AGREEMENT = 0.05  # of a pole's size
LONGEST = 20_000  # samples; every step of training runs through all of them, one after another


def identify_by_threshold(recording: Recording, states: int, threshold: float, seed: int) -> LinearModel:
    if recording.inputs or len(recording.measured) > 1 or len(recording) > LONGEST:
        raise InputError(
            f"`rule: threshold` takes one signal of at most {LONGEST:,} samples, and no input. Use `rule: evidence`.",
            ("rule",),
        )
    with jax.enable_x64(True):
        before = np.asarray(_train(_target(recording), states, jax.random.key(seed)))
    connections = np.abs(before - np.diag(before.diagonal()))
    kept = (connections.max(axis=0) >= threshold) | (connections.max(axis=1) >= threshold)
    kept[0] = True  # the output
    after = before[np.ix_(kept, kept)]
    system = StateSpace.from_discrete(recording.dt, a=after, c=np.eye(1, len(after)))
    model = LinearModel.from_state_space(recording, system, pruning=(before, after))
    return _cross_checked(
        replace(model, show_pruning=True), identify_by_evidence([recording], Constraints(2 * states + 2))
    )


def _target(recording: Recording) -> Floats:
    """The denoised signal on an even grid, scaled to unit variance."""
    [smooth] = (recording.smoothed or denoise(recording).signals).values()
    present = ~np.isnan(smooth)
    grid = recording.t[0] + recording.dt * np.arange(len(recording))
    y = np.interp(grid[grid < recording.t[-1] + recording.dt / 2], recording.t[present], smooth[present])
    return np.asarray((y - y.mean()) / y.std())


@eqx.filter_jit
def _train(y: Floats, states: int, key: Array) -> Array:
    """The transition matrix of a network whose first state is its output."""
    rank = jnp.arange(states)
    charges = SPARSITY * jnp.maximum(rank, rank[:, None]) ** 2 * (1 - jnp.eye(states))
    optimiser = optax.chain(
        optax.zero_nans(), optax.clip_by_global_norm(1.0), optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, STEPS))
    )

    def loss(weights: tuple[Array, Array], horizon: Array) -> Array:
        a, start = weights
        network = LinearRnn(a, jnp.zeros((states, 0)), jnp.eye(1, states), jnp.zeros((1, 0)))
        seen = jnp.arange(len(y)) < horizon
        error = jnp.where(seen, network(START_SCALE * start, jnp.zeros((len(y), 0)))[:, 0] - y, 0)
        return jnp.sum(error**2) / seen.sum() + jnp.sum(charges * jnp.abs(a))

    def step(
        carry: tuple[optax.Params, optax.OptState], horizon: Array
    ) -> tuple[tuple[optax.Params, optax.OptState], None]:
        weights, moments = carry
        updates, moments = optimiser.update(jax.grad(loss)(weights, horizon), moments)
        return (optax.apply_updates(weights, updates), moments), None

    a = jnp.eye(states) + FIRST_SPREAD * jax.random.normal(key, (states, states))
    weights = a, jnp.zeros(states).at[0].set(y[0] / START_SCALE)
    horizons = FIRST_HORIZON * (len(y) / FIRST_HORIZON) ** jnp.minimum(jnp.arange(STEPS) / (GROWING * STEPS), 1)
    ((a, _), _), _ = jax.lax.scan(step, (weights, optimiser.init(weights)), horizons)
    return a


def _cross_checked(model: LinearModel, reference: LinearModel) -> LinearModel:
    """The size of a weight says nothing sure about the order, so the evidence has the last word."""
    if model.order == reference.order and np.allclose(model.poles, reference.poles, rtol=AGREEMENT, atol=0):
        return replace(model, evidence=reference.evidence)
    warning = (
        f"The threshold rule kept {model.order} states, but the evidence supports another model, of order "
        f"{reference.order}. Use `rule: evidence`."
    )
    verdict = "not_converged" if model.verdict == "ok" else model.verdict
    return replace(model, evidence=reference.evidence, verdict=verdict, warnings=(*model.warnings, warning))
