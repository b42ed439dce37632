"""From poles to the figures people quote: frequencies, damping ratios and time constants."""

from dataclasses import dataclass

import numpy as np

from echolens.arrays import Floats
from echolens.results import Z95, Estimate
from echolens.steps.identify.state_space import Response, StateSpace


@dataclass(frozen=True)
class Mode:
    """A pair of poles, s² + 2ζωs + ω². An interval is NaN if the identifier gave no uncertainty."""

    frequency_hz: Estimate
    """The undamped natural frequency, ω / 2π."""
    damping_ratio: Estimate
    share: float
    """Its part of the fitted signal's variance."""


@dataclass(frozen=True)
class Decay:
    """A real pole, exp(−rate · t)."""

    rate: Estimate
    """The reciprocal of the time constant; negative for growth."""
    share: float


def modes_and_decays(
    system: StateSpace, deviations: Floats | None, response: Response, y: Floats
) -> tuple[tuple[Mode, ...], tuple[Decay, ...]]:
    """The complex pairs and the real poles, each by falling share. `y` holds the fitted samples.

    A system of two real, stable poles is also listed as one overdamped mode.
    """
    poles, vectors, inverse = system.eigen
    if deviations is None:
        deviations = np.full((1, *system.a.shape), np.nan)
    shifts = np.einsum("ij,kji->ik", inverse, deviations @ vectors)  # of each pole, to first order
    upper = np.flatnonzero(poles.imag >= 0)
    gains = system.c @ response.shapes / np.nanstd(y, axis=1, keepdims=True)
    seen = ~np.isnan(y).all(axis=0)
    waves = response.waves if seen.all() else response.waves[:, seen]
    energy = np.array([_variance(*pair) for pair in zip(gains.T, waves, strict=True)])
    shares = energy / (energy.sum() or 1)
    modes, decays = [], []
    for rank in np.argsort(-shares):
        pole, shift, share = poles[upper[rank]], shifts[upper[rank]], float(shares[rank])
        if pole.imag:
            modes.append(_mode(pole.real, shift.real, abs(pole), (shift * pole.conjugate()).real, share))
        else:
            decays.append(Decay(_estimate(-pole.real, shift.real), share))
    if len(decays) == len(poles) == 2 and all(d.rate.value > 0 and not d.rate.low <= 0 for d in decays):
        change = (poles[::-1] @ shifts).real / 2
        modes.append(_mode(poles.real.mean(), shifts.real.mean(axis=0), abs(poles.prod()) ** 0.5, change, 1.0))
    return tuple(modes), tuple(decays)


def _variance(gains: Floats, wave: Floats) -> float:
    """Of Re(gain × wave), summed over the gains."""
    centred = wave - wave.mean()
    return float((np.vdot(gains, gains) * np.vdot(centred, centred) + (gains @ gains) * (centred @ centred)).real)


def _mode(centre: float, centre_shifts: Floats, omega: float, omega_d_omega: Floats, share: float) -> Mode:
    omega_shifts, ratio = omega_d_omega / omega, -centre / omega
    frequency = _estimate(omega / (2 * np.pi), omega_shifts / (2 * np.pi))
    return Mode(frequency, _estimate(ratio, (centre_shifts + ratio * omega_shifts) / omega), share)


def _estimate(value: float, shifts: Floats) -> Estimate:
    margin = Z95 * float(np.sqrt(shifts @ shifts))
    return Estimate(float(value), float(value - margin), float(value + margin))
