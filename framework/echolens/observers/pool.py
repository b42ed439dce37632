"""The pairs of ticks that Adam draws its batches from, with features in which eq. 4 is well conditioned."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.network import chunks
from echolens.observers.readout import NormalEquations, Split, blocks

POOL = 20_480  # pairs of ticks that the batches come from; fixed, so that any record compiles once
FAINTEST = 1e-11  # of the features' mean variance; fainter directions are float32 rounding
SMOOTH_SHARE = 0.02  # of the features; they keep their scale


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
    forcing: Any
    samples: Any


def decorrelating(moments: NormalEquations) -> Floats:
    """The matrix that makes the features uncorrelated, with unit mean square."""
    powers, directions = np.linalg.eigh(moments.products[: moments.features, : moments.features])
    return np.asarray(directions / np.sqrt((np.abs(powers) + FAINTEST * powers.mean()) / moments.rows))


def balanced(pools: Sequence[Pool], random: np.random.Generator) -> tuple[Pool, Floats]:
    """One shuffled pool whose slopes are uncorrelated too, and the matrix that makes them so.

    Eq. 4 is far steeper along rough features than smooth ones, so the rough ones are scaled down.
    """
    order = np.resize(random.permutation(sum(len(pool.t) for pool in pools)), POOL)
    pool = jax.tree.map(lambda *parts: jax.device_put(np.concatenate(parts)[order]), *pools)
    roughness, directions = np.linalg.eigh(np.asarray(pool.slopes.T @ pool.slopes, float))
    smooth = np.quantile(np.abs(roughness), SMOOTH_SHARE) or 1.0
    matrix = (directions / np.sqrt(1 + np.abs(roughness) / smooth)).astype("f4")
    return pool._replace(features=pool.features @ matrix, slopes=pool.slopes @ matrix), matrix


def pairs(
    reservoir: Reservoir, splits: Sequence[Split], mixing: Floats, random: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """By chunk, features @ mixing and the targets at up to `POOL` ticks, stacked on those one tick later."""
    usable = [rows for part in splits for rows in chunks(part.fitted | part.held_out)]
    starts = np.array([rows[:-1] & rows[1:] for rows in usable])
    if not starts.any():
        raise InputError("No two consecutive samples are complete. Use the trajectory trainer instead.")
    starts[starts] = random.permutation(int(starts.sum())) < POOL
    for rows, (features, targets, _) in zip(starts, blocks(reservoir, splits), strict=True):
        both = np.flatnonzero(rows) + np.array([[0], [1]])
        yield np.asarray(features @ mixing)[both], targets[both]
