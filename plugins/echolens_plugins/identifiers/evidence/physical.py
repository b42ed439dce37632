"""Keeping the modes that belong to the system.

No real system is exactly linear and no real noise is exactly autoregressive, so on a precise record BIC
also admits modes that only soak up the difference.
"""

from dataclasses import replace
from math import inf, pi
from typing import NamedTuple

import numpy as np

from echolens_plugins.identifiers.evidence.pruning import prune, removal_cost, share
from echolens_plugins.identifiers.evidence.samples import RESOLUTION
from echolens_plugins.identifiers.evidence.training import Fit, project, settled, train
from echolens_plugins.identifiers.evidence.wander import Wander, find_wanders
from echolens_plugins.identifiers.evidence.weighting import Weighting

# Shares of a signal's variance, below which a pole of an inexact model is dropped.
MINOR_RESONANCE = 2e-4
MINOR_BLUNT = 3e-3  # a pole of a free response that makes no sharp peak
MINOR_SUSPECT = 0.05  # one that grows, drifts or shadows a resonance, or is a harmonic of a nonlinear mode
FAINT_HARMONIC = 1e-3  # a harmonic this small is itself taken as the sign of a nonlinearity

LEFT_FACTOR = 30.0  # unless a mode wanders, a pole that explains this many times what is left is not minor
PASSES = 3  # a cluster may show as one mode only once the faint terms around it are gone
HARMONIC_TOLERANCE = 0.01  # of the frequency
HIGHEST_HARMONIC = 7
DRIFTING = 1.5  # an oscillation of fewer cycles than this may be a drift
SHARP = 0.1  # the damping ratio of a sharp peak is below this,
RINGING = 3  # and it rings for at least this many cycles
SHADOW_WIDTHS = 3  # of a resonance, in its half widths; and how much less damped its shadow is
COARSE = 2.0  # times the variance of rounding alone
DOUBT = 2.5  # times BIC's penalty is asked of a mode where the noise or an input is only roughly known


class Physical(NamedTuple):
    fit: Fit
    """To the samples with each wandering mode made steady."""
    wanders: list[Wander]
    dropped: list[complex]


def physical_modes(fit: Fit, inputs_guessed: bool) -> Physical:
    """Merge the clusters that are one nonlinear mode, and drop what is small beside the model's own error."""
    wanders: list[Wander] = []
    dropped: list[complex] = []
    inexact = fit.noise.patterned or fit.noise.unsteady or _is_coarse(fit) or _has_faint_harmonic(fit)
    inexact = inexact or any(is_shadow(fit, pole) for pole in fit.network.poles)
    for _ in range(PASSES if fit.network.order else 0):
        found = [] if fit.network.delays else list(find_wanders(fit))
        if not (found or inexact):
            break
        fit, wanders, inexact = _steadied(fit, found), wanders + found, False
        ceiling = inf if wanders else LEFT_FACTOR * fit.loss
        while (pole := _most_minor(fit, wanders, ceiling)) is not None:
            dropped.append(pole)
            fit = project(fit.samples, fit.network.without(pole), fit.weighting)
            fit = fit if pole.imag * fit.samples.span > 2 * pi * RINGING else train(fit)
        fit = train(fit)
    if fit.noise.intricate or inputs_guessed:
        fit = prune(settled(fit), DOUBT)
    return Physical(fit, wanders, dropped)


def _steadied(fit: Fit, wanders: list[Wander]) -> Fit:
    outputs, network = fit.samples.outputs, fit.network
    for wander in wanders:
        outputs = replace(outputs, values=outputs.values - wander.bend)
        network = network.with_poles([*network.without(*wander.cluster).poles, wander.pole])
    return project(replace(fit.samples, outputs=outputs), network, Weighting(np.ones(len(fit.residual))))


def _most_minor(fit: Fit, wanders: list[Wander], ceiling: float) -> complex | None:
    span, count = fit.samples.span, fit.samples.count / len(fit.residual)
    minor = []
    for pole in fit.network.poles:
        sharp = -pole.real < SHARP * abs(pole) and pole.imag * span > 2 * pi * RINGING
        drifts = pole.imag > 0 and abs(pole) * span < 2 * pi * DRIFTING
        harmonic = any(is_harmonic(pole, w.pole, w.reach.imag) for w in wanders)
        if drifts or pole.real * span > 1 or harmonic or is_shadow(fit, pole):
            limit = MINOR_SUSPECT
        else:
            limit = MINOR_RESONANCE if sharp or fit.network.delays else MINOR_BLUNT
        if (cost := removal_cost(fit, pole)) < min(limit * count, ceiling):
            minor.append((cost, pole))
    return min(minor, key=lambda entry: entry[0])[1] if minor else None


def is_shadow(fit: Fit, pole: complex) -> bool:
    """Noise on an input comes out strongest at a resonance, where a barely damped pole can soak some of it up."""
    return bool(fit.network.delays and fit.noise.coloured and pole.imag) and any(
        other.imag
        and abs(pole.imag - other.imag) < SHADOW_WIDTHS * -other.real
        and pole.real > other.real / SHADOW_WIDTHS
        for other in fit.network.poles
    )


def _is_coarse(fit: Fit) -> bool:
    """Whether rounding is much of the noise. It repeats with the signal, so has faint modes of its own."""
    pairs = zip(fit.noise.channels, fit.samples.floors, strict=True)
    return any(floor / 2 > RESOLUTION and channel.variance < COARSE * floor for channel, floor in pairs)


def _has_faint_harmonic(fit: Fit) -> bool:
    """A power of exp(λt) has a multiple of λ for its pole: of its decay as well as of its frequency."""
    poles = fit.network.poles
    return not fit.network.delays and any(
        is_harmonic(pole, parent)
        and abs(pole.real - parent.real * pole.imag / parent.imag) < abs(pole.real) / 2 + 1 / fit.samples.span
        and share(fit, pole) < FAINT_HARMONIC < share(fit, parent)
        for pole in poles
        for parent in poles
    )


def is_harmonic(pole: complex, parent: complex, reach: float = 0.0) -> bool:
    multiple = round(pole.imag / parent.imag) if parent.imag else 0
    near = reach + HARMONIC_TOLERANCE * parent.imag
    return 1 < multiple <= HIGHEST_HARMONIC and abs(pole.imag / multiple - parent.imag) < near
