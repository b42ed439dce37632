"""A long autoregression with inputs, which approximates any linear predictor and needs no search.

It gives the subspace start (Chiuso's predictor-based method), the test for feedback, and values for missing samples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_banded, solve_triangular

from echolens import Floats
from echolens_plugins.identifiers.evidence.criterion import solve
from echolens_plugins.identifiers.evidence.output_error.noise import DISTINCT
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Mask

MOST_LAGS = 40
MOST_REGRESSORS = 320  # beyond which the decompositions cost more than the samples do


@dataclass(frozen=True, eq=False)
class LongRegression:
    """Of the first `outputs` signals on the past of all."""

    moments: Floats
    """Of the signals at lags 0, 1, 2, …, a block a lag."""
    outputs: int
    signals: int
    count: int

    @classmethod
    def of(cls, runs: Sequence[Floats], outputs: int, most_lags: int = MOST_LAGS) -> Self:
        signals, lengths = len(runs[0]), [run.shape[1] for run in runs]
        lags = max(min(most_lags, MOST_REGRESSORS // signals, sum(lengths) // (10 * signals), min(lengths) // 3), 1)
        count = sum(lengths) - lags * len(runs)
        moments = sum(_lagged_products(run - run.mean(axis=1, keepdims=True), lags) for run in runs) / count
        return cls(moments + RESOLUTION * np.eye((lags + 1) * signals), outputs, signals, count)

    def shortened(self) -> Self:
        """With twice the lags that Akaike's criterion asks for, since a slow tail adds little at each lag."""
        p, width = self.outputs, self.signals
        parts = self.whitened.reshape(-1, width, p)
        left = self.moments[:p, :p] - np.cumsum(parts.mT @ parts, axis=0)
        costs = self.count * np.linalg.slogdet(left)[1] + 2 * p * width * np.arange(len(left))
        size = width * (2 * int(costs.argmin()) + 3)
        return type(self)(self.moments[:size, :size], p, width, self.count)

    @cached_property
    def root(self) -> Floats:
        """Cholesky's factor of the moments of the past."""
        return np.asarray(np.linalg.cholesky(self.moments[self.signals :, self.signals :]), float)

    @cached_property
    def whitened(self) -> Floats:
        return solve_triangular(self.root, self.moments[self.signals :, : self.outputs], lower=True)

    @cached_property
    def coefficients(self) -> Floats:
        """A row an output, and a block of columns a lag, from lag 1."""
        return solve_triangular(self.root, self.whitened, lower=True, trans="T").T

    @cached_property
    def covariance(self) -> Floats:
        """Of the innovations."""
        return distinct(self.moments[: self.outputs, : self.outputs] - self.whitened.T @ self.whitened)

    @cached_property
    def joint(self) -> Self:
        """Of the inputs too."""
        return replace(self, outputs=self.signals)

    @cached_property
    def states(self) -> tuple[Floats, Floats]:
        """The sums of the past that foretell most of the future, a row each, and the χ² of each."""
        weighted = solve_triangular(np.linalg.cholesky(self.covariance), self.coefficients, lower=True)
        size = weighted.shape[1]
        shifted = [np.pad(weighted[:, lag:], ((0, 0), (0, lag))) for lag in range(0, size, self.signals)]
        _, strengths, axes = np.linalg.svd(np.vstack(shifted) @ self.root, full_matrices=False)
        return solve_triangular(self.root, axes.T, lower=True, trans="T").T, self.count * strengths**2

    def realisation(self, order: int) -> tuple[Floats, Floats, Floats]:
        """Φ, C and K, by least squares on that many of the states."""
        p, width, sums = self.outputs, self.signals, self.states[0][:order]
        now, following = np.pad(sums, ((0, 0), (width, 0))), np.pad(sums, ((0, 0), (0, width)))
        present = np.eye(width, len(self.moments))
        c = present[:p] @ self.moments @ now.T  # the states are white
        causes = np.vstack([now, present[:p] - c @ now, present[p:]])
        effects = solve(causes @ self.moments @ causes.T, causes @ self.moments @ following.T).T
        return effects[:, :order], c, effects[:, order : order + p]

    def foretells_inputs(self) -> bool:
        """Granger's test, by BIC: whether the past of the outputs helps to predict an input."""
        p, width = self.outputs, self.signals
        past = np.arange(width, len(self.moments))

        def left(causes: NDArray[np.intp]) -> Floats:
            cross = self.moments[np.ix_(causes, np.arange(p, width))]
            explained = (cross * solve(self.moments[np.ix_(causes, causes)], cross)).sum(axis=0)
            return np.asarray(self.moments.diagonal()[p:width] - explained + RESOLUTION)

        own = past % width >= p
        trials = ((lags, past[own | (past < (lags + 1) * width)]) for lags in range(1, 4))
        alone = left(past[own])
        return any(self.count * np.log(alone / left(c)).max() > (p * lags + 2) * log(self.count) for lags, c in trials)

    def at_once(self) -> tuple[float, bool]:
        """The largest share of an output's innovations that an input's share, and whether feedback is the cause.

        That is so where the two move against the input's lasting effect, as under a controller.
        """
        p, joint = self.outputs, self.joint
        sd = np.sqrt(joint.covariance.diagonal())
        correlations = (joint.covariance / sd / sd[:, None])[:p, p:]
        effects = self.coefficients.reshape(p, -1, self.signals).sum(axis=1)[:, p:]
        coloured = sd[p:] ** 2 < self.moments.diagonal()[p : self.signals] / 2
        opposed = (correlations * effects < 0) & (self.count * correlations**2 > log(self.count)) & coloured
        return float(np.max(correlations**2)), bool(opposed.any())

    def errors(self, run: Floats) -> Floats:
        """The innovations, which are zero until there is a whole past to predict from."""
        taps, run = self._taps(), run - run.mean(axis=1, keepdims=True)
        lags = len(taps) - 1
        errors = sum(tap @ run[:, lags - lag : run.shape[1] - lag] for lag, tap in enumerate(taps))
        return np.pad(errors, ((0, 0), (lags, 0)))

    def pulls(self, run: Floats) -> tuple[Floats, Floats]:
        """The slope of half the deviance in each output's every sample, and its curvature by lag and two outputs."""
        taps, precision = self._taps()[:, :, : self.outputs], np.linalg.inv(self.covariance)
        weighted, lags = np.pad(precision @ self.errors(run), ((0, 0), (0, len(taps)))), range(len(taps))
        slopes = sum(tap.T @ weighted[:, lag : lag + run.shape[1]] for lag, tap in enumerate(taps))
        return np.asarray(slopes), np.array(
            [(taps[lag:].mT @ precision @ taps[: len(taps) - lag]).sum(0) for lag in lags]
        )

    def misreadings(self, run: Floats) -> Floats:
        """How far each sample is from what all the others imply, in deviations, where that explains its neighbourhood.

        A misreading also spoils the predictions that follow. A blow is as sudden, but the motion carries on from it.
        """
        (slopes, curvatures), errors = self.pulls(run), self.errors(run)
        sizes, lags = slopes / np.sqrt(curvatures[0].diagonal())[:, None], len(curvatures)
        excess = np.append(0, np.cumsum((errors * np.linalg.solve(self.covariance, errors)).sum(axis=0) - len(errors)))
        ahead = excess[np.minimum(np.arange(run.shape[1]) + lags // 2 + 1, run.shape[1])] - excess[:-1]
        nearby = sliding_window_view(np.pad(np.abs(sizes).max(axis=0), 2), 5).max(axis=1)
        alone = (np.abs(sizes) == nearby) & (sizes**2 > np.maximum(ahead / 2, 2 * log(sizes.size)))
        return np.asarray(np.where(alone, sizes, sizes.clip(-2, 2)))

    def imputed(self, run: Floats, missing: Mask, rng: np.random.Generator) -> Floats:
        """With the missing outputs drawn from their distribution given all the rest.

        A draw, since the best guess would be smoother than real samples, and pass for dynamics.
        """
        times, outputs = np.nonzero(missing.T)
        if not len(times):
            return run
        slopes, curvatures = self.pulls(run)
        band = np.array(list(_diagonals(curvatures, times, outputs)))
        root, run = cholesky_banded(band, lower=True), run.copy()
        upper = np.array([np.roll(row, shift) for shift, row in enumerate(root)][::-1])
        noise = solve_banded((0, len(root) - 1), upper, rng.standard_normal(len(times)))
        run[outputs, times] += noise - cho_solve_banded((root, True), slopes[outputs, times])
        return run

    def _taps(self) -> Floats:
        """The filter from the signals to the innovations, a matrix a lag."""
        whole = np.hstack([np.eye(self.outputs, self.signals), -self.coefficients])
        return whole.reshape(self.outputs, -1, self.signals).transpose(1, 0, 2)


def distinct(covariance: Floats) -> Floats:
    """With no direction far quieter than the signals that it mixes, as when one is a copy of another."""
    sd = np.sqrt(covariance.diagonal())
    strengths, axes = np.linalg.eigh(covariance / sd / sd[:, None])
    return np.asarray((axes * np.maximum(strengths, DISTINCT)) @ axes.T * sd * sd[:, None])


def _lagged_products(run: Floats, lags: int) -> Floats:
    """Σ z[n − i] z[n − j]ᵀ over every n that has a whole past: a Toeplitz matrix, less what overhangs the ends."""
    width, length = run.shape
    ahead = np.array([run[:, lag:] @ run[:, : length - lag].T for lag in range(lags + 1)])
    both, index = np.concatenate([ahead[:0:-1].mT, ahead]), np.arange(lags + 1)
    products: Floats = both[lags + index - index[:, None]].transpose(0, 2, 1, 3).reshape(width * (lags + 1), -1)
    for end in np.pad(run[:, :lags], ((0, 0), (lags, 0))), np.pad(run[:, -lags:], ((0, 0), (0, lags))):
        windows = sliding_window_view(end, lags + 1, axis=1)[:, :, ::-1].transpose(1, 2, 0).reshape(lags, -1)
        products -= windows.T @ windows
    return products


def _diagonals(curvatures: Floats, times: NDArray[np.intp], outputs: NDArray[np.intp]) -> Iterator[Floats]:
    """Of the curvature in the missing samples, which is banded when they are in order of time."""
    for offset in range(len(times)):
        early, late = slice(len(times) - offset), slice(offset, None)
        lag = times[late] - times[early]
        if lag.min() >= len(curvatures):
            return
        entries = curvatures[np.minimum(lag, len(curvatures) - 1), outputs[early], outputs[late]]
        yield np.pad(entries * (lag < len(curvatures)), (0, offset))
