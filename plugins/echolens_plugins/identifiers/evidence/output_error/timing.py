"""Each input's delay in whole samples. With a direct path beside it, that stands for any fraction less."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtri

from echolens import Autoregression, Floats
from echolens_plugins.identifiers.evidence.criterion import ROUGHLY, Constraints
from echolens_plugins.identifiers.evidence.output_error.projection import Projection, retrain
from echolens_plugins.identifiers.evidence.output_error.screening import FALSE_ALARMS
from echolens_plugins.identifiers.evidence.samples import Samples

LONGEST_DELAY = 1 / 3  # of the record


def first_delays(samples: Samples, constraints: Constraints) -> tuple[int, ...]:
    """For each input, a lag by which the outputs have begun to answer it.

    The search starts late and moves earlier, because extra poles can mimic a delay but not undo one.
    """
    outputs, earliest = samples.outputs.values * samples.used, int(constraints.feedback)
    return tuple(
        _onset(u, outputs, earliest) if given is None else max(ceil(round(given, 6)), earliest)
        for u, given in zip(samples.inputs.values, constraints.delays, strict=True)
    )


def retimed(fit: Projection, constraints: Constraints) -> Projection:
    """Shift each delay that is not given, in strides that double while they help."""

    def shifted(index: int, shift: int) -> Projection:
        delays = list(fit.network.delays)
        delays[index] += shift
        if not constraints.feedback <= delays[index] <= LONGEST_DELAY * fit.samples.span:
            return fit
        return retrain(fit, replace(fit.network, delays=tuple(delays)), fit.loss)

    for index in (index for index, given in enumerate(constraints.delays) if given is None):
        for direction in (-1, 1):
            before, stride = fit, 1
            while stride:
                trial = shifted(index, direction * stride)
                # A tie goes to the earlier, or the first sample of a step's response could stay an outlier.
                better = trial is not fit and trial.chi_square(fit.loss) > (1 if direction > 0 else -ROUGHLY)
                fit, stride = (trial, 2 * stride) if better else (fit, stride // 2)
            if fit is not before:
                break
    if fit.network.delays and not constraints.hold and not all(clock.even for clock in fit.samples.clocks):
        # On an even grid the direct path makes up for the wrong hold, but not otherwise.
        other = replace(fit.network, hold="linear" if fit.network.hold == "constant" else "constant")
        fit = min(fit, retrain(fit, other, fit.loss), key=lambda trial: trial.loss)
    return fit


def _onset(u: Floats, outputs: Floats, earliest: int) -> int:
    """The first lag at which the correlation of the whitened signals reaches half its peak, if that is real."""
    size, lags = next_fast_len(2 * len(u), real=True), int(LONGEST_DELAY * len(u))
    white = rfft(Autoregression.fit(u).innovations, size).conj()
    power = np.zeros(lags)
    for y in outputs:
        # The innovations of the output keep the moment when the input arrives, and lose the ringing after it.
        correlation = irfft(white * rfft(Autoregression.fit(y).innovations, size), size)
        power += correlation[:lags] ** 2 / np.mean(correlation[np.r_[:lags, -lags:0]] ** 2) / len(outputs)
    power[:earliest] = 0
    if power.max() < ndtri(FALSE_ALARMS / lags**2) ** 2 / np.sqrt(len(outputs)):
        return earliest
    return int(np.argmax(power > power.max() / 4))
