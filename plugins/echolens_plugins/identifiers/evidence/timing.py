"""How the inputs reach the network: their delays, what they do between samples, and any direct path."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from echolens import Autoregression, Floats, in_parallel
from echolens_plugins.identifiers.evidence.network import Network
from echolens_plugins.identifiers.evidence.samples import Samples
from echolens_plugins.identifiers.evidence.training import Fit, retrain

LONGEST_DELAY = 1 / 4  # of the record
DIRECTIONS = (-1, 1)  # earlier first
ONSET = 0.5  # the response has begun where it first reaches this share of its peak
SIGNIFICANT = 5.0  # standard deviations, which a peak among thousands of lags does not reach by chance


def first_delays(samples: Samples) -> tuple[int, ...]:
    """For each input, a lag by which the outputs have begun to answer it.

    The search starts late and moves earlier, because extra poles can mimic a delay but not undo one.
    """
    return tuple(_onset(u, samples.outputs.values * samples.used) for u in samples.inputs.values)


def _onset(u: Floats, outputs: Floats) -> int:
    size, lags = next_fast_len(2 * len(u), real=True), int(LONGEST_DELAY * len(u))
    white = rfft(Autoregression.fit(u).innovations, size).conj()
    power = np.zeros(lags)
    for y in outputs:
        # The innovations of the output keep the moment when the input arrives, and lose the ringing after it.
        correlation = irfft(white * rfft(Autoregression.fit(y).innovations, size), size)
        power += correlation[:lags] ** 2 / np.mean(correlation[np.r_[:lags, -lags:0]] ** 2) / len(outputs)
    if power.max() < SIGNIFICANT**2 / np.sqrt(len(outputs)):
        return 0
    return int(np.argmax(power > ONSET**2 * power.max()))


def retimed(fit: Fit) -> Fit:
    """Shift each delay, in strides that double while they help."""
    for index in range(len(fit.network.delays)):
        neighbours = in_parallel(partial(_shifted, fit, index), DIRECTIONS, fit.samples.long)
        for direction, trial in zip(DIRECTIONS, neighbours, strict=True):
            if trial.chi_square(fit.loss) > 1:
                fit, stride = trial, 2
                while stride:
                    trial = _shifted(fit, index, direction * stride)
                    fit, stride = (trial, 2 * stride) if trial.chi_square(fit.loss) > 1 else (fit, stride // 2)
                break
    if fit.network.delays and not fit.samples.clock.even:
        # On an even grid the direct path makes up for the wrong hold, but not otherwise.
        other = replace(fit.network, hold="linear" if fit.network.hold == "constant" else "constant")
        fit = min(fit, retrain(fit, other, fit.loss), key=lambda trial: trial.loss)
    return fit


def _shifted(fit: Fit, index: int, shift: int) -> Fit:
    delays = list(fit.network.delays)
    delays[index] += shift
    if not 0 <= delays[index] <= LONGEST_DELAY * fit.samples.span:
        return fit
    return retrain(fit, replace(fit.network, delays=tuple(delays)), fit.loss)


def simplest_timing(fit: Fit) -> Fit:
    """Without the direct path, if some hold and delays explain the samples as well."""
    if not fit.network.delays:
        return fit
    others = [network for network in _indirect(fit.network) if network != fit.network]
    return min([fit, *in_parallel(partial(retrain, fit), others, fit.samples.long)], key=lambda trial: trial.score)


def _indirect(network: Network) -> Iterator[Network]:
    # A direct path can stand for one sample less of delay.
    choices = {network.delays, tuple(max(delay - 1, 0) for delay in network.delays)}
    for index, delay in enumerate(network.delays):
        choices.add((*network.delays[:index], max(delay - 1, 0), *network.delays[index + 1 :]))
    for delays in sorted(choices):
        yield replace(network, delays=delays, direct=False, hold="constant")
        yield replace(network, delays=delays, direct=False, hold="linear")
