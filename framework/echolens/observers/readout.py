"""Ridge regression of targets on a reservoir's features: eq. 5 of Doan et al."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.network import chunks, drive
from echolens.progress import track

# Relative to the mean diagonal of XXᵀ. Below the first, a readout would amplify float32 rounding.
RIDGES = (1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1)
BAND_WIDTH, MOST_BANDS = 250, 6  # XXᵀ is symmetric, so only bands of its upper triangle are summed


class Lesson(NamedTuple):
    """One run's ticks, scaled."""

    u: Floats
    targets: Floats
    fitted: NDArray[np.bool_]
    held_out: NDArray[np.bool_]


@dataclass(frozen=True)
class Moments:
    """The sums of products of [features; targets] over some ticks."""

    products: Floats
    features: int
    rows: int

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.products + other.products, self.features, self.rows + other.rows)

    def ridges(self) -> list[float]:
        """The values of γ worth trying."""
        return [ridge * float(self.products.diagonal()[: self.features].mean()) for ridge in RIDGES]

    def solve(self, ridge: float) -> Floats:
        """The readout, a column a target; NaN if the features overflowed."""
        n = self.features
        if not 0 < self.products.trace() < np.inf:
            return np.full_like(self.products[:n, n:], np.nan)
        gram = self.products[:n, :n].copy()
        gram.flat[:: n + 1] += ridge
        try:
            factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:  # γ is lost in the rounding of XXᵀ
            return self.solve(max(10 * ridge, self.ridges()[0]))
        return np.asarray(cho_solve(factor, self.products[:n, n:], check_finite=False))

    def errors(self, readout: Floats) -> Floats:
        """The RMS error of each target under `readout`."""
        mixing = np.vstack([readout, -np.eye(readout.shape[1])])
        squares = np.sum(mixing * (self.products @ mixing), axis=0)
        return np.nan_to_num(np.sqrt(np.abs(squares) / self.rows), nan=np.inf, posinf=np.inf)


class Regression(NamedTuple):
    fitted: Moments
    held_out: Moments

    def validate(self, ridge: float | None) -> tuple[Floats, Floats]:
        """For each target, the γ that does best on the held-out ticks, and its error there."""
        ridges = np.array(self.fitted.ridges() if ridge is None else [ridge])
        errors = np.array([self.held_out.errors(self.fitted.solve(ridge)) for ridge in ridges])
        return ridges[errors.argmin(axis=0)], errors.min(axis=0)

    def readout(self, ridges: Floats) -> Floats:
        """The readout fitted to every tick, with a γ for each target."""
        whole = self.fitted + self.held_out
        solved = {ridge: whole.solve(ridge) for ridge in set(ridges)}
        readout = np.column_stack([solved[ridge][:, target] for target, ridge in enumerate(ridges)])
        if not np.isfinite(readout).all():
            raise InputError(
                "The readout cannot be fitted: the reservoir's features are NaN or overflow. "
                "Keep `standardise` on, and lower the reservoir's gains."
            )
        return readout


def regress(reservoir: Reservoir, lessons: Sequence[Lesson], task: str | None = None) -> Regression:
    """Run the reservoir over `lessons` and sum the moments, without ever holding all the features."""
    sums: list[list[Array] | None] = [None, None]
    each = blocks(reservoir, lessons)
    for features, targets, parts in track(each, task) if task else each:
        for index, rows in enumerate(parts):
            if rows.any():
                so_far = sums[index] or _zeros(features.shape[1] + targets.shape[1])
                sums[index] = _add_products(so_far, features, targets, rows)
    counts = [sum(int(lesson.fitted.sum()) for lesson in lessons)]
    counts += [sum(int(lesson.held_out.sum()) for lesson in lessons)]
    parts = zip(sums, counts, strict=True)
    return Regression(*(Moments(_assemble(bands or []), features.shape[1], rows) for bands, rows in parts))


def blocks(
    reservoir: Reservoir, lessons: Sequence[Lesson]
) -> Iterator[tuple[Array, Floats, list[NDArray[np.bool_]]]]:
    """For each chunk, its features, its targets, and which of its ticks are fitted and held out."""
    for u, *columns in lessons:
        for (_, features), targets, *parts in zip(drive(reservoir, u), *map(chunks, columns), strict=True):
            yield features, targets, parts


def _bands(size: int) -> list[tuple[int, int]]:
    count = min(size // BAND_WIDTH + 1, MOST_BANDS)
    return list(pairwise(size * band // count for band in range(count + 1)))


def _zeros(size: int) -> list[Array]:
    return [jax.device_put(np.zeros((stop - start, size - start))) for start, stop in _bands(size)]


@partial(jax.jit, donate_argnums=0)
def _add_products(sums: list[Array], features: Array, targets: Array, rows: Array) -> list[Array]:
    x = jnp.where(rows[:, None], jnp.hstack([features, targets]), 0).T
    x = jax.lax.optimization_barrier(x)  # type: ignore[no-untyped-call]  # XLA multiplies this layout fastest
    return [total + x[a:b] @ x[a:].T for total, (a, b) in zip(sums, _bands(len(x)), strict=True)]


def _assemble(bands: Sequence[Array]) -> Floats:
    size = bands[0].shape[1]
    products = np.empty((size, size))
    for band, (start, stop) in zip(map(np.asarray, bands), _bands(size), strict=True):
        products[start:, start:stop] = band.T
        products[start:stop, start:] = band
    return products
