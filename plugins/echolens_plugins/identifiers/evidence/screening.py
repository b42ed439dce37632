"""Samples that no linear model answers for: outliers, clipped ones, and those before a delayed input."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from echolens import Floats
from echolens_plugins.identifiers.evidence.network import FASTEST
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Mask, Samples
from echolens_plugins.identifiers.evidence.training import Fit

FALSE_ALARMS = 0.005  # the chance that a record of Gaussian noise has a sample taken for an outlier
LOCALLY_OUTLYING = 3.5  # standard deviations of its neighbours
MAD_TO_SD = 1.4826
MAD_EFFICIENCY = 0.37  # the median deviation is as good as a variance from this share of the samples
NEIGHBOURS = 12  # on each side, to judge a sample against where the noise varies in size
TRANSIENT_RUN, TRANSIENT_GAP = 3, 2  # so many large residuals, each within so many samples of the last
KICK = 0.05  # an input that makes this share of all its change in one sample can set off a lone transient
PILE_UP = 3  # times as many samples at an extreme as at the next value; a quantised sine reaches 2.4
FEWEST_CLIPPED = 8
MOST_DOUBTFUL = 4  # samples at the start
FEWEST_USED = 8  # an output that would be left with fewer samples keeps them all
MOST_CLIPPED = 0.75  # a signal that sits at its limits for longer is a switching one, not a clipped one
CLIP_MARGIN = 2.0  # standard deviations; nearer the limit, the samples that survive are biased
DELAY_MARGIN = 4  # samples, so that a longer delay can be tried on equal terms; fewer in a short record
MOST_CHANGES = 30  # of the samples in use, so that a sample on the borderline cannot keep the search going


@dataclass
class Screen:
    """Called with a fit, it gives the samples to use next: the same object if nothing changes."""

    samples: Samples
    limits: list[tuple[float, float]] = field(init=False)
    clipped: Mask = field(init=False)
    outliers: Mask = field(init=False)
    kicked: bool = field(init=False)
    doubtful_start: int = 0
    changes: int = 0

    def __post_init__(self) -> None:
        y, present = self.samples.outputs.values, self.samples.used
        self.limits = [_limits(row[kept]) for row, kept in zip(y, present, strict=True)]
        self.clipped = np.array([(row <= low) | (row >= high) for row, (low, high) in zip(y, self.limits, strict=True)])
        self.outliers = np.zeros_like(present)
        self.kicked = any(jump.max() > KICK * jump.sum() for jump in np.diff(self.samples.inputs.values) ** 2)

    def __call__(self, fit: Fit) -> Samples:
        if self.changes == MOST_CHANGES:
            return fit.samples
        # The first mode is sought with the clipped samples, without which a harmonic would fit as well.
        used = self.samples.used & ~(self.clipped & bool(fit.network.order))
        # A pole that is over in one sample may be there only to fit an outlier in the first.
        instant = any(pole.real < -FASTEST / 2 for pole in fit.network.poles)
        self.doubtful_start = min(self.doubtful_start + instant, MOST_DOUBTFUL)
        used[:, : self.unknown_past(fit.network.delays) + self.doubtful_start] = False
        for output, (residual, (low, high)) in enumerate(zip(fit.residual, self.limits, strict=True)):
            if np.count_nonzero(used[output]) < FEWEST_USED:
                used[output] = self.samples.used[output]
            kept = used[output]
            spikes, sd = _spikes(residual[kept], self.samples.count, self.kicked)
            self.outliers[output] = False
            self.outliers[output, np.flatnonzero(kept)[spikes]] = True
            if fit.network.order and self.clipped[output].any():
                fitted = self.samples.outputs.values[output] - residual
                clear = kept & (fitted > low + CLIP_MARGIN * sd) & (fitted < high - CLIP_MARGIN * sd)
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

    def unknown_past(self, delays: tuple[int, ...]) -> int:
        """How many samples answer inputs from before the record."""
        t = self.samples.clock.t
        margin = min(DELAY_MARGIN, len(t) // (5 * DELAY_MARGIN))
        count = int(np.searchsorted(t, max(delays) + margin)) if delays else 0
        # An input that moves there and hardly again is a step from rest, and those samples give its gain.
        return count if count and self.samples.inputs.values[:, count:].var(axis=1).min() > 1 / 2 else 0


def _limits(y: Floats) -> tuple[float, float]:
    """The levels at which `y` is clipped, infinite where it is not."""
    low, high = -_ceiling(-y), _ceiling(y)
    return (low, high) if np.mean((y <= low) | (y >= high)) < MOST_CLIPPED else (-np.inf, np.inf)


def _ceiling(y: Floats) -> float:
    at_top = y == y.max()
    settled = at_top[::-1].argmin()  # samples at the top that run on to the end
    if at_top.sum() < max(FEWEST_CLIPPED, 2 * settled):
        return np.inf
    below = y[~at_top]
    return float(y.max()) if at_top.sum() > PILE_UP * np.sum(below == below.max()) else np.inf


def _spikes(residual: Floats, count: int, kicked: bool) -> tuple[NDArray[np.intp], float]:
    """The indices of samples far outside the scatter of their neighbours, and the usual scatter."""
    middle = len(residual) // 2
    size = np.abs(residual - np.partition(residual, middle)[middle])
    sd = MAD_TO_SD * float(np.partition(size, middle)[middle]) + RESOLUTION**0.5
    limit = -stdtrit(MAD_EFFICIENCY * len(residual), FALSE_ALARMS / (2 * count))
    suspects = np.flatnonzero(size > limit * sd)
    if not len(suspects):
        return suspects, sd
    width = min(2 * NEIGHBOURS + 1, len(residual))
    around = size[np.clip(suspects - NEIGHBOURS, 0, len(size) - width)[:, None] + np.arange(width)]
    alone = size[suspects] > LOCALLY_OUTLYING * MAD_TO_SD * np.median(around, axis=1)
    # A run of them may be a transient not yet modelled, where the start or a kick can cause one.
    runs = np.cumsum(np.diff(suspects, prepend=-1) > TRANSIENT_GAP)
    transient = (np.bincount(runs)[runs] >= TRANSIENT_RUN) & (kicked | (runs == 0))
    return suspects[alone & ~transient], sd
