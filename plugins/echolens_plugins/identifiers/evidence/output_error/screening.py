"""Samples that no linear model answers for: outliers, clipped ones, and those before a delayed input."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from echolens import Floats, saturation
from echolens_plugins.identifiers.evidence.output_error.network import FASTEST
from echolens_plugins.identifiers.evidence.output_error.projection import Projection
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Mask, Samples

FALSE_ALARMS = 0.005  # the chance that a record of Gaussian noise has a sample taken for an outlier
NEIGHBOURS = 12  # on each side, to judge a sample against where the noise varies in size
MARGIN = 4  # samples at the start: those that may be doubted, and those spared for trying a longer delay
MOST_CHANGES = 30  # of the samples in use, so that a sample on the borderline cannot keep the search going


@dataclass
class Screen:
    """Called with a fit, it gives the samples to use next: the same object if nothing changes."""

    samples: Samples
    drop_outliers: bool
    limits: list[tuple[float, float]] = field(init=False)
    clipped: Mask = field(init=False)
    outliers: Mask = field(init=False)
    doubtful_start: int = 0
    changes: int = 0

    def __post_init__(self) -> None:
        y, present = self.samples.outputs.values, self.samples.used
        free, later = not len(self.samples.inputs.values), present.copy()
        if len(self.samples.runs) > 1:  # runs that open with the same reading share a start, and not a limit
            later[:, [rows.start for rows, _ in self.samples.runs]] = False
        self.limits = [limits_of(row[kept], free) for row, kept in zip(y, later, strict=True)]
        self.clipped = np.array([(row <= low) | (row >= high) for row, (low, high) in zip(y, self.limits, strict=True)])
        self.outliers = np.zeros_like(present)

    def __call__(self, fit: Projection) -> Samples:
        if self.changes == MOST_CHANGES:
            return fit.samples
        # The first mode is sought with the clipped samples, without which a harmonic would fit as well.
        used = self.samples.used & ~(self.clipped & bool(fit.network.order))
        # A pole that is over in one sample may be there only to fit an outlier in the first.
        first = min(clock.t[1] for clock in self.samples.clocks)
        instant = not fit.network.delays and any(pole.real * first < -FASTEST / 2 for pole in fit.network.poles)
        self.doubtful_start = min(self.doubtful_start + instant, MARGIN)
        lead = unknown_past(self.samples, max(fit.network.delays, default=0))
        for rows, clock in self.samples.runs:
            used[:, rows] &= (clock.t >= lead) & (np.arange(len(clock.t)) >= self.doubtful_start)
        for output, (residual, (low, high)) in enumerate(zip(fit.residual, self.limits, strict=True)):
            if np.count_nonzero(used[output]) < 2 * MARGIN:
                used[output] = self.samples.used[output]
            kept = used[output]
            found, sd = spikes(residual[kept], self.samples.count)
            self.outliers[output] = False
            self.outliers[output, np.flatnonzero(kept)[found]] = self.drop_outliers
            if fit.network.order and self.clipped[output].any() and not fit.noise.coloured:
                # Within two deviations of a limit, the samples that survive are biased.
                fitted = self.samples.outputs.values[output] - residual
                clear = kept & (fitted > low + 2 * sd) & (fitted < high - 2 * sd)
                if clear.sum() > kept.sum() / 2:
                    used[output] = clear
        used &= ~self.outliers
        for output, row in enumerate(self.samples.outputs.values):
            if not np.ptp(row[used[output]]):  # what stood out was the whole signal
                used[output], self.outliers[output] = self.samples.used[output], False
        if np.array_equal(used, fit.samples.used):
            return fit.samples
        self.changes += 1
        return replace(self.samples, used=used)


def unknown_past(samples: Samples, delay: float) -> int:
    """How many samples at the start of a run answer inputs from before it, under this delay or a slightly longer."""
    if samples.at_rest or not len(samples.inputs.values):
        return 0
    shortest = min(clock.t[-1] for clock in samples.clocks)
    lead = int(min(np.ceil(delay) + min(MARGIN, shortest // (5 * MARGIN)), shortest / 2))
    # An input that moves there and hardly again is a step from rest, and those samples give its gain.
    later = sum(samples.inputs.values[:, rows][:, lead:].var(axis=1) for rows, _ in samples.runs)
    whole = sum(samples.inputs.values[:, rows].var(axis=1) for rows, _ in samples.runs)
    return lead if np.all(later > whole / 2) else 0


def spikes(residual: Floats, count: int) -> tuple[NDArray[np.intp], float]:
    """The indices of lone samples far outside the scatter of their neighbours, and the usual scatter."""
    middle = len(residual) // 2
    size = np.abs(residual - np.partition(residual, middle)[middle]) / ndtri(3 / 4)
    sd = float(np.partition(size, middle)[middle]) + RESOLUTION**0.5
    # The median deviation is as good as a variance from a third of the samples.
    limit = -stdtrit(len(residual) / 3, FALSE_ALARMS / (2 * count)) / ndtri(3 / 4)
    suspects = np.flatnonzero(size > limit * sd)
    if not len(suspects):
        return suspects, sd
    width = min(2 * NEIGHBOURS + 1, len(residual))
    around = size[np.clip(suspects - NEIGHBOURS, 0, len(size) - width)[:, None] + np.arange(width)]
    alone = size[suspects] > 3 / 4 * limit * np.median(around, axis=1)
    # Three or more in a row, or nearly so, may be a transient that is not yet modelled.
    bursts = np.cumsum(np.diff(suspects, prepend=-1) > 2)
    transient = np.bincount(bursts)[bursts] >= 3
    return suspects[alone & ~(transient & ((bursts == 0) | (size[suspects] < NEIGHBOURS * limit * sd)))], sd


def limits_of(y: Floats, free: bool) -> tuple[float, float]:
    """The levels at which `y` is clipped, infinite where it is not.

    A `free` response has no plateaus of its own, so there one is a limit even if noise has blurred it.
    """

    def ceiling(y: Floats) -> float:
        top, band = float(y.max()), np.ptp(y) / 100
        ties, near = np.count_nonzero(y == top), y[y > top - 10 * band]
        if 1 < ties == len(near) - len(np.unique(near)) + 1 or (
            ties >= 2 * MARGIN and saturation(y)[1] == top
        ):  # no other reading there is repeated
            limit = top
        elif free and np.mean(y > top - band) > 1 / 20 and saturation(np.ceil((y - top) / band))[1] == 0:
            limit = top - band
        else:
            return np.inf
        at = y >= limit
        rests = at.sum() < 2 * max(at.argmin() * (not free), at[::-1].argmin())  # it reaches that level once, at an end
        return np.inf if rests else float(limit)

    low, high = -ceiling(-y), ceiling(y)
    switching = np.mean((y <= low) | (y >= high)) > 3 / 4
    return (-np.inf, np.inf) if switching else (low, high)
