"""Ridge regression of targets on a reservoir's features: eq. 5 of Doan et al."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, pairwise, starmap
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
from echolens.observers.network import CHUNK, chunks, drive
from echolens.progress import track
from echolens.threads import one_blas_thread

# Relative to the mean diagonal of XXᵀ. Below the first, a readout would amplify float32 rounding.
RIDGES = (1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1)
TILE_WIDTH, MOST_TILES, ROWS_A_SUM = 320, 6, CHUNK // 2  # the fastest of those measured
# With all three met, fitting every other tick raises the error by under 1%.
MANY_FEATURES = 1000
AMPLE_ROWS = 6  # for each feature
SLOW_CHANGE = 0.15  # of each target's standard deviation, in a tick


class Split(NamedTuple):
    """One run's ticks, scaled, and split into those that are fitted and those held out."""

    u: Floats
    targets: Floats
    fitted: NDArray[np.bool_]
    held_out: NDArray[np.bool_]


@dataclass(frozen=True)
class NormalEquations:
    """The sums of products of [features; targets] over some ticks."""

    products: Floats
    features: int
    rows: int

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        return NormalEquations(self.products + other.products, self.features, self.rows + other.rows)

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
            with one_blas_thread() if n < MANY_FEATURES else nullcontext():
                factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
                return np.asarray(cho_solve(factor, self.products[:n, n:], check_finite=False))
        except LinAlgError:  # γ is lost in the rounding of XXᵀ
            return self.solve(max(10 * ridge, self.ridges()[0]))

    def readout(self, ridges: Floats) -> Floats:
        """With a γ for each target."""
        solved = {ridge: self.solve(ridge) for ridge in set(ridges)}
        return np.column_stack([solved[ridge][:, target] for target, ridge in enumerate(ridges)])

    @one_blas_thread()
    def errors(self, readout: Floats) -> Floats:
        """The RMS error of each target under `readout`."""
        mixing = np.vstack([readout, -np.eye(readout.shape[1])])
        squares = np.sum(mixing * (self.products @ mixing), axis=0)
        return np.where(np.isnan(squares), np.inf, np.sqrt(np.abs(squares) / self.rows))


class RidgeRegression(NamedTuple):
    fitted: NormalEquations
    held_out: NormalEquations

    def joined(self, other: "RidgeRegression") -> "RidgeRegression":
        return RidgeRegression(self.fitted + other.fitted, self.held_out + other.held_out)

    def validate(self, ridge: float | None) -> tuple[Floats, Floats]:
        """For each target, the γ that does best on the held-out ticks, and its error there."""
        ridges = np.array(self.fitted.ridges() if ridge is None else [ridge])
        errors = np.array([self.held_out.errors(self.fitted.solve(ridge)) for ridge in ridges])
        return ridges[errors.argmin(axis=0)], errors.min(axis=0)

    def readout(self, ridges: Floats) -> Floats:
        """The readout fitted to every tick, with a γ for each target."""
        readout = (self.fitted + self.held_out).readout(ridges)
        if not np.isfinite(readout).all():
            raise InputError(
                "The readout cannot be fitted: the reservoir's features are NaN or overflow. "
                "Keep `standardise` on, and lower the reservoir's gains."
            )
        return readout


def regress(
    reservoir: Reservoir, splits: Sequence[Split], task: str | None = None, thinning: int = 0
) -> RidgeRegression:
    """Run the reservoir over `splits` and sum the moments, without ever holding all the features.

    With `thinning`, one tick in so many stands for them all.
    """
    sums: list[list[Array]] = [[], []]
    counts, stride, each = [0, 0], thinning, blocks(reservoir, splits)
    for features, targets, parts in track(each, task) if task else each:
        size = features.shape[1] + targets.shape[1]
        stride = stride or _stride(splits, features.shape[1])
        for part, rows in enumerate(parts):
            ticks = np.flatnonzero(rows)[::stride]
            counts[part] += stride * len(ticks)
            for first in range(0, len(ticks), ROWS_A_SUM):
                some = np.append(ticks[first:], np.full(ROWS_A_SUM, CHUNK))[:ROWS_A_SUM]
                sums[part] = _add_products(sums[part] or _zeros(size), features, targets, some)
    products = (_assemble(tiles, size, stride) for tiles in sums)
    return RidgeRegression(*map(NormalEquations, products, [features.shape[1]] * 2, counts))


def blocks(reservoir: Reservoir, splits: Sequence[Split]) -> Iterator[tuple[Array, Floats, list[NDArray[np.bool_]]]]:
    """For each chunk, its features, its targets, and which of its ticks are fitted and held out."""
    for u, *columns in splits:
        for (_, features), targets, *parts in zip(drive(reservoir, u), *map(chunks, columns), strict=True):
            yield features, targets, parts


def _stride(splits: Sequence[Split], features: int) -> int:
    """Two where XXᵀ is most of the work and neighbouring ticks teach nearly the same; otherwise one."""
    if features < MANY_FEATURES or sum(part.fitted.sum() for part in splits) < AMPLE_ROWS * features:
        return 1
    changes = np.concatenate([np.diff(part.targets, axis=0)[part.fitted[1:]] for part in splits])
    return 2 if np.nanmean(changes**2, axis=0).max() < SLOW_CHANGE**2 else 1


def _tiles(size: int) -> list[tuple[slice, slice]]:
    """The upper triangle of XXᵀ, which is symmetric."""
    count = min(size // TILE_WIDTH + 1, MOST_TILES)
    edges = [size * tile // count for tile in range(count + 1)]
    return list(combinations_with_replacement(starmap(slice, pairwise(edges)), 2))


def _zeros(size: int) -> list[Array]:
    return [jax.device_put(np.zeros((a.stop - a.start, b.stop - b.start))) for a, b in _tiles(size)]


@partial(jax.jit, donate_argnums=0)
def _add_products(sums: list[Array], features: Array, targets: Array, ticks: Array) -> list[Array]:
    """A tick past the chunk's end adds nothing."""
    x = jnp.hstack([features, targets]).at[ticks].get(mode="fill", fill_value=0)
    tiles = _tiles(x.shape[1])
    # XLA multiplies contiguous rows twice as fast, and the barrier makes it lay them out so.
    bands = jax.lax.optimization_barrier({a.start: x[:, a].T for a, _ in tiles})
    return [total + bands[a.start] @ bands[b.start].T for total, (a, b) in zip(sums, tiles, strict=True)]


def _assemble(tiles: Sequence[Array], size: int, weight: int) -> Floats:
    products = np.empty((size, size))
    for tile, (a, b) in zip(map(np.asarray, tiles), _tiles(size), strict=True):
        products[a, b] = weight * tile
        products[b, a] = products[a, b].T
    return products
