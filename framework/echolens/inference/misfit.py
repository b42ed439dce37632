"""Where and by how much the equations and the samples disagree, and whether what is left is white noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.special import chdtri

from echolens.arrays import Floats
from echolens.inference.grid import Indices
from echolens.inference.likelihood import Solution
from echolens.inference.noise import LEAST_NOISE
from echolens.inference.screening import FEWEST_SAMPLES
from echolens.inference.unknowns import solve

SLIGHT = 0.1  # in sizes: a peak too small to come from a wrong branch
STANDS_OUT = 8.0  # times the median: Gaussian errors stay below this
FALSE_ALARM = 0.002  # the chance that one test, with all its parts, finds a fault where there is none


@dataclass(frozen=True)
class Misfit:
    """For each equation and then each sensor, its error over a correlation time, in the signal's size."""

    typical: Floats
    peak: Floats
    node: Indices
    """Where the peak is."""
    sudden: Floats
    """For each node: the largest error of an equation nearby that stands out from the record's usual, else 0."""

    @classmethod
    def of(cls, solution: Solution) -> "Misfit":
        scales, span, used = solution.noise.scales, round(solution.model.grid.correlation_lag), solution.used.T
        # A state that soon forgets a push is the worse only for those that it still remembers.
        kept = np.einsum("kii->i", solution.linear.transition[solution.model.probes]) / len(solution.model.probes)
        pushes = solution.disturbances / scales.states / np.maximum(span * (1 - kept.clip(0)), 1)
        equations = np.abs(_moving_sums(pushes.T, span))
        counts = span if used.all() else np.maximum(_moving_sums(used, span), 1)
        sensors = np.abs(_moving_sums(np.where(used, (solution.residuals / scales.sensors).T, 0), span)) / counts
        sums = np.vstack([equations, sensors])
        worst = np.pad(equations.max(axis=0), (span // 2, (span - 1) // 2), "edge")
        sudden = np.where(worst > SLIGHT, worst, 0)
        if sudden.any():
            from scipy.ndimage import maximum_filter1d

            # A wrong branch leaves the right one, and returns to it, within about five correlation times.
            sudden = maximum_filter1d(np.where(worst > STANDS_OUT * np.median(worst), sudden, 0), 10 * span + 1)
        return cls(
            np.sqrt(np.vecdot(sums, sums) / sums.shape[1]), sums.max(axis=1), sums.argmax(axis=1) + span // 2, sudden
        )


@dataclass(frozen=True)
class Spectrum:
    """The power of each sensor's innovations at each frequency. It is 1 wherever chance explains it."""

    powers: list[Floats]
    solution: Solution

    @classmethod
    def of(cls, solution: Solution, rescaled: bool = False) -> "Spectrum":
        """Where the noise is not yet calibrated, the innovations are `rescaled` to their own variance."""
        innovations, used = solution.innovations(solution.best_step), solution.used
        if rescaled:
            variances = np.vecdot(innovations.T, innovations.T) / np.maximum(used.sum(axis=0), 1)
            at_floor = solution.noise.resolution < 3 * LEAST_NOISE
            innovations = innovations / np.sqrt(np.maximum(variances, 10 if at_floor else 1e-300))
        return cls.of_errors(solution, innovations)

    @classmethod
    def of_errors(cls, solution: Solution, errors: Floats) -> "Spectrum":
        risk, used = FALSE_ALARM / errors.shape[1], solution.used
        return cls([_excess(signal[seen], risk) for signal, seen in zip(errors.T, used.T, strict=True)], solution)

    @cached_property
    def overall(self) -> Floats:
        """For each sensor, the power that a typical part of its innovations' variance has."""
        return np.array([power @ power / power.sum() if len(power) else 1.0 for power in self.powers])

    @property
    def white(self) -> bool:
        return bool((self.overall == 1).all())

    def inflation(self, columns: Floats) -> Floats:
        """How many times its nominal variance the innovations' inner product with each of `columns` has.

        This is the sandwich estimate: for colour, for errors that are larger just there, and for runs that differ.
        """
        grid, innovations = self.solution.model.grid, self.solution.innovations(self.solution.best_step)
        by_node = np.einsum("ksc,ks->kc", columns, innovations), np.einsum("ksc,ksc->kc", columns, columns)
        by_run = (np.add.reduceat(part, np.flatnonzero(grid.opens)) for part in by_node)
        found = [self._colour(columns), _dispersion(*by_run)]
        if self.solution.used.any(axis=1).sum() >= FEWEST_SAMPLES:
            found.append(_dispersion(*by_node))
        return np.asarray(np.max(found, axis=0))

    @cached_property
    def of_unknowns(self) -> Floats:
        """The inflation of each entry of θ."""
        solution, count = self.solution, len(self.solution.model.unknowns)
        if not (count and solution.model.unknowns.shared):
            return np.full(count, self.overall.max())
        influence = np.tensordot(solution.filtered.innovations[..., :-1], solve(solution.normal[0], np.eye(count)), 1)
        return self.inflation(influence)

    def _colour(self, columns: Floats) -> Floats:
        if self.white:
            return np.ones(columns.shape[2])
        actual, nominal = np.full((2, columns.shape[2]), np.finfo(float).tiny)
        for sensor, power in enumerate(self.powers):
            if len(power):
                squares = dct(columns[self.solution.used[:, sensor], sensor], axis=0, norm="ortho") ** 2
                actual, nominal = actual + power @ squares, nominal + squares.sum(axis=0)
        return np.asarray(actual / nominal)


def _dispersion(scores: Floats, information: Floats) -> Floats:
    """How much more than by chance the rows disagree about each column's coefficient: Birge's ratio, squared."""
    total = information.sum(axis=0) + np.finfo(float).tiny
    concentration = np.square(information / total).sum(axis=0)
    scatter = np.square(scores - information * (scores.sum(axis=0) / total)).sum(axis=0)
    ratio, freedom = scatter / total / (1 - concentration), 1 / concentration - 1
    return np.where((freedom > 0.5) & (ratio * freedom > chdtri(freedom, 0.05)), ratio, 1)


def _excess(innovations: Floats, risk: float) -> Floats:
    """The mean power in bands of every width, where that is beyond chance. White noise has a white cosine transform."""
    count = len(innovations)
    excess = np.ones(count)
    if count:
        totals = np.cumulative_sum(dct(innovations, norm="ortho") ** 2, include_initial=True)
        widths = [*(2 * 4**k for k in range(20) if 2 * 4**k < count), count]
        for width in widths:
            edges = np.linspace(0, count, count // width + 1).astype(np.intp)
            sums, sizes = np.diff(totals[edges]), np.diff(edges)
            limits = chdtri(np.array([sizes.min(), sizes.max()]), risk / len(widths) / len(sums))
            if (beyond := sums > np.where(sizes == sizes.min(), *limits)).any():
                np.maximum(excess, np.repeat(np.where(beyond, sums / sizes, 1), sizes), out=excess)
    return excess


def _moving_sums(signals: NDArray[Any], span: int) -> Floats:
    """Along the last axis, the sum of every `span` neighbours."""
    totals = np.cumulative_sum(signals, axis=-1, dtype=float, include_initial=True)
    return np.asarray(totals[..., span:] - totals[..., :-span])
