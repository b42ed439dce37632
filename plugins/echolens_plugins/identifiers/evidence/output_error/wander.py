"""One oscillator whose frequency and damping change with its amplitude.

A linear fit spells such a ring-down as a cluster of close modes. Here the cluster is set against a single
wave whose phase and log amplitude bend smoothly, and is merged if that explains the samples as well.
"""

from collections.abc import Iterator
from math import inf, log
from typing import Any, NamedTuple

import numpy as np

from echolens import Floats
from echolens_plugins.identifiers.evidence.criterion import solve
from echolens_plugins.identifiers.evidence.output_error.noise import ResidualNoise, Weighting
from echolens_plugins.identifiers.evidence.output_error.projection import Projection, charge, project, train
from echolens_plugins.identifiers.evidence.samples import Mask

NEIGHBOURHOOD = 0.25  # of the leading mode's frequency
FARTHEST = 12.0  # linewidths; modes further apart beat many times, as no single one does
MOST_BENDS = 5
VISIBLE = 0.2  # of its peak amplitude; fainter than this, a wave says little about its pole
ONE_WAY = 0.75  # net change over total change
UNEXPLAINED = 0.02  # of what the cluster adds to one plain mode, the bends may leave this much


class Wander(NamedTuple):
    cluster: list[complex]
    pole: complex
    """Of the steady mode that fits best."""
    reach: complex
    """How far the real and the imaginary part of the pole stray from that."""
    ends: tuple[complex, complex]
    """The pole early and late in the motion."""
    bend: Floats
    """The cluster less the steady mode, in each output."""


def lasting(pole: complex, span: float) -> bool:
    """Whether its free response fills much of the record, as an unrecorded force or a harmonic does."""
    return -pole.real * span < 10


def neighbours(p: complex, q: complex, span: float) -> bool:
    """Whether two oscillations are close enough for one that wanders, or is forced at random, to pass for both."""
    linewidths = abs(p.real) + abs(q.real) + 2 / span
    return abs(p.imag - q.imag) < min(NEIGHBOURHOOD * p.imag, FARTHEST * linewidths)


def steadied(fit: Projection) -> tuple[Projection, list[Wander]]:
    """The fit to the samples with each wandering mode of one free response made steady, and those modes."""
    wanders = [] if fit.network.delays or len(fit.samples.runs) > 1 else list(_wanders(fit))
    if not wanders:
        return fit, []
    samples, network = fit.samples, fit.network
    for wander in wanders:
        samples = samples.with_outputs(samples.outputs.values - wander.bend)
        network = network.with_poles([*network.without(*wander.cluster).poles, wander.pole])
    return train(project(samples, network, Weighting(np.ones(len(fit.residual))))), wanders


def _wanders(fit: Projection) -> Iterator[Wander]:
    """The clusters of a free response that are each really one mode, strongest first."""
    pairs = [pole for pole in fit.network.poles if pole.imag]
    [clock] = fit.samples.clocks

    crowded = [p for p in pairs if any(p != q and neighbours(p, q, fit.samples.span) for q in pairs)]
    # The weights of even and odd give each mode's analytic signal: Re(amplitude × exp(λt)).
    amplitudes = {p: fit.weights[2 * i] - 1j * fit.weights[2 * i + 1] / p.imag for i, p in enumerate(pairs)}
    energies = {p: np.linalg.norm(amplitudes[p]) * np.linalg.norm(clock.free(p)) for p in crowded}
    tried = set()
    for leader in sorted(crowded, key=lambda pole: -energies[pole]):
        if leader not in pairs:
            continue
        near = [pole for pole in pairs if neighbours(leader, pole, fit.samples.span)]
        near.sort(key=lambda pole: abs(pole.imag - leader.imag))
        for cluster in (near[:size] for size in range(len(near), 1, -1)):
            if frozenset(cluster) not in tried:
                tried.add(frozenset(cluster))
                waves = sum(amplitudes[pole][:, None] * clock.free(pole) for pole in cluster)
                if wander := _merged(fit, cluster, waves):
                    pairs = [pole for pole in pairs if pole not in cluster]
                    yield wander
                    break


def _merged(fit: Projection, cluster: list[complex], waves: Any) -> Wander | None:
    samples, rest = fit.samples, fit.network.without(*cluster[1:])
    target = waves.real + fit.residual * samples.used
    before = np.sum(fit.residual**2, where=samples.used)
    best, lowest = None, inf
    for bends, (wave, rates) in enumerate(_bending_waves(fit, cluster[0], waves, target)):
        parts = np.array([wave.real, wave.imag])
        residual = np.array([_left_by(parts, *output) for output in zip(target, samples.used, strict=True)])
        excess = np.sum(residual**2, where=samples.used) - before
        if not bends:
            plain_excess, pole, bend = excess, complex(rates[0]), residual - fit.residual
            if not abs(pole - cluster[0]) < NEIGHBOURHOOD * abs(cluster[0]):
                return None  # the cluster's phase is noise, so no one wave describes it
            continue
        if excess > plain_excess / 2:
            continue
        score = ResidualNoise.of(residual, samples).deviance + charge(rest, samples) + 2 * bends * log(samples.count)
        seen = np.abs(wave) > VISIBLE * np.abs(wave).max()
        away = rates[seen] - pole
        reach = complex(np.abs(away.real).max(), np.abs(away.imag).max())
        wander = Wander(cluster, pole, reach, (pole + away[0], pole + away[-1]), bend)
        if score < fit.score and _follows_amplitude(rates[seen]):
            if len(cluster) == 2 and fit.score - score < charge(fit.network, samples) - charge(rest, samples):
                apart = max(abs(other.imag - pole.imag) for other in cluster)  # two modes explain it nearly as well
                return wander._replace(reach=complex(reach.real, max(reach.imag, apart)))
            return wander
        # Where even the cluster leaves a pattern, no smooth wave will match it to within the noise.
        if (fit.noise.coloured or len(cluster) > 2) and excess < UNEXPLAINED * plain_excess and score < lowest:
            best, lowest = wander, score
    return best


def _follows_amplitude(rates: Any) -> bool:
    """Whether the amplitude goes one way and the pole with it, where two modes would beat to and fro."""
    one_way = abs(rates.real.sum()) > ONE_WAY * np.abs(rates.real).sum()
    return bool(one_way and abs(rates[-1] - rates[0]) > ONE_WAY * np.abs(np.diff(rates)).sum())


def _left_by(parts: Floats, y: Floats, used: Mask) -> Floats:
    left: Floats = y - solve(parts * used @ parts.T, parts @ (y * used)[:, None])[:, 0] @ parts
    return left


def _bending_waves(fit: Projection, leader: complex, waves: Any, target: Floats) -> Iterator[tuple[Any, Any]]:
    """exp(a + bt + c₁w + c₂w² + …) with more and more terms, and its pole at each time.

    w rises from 0 to 1 with the integral of the amplitude, so its first two powers are exact for damping in
    proportion to the amplitude and for Duffing's stiffness.
    """
    t, used = fit.samples.t, fit.samples.used.any(axis=0)
    direction = np.linalg.eigh(waves.real @ waves.real.T)[1][:, -1]
    analytic, signal = direction @ waves, direction @ target
    size = np.abs(analytic) + np.finfo(float).tiny
    w = np.append(0, np.cumsum((size[1:] + size[:-1]) * np.diff(t)))
    terms = np.array([np.ones_like(t), t / t[-1], *((w / w[-1]) ** np.arange(1, MOST_BENDS + 1)[:, None])])
    carrier = 1j * leader.imag * t
    logarithm = np.column_stack([np.log(size), np.unwrap(np.angle(analytic * np.exp(-carrier)))])
    for count in range(2, len(terms) + 1):
        basis = terms[:count]
        exponent = solve(basis * size**2 @ basis.T, basis * size**2 @ logarithm) @ [1, 1j] @ basis
        for step in range(MOST_BENDS + 1):
            # No better wave is far larger than the cluster, and the bound keeps a wild step finite.
            wave = np.exp(np.minimum(exponent.real, np.log(2 * size.max())) + 1j * exponent.imag + carrier)
            if step < MOST_BENDS:
                slopes = np.vstack([basis * wave.real, -basis * wave.imag]) * used
                change = solve(slopes @ slopes.T, slopes @ (signal - wave.real)[:, None])[:, 0]
                exponent = exponent + (change[:count] + 1j * change[count:]) @ basis
        yield wave, np.gradient(exponent + carrier, t)
