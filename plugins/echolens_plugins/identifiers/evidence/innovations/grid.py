"""Samples on an even grid with no holes, which a predictor with constant weights needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import pi
from typing import Self

import numpy as np
from numpy.typing import NDArray

from echolens import Autoregression, Clock, Floats, Hold
from echolens_plugins.identifiers.evidence.innovations.regression import MOST_LAGS, LongRegression
from echolens_plugins.identifiers.evidence.output_error.projection import Projection
from echolens_plugins.identifiers.evidence.output_error.proposals import LONGEST_SCAN
from echolens_plugins.identifiers.evidence.output_error.screening import Screen, spikes, unknown_past
from echolens_plugins.identifiers.evidence.output_error.search import HOPELESS
from echolens_plugins.identifiers.evidence.samples import Mask, Samples

IMPUTATIONS = 5  # rounds of fitting the long regression and drawing the missing samples from it


@dataclass(frozen=True, eq=False)
class EvenGrid:
    samples: Samples
    """`used` marks the outputs that were measured. The rest are imputed."""
    step: float
    """In the usual intervals of the recording."""
    cells: NDArray[np.intp]
    """The place on the grid of each row of the recording."""
    lead: int
    """Samples at the start of each run that answer an unknown past."""
    emphasis: Floats
    """A weight for each time, where the noise changes in size."""
    disturbed: bool
    """Whether the quick path left any sign of a disturbance."""
    outliers: Mask
    """Those that only a predictor shows."""
    feedback: bool = False
    """Whether the inputs answer the outputs."""

    @classmethod
    def of(cls, fit: Projection, screen: Screen, disturbed: bool, feedback: bool = False) -> Self:
        """Each sample is moved along the fitted curve to the nearest time of the grid."""
        old, step, cells = fit.samples, 1.0, np.arange(len(fit.samples))
        samples, curve, residual = old, old.outputs.values - fit.residual, fit.residual * old.used
        if not all(clock.even and np.isclose(clock.steps, 1) for clock in old.clocks):
            samples, step, cells = _even(old, fit.network.hold, disturbed)
            if disturbed and step > 1 and any(abs(pole) * step > pi / 2 for pole in fit.network.poles):
                disturbed = False  # a grid without holes would lose what the closest samples show
                samples, step, cells = _even(old, fit.network.hold, disturbed)
            on_grid = replace(samples, clocks=tuple(Clock(clock.t * step) for clock in samples.clocks))
            curve = fit.weights.T @ fit.network.regressors(on_grid)[0][: len(fit.weights)]
            residual = np.zeros_like(curve)
            for row, values, used in zip(residual, fit.residual, old.used, strict=True):
                row[cells[used]] = values[used]
        emphasis = np.ones(len(samples))
        if fit.noise.unsteady:
            emphasis = np.interp(np.arange(len(samples)), cells, np.asarray(fit.noise.steadying(old).emphasis))
        lead = unknown_past(samples, max(fit.network.delays, default=0) / step)
        outliers = np.zeros_like(samples.used)
        if disturbed:
            known = samples.used.copy()
            if samples is old:  # the samples of the lead are sound, though no model is fitted to them
                known |= screen.samples.used & ~screen.clipped & ~screen.outliers
                residual = fit.residual * known
            sources = np.vstack([residual * emphasis, samples.inputs.values])
            sources, outliers = _completed(sources, known, samples, screen.drop_outliers)
            residual, samples = sources[: len(curve)] / emphasis, replace(samples, used=known & ~outliers)
        y = curve + residual
        for output, (low, high) in enumerate(screen.limits):  # a clipped sample lies beyond its limit
            at = cells[screen.clipped[output]]
            y[output, at] = np.where(y[output, at] > 0, np.maximum(y[output, at], high), np.minimum(y[output, at], low))
        y = np.where(np.isfinite(y), y, curve + residual)
        return cls(samples.with_outputs(y), step, cells, lead, emphasis, disturbed, outliers, feedback)

    def first(self, count: int) -> Self:
        return replace(self, samples=self.samples.first(count), emphasis=self.emphasis[:count])

    @cached_property
    def groups(self) -> list[tuple[list[int], Floats]]:
        """Outputs that are weighted alike, with those weights.

        A predictor leans on its imputed samples, so they count as any other, and `measured` makes up for that.
        """
        weight = self.emphasis * np.concatenate([clock.t >= self.lead for clock in self.samples.clocks])
        if self.disturbed:
            return [(list(range(len(self.samples.used))), weight)]
        return [(outputs, weight * self.samples.used[outputs[0]]) for outputs, _ in self.samples.groups]

    @cached_property
    def count(self) -> int:
        return sum(int(np.count_nonzero(self.samples.used[outputs] * weight)) for outputs, weight in self.groups)

    @cached_property
    def measured(self) -> float:
        """The share of the weighted samples that are real."""
        return self.count / sum(len(outputs) * int(np.count_nonzero(weight)) for outputs, weight in self.groups)

    @cached_property
    def coloured_inputs(self) -> list[bool]:
        """Only against an input's own colour can white noise on it be seen, and it leaves few readings alike."""
        rows = self.samples.inputs.values
        return [bool(np.count_nonzero(np.diff(u)) > len(u) * 2 / 3 and Autoregression.fit(u).order) for u in rows]

    @cached_property
    def roughness(self) -> Floats:
        """Each input over its own spectrum. Times the variance of its noise, that is Wiener's estimate of the noise."""
        rows = np.zeros_like(self.samples.inputs.values)
        for row, u in zip(rows, self.samples.inputs.values, strict=True):
            colour = Autoregression.fit(u, MOST_LAGS, patience=MOST_LAGS)
            backwards = np.convolve(colour.innovations[::-1], colour.polynomial)[: len(u)][::-1]
            row[:] = backwards / (colour.variance + np.finfo(float).eps)
        return rows

    def sources(self, hold: Hold, delays: NDArray[np.intp], run: slice, block: slice, rough: bool) -> Floats:
        """The outputs; each tap of each input, and of its roughness; and the run's start, level and drift."""
        samples, taps = self.samples, 3 if hold == "linear" else 2
        times, p = np.arange(block.start, block.stop), len(samples.used)
        z = np.zeros((p + (1 + rough) * len(delays) * taps + 3, len(times)))
        z[:p], at = samples.outputs.values[:, block], p
        for signals in [samples.departures, self.roughness] if rough else [samples.departures]:
            for u, delay in zip(signals, delays, strict=True):
                z[at : (at := at + taps)] = u[(times - delay + np.arange(taps)[:, None]).clip(run.start, run.stop - 1)]
        z[-3], z[-2], z[-1] = times == run.start + self.lead - 1, 1, (times - run.start) / samples.span - 1 / 2
        return z


def _even(samples: Samples, hold: Hold, disturbed: bool) -> tuple[Samples, float, NDArray[np.intp]]:
    """The grid that the stamps nearly lie on; or else a finer one, unless that leaves a predictor too many holes."""
    counts = [np.append(0, np.cumsum(np.rint(np.diff(clock.t)))) for clock in samples.clocks]
    step = sum(clock.t[-1] for clock in samples.clocks) / sum(count[-1] for count in counts)
    snapped = all(np.abs(c.t / step - count).max() < 1 / 4 for c, count in zip(samples.clocks, counts, strict=True))
    if not snapped:
        step = samples.t[-1] / (len(samples) - 1) if disturbed else 1 / 4
    step = max(step, samples.t[-1] / (LONGEST_SCAN * len(samples)))
    clocks: list[Clock] = []
    cells, inputs = [], []
    for rows, clock in samples.runs:
        places = np.rint(clock.t / step).astype(int)
        times = np.arange(places[-1] + 1.0)
        u = samples.inputs.values[:, rows]
        if hold == "linear":
            inputs.append(np.reshape([np.interp(times * step, clock.t, row) for row in u], (len(u), len(times))))
        else:
            inputs.append(u[:, np.searchsorted(places, times, "right") - 1])
        cells.append(places + sum(len(earlier.t) for earlier in clocks))
        clocks.append(Clock(times))
    places, used = np.concatenate(cells), np.zeros((len(samples.used), cells[-1][-1] + 1), bool)
    for row, old in zip(used, samples.used, strict=True):
        row[places[old]] = True
    moved = replace(samples.inputs, values=np.hstack(inputs))
    return replace(samples, clocks=tuple(clocks), inputs=moved, used=used), step, places


def _completed(signals: Floats, known: Mask, samples: Samples, drop_outliers: bool) -> tuple[Floats, Mask]:
    """The outputs among `signals` with their holes filled by stochastic EM, and the outliers that it met."""
    rng, p, outliers = np.random.default_rng(0), len(known), np.zeros_like(known)
    for row, seen in zip(signals, known, strict=False):
        row[~seen] = np.interp(np.flatnonzero(~seen), np.flatnonzero(seen), row[seen])
    measured = signals
    for _ in range(IMPUTATIONS):
        runs = [signals[:, rows] for rows, _ in samples.runs]
        regression = LongRegression.of(runs, p, MOST_LAGS // 2).shortened()
        if drop_outliers:
            sizes = np.hstack([regression.misreadings(run) for run in runs])
            for output, (size, seen) in enumerate(zip(sizes, known & ~outliers, strict=True)):
                outliers[output, np.flatnonzero(seen)[spikes(size[seen], samples.count)[0]]] = True
        if outliers.mean() > HOPELESS:  # so many are the tails of the innovations, and no accidents
            outliers, drop_outliers, signals = np.zeros_like(known), False, measured
        missing = ~known | outliers
        if not missing.any():
            break
        filled = (
            regression.imputed(run, missing[:, rows], rng) for run, (rows, _) in zip(runs, samples.runs, strict=True)
        )
        signals = np.hstack(list(filled))
    return signals, outliers
