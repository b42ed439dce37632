"""Where one more mode might lie: the damped waves that best match the residual."""

from collections.abc import Iterator
from math import pi

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from echolens import Floats
from echolens_plugins.identifiers.evidence.network import FASTEST, Network
from echolens_plugins.identifiers.evidence.training import Fit

RUNG = 4.0  # the ratio of successive decay rates; a wave between two rungs keeps 89% of its match
LIFETIMES = 5.0  # after which a wave has nothing left to match
LONGEST_SCAN = 8  # times the number of samples, so that one huge gap does not take all the memory
MOST_SPLITS = 3


def proposals(fit: Fit) -> Iterator[Network]:
    """The network of `fit` with one more pole or pair, in each of the likeliest places."""
    network, linewidth = fit.network, 1 / fit.samples.span
    matches = list(_matches(fit))
    for oscillating in (True, False):
        _, pole = max((m for m in matches if bool(m[1].imag) == oscillating), key=lambda match: match[0])
        yield network.with_poles([*network.poles, pole])
    # The residual has nothing left in common with a fitted pole, so the scan underrates its close neighbours.
    for pole in _likeliest_doubles(fit):
        half = (abs(pole.real) + 2 * linewidth) * (0.5j if pole.imag else 0.5)
        low = pole - half
        yield network.with_poles(
            [*network.without(pole).poles, pole + half, complex(low.real, abs(low.imag))]
        )
    if network.delays and network.poles:  # nor does it see a pole that is quicker than the input
        quickest = max(map(abs, network.poles))
        yield network.with_poles([*network.poles, complex(-min(3 * quickest, FASTEST / 2))])
        yield network.with_poles([*network.poles, min(3 * quickest, pi / 2) * (-0.5 + 1j)])


def _likeliest_doubles(fit: Fit) -> list[complex]:
    if len(fit.network.poles) <= MOST_SPLITS:
        return list(fit.network.poles)
    # Two poles fitted as one leave t² exp(λt), less its projection on t exp(λt) and exp(λt).
    clock, residual = fit.samples.clock, fit.residual * fit.samples.used * fit.weighting.scale[:, None]

    def trace(pole: complex) -> float:
        strongest = 0.0
        for u in [None, *fit.samples.inputs.values]:
            wave = clock.free(pole) if u is None else clock.forced(pole, u, "constant")
            chain = [wave, slope := clock.forced(pole, wave, "linear"), clock.forced(pole, slope, "linear")]
            basis = np.array(chain)
            new = basis[2] - solve(basis[:2].conj() @ basis[:2].T, basis[:2].conj() @ basis[2]) @ basis[:2]
            strongest += float(
                np.sum(np.abs(residual @ new.real + 1j * (residual @ new.imag)) ** 2) / np.vdot(new, new).real
            )
        return strongest

    return sorted(fit.network.poles, key=trace)[-MOST_SPLITS:]


def solve(a, b):
    return np.linalg.lstsq(a, b)[0]


def _matches(fit: Fit) -> Iterator[tuple[float, complex]]:
    """For each decay rate, the loss that the best oscillation and the plain decay would remove, and their poles.

    The residual's product with a pole's response to an input is the Laplace transform of their
    cross-correlation, so one FFT a rate covers every frequency. The free response has an impulse for input.
    """
    samples, weighting = fit.samples, fit.weighting
    residual = _gridded(
        weighting.whiten(fit.residual * samples.used) * weighting.scale[:, None], samples.clock.t
    )
    length = residual.shape[1]
    inputs = [
        samples.clock.delayed(u, d, "constant")
        for u, d in zip(samples.inputs.values, fit.network.delays, strict=True)
    ]
    driven = []
    if inputs:
        size = next_fast_len(2 * length, real=True)
        spectrum = rfft(residual, size)
        for u in rfft(_gridded(weighting.whiten(np.array(inputs)), samples.clock.t), size):
            driven.append(
                (irfft(spectrum * u.conj(), size)[:, 1:length], irfft(np.abs(u) ** 2, size)[:length])
            )
    rate = 0.3 / length
    while rate < FASTEST / 2:
        reach = min(int(LIFETIMES / rate) + 2, length - 1)
        size, envelope = next_fast_len(2 * reach, real=True), np.exp(-rate * np.arange(reach))
        energy = envelope @ envelope
        gain = _power(residual[:, :reach] * envelope, size) / energy
        if weighting.memory:
            frequencies = 2 * pi * np.arange(len(gain)) / size
            gain /= np.abs(1 - weighting.memory * np.exp(rate - 1j * frequencies)) ** 2 + 1 / energy
        for cross, auto in driven:
            excitation = 2 * rfft(auto[:reach] * envelope, size).real - auto[0]
            gain += _power(cross[:, :reach] * envelope, size) / (
                energy * np.maximum(excitation, 1e-6 * auto[0])
            )
        peak = int(gain[1:-1].argmax()) + 1
        yield float(gain[peak]), complex(-rate, 2 * pi * peak / size)
        yield float(gain[0]), complex(-rate)
        rate *= RUNG


def _power(rows: Floats, size: int) -> Floats:
    spectrum = rfft(rows, size)
    power: Floats = (spectrum.real**2 + spectrum.imag**2).sum(axis=0)
    return power


def _gridded(rows: Floats, t: Floats) -> Floats:
    """Each sample moved to the nearest whole time, with zeros in the gaps."""
    if t[-1] == len(t) - 1:
        return rows
    near = t < LONGEST_SCAN * len(t)
    return np.array([np.bincount(np.rint(t[near]).astype(int), row[near]) for row in rows])
