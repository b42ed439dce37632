"""Where one more mode might lie: the damped waves that best match the residual."""

from collections.abc import Iterator
from functools import partial, reduce
from math import ceil, exp, log, pi
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

from echolens import Floats, in_parallel
from echolens_plugins.identifiers.evidence.output_error.network import FASTEST, Network
from echolens_plugins.identifiers.evidence.output_error.projection import Projection

Match: TypeAlias = tuple[float, complex]
Singles: TypeAlias = NDArray[np.float32]  # enough to find a peak, at half the cost

RUNG = 4.0  # the ratio of successive decay rates; a wave between two rungs keeps 89% of its match
LIFETIMES = 5.0  # after which a wave has nothing left to match
LONGEST_SCAN = 8  # times the number of samples, so that one huge gap does not take all the memory
UNEXCITED = 1e-5  # of the input's mean power, below which a match is rounding
MOST_TRIED = 3  # splits of a pole, or removals of one, in each round


def proposals(fit: Projection) -> Iterator[Network]:
    """The network of `fit` with one more pole or pair, in each of the likeliest places."""
    network, linewidth = fit.network, 1 / fit.samples.span
    matches = _matches(fit)
    for oscillating in (True, False):
        _, pole = max((m for m in matches if bool(m[1].imag) == oscillating), key=lambda match: match[0])
        yield network.with_poles([*network.poles, pole])
    # The residual has nothing left in common with a fitted pole, so the scan underrates its close neighbours.
    for pole in _likeliest_doubles(fit):
        half = (abs(pole.real) + 2 * linewidth) * (0.5j if pole.imag else 0.5)
        halves = pole + half, complex((pole - half).real, abs((pole - half).imag))
        yield network.with_poles([*network.without(pole).poles, *halves])
    if network.delays and network.poles:  # nor does it see a pole that is quicker than the input
        quickest = max(map(abs, network.poles))
        yield network.with_poles([*network.poles, complex(-min(3 * quickest, FASTEST / 2))])
        yield network.with_poles([*network.poles, min(3 * quickest, pi / 2) * (-0.5 + 1j)])


def _likeliest_doubles(fit: Projection) -> list[complex]:
    poles = list(fit.network.poles)
    if len(poles) <= MOST_TRIED:
        return poles
    gains = in_parallel(partial(_doubling_gain, fit), poles, fit.samples.long)
    return [poles[index] for index in np.argsort(gains)[-MOST_TRIED:]]


def _doubling_gain(fit: Projection, pole: complex) -> float:
    """Two poles fitted as one leave t² exp(λt), less what t exp(λt) and exp(λt) can match of it."""
    rows, clock = fit.samples.runs[0]
    residual = (fit.residual * fit.samples.used * fit.weighting.scale[:, None])[:, rows]
    gain = 0.0
    for wave in [clock.free(pole), *(clock.forced(pole, u, "constant") for u in fit.samples.inputs.values[:, rows])]:
        once = clock.forced(pole, wave, "linear")
        fitted, twice = np.array([wave, once]), clock.forced(pole, once, "linear")
        new = twice - np.linalg.lstsq(fitted.conj() @ fitted.T, fitted.conj() @ twice)[0] @ fitted
        gain += float(np.sum((residual @ new.real) ** 2 + (residual @ new.imag) ** 2) / np.vdot(new, new).real)
    return gain


def _matches(fit: Projection) -> list[Match]:
    """At each decay rate, the best oscillation and the plain decay: the loss each would remove, and its pole.

    The residual's product with a pole's response to an input is the Laplace transform of their
    cross-correlation, so one FFT a rate covers every frequency. The free response has an impulse for input.
    """
    samples, correlation = fit.samples, fit.weighting.correlation
    residual = _whitened_on_grid(fit, fit.residual * samples.used * fit.weighting.scale[:, None])
    length, starts = residual.shape[1], [round(samples.t[rows.start]) for rows, _ in samples.runs]
    correlations = list(_correlations(fit, residual))

    def best_at(rate: float) -> tuple[Match, Match]:
        reach = min(int(LIFETIMES / rate) + 2, length - 1)
        size, envelope = next_fast_len(2 * reach, real=True), np.exp(-rate * np.arange(reach, dtype=np.float32))
        energy = float(envelope @ envelope)
        openings = (residual[:, start : start + reach] for start in starts)
        gain = reduce(np.add, (_power(rows * envelope[: rows.shape[1]], size) for rows in openings))
        if correlation:  # whitening scales a free wave
            cosines = np.cos(np.arange(len(gain), dtype=np.float32) * (2 * pi / size))
            reduced = correlation * exp(rate)
            gain /= np.abs(1 + reduced**2 - 2 * reduced * cosines) + 1 / energy
        for cross, auto in correlations:
            excitation = 2 * rfft(auto[:reach] * envelope, size).real - auto[0]
            gain += _power(cross[:, :reach] * envelope, size) / np.maximum(excitation, UNEXCITED * auto[0])
        peak = int(gain[1:-1].argmax()) + 1
        wave, decay = complex(-rate, 2 * pi * peak / size), complex(-rate)
        return (float(gain[peak]) / energy, wave), (float(gain[0]) / energy, decay)

    rates = [RUNG**rung / (2 * length) for rung in range(ceil(log(FASTEST * length, RUNG)))]
    return [match for pair in in_parallel(best_at, rates, samples.long) for match in pair]


def _correlations(fit: Projection, residual: Singles) -> Iterator[tuple[Singles, Singles]]:
    """Of each input with the later residuals, and with itself."""
    length = residual.shape[1]
    size = next_fast_len(2 * length, real=True)
    for u in fit.network.delayed_inputs(fit.samples):
        [spectrum] = rfft(_whitened_on_grid(fit, u[None] - u.mean()), size)
        cross = irfft(rfft(residual, size) * spectrum.conj(), size)
        yield cross[:, 1:length], irfft(np.abs(spectrum) ** 2, size)[:length]


def _power(rows: Singles, size: int) -> Singles:
    spectrum = rfft(rows, size)
    power: Singles = (spectrum.real**2 + spectrum.imag**2).sum(axis=0)
    return power


def _whitened_on_grid(fit: Projection, rows: Floats) -> Singles:
    """Each sample moved to the nearest whole time, with zeros in the gaps."""
    t, rows = fit.samples.t, fit.weighting.whiten(rows)
    if not all(clock.even for clock in fit.samples.clocks):
        near = t < LONGEST_SCAN * len(t)
        rows = np.array([np.bincount(np.rint(t[near]).astype(int), row[near]) for row in rows])
    return rows.astype(np.float32)
