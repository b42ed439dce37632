"""A readout for states that have no samples, from the loss of eq. 4 in Doan et al.

The rows of W_out for measured states keep their ridge values (eq. 5). Adam moves the other rows and the
unknown parameters, on decorrelated features.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.flow import Drive, Scheme, forcing_table
from echolens.errors import InputError
from echolens.interfaces.system import PhysicsResidual
from echolens.observers.network import CHUNK, ReservoirNetwork, Scaling, draw
from echolens.observers.observer import Observer
from echolens.observers.pool import POOL, Pool, balanced, decorrelating, pairs
from echolens.observers.readout import regress
from echolens.observers.reservoir import ReservoirObserver
from echolens.observers.sampling import Sampling, table
from echolens.observers.training_data import TickedRun, excerpts, scalings, split, training_washout
from echolens.observers.tuning import complete, shared_options
from echolens.precision import float64
from echolens.progress import track
from echolens.recording import Recording
from echolens.registry import Recipe

# The learning rate's share in each round. The hidden states' sizes are measured again between rounds.
RATES = np.concatenate([np.ones(8), np.geomspace(1, 0.003, 32)])
DRAWS = 6  # the reservoir that best predicts the measured signals also gives the hidden ones best
RANDOM_START = 0.1  # of a hidden state's presumed size


class Descent(NamedTuple):
    """How Adam runs."""

    steps: int
    learning_rate: float
    batch: int


class Trainable(NamedTuple):
    rows: Any
    """Of W_out, for the hidden states."""
    parameters: Any


@float64
def fit_to_equations(
    recordings: Sequence[Recording],
    system: PhysicsResidual,
    recipe: Recipe,
    *,
    steps: int,
    learning_rate: float,
    batch: int,
    forward: bool,
    seed: int,
) -> tuple[Observer, dict[str, float]]:
    """An observer of every state, and the unknown parameters. `forward` holds the equations at the ticks."""
    random, shared, settings = np.random.default_rng(seed), shared_options(recipe.settings), complete(recipe)
    recordings = [run.distinct() for run in recordings]
    sampling, guess = Sampling.of(recordings), np.array([system.values[name] for name in system.defaults], float)
    measured = list(sampling.measured)
    runs = []
    for run in recordings:
        forcing = forcing_table(system, Scheme("euler"), Drive.of(run), run.t, guess)
        runs.append(TickedRun.of(run, np.c_[table(run, measured), forcing, run.t], sampling).ahead())
    washout = training_washout(runs, shared.washout)
    inputs, outputs = scalings(runs, shared.standardise)
    splits = split(runs, inputs, outputs, washout)
    sample = split(excerpts(runs, washout), inputs, outputs, washout)
    reservoir = min(
        (draw(recipe.name, settings, len(sampling.names), DRAWS * seed + index) for index in range(DRAWS)),
        key=lambda drawn: regress(drawn, sample).validate(shared.ridge)[1][: len(measured)].sum(),
    )
    regression = regress(reservoir, splits)
    fitted = regression.readout(regression.validate(shared.ridge)[0])

    measured_states = np.eye(len(outputs.centre), len(measured)) @ np.equal.outer(measured, list(system.states))
    states = Scaling(outputs.centre @ measured_states, np.ones(len(system.states)))
    known = fitted * outputs.spread @ measured_states
    whitening = decorrelating(regression.fitted + regression.held_out)
    pools = []
    for pair, targets in pairs(reservoir, splits, np.hstack([whitening, known]), random):
        features, y = np.split(pair[0] if forward else pair.mean(axis=0), [len(known)], axis=1)
        slopes, dydt = np.split((pair[1] - pair[0]) / sampling.dt, [len(known)], axis=1)
        columns = outputs.undo(targets[0] if forward else targets.mean(axis=0))
        samples, forcing, t = np.split(columns, [len(measured), -1], axis=1)
        pools.append(Pool(features.astype("f4"), slopes.astype("f4"), states.undo(y), dydt, t[:, 0], forcing, samples))
    pool, balancing = balanced(pools, random)

    hidden = np.eye(len(system.states))[[name not in measured for name in system.states]]
    size = float(outputs.spread[: len(measured)].mean())
    best = _minimise(system, tuple(measured), hidden, pool, size, Descent(steps, learning_rate, batch), random)
    observer = ReservoirObserver(
        network=ReservoirNetwork(reservoir, known + whitening @ (balancing @ best.rows) @ hidden, inputs, states),
        recipe=Recipe(recipe.name, settings),
        sampling=sampling,
        targets=tuple(system.states),
        washout=max(washout, 1),
        held_out={},
        lead=1,
    )
    values = dict(zip(system.defaults, best.parameters.tolist(), strict=True))
    return Observer(reservoir=observer), {name: values[name] for name in system.unknowns}


def _minimise(
    system: PhysicsResidual,
    measured: tuple[str, ...],
    hidden: Floats,
    pool: Pool,
    size: float,
    options: Descent,
    random: np.random.Generator,
) -> Trainable:
    """Adam on eq. 4, from random hidden rows, with each step relative to the size of what it moves."""
    values = np.array([system.values[name] for name in system.defaults], float)
    bounds = [system.unknowns[n].bounds if n in system.unknowns else (system.values[n],) * 2 for n in system.defaults]
    low, high = np.reshape(bounds, (-1, 2)).T
    width = pool.features.shape[1]
    point = Trainable(RANDOM_START * size * random.normal(size=(width, len(hidden))) / np.sqrt(width), values)
    sizes = Trainable(np.full(len(hidden), size), np.where(values == 0, 1, np.abs(values)))
    moments = optax.scale_by_adam().init(point)
    some = np.asarray(pool.features)[:CHUNK]
    descend = partial(Static.of(system).compiled(_descend, POOL, measured, options.batch), hidden, pool)
    for index, share in enumerate(track(RATES, "training by Adam")):
        steps = (options.steps + index) // len(RATES)
        point, moments = descend(point, moments, sizes, (low, high), share * options.learning_rate, steps)
        point = Trainable(*map(np.asarray, point))
        if not all(np.isfinite(part).all() for part in point):
            raise InputError(
                "The adam trainer reached states at which the equations give NaN or overflow. "
                "Lower `adam.learning_rate`, or use the trajectory trainer."
            )
        sizes = sizes._replace(rows=np.sqrt(np.mean((some @ point.rows) ** 2, axis=0)))
    return point


def _loss(static: Static, measured: tuple[str, ...], hidden: Array, point: Trainable, batch: Pool) -> Array:
    """E_d + E_p of eq. 4."""
    rows, system = point.rows.astype(jnp.float32), static.system

    def terms(t: Array, y: Array, dydt: Array, forcing: Array) -> tuple[Array, Array]:
        u, params = system.arguments(forcing, point.parameters)
        return system.observe(measured, t, y, u, params), jnp.asarray(system.residual(t, y, dydt, u, params))

    y, dydt = batch.y + batch.features @ rows @ hidden, batch.dydt + batch.slopes @ rows @ hidden
    predicted, residual = jax.vmap(terms)(batch.t, y, dydt, batch.forcing)
    return jnp.mean((predicted - batch.samples) ** 2) + jnp.mean(residual**2)


def _descend(
    static: Static,
    measured: tuple[str, ...],
    batch: int,
    hidden: Array,
    pool: Pool,
    point: Trainable,
    moments: Any,
    sizes: Trainable,
    bounds: tuple[Array, Array],
    rate: Array,
    steps: Array,
) -> tuple[Trainable, Any]:
    def step(_: Array, carry: tuple[Trainable, Any]) -> tuple[Trainable, Any]:
        point, moments = carry
        first = moments.count % (POOL // batch) * batch
        rows = jax.tree.map(lambda column: jax.lax.dynamic_slice_in_dim(column, first, batch), pool)
        gradient = jax.grad(partial(_loss, static, measured, hidden))(point, rows)
        direction, moments = optax.scale_by_adam(eps=1e-30).update(gradient, moments)
        point = jax.tree.map(lambda x, size, way: x - rate * size * way, point, sizes, direction)
        return point._replace(parameters=jnp.clip(point.parameters, *bounds)), moments

    final: tuple[Trainable, Any] = jax.lax.fori_loop(0, steps, step, (point, moments))
    return final
