"""Readings that are no measurements: those of a saturated sensor, and those that a logger only repeated."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echolens.inference import screening
from echolens.inference.grid import Grid
from echolens.inference.optimisation import Fit
from echolens.inference.screening import Mask


class Flaw(NamedTuple):
    """Samples of a sensor that are no measurements: `clipping` at a limit, or `repeats` of a reading."""

    kind: str
    sensor: str
    amount: float
    """The limit, or the number of rows to a reading."""
    samples: Mask


def suspects(grid: Grid) -> list[Flaw]:
    flaws = []
    for column, (name, z) in enumerate(zip(grid.sensors, grid.cleaned.T, strict=True)):
        if name not in grid.distributions:
            own = np.arange(len(grid.sensors)) == column
            inside = np.where(
                (z > np.fmin.reduce(z)) & (z < np.fmax.reduce(z)), z, np.nan
            )  # a saturated sensor repeats too
            repeats = np.concatenate(
                [screening.repeats(z[nodes]) & screening.repeats(inside[nodes]).any() for nodes in grid.segments]
            )
            if repeats.any():
                flaws.append(
                    Flaw("repeats", name, 1 / (1 - repeats.sum() / np.isfinite(z).sum()), np.outer(repeats, own))
                )
            limits = screening.saturation(np.where(repeats, np.nan, z))
            flaws += [
                Flaw("clipping", name, limit, np.outer(z == limit, own)) for limit in limits if np.isfinite(limit)
            ]
    return flaws


def judged(grid: Grid, flaws: list[Flaw], fit: Fit) -> tuple[Grid, list[Flaw]]:
    """The grid without the flaws that `fit`, which has seen none of them, confirms; and those flaws.

    The others are a limit that the model itself has. They count, but would pass for proof that there is no noise.
    """
    found = [(flaw, _confirmed(flaw, fit, grid)) for flaw in flaws]
    deviations, confirmed = grid.deviations, [flaw for _, flaw in found if flaw]
    for samples in (suspect.samples for suspect, flaw in found if not flaw):
        deviations = np.where(samples & np.isnan(deviations), fit.noise.typical(fit.model.grid), deviations)
    return without(replace(grid, deviations=deviations), confirmed), confirmed


def _confirmed(flaw: Flaw, fit: Fit, grid: Grid) -> Flaw | None:
    """Readings that pile up were clipped if the fit goes past them by more than the noise.

    Then those that it puts near the limit go as well: only the ones whose noise led inwards are left there.
    """
    if flaw.kind != "clipping":
        return flaw
    column = grid.sensors.index(flaw.sensor)
    side = 1 if flaw.amount >= np.nanmax(grid.cleaned[:, column]) else -1
    level = max(fit.noise.typical(fit.model.grid)[column], 1e-3 * fit.noise.scales.sensors[column])
    past = side * (fit.solution.linear.readings[:, column] - flaw.amount) / level
    if not past[flaw.samples[:, column]].max() > 1:
        return None
    samples = flaw.samples.copy()
    samples[:, column] |= past > -2
    return (
        flaw._replace(samples=samples) if (grid.seen & ~samples)[:, column].sum() > screening.FEWEST_SAMPLES else flaw
    )


def without(grid: Grid, flaws: list[Flaw]) -> Grid:
    return grid.without(np.logical_or.reduce([flaw.samples for flaw in flaws])) if flaws else grid
