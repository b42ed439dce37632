"""What is compiled: a bank of filters over a chunk of rows, one filter over one row, and a simulation.

One wide Gaussian is a poor picture of where a nonlinear system may be. So at the start, and whenever track is lost,
a filter starts from each of many narrow ones, and their estimates are weighed by likelihood until they agree.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.observers.kalman.model import Numbers, Process, Row, StochasticModel, Structure
from echolens.observers.kalman.recursion import FEW_ENTRIES, Answer, Belief, step
from echolens.precision import float64
from echolens.programs import as_one_kernel, on_this_thread

CHUNK = 1024  # rows; fixed, so that any record compiles once
AGREEMENT = 0.1  # the variance between the filters, over that which each claims
HOPELESS = 60.0  # a filter whose deviance is this far behind the best is dropped
PATIENCE, FINALISTS = 200, 8  # samples after which the worst is dropped at each, until so many filters are left
UNROLLED = 8  # entries, up to which a single step is quicker to call with its loops written out


class Bank(NamedTuple):
    beliefs: Any
    """Flat, a row a filter."""
    deviances: Any
    count: Any
    """How many filters are running: none if all are to start afresh."""
    samples: Any
    """Since they did."""

    @classmethod
    def fresh(cls, numbers: Numbers) -> "Bank":
        """The first samples are never taken for outliers."""
        means = np.vstack([numbers.mean, numbers.centres])
        covariances = np.concatenate([numbers.covariance[None], numbers.spreads]).reshape(len(means), -1)
        watch = np.outer([numbers.skips, 0, 0, 0], np.ones(len(numbers.gain))).ravel()
        beliefs = np.hstack([means, covariances, np.tile(watch, (len(means), 1))])
        return cls(beliefs, np.zeros(len(means)), np.array(0), np.array(0))


def answer_columns(model: StochasticModel) -> list[slice]:
    return Answer.columns(len(model.system.states), len(model.structure.sensors), len(model.numbers.mean))


def filtered(model: StochasticModel, rows: Floats, bank: Bank | None = None) -> tuple[Bank, Floats]:
    """The bank after `rows`, and the answer at each."""
    fresh = _fresh(model)
    return _in_chunks(model, _filter_bank, answer_columns(model)[-1].stop, fresh.beliefs, bank or fresh, rows)


@lru_cache(1)  # a stream asks at every row while it searches
def _fresh(model: StochasticModel) -> Bank:
    return Bank.fresh(model.numbers)


def simulated(model: StochasticModel, start: Floats, rows: Floats, random: np.random.Generator) -> list[Floats]:
    """The states and the noisy samples at each row, from the vector `start`."""
    size, sensors = len(model.system.states), len(model.structure.sensors)
    draws = random.standard_normal((len(rows), 2 * len(start) + sensors))
    return np.hsplit(_in_chunks(model, _simulate, size + sensors, None, start, np.hstack([rows, draws]))[1], [size])


def single_step(model: StochasticModel) -> tuple[Callable[[Floats], Array], Floats]:
    """A function from the vector [answer, belief, row] to the next, and such a vector: each array passed costs time."""
    fresh, answered = Bank.fresh(model.numbers).beliefs[0], answer_columns(model)[-1].stop

    fused = _small(model) and model.system.traced_program.inline
    substeps = int(model.numbers.substeps)

    def advance(vector: Array) -> Array:
        numbers = jax.tree.map(jnp.asarray, model.numbers)._replace(substeps=substeps)
        process = Process(Static.of(model.system), model.structure, numbers)
        _, belief, row = jnp.split(vector, [answered, answered + len(fresh)])
        with jax.disable_jit(fused and substeps == 1 and len(numbers.mean) <= UNROLLED):
            belief, answer = _filter(process, belief, jnp.asarray(fresh), row)
        return jnp.concatenate([answer, belief, row])

    compiled = float64((as_one_kernel if fused else jax.jit)(advance, **on_this_thread()))
    compiled(vector := np.zeros(answered + len(fresh) + sum(Row.widths(model.system, model.structure))))
    return compiled, vector


def _small(model: StochasticModel) -> bool:
    """Whether the filter calls no library."""
    readings = 0 if model.structure.direct else len(model.structure.sensors)
    return len(model.numbers.mean) + readings <= FEW_ENTRIES and model.structure.method != "radau"


@float64
def _in_chunks(
    model: StochasticModel, kernel: Callable[..., Any], width: int, fixed: Any, carry: Any, rows: Floats
) -> tuple[Any, Floats]:
    implicit, shape = model.structure.method == "radau", (rows.shape[1], np.shape(fixed))
    static, outputs = Static.of(model.system), []
    compiled = static.compiled(_scan, shape, kernel, width, model.structure, fused=_small(model), implicit=implicit)
    for first in range(0, len(rows), CHUNK):
        chunk, count = np.zeros((CHUNK, rows.shape[1])), min(CHUNK, len(rows) - first)
        chunk[:count] = rows[first : first + CHUNK]
        carry, output = compiled(model.numbers, fixed, count, carry, chunk)
        outputs.append(np.asarray(output)[:count])
    return jax.tree.map(np.array, carry), np.concatenate(outputs)


def _scan(
    static: Static,
    kernel: Callable[..., Any],
    width: int,
    structure: Structure,
    numbers: Numbers,
    fixed: Any,
    count: Array,
    carry: Any,
    rows: Array,
) -> Any:
    """Over the first `count` rows."""
    advance = partial(kernel, Process(static, structure, numbers))

    def onward(k: Array, both: tuple[Any, Array]) -> tuple[Any, Array]:
        carry, output = advance(both[0], fixed, rows[k])
        return carry, lax.dynamic_update_index_in_dim(both[1], output, k, 0)

    return lax.fori_loop(0, count, onward, (carry, jnp.zeros((len(rows), width))))


def _filter_bank(process: Process, bank: Bank, fresh: Array, row: Array) -> tuple[Bank, Array]:
    size, entries = process.size, len(process.numbers.mean)
    states, sd, _, lost, *_ = columns = Answer.columns(size, len(process.structure.sensors), entries)
    restart, count = bank.count == 0, jnp.where(bank.count == 0, len(fresh), bank.count)

    def one(k: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        """The sums of the weights, means, squares and variances are kept relative to the best filter so far."""
        beliefs, deviances, least, best, leading, sums = carry
        belief, answer = _filter(process, jnp.where(restart, fresh[k], beliefs[k]), fresh[k], row)
        deviance = jnp.where(restart, 0, deviances[k]) + answer[-1]
        better, shift = deviance < least, jnp.where(k == 0, 0, answer[states] - leading[states])
        weight = jnp.exp(-jnp.abs(deviance - least) / 2)
        total, first, second, within = sums
        moved = jnp.stack([total, first - total * shift, second - 2 * first * shift + total * shift**2, within])
        own = jnp.stack([jnp.ones(size), shift * ~better, shift**2 * ~better, answer[sd] ** 2])
        return (
            lax.dynamic_update_index_in_dim(beliefs, belief, k, 0),
            lax.dynamic_update_index_in_dim(deviances, deviance, k, 0),
            jnp.minimum(deviance, least),
            jnp.where(better, k, best),
            jnp.where(better, answer, leading),
            jnp.where(better, own + weight * moved, sums + weight * own),
        )

    nothing = jnp.array(jnp.inf), 0 * count, jnp.zeros(columns[-1].stop), jnp.zeros((4, size))
    beliefs, deviances, _, best, leading, sums = lax.fori_loop(0, count, one, (*bank[:2], *nothing))
    shift, square, within = sums[1:] / sums[0]
    between = jnp.abs(square - shift**2)
    answer = jnp.concatenate([leading[states] + shift, jnp.sqrt(within + between), leading[sd.stop :]])
    agreed = (between <= AGREEMENT * within).all()
    samples = jnp.where(restart, 0, bank.samples) + (leading[-1] != 0)
    worst = jnp.argmax(jnp.where(np.arange(len(fresh)) < count, deviances, -jnp.inf))
    dropped = (deviances[worst] > deviances[best] + HOPELESS) | (samples > PATIENCE) & (count > FINALISTS)
    source, target = jnp.where(agreed, best, count - 1), jnp.where(agreed, 0, jnp.where(dropped, worst, count - 1))
    beliefs, deviances = (
        lax.dynamic_update_index_in_dim(each, each[source], target, 0) for each in (beliefs, deviances)
    )
    count = jnp.where(leading[lost.start] > 0, 0, jnp.where(agreed, 1, count - dropped))
    return Bank(beliefs, deviances, count, samples), answer


def _filter(process: Process, belief: Array, fresh: Array, row: Array) -> tuple[Array, Array]:
    before, fresh_belief = (Belief.of(flat, len(process.numbers.mean)) for flat in (belief, fresh))
    after, answer = step(process, before, fresh_belief, Row.of(process.static.system, process.structure, row))
    return jnp.concatenate([part.ravel() for part in jax.tree.leaves(after)]), jnp.concatenate(answer)


def _simulate(process: Process, x: Array, _: None, row: Array) -> tuple[Array, Array]:
    structure, count = process.structure, len(x)
    given, first, second, white = jnp.split(row, len(row) - len(structure.sensors) - np.array([2 * count, count, 0]))
    parts = Row.of(process.static.system, structure, given)
    kept, before, after = process.noise(parts)
    x = process.moved(kept * x + jnp.sqrt(before) * first, parts) + jnp.sqrt(after) * second
    readings = process.readings(x, parts)
    samples = readings + jnp.sqrt(process.variances(readings, parts)) * white
    skewed = readings * jnp.exp(jnp.sqrt(process.numbers.noise[2]) * white)
    samples = jnp.where(np.isin(np.arange(len(white)), structure.lognormal), skewed, samples)
    return x, jnp.append(process.bounded(x[: process.size]), samples)
