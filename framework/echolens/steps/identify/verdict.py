"""Whether a linear model can be trusted, judged from what it leaves of the samples."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from echolens.arrays import Floats
from echolens.results import Verdict
from echolens.steps.identify.autoregression import Autoregression
from echolens.steps.identify.modes import Mode

MISLEADING = 0.1  # a pattern in the residual with this share of the signal's variance can mislead
PLAIN_COLOUR_LIMIT = 0.75  # the share that is still taken for noise if it has the plainest colour, AR(1)
NEARLY_AS_GOOD = 1.03  # AR(1) describes a residual if no higher order predicts it better by this factor
FEWEST_MEMORIES = 10  # a residual that forgets its past fewer times than this is a trend, not a noise
CLEAR_EVIDENCE = 10.0  # in BIC; a short white record shows a fainter pattern now and then
STATED_NOISE_FACTOR = 2.0  # a residual this many times the stated noise is a misfit, whatever its colour
LEADING = 0.2  # a pole with this share is one that people will quote
TWO_SIDED_LIMIT = 1.0  # a frequency whose interval is as wide as its value is undetermined


def misfits(
    measured: Mapping[str, Floats], fitted: Mapping[str, Floats], noise: Mapping[str, float]
) -> Iterator[tuple[Verdict, str]]:
    """A finding for each signal whose residual holds more than noise."""
    for name, samples in measured.items():
        present = ~np.isnan(samples)
        residual = (samples - fitted[name])[present] / samples[present].std()
        left = float(residual @ residual) / len(residual)
        if left < MISLEADING:
            continue
        stated = (noise.get(name, np.inf) / samples[present].std()) ** 2
        if not left < 1 + MISLEADING or left > STATED_NOISE_FACTOR**2 * stated or _patterned(residual, left):
            yield (
                "poor_fit",
                f"The linear model leaves {left:.0%} of the variance of {name}, and what is left is not "
                "plain noise. The system may be nonlinear, or driven by something that was not recorded. "
                "Add its inputs, choose a window with one small free motion, or give its equations to "
                "`reconstruct`.",
            )


def _patterned(residual: Floats, variance: float) -> bool:
    colour, plain = Autoregression.fit(residual), Autoregression.fit(residual, highest_order=1)
    predictable = variance - colour.variance
    is_noise = (
        plain.variance < NEARLY_AS_GOOD * colour.variance
        and len(residual) * plain.polynomial.sum() > FEWEST_MEMORIES
        and variance < PLAIN_COLOUR_LIMIT
    )
    certain = len(residual) * np.log(variance / colour.variance) > colour.cost + CLEAR_EVIDENCE
    return bool(predictable > MISLEADING and certain and not is_noise)


def undetermined(modes: Sequence[Mode]) -> Iterator[tuple[Verdict, str]]:
    """A finding for each leading mode that the record is too short or too noisy to place."""
    for mode in modes:
        frequency = mode.frequency_hz
        if mode.share > LEADING and frequency.high - frequency.low > TWO_SIDED_LIMIT * frequency.value:
            yield (
                "not_identifiable",
                f"The record does not determine the mode near {frequency.value:.3g} Hz. "
                "Record for longer, or with less noise.",
            )
