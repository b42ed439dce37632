"""A readout for states that have no samples, from the loss of eq. 4 in Doan et al.

The rows of W_out for measured states keep their ridge values (eq. 5). Adam moves the other rows and the
unknown parameters, on decorrelated features.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from echolens.arrays import Floats
from echolens.dynamics.flow import input_table
from echolens.dynamics.integrators import Static
from echolens.errors import InputError
from echolens.interfaces.reservoir import Reservoir
from echolens.interfaces.system import PhysicsResidual
from echolens.observers.lessons import Run, allowance, excerpts, lessons, scalings
from echolens.observers.network import CHUNK, Network, Scaling, chunks, draw
from echolens.observers.observer import Observer
from echolens.observers.readout import Lesson, Moments, blocks, regress
from echolens.observers.sampling import Sampling, table
from echolens.observers.tuning import complete, shared_options
from echolens.progress import track
from echolens.recording import Recording
from echolens.registry import ReservoirRecipe

if TYPE_CHECKING:
    from echolens.reconstruction.adam import AdamOptions

POOL = 20_480  # pairs of ticks that the batches come from; fixed, so that any record compiles once
FAINTEST = 1e-11  # of the features' mean variance; fainter directions are float32 rounding
# The learning rate's share in each round. The hidden states' sizes are measured again between rounds.
RATES = np.concatenate([np.ones(8), np.geomspace(1, 0.003, 32)])
DRAWS = 6  # the reservoir that best predicts the measured signals also gives the hidden ones best
SMOOTH_SHARE = 0.02  # of the features; they keep their scale
RANDOM_START = 0.1  # of a hidden state's presumed size


class Pool(NamedTuple):
    """A row for each pair of consecutive ticks."""

    features: Any
    """Decorrelated, where the equations hold."""
    slopes: Any
    """Their rate of change."""
    y: Any
    """The measured states there, zero for the hidden."""
    dydt: Any
    t: Any
    u: Any
    samples: Any


class Trainable(NamedTuple):
    rows: Any
    """Of W_out, for the hidden states."""
    parameters: Any


def fit_to_equations(
    recordings: Sequence[Recording],
    system: PhysicsResidual,
    recipe: ReservoirRecipe,
    options: "AdamOptions",
    forward: bool,
    seed: int,
) -> tuple[Observer, dict[str, float]]:
    """An observer of every state, and the unknown parameters. `forward` holds the equations at the ticks."""
    random, shared, settings = np.random.default_rng(seed), shared_options(recipe.settings), complete(recipe)
    sampling = Sampling.of(recordings)
    measured = list(sampling.measured)
    runs = [
        Run.of(run, np.c_[table(run, measured), input_table(system, run.t, run.inputs), run.t], sampling).ahead()
        for run in recordings
    ]
    washout = allowance(runs, shared.washout)
    inputs, outputs = scalings(runs, shared.standardise)
    taught = lessons(runs, inputs, outputs, washout)
    sample = lessons(excerpts(runs, washout), inputs, outputs, washout)
    reservoir = min(
        (draw(recipe.name, settings, len(sampling.names), DRAWS * seed + index) for index in range(DRAWS)),
        key=lambda drawn: regress(drawn, sample).validate(shared.ridge)[1][: len(measured)].sum(),
    )
    regression = regress(reservoir, taught)
    fitted = regression.readout(regression.validate(shared.ridge)[0])

    measured_states = np.eye(len(outputs.centre), len(measured)) @ np.equal.outer(measured, list(system.states))
    states = Scaling(outputs.centre @ measured_states, np.ones(len(system.states)))
    known = fitted * outputs.spread @ measured_states
    whitening = _whitening(regression.fitted + regression.held_out)
    pools = []
    for pair, targets in _pairs(reservoir, taught, np.hstack([whitening, known]), random):
        features, y = np.split(pair[0] if forward else pair.mean(axis=0), [len(known)], axis=1)
        slopes, dydt = np.split((pair[1] - pair[0]) / sampling.dt, [len(known)], axis=1)
        columns = outputs.undo(targets[0] if forward else targets.mean(axis=0))
        samples, u, t = np.split(columns, [len(measured), -1], axis=1)
        pools.append(Pool(features.astype("f4"), slopes.astype("f4"), states.undo(y), dydt, t[:, 0], u, samples))
    pool, balancing = _balanced(pools, random)

    hidden = np.eye(len(system.states))[[name not in measured for name in system.states]]
    size = float(outputs.spread[: len(measured)].mean())
    best = _minimise(system, tuple(measured), hidden, pool, size, options, random)
    observer = Observer(
        network=Network(reservoir, known + whitening @ (balancing @ best.rows) @ hidden, inputs, states),
        recipe=ReservoirRecipe(recipe.name, settings),
        sampling=sampling,
        targets=tuple(system.states),
        washout=max(washout, 1),
        held_out={},
        lead=1,
    )
    values = dict(zip(system.defaults, best.parameters.tolist(), strict=True))
    return observer, {name: values[name] for name in system.unknowns}


def _whitening(moments: Moments) -> Floats:
    """The matrix that makes the features uncorrelated, with unit mean square."""
    powers, directions = np.linalg.eigh(moments.products[: moments.features, : moments.features])
    return np.asarray(directions / np.sqrt((np.abs(powers) + FAINTEST * powers.mean()) / moments.rows))


def _balanced(pools: Sequence[Pool], random: np.random.Generator) -> tuple[Pool, Floats]:
    """One shuffled pool whose slopes are uncorrelated too, and the matrix that makes them so.

    Eq. 4 is far steeper along rough features than smooth ones, so the rough ones are scaled down.
    """
    order = np.resize(random.permutation(sum(len(pool.t) for pool in pools)), POOL)
    pool = jax.tree.map(lambda *parts: jax.device_put(np.concatenate(parts)[order]), *pools)
    roughness, directions = np.linalg.eigh(np.asarray(pool.slopes.T @ pool.slopes, float))
    smooth = np.quantile(np.abs(roughness), SMOOTH_SHARE) or 1.0
    matrix = (directions / np.sqrt(1 + np.abs(roughness) / smooth)).astype("f4")
    return pool._replace(features=pool.features @ matrix, slopes=pool.slopes @ matrix), matrix


def _pairs(
    reservoir: Reservoir, taught: Sequence[Lesson], mixing: Floats, random: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """By chunk, features @ mixing and the targets at up to `POOL` ticks, stacked on those one tick later."""
    usable = [rows for lesson in taught for rows in chunks(lesson.fitted | lesson.held_out)]
    starts = np.array([rows[:-1] & rows[1:] for rows in usable])
    if not starts.any():
        raise InputError("No two consecutive samples are complete. Use the trajectory trainer instead.")
    starts[starts] = random.permutation(int(starts.sum())) < POOL
    for rows, (features, targets, _) in zip(starts, blocks(reservoir, taught), strict=True):
        both = np.flatnonzero(rows) + np.array([[0], [1]])
        yield np.asarray(features @ mixing)[both], targets[both]


def _minimise(
    system: PhysicsResidual,
    measured: tuple[str, ...],
    hidden: Floats,
    pool: Pool,
    size: float,
    options: "AdamOptions",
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
    descend = partial(_descend, Static.of(system), measured, options.batch, hidden, pool)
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
    rows, params, system = point.rows.astype(jnp.float32), static.named(point.parameters), static.system
    y = batch.y + batch.features @ rows @ hidden
    dydt = batch.dydt + batch.slopes @ rows @ hidden
    predicted = jax.vmap(lambda t, y, u: system.observe(measured, t, y, u, params))(batch.t, y, batch.u)
    residual = jnp.asarray(jax.vmap(system.residual, (0, 0, 0, 0, None))(batch.t, y, dydt, batch.u, params))
    return jnp.mean((predicted - batch.samples) ** 2) + jnp.mean(residual**2)


@partial(jax.jit, static_argnums=(0, 1, 2))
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
