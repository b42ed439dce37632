"""The noise that a residual implies, and its likelihood.

Colour, a size that changes over the record and correlation between outputs each make spurious modes look
significant, so each is allowed for wherever BIC supports it.
"""

from dataclasses import dataclass
from math import log
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echolens import Autoregression, Floats
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Samples
from echolens_plugins.identifiers.evidence.weighting import Weighting

SHORTEST_BLOCK = 16  # samples, to estimate a local variance from
BLOCK_EDGES = np.array([1, 4, 16, 32, 64, 96, 128, 192]) / 256  # of the record: dense where transients are
COLOUR_SURCHARGE = 3.0  # a coefficient, as for a state, or a few noisy cycles would pass for coloured noise
PATTERNED = 1.5  # the variance of a residual over that of its innovations
DISTINCT = 1e-3  # of its variance is taken to be an output's own, even if another repeats it


class Channel(NamedTuple):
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
        return cls(
            residual, colour, sizes, variances, min(steady, varying) + colour.cost + COLOUR_SURCHARGE * colour.order
        )

    @property
    def variance(self) -> float:
        return float(self.residual @ self.residual) / len(self.residual) + RESOLUTION


@dataclass(frozen=True, eq=False)
class Noise:
    channels: list[Channel]
    deviance: float
    """−2 log L, plus BIC's charge for the noise's own parameters."""
    redundancy: float = 1.0
    """By how much the outputs' shared noise inflates a variance."""

    @classmethod
    def of(cls, residual: Floats, samples: Samples) -> Self:
        used = samples.used
        channels = [
            Channel.of(row[kept], floor) for row, kept, floor in zip(residual, used, samples.floors, strict=True)
        ]
        deviance, outputs = sum(channel.deviance for channel in channels), len(channels)
        shared = np.asarray(used.all(axis=0))
        if outputs == 1 or (count := int(shared.sum())) <= 2 * outputs:
            return cls(channels, deviance)
        white = np.array([c.colour.innovations[shared[kept]] for c, kept in zip(channels, used, strict=True)])
        covariance = white @ white.T / count + RESOLUTION * np.eye(outputs)
        sd = np.sqrt(covariance.diagonal())
        strengths = np.maximum(np.linalg.eigvalsh(covariance / sd / sd[:, None]), DISTINCT)
        saving = count * float(np.log(strengths).sum()) + outputs * (outputs - 1) / 2 * log(count)
        return cls(channels, deviance + saving, strengths[-1]) if saving < 0 else cls(channels, deviance)

    @property
    def variance(self) -> float:
        """As a share of the signals' variance."""
        return sum(channel.variance for channel in self.channels) / len(self.channels)

    @property
    def coloured(self) -> bool:
        return any(channel.colour.order for channel in self.channels)

    @property
    def patterned(self) -> bool:
        """Whether a residual is more predictable than sensor noise tends to be."""
        return any(c.colour.order > 1 and c.variance > PATTERNED * c.colour.variance for c in self.channels)

    @property
    def unsteady(self) -> bool:
        return any(np.ptp(channel.block_variances) for channel in self.channels)

    @property
    def intricate(self) -> bool:
        """Whether the noise is more than a steady AR(1), so that its description here is only a rough one."""
        return self.unsteady or any(channel.colour.order > 1 for channel in self.channels)

    def plain_weighting(self) -> Weighting:
        return Weighting(np.array([channel.variance**-0.5 for channel in self.channels]))

    def final_weighting(self, samples: Samples) -> Weighting:
        """The one to report a fit with. A patterned residual is misfit, which no weighting should hide."""
        if self.patterned:
            return self.plain_weighting()
        return self.steadying(samples) if self.unsteady else self.weighting()

    def steadying(self, samples: Samples) -> Weighting:
        """The one that suits this noise, and its change in size."""
        t, sizes = samples.clock.t, []
        for channel, used in zip(self.channels, samples.used, strict=True):
            local = np.repeat(channel.block_variances, channel.block_sizes)
            sizes.append(np.interp(t, t[used], local / local.mean()))
        return self.weighting()._replace(emphasis=np.mean(sizes, axis=0) ** -0.5)

    def weighting(self) -> Weighting:
        """The one that suits this noise."""
        if not self.coloured:
            return self.plain_weighting()
        memories = np.array([c.residual[1:] @ c.residual[:-1] / len(c.residual) / c.variance for c in self.channels])
        memory = float(memories.mean())
        whitened = 1 + memory**2 - 2 * memory * memories
        return Weighting(self.plain_weighting().scale / np.sqrt(whitened), memory)
