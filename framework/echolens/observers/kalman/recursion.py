"""One step of a second-order central-difference Kalman filter, with the tests that watch its innovations.

Differences at one standard deviation stand for slopes, so the equations may have kinks. The second differences say how
wrong the linearisation is, and count as process noise: without that, a filter on exact chaotic equations grows too
sure of itself and loses track.
"""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.observers.kalman.model import Numbers, Process, Row, diagonal

FEW_ENTRIES = 32  # up to here one compiled function, which can call no library, is the quicker
ROUNDING = 1e-14  # of a variance: what is left below it, once the others are known, is rounding
# A belief is too wide once a state's variance and an error of linearisation are so many times their prior variances.
WIDEST, BENT = 9.0, 0.01
WILD = 25.0  # a squared innovation of five deviations; none counts for more
# Two cumulative sums (Page's test) watch each sensor. Each adds a square, less a drift that keeps it near zero.
# The first takes the innovations, and finds jumps and noise. A sample that is left out as an outlier adds a little.
SUDDEN_DRIFT, OUTLIER, STRAINED, SUDDEN_ALARM, LOST = 4.0, 8.0, 20.0, 60.0, 150.0
# The second takes their running mean, and finds a misfit far below the noise.
SMOOTHING, LASTING_DRIFT, LASTING_ALARM = 0.9, 3.0, 30.0
# A parameter's estimate moves with the variance that the new samples have taken from its prior. This is a score test.
MOVED, EXPLAINED = 4.5, 0.9  # deviations; and a little less than all, for the first samples, which take none


class Watch(NamedTuple):
    """For each sensor."""

    wild: Array
    """The number of wild samples in succession."""
    sudden: Array
    average: Array
    """The running mean of the innovations, scaled to unit variance."""
    lasting: Array


class Belief(NamedTuple):
    mean: Array
    covariance: Array
    watch: Watch

    @classmethod
    def of(cls, flat: Array, entries: int) -> "Belief":
        mean, covariance, watch = jnp.split(flat, [entries, entries + entries**2])
        return cls(mean, covariance.reshape(entries, entries), Watch(*watch.reshape(len(Watch._fields), -1)))


class Answer(NamedTuple):
    """At one row inside compiled code, and at many outside it."""

    states: Any
    sd: Any
    surprise: Any
    """The greatest of the next four, so that a stream need look no further while it is under 1."""
    lost: Any
    wild: Any
    strain: Any
    """Each sensor's test statistic over the level at which it is an alarm."""
    moves: Any
    """Each nuisance, over the most that the fit allows it."""
    average: Any
    deviance: Any
    """Minus twice the log-likelihood of the samples, up to a constant, in which a wild sample counts little."""

    @staticmethod
    def columns(size: int, sensors: int, entries: int) -> list[slice]:
        """Where each field stands when they are set side by side."""
        widths = [size, size, 1, 1, sensors, sensors, entries, sensors, 1]
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


def step(process: Process, belief: Belief, fresh: Belief, row: Row) -> tuple[Belief, Answer]:
    """The `fresh` belief replaces one that overflows, that the samples refute, or that is too wide for a Gaussian."""
    numbers, size = process.numbers, process.size
    mean, covariance, bending = _predict(process, belief, row)
    prior = diagonal(numbers.covariance)[:size]
    vague = (diagonal(covariance)[:size] > WIDEST * prior).any() & (bending[:size] > BENT * prior).any()
    lost = vague | ~jnp.isfinite(mean.sum() + covariance.sum()) | (belief.watch.sudden.max() > LOST)
    belief = jax.tree.map(lambda *both: jnp.where(lost, *both), fresh, Belief(mean, covariance, belief.watch))
    (mean, covariance, watch), deviance = _update(process, belief, row)

    sudden, lasting = watch.sudden / SUDDEN_ALARM, watch.lasting / LASTING_ALARM
    states, sd = process.bounded(mean[:size]), jnp.sqrt(jnp.abs(diagonal(covariance)[:size]))
    constant = (np.arange(len(mean)) >= size + len(process.structure.lagging)) & (numbers.forgetting == 0)
    prior = diagonal(numbers.covariance)
    reach = MOVED * jnp.sqrt(jnp.abs(prior - EXPLAINED * diagonal(covariance)))
    moves = jnp.where(constant & (numbers.diffusion == 0) & (reach > 0), mean / reach, 0)
    wild, strain = jnp.where(jnp.isfinite(row.samples), watch.wild, 0), jnp.maximum(sudden, lasting)
    surprise = jnp.concatenate([lost[None], wild, strain, jnp.abs(moves)]).max(keepdims=True)
    answer = Answer(states, sd, surprise, 1.0 * lost[None], wild, strain, moves, watch.average, deviance[None])
    return Belief(jnp.concatenate([states, mean[size:]]), covariance, watch), answer


def _predict(process: Process, belief: Belief, row: Row) -> tuple[Array, Array, Array]:
    """The mean, the covariance, and the square of the error that linearising causes while it lasts.

    While the samples contradict it, the states' variance doubles at each step, so that the filter follows them.
    """
    (mean, covariance, watch), identity = belief, np.eye(len(belief.mean))
    kept, before, after = process.noise(row)
    strained = (watch.sudden > STRAINED) | (watch.lasting > LASTING_ALARM)
    strained &= (watch.wild > 0) | (watch.average**2 > LASTING_DRIFT * process.numbers.allowance)
    before += jnp.where(strained.any() & (np.arange(len(mean)) < process.size), diagonal(covariance), 0)
    covariance = covariance * kept * kept[:, None] + identity * before
    mean, slopes, bends = _transform(lambda x: process.moved(x, row), kept * mean, covariance)
    lasting = jnp.where(row.piece[1] > 0, jnp.maximum(process.numbers.memory / row.piece[1], 1), 1)
    error = lasting * _gram(bends)
    return mean, _gram(slopes) + error + identity * after, lasting * diagonal(error)


def _update(process: Process, belief: Belief, row: Row) -> tuple[Belief, Array]:
    """One sensor at a time, on the joint distribution of the vector and the readings."""
    structure, numbers, (mean, covariance, watch) = process.structure, process.numbers, belief
    count, sensors = len(mean), np.arange(len(structure.sensors))
    if structure.direct:
        places = np.array([process.static.system.states.index(name) for name in structure.sensors])
    else:
        mean, slopes, bends = _transform(lambda x: jnp.append(x, process.readings(x, row)), mean, covariance)
        covariance, places = _gram(slopes) + _gram(bends), count + sensors
    variances = process.variances(jnp.stack([mean[place] for place in places]), row)

    def assimilate(carry: tuple[Array, Array], sensor: tuple[Any, ...]) -> tuple[tuple[Array, Array], Array]:
        (mean, covariance), (place, sample, variance, lognormal, relative, wild) = carry, sensor
        shared, reading = covariance[place], mean[place]
        residual, spread = sample - reading, jnp.abs(shared[place])
        if structure.lognormal:  # the logarithm is linearised about where the reading will end up
            about = reading + residual * spread / (spread + relative * sample * jnp.abs(reading))
            about = jnp.maximum(about, 1e-3 * sample)
            residual = jnp.where(lognormal, about * jnp.log(sample / about) + about - reading, residual)
            variance = jnp.where(lognormal, relative * about**2, variance)
        total = spread + variance
        innovation = residual * lax.rsqrt(total)
        skipped = jnp.isnan(innovation) | (innovation**2 > WILD) & (wild < numbers.skips)
        mean = jnp.where(skipped, mean, mean + shared * (residual / total))
        covariance = jnp.where(skipped, covariance, covariance - shared * shared[:, None] / total)
        return (mean, covariance), jnp.stack([innovation, total])

    each = places, row.samples, variances, np.isin(sensors, structure.lognormal), numbers.noise[2], watch.wild
    (mean, covariance), found = lax.scan(assimilate, (mean, covariance), each)
    innovations, totals = found.T
    deviance = jnp.nansum(jnp.minimum(innovations**2, WILD) + jnp.log(totals))
    return Belief(mean[:count], covariance[:count, :count], _watched(numbers, watch, innovations)), deviance


def _watched(numbers: Numbers, watch: Watch, innovations: Array) -> Watch:
    squares = innovations**2
    outlier = (squares > WILD) & (watch.wild < numbers.skips)
    counted = jnp.where(outlier, 0, jnp.clip(innovations, -(WILD**0.5), WILD**0.5))
    average = SMOOTHING * watch.average + (1 - SMOOTHING**2) ** 0.5 * counted
    lasting = watch.lasting + (1 - SMOOTHING) * (average**2 / numbers.allowance - LASTING_DRIFT)
    later = Watch(
        jnp.where(squares > WILD, watch.wild + 1, 0),
        jnp.maximum(watch.sudden + jnp.where(outlier, OUTLIER, counted**2) - SUDDEN_DRIFT, 0),
        average,
        jnp.clip(lasting, 0, 2 * LASTING_ALARM),
    )
    return Watch(*(jnp.where(jnp.isnan(innovations), old, new) for old, new in zip(watch, later, strict=True)))


def _transform(function: Callable[[Array], Array], mean: Array, covariance: Array) -> tuple[Array, Array, Array]:
    """The mean of `function`, and its first and second differences along each column of a root of `covariance`.

    Where one side leaves the function's domain, the other stands for both.
    """
    root, count = _root(covariance), len(mean)
    found = jax.vmap(function, 1, 1)(mean[:, None] + jnp.hstack([root.T, -root.T, np.zeros((count, 1))])).T
    centre, above, below = found[-1], found[:count] - found[-1], found[count:-1] - found[-1]
    above, below = jnp.where(jnp.isfinite(above), above, -below), jnp.where(jnp.isfinite(below), below, -above)
    return centre + (above + below).sum(axis=0) / 2, (above - below) / 2, (above + below) * 0.5**0.5


def _root(covariance: Array) -> Array:
    """The transposed Cholesky factor, with a row of zeros for each entry that the earlier ones determine."""

    def eliminate(left: Array, entry: tuple[Any, Array]) -> tuple[Array, Array]:
        k, least = entry
        column = jnp.where(left[k, k] > least, left[k] * lax.rsqrt(left[k, k]), 0)
        return left - column * column[:, None], column

    return lax.scan(eliminate, covariance, (np.arange(len(covariance)), ROUNDING * jnp.abs(diagonal(covariance))))[1]


def _gram(rows: Array) -> Array:
    return rows.T @ rows if rows.shape[1] > FEW_ENTRIES else jnp.sum(rows[:, :, None] * rows[:, None], axis=0)
