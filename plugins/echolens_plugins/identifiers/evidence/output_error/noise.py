"""The noise that a residual implies, and its likelihood.

Colour, a size that changes over the record and correlation between outputs each make spurious modes look
significant, so each is allowed for wherever BIC supports it.
"""

from dataclasses import dataclass
from functools import reduce
from math import log
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echolens import Autoregression, Floats, in_parallel
from echolens_plugins.identifiers.evidence.criterion import SURCHARGE
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, SHARED_FROM, Picks, Samples

SHORTEST_BLOCK = 16  # samples, to estimate a local variance from
BLOCK_EDGES = np.array([1, 4, 16, 32, 64, 96, 128, 192]) / 256  # of the record: dense where transients are
DISTINCT = 1e-3  # of its variance is taken to be an output's own, even if another repeats it
CACHED = 8192  # samples that are whitened and multiplied while they are in the processor's cache


class Weighting(NamedTuple):
    """r[n] − correlation × r[n − 1], times each output's scale.

    A filter of higher order could cancel a resonance, and the fit would then ignore it.
    """

    scale: Floats
    correlation: float = 0.0
    emphasis: Floats | None = None
    """A weight for each time, where the noise changes in size."""

    def whiten(self, rows: Floats, used: Picks | None = None) -> Floats:
        rows = _picked(rows, used)
        if self.emphasis is not None:
            rows = rows * _picked(self.emphasis, used)
        if not self.correlation:
            return rows
        white = np.empty_like(rows)
        np.multiply(rows[:, :-1], -self.correlation, out=white[:, 1:])
        white[:, 1:] += rows[:, 1:]
        white[:, 0] = rows[:, 0] * (1 - self.correlation**2) ** 0.5
        return white

    def transposed(self, white: Floats, used: Picks) -> Floats:
        """The transpose of `whiten`, at the samples in use. It works in place."""
        if self.correlation:
            white[:, 0] *= (1 - self.correlation**2) ** 0.5
            white[:, :-1] -= self.correlation * white[:, 1:]
        if self.emphasis is not None:
            white *= _picked(self.emphasis, used)
        return white

    def products(self, rows: Floats, signals: Floats, used: Picks) -> tuple[Floats, Floats]:
        """Of the whitened `rows` with themselves, and with the whitened `signals`."""

        def part(start: int) -> tuple[Floats, Floats]:
            lead = min(start, 1)  # the sample that the block's first is whitened against
            block = used[start - lead : start + CACHED]
            white = self.whiten(rows, block)[:, lead:]
            return white @ white.T, white @ self.whiten(signals, block)[:, lead:].T

        grams, crosses = zip(*in_parallel(part, range(0, len(used), CACHED), len(used) > SHARED_FROM), strict=True)
        return reduce(np.add, grams), reduce(np.add, crosses)

    def pull(self, rows: Floats, white: Floats, used: Picks) -> Floats:
        """The products of the whitened `rows` with `white`, which is overwritten."""
        white = self.transposed(white, used)
        if isinstance(used, range):
            return _picked(rows, used) @ white.T
        spread = np.zeros((len(white), rows.shape[1]))
        spread[:, used] = white
        return rows @ spread.T


def _picked(rows: Floats, used: Picks | None) -> Floats:
    if used is None:
        return rows
    return rows[..., used.start : used.stop] if isinstance(used, range) else rows.take(used, axis=-1)


class OutputNoise(NamedTuple):
    """The noise of one output."""

    residual: Floats
    colour: Autoregression
    block_sizes: NDArray[np.intp]
    block_variances: Floats
    """Of the innovations, in consecutive blocks."""
    deviance: float

    @classmethod
    def of(cls, residual: Floats, floor: float) -> Self:
        """A loud stretch lends its chance pattern to the whole record, so white noise is tried as well."""
        colours = [Autoregression(np.ones(1), residual, 0.0)]
        if residual @ residual > RESOLUTION * len(residual) and (colour := Autoregression.fit(residual)).order:
            colours.append(colour)
        return min((cls._with(each, residual, floor) for each in colours), key=lambda channel: channel.deviance)

    @classmethod
    def _with(cls, colour: Autoregression, residual: Floats, floor: float) -> Self:
        count, mean = len(residual), max(colour.variance, floor)
        edges = (BLOCK_EDGES * count).astype(int)
        edges = np.concatenate([[0], edges[edges >= SHORTEST_BLOCK], [count]])
        sizes = edges[1:] - edges[:-1]
        variances = np.add.reduceat(colour.innovations**2, edges[:-1]) / sizes
        variances = np.maximum(variances, floor)
        varying, steady = float(sizes @ np.log(variances)) + (len(sizes) - 1) * log(count), count * log(mean)
        if steady <= varying:
            variances[:] = mean
        return cls(residual, colour, sizes, variances, min(steady, varying) + colour.cost + SURCHARGE * colour.order)

    @property
    def variance(self) -> float:
        return float(self.residual @ self.residual) / len(self.residual) + RESOLUTION


@dataclass(frozen=True, eq=False)
class ResidualNoise:
    channels: list[OutputNoise]
    deviance: float
    """−2 log L, plus BIC's charge for the noise's own parameters."""
    shared: bool = False
    """Whether the outputs' noises are correlated."""

    @classmethod
    def of(cls, residual: Floats, samples: Samples) -> Self:
        used = samples.used
        channels = [
            OutputNoise.of(row[kept], floor) for row, kept, floor in zip(residual, used, samples.floors, strict=True)
        ]
        deviance, outputs = sum(channel.deviance for channel in channels), len(channels)
        shared = np.asarray(used.all(axis=0))
        if outputs == 1 or (count := int(shared.sum())) <= 2 * outputs:
            return cls(channels, deviance)
        # Each over its local size, or a loud stretch would earn its saving a second time.
        steady = (c.colour.innovations / np.repeat(c.block_variances**0.5, c.block_sizes) for c in channels)
        white = np.array([row[shared[kept]] for row, kept in zip(steady, used, strict=True)])
        covariance = white @ white.T / count + RESOLUTION * np.eye(outputs)
        sd = np.sqrt(covariance.diagonal())
        strengths = np.maximum(np.linalg.eigvalsh(covariance / sd / sd[:, None]), DISTINCT)
        saving = count * float(np.log(strengths).sum()) + outputs * (outputs - 1) / 2 * log(count)
        return cls(channels, deviance + saving, True) if saving < 0 else cls(channels, deviance)

    @property
    def variance(self) -> float:
        """As a share of the signals' variance."""
        return sum(channel.variance for channel in self.channels) / len(self.channels)

    @property
    def coloured(self) -> bool:
        return any(channel.colour.order for channel in self.channels)

    @property
    def unsteady(self) -> bool:
        return any(np.ptp(channel.block_variances) for channel in self.channels)

    def plain_weighting(self) -> Weighting:
        return Weighting(np.array([channel.variance**-0.5 for channel in self.channels]))

    def steadying(self, samples: Samples) -> Weighting:
        """The one that suits this noise, and its change in size."""
        t, sizes = samples.t, []
        for channel, used in zip(self.channels, samples.used, strict=True):
            local = np.repeat(channel.block_variances, channel.block_sizes)
            sizes.append(np.interp(t, t[used], local / local.mean()))
        return self.weighting()._replace(emphasis=np.mean(sizes, axis=0) ** -0.5)

    def weighting(self) -> Weighting:
        """The one that suits this noise."""
        if not self.coloured:
            return self.plain_weighting()
        correlations = np.array(
            [c.residual[1:] @ c.residual[:-1] / len(c.residual) / c.variance for c in self.channels]
        )
        correlation = float(correlations.mean())
        whitened = 1 + correlation**2 - 2 * correlation * correlations
        return Weighting(self.plain_weighting().scale / np.sqrt(whitened), correlation)
