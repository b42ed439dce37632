"""From matrices to the figures that people quote: modes, time constants, gains, zeros and dead times."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf, nan, pi
from typing import Self, TypeVar

import numpy as np
from scipy.linalg import eigvals

from echolens.arrays import Floats
from echolens.results import Z95, Estimate
from echolens.steps.identify.response import Wave
from echolens.steps.identify.state_space import StateSpace, Uncertainty


@dataclass(frozen=True)
class Mode:
    """A pair of poles, s² + 2ζωs + ω². An interval is NaN if the identifier gave no uncertainty."""

    frequency_hz: Estimate
    """The undamped natural frequency, ω / 2π, in cycles per unit of time: hertz if that unit is the second."""
    damping_ratio: Estimate
    share: float
    """Its part of the fitted signal's variance."""
    shape: dict[str, complex] = field(default_factory=dict)
    """Its amplitude and phase in each output, with the largest at 1."""
    shape_margin: dict[str, complex] = field(default_factory=dict)
    """Half the width of the 95% intervals of the real and of the imaginary part of `shape`."""


@dataclass(frozen=True)
class Decay:
    """A real pole, exp(−rate · t)."""

    rate: Estimate
    """Negative for growth."""
    share: float

    @property
    def time_constant(self) -> Estimate:
        """The reciprocal of the rate. Its far end is infinite if the rate may be zero."""
        value, low, high = self.rate.value, self.rate.low, self.rate.high
        shortest = -inf if value < 0 <= high else 1 / high if high else inf
        return Estimate(1 / value if value else inf, shortest, inf if low <= 0 <= value else 1 / low)


@dataclass(frozen=True)
class Zero:
    """A root of the numerator of one transfer function. A complex one stands for its conjugate too."""

    real: Estimate
    imag: Estimate


Pole = TypeVar("Pole", Mode, Decay)


@dataclass(frozen=True)
class Figures:
    modes: tuple[Mode, ...]
    decays: tuple[Decay, ...]
    gains: dict[str, dict[str, Estimate]]
    zeros: dict[str, dict[str, tuple[Zero, ...]]]
    dead_times: dict[str, Estimate]

    @classmethod
    def of(
        cls,
        system: StateSpace,
        deviations: Uncertainty,
        names: tuple[Sequence[str], Sequence[str]],
        dt: float,
        shares: Floats | None = None,
    ) -> Self:
        """`names` are the outputs and the inputs, and `shares` belong to the poles on or above the real axis."""
        outputs, inputs = names
        gains: dict[str, dict[str, Estimate]] = {name: {} for name in outputs}
        zeros: dict[str, dict[str, tuple[Zero, ...]]] = {name: {} for name in outputs}
        poles, vectors, inverse = system.eigen
        mixing = inverse @ deviations.a @ vectors  # its diagonal moves the poles, and the rest turns the shapes
        for (i, output), (j, name) in product(enumerate(outputs), enumerate(inputs)):
            gains[output][name] = _gain(system, deviations, mixing, i, j)
            zeros[output][name] = tuple(_zeros(system, deviations, i, j, dt))
        dead_times = {}
        for name, delay, shifts in zip(inputs, system.delay, deviations.delay.T, strict=True):
            linear = _estimate(delay, shifts)
            dead_times[name] = replace(linear, low=max(linear.low, 0.0))
        shares = np.zeros(np.count_nonzero(poles.imag >= 0)) if shares is None else shares
        return cls(*_poles(system, deviations, mixing, outputs, shares), gains, zeros, dead_times)

    def spanning(self, rival: Self) -> Self:
        """With each interval stretched over its counterpart in a model that the record does not rule out."""
        modes = tuple(
            replace(
                mode,
                frequency_hz=_span(mode.frequency_hz, other.frequency_hz),
                damping_ratio=_span(mode.damping_ratio, other.damping_ratio),
            )
            for mode, other in _counterparts(self.modes, rival.modes, "frequency_hz")
        )
        for other in rival.modes if len(rival.modes) > len(modes) else ():  # it may make two modes of one peak
            modes = tuple(
                replace(mode, frequency_hz=_span(mode.frequency_hz, other.frequency_hz))
                if _one_peak(mode, other)
                else mode
                for mode in modes
            )
        span = _span_closed if len(rival.decays) > len(self.decays) else _span
        decays = tuple(
            replace(decay, rate=span(decay.rate, other.rate))
            for decay, other in _counterparts(self.decays, rival.decays, "rate")
        )
        gains = {y: {u: span(gain, rival.gains[y][u]) for u, gain in row.items()} for y, row in self.gains.items()}
        dead_times = {name: _span(delay, rival.dead_times[name]) for name, delay in self.dead_times.items()}
        return replace(self, modes=modes, decays=decays, gains=gains, dead_times=dead_times)


def shares_of(system: StateSpace, waves: Wave, scales: Floats) -> Floats:
    """The part of the outputs' variance, each over its scale, of every pole on or above the real axis."""
    poles, vectors, _ = system.eigen
    shapes = system.c @ (vectors * np.where(poles.imag > 0, 2, 1))[:, poles.imag >= 0] / scales[:, None]
    energies = []
    for shape, wave in zip(shapes.T, waves, strict=True):
        centred = wave - wave.mean()
        energies.append(
            (np.vdot(shape, shape) * np.vdot(centred, centred) + (shape @ shape) * (centred @ centred)).real
        )
    return np.array([energy / (sum(energies) or 1) for energy in energies], float)


def _poles(
    system: StateSpace, deviations: Uncertainty, mixing: Wave, outputs: Sequence[str], shares: Floats
) -> tuple[tuple[Mode, ...], tuple[Decay, ...]]:
    """The complex pairs and the real poles, each by falling share.

    A system of two real, stable poles is also listed as one overdamped mode.
    """
    poles, vectors, _ = system.eigen
    shifts, upper, shapes = np.einsum("kii->ik", mixing), np.flatnonzero(poles.imag >= 0), system.c @ vectors
    modes, decays = [], []
    for rank in np.argsort(-shares, kind="stable"):
        index, share = upper[rank], float(shares[rank])
        pole, shift = poles[index], shifts[index]
        if not pole.imag:
            decays.append(Decay(_estimate(-pole.real, shift.real), share))
            continue
        turns = mixing[:, :, index] / np.where(poles == pole, inf, pole - poles)
        change, largest = deviations.c @ vectors[:, index] + turns @ shapes.T, np.abs(shapes[:, index]).argmax()
        shape = shapes[:, index] / (shapes[largest, index] or 1)
        change = (change - np.outer(change[:, largest], shape)) / (shapes[largest, index] or 1)
        shape[largest], change[:, largest] = 1, 0
        margin = Z95 * (np.linalg.norm(change.real, axis=0) + 1j * np.linalg.norm(change.imag, axis=0))
        figures = _frequency_and_damping(pole.real, shift.real, abs(pole), (shift * pole.conjugate()).real)
        modes.append(Mode(*figures, share, *(dict(zip(outputs, z.tolist(), strict=True)) for z in (shape, margin))))
    if len(decays) == len(poles) == 2 and all(d.rate.value > 0 for d in decays):
        centre, omega = poles.real.mean(), abs(poles.prod()) ** 0.5
        figures = _frequency_and_damping(centre, shifts.real.mean(axis=0), omega, (poles[::-1] @ shifts).real / 2)
        modes += [Mode(*figures, 1.0)] * (not figures[0].low <= figures[0].value / 2)
    return tuple(modes), tuple(decays)


def _frequency_and_damping(
    centre: float, centre_shifts: Floats, omega: float, omega_d_omega: Floats
) -> tuple[Estimate, Estimate]:
    omega_shifts, ratio = omega_d_omega / omega, -centre / omega
    frequency = _estimate(omega / (2 * pi), omega_shifts / (2 * pi))
    return frequency, _estimate(ratio, (centre_shifts + ratio * omega_shifts) / omega)


def _gain(system: StateSpace, deviations: Uncertainty, mixing: Wave, output: int, source: int) -> Estimate:
    """G(0) is a ratio over the slowest pole, so Fieller's interval, which opens if that may be zero."""
    response, changes = system.transfer([0], deviations)
    gain, shifts, poles = response[0, output, source].real, changes[:, 0, output, source].real, system.eigen[0]
    if not poles.all():
        return Estimate(nan, -inf, inf)
    slowest = np.abs(poles) <= np.abs(poles).min(initial=inf)
    relative = (np.einsum("kii->ki", mixing) @ (slowest / poles)).real
    # The ends are gain + e, where e² = Z² ‖shifts − e · relative‖².
    a, b, c = 1 - Z95**2 * (relative @ relative), Z95**2 * (shifts @ relative), -(Z95**2) * (shifts @ shifts)
    if b**2 < a * c:
        return Estimate(float(gain), -inf, inf)
    roots = sorted(gain + (sign * np.sqrt(b**2 - a * c) - b) / a for sign in (-1, 1))
    if a < 0:
        roots = [roots[1], inf] if gain > roots[1] else [-inf, roots[0]]
    return Estimate(float(gain), *map(float, roots))


def _zeros(system: StateSpace, deviations: Uncertainty, output: int, source: int, dt: float) -> Iterator[Zero]:
    """Those below half the sampling rate that the record can tell from a zero at infinity, slowest first."""
    order, (poles, vectors, inverse) = len(system.a), system.eigen
    residues = (system.c[output] @ vectors) * (inverse @ system.b[:, source]) * dt
    size = np.abs(residues).max(initial=0)
    if not size:
        return
    pencil = np.diag(np.append(poles * dt, system.d[output, source] / size))
    pencil[:order, order], pencil[order, :order] = 1, residues / size
    roots = eigvals(pencil, np.diag(np.arange(order + 1) < order) * 1.0)
    roots = np.array(
        [z if z.imag > 1e-6 * abs(z) else z.real for z in roots if abs(z) < pi and z.imag > -1e-6 * abs(z)]
    )
    roots = np.sort_complex(roots)[::-1] / dt
    with np.errstate(divide="ignore", invalid="ignore"):  # a zero that cancels a pole
        slopes = -(residues / dt / (roots[:, None] - poles) ** 2).sum(axis=1)
        changes = system.transfer(roots, deviations)[1][:, :, output, source] * np.exp(roots * system.delay[source])
        for zero, shifts in zip(roots, (-changes / slopes).T, strict=True):
            if not Z95 * np.linalg.norm(shifts) > max(abs(zero), np.abs(poles).min()):
                yield Zero(_estimate(zero.real, shifts.real), _estimate(zero.imag, shifts.imag * bool(zero.imag)))


def _counterparts(ours: Iterable[Pole], theirs: Sequence[Pole], figure: str) -> Iterator[tuple[Pole, Pole]]:
    """Each pole with the rival's nearest, if they are each other's nearest, and otherwise with itself."""
    ours = list(ours)

    def nearest(pole: Pole, others: Sequence[Pole]) -> Pole:
        value = getattr(pole, figure).value
        return min(others, key=lambda other: abs(getattr(other, figure).value - value), default=pole)

    for pole in ours:
        other = nearest(pole, theirs)
        yield pole, other if nearest(other, ours) is pole else pole


def _one_peak(one: Mode, other: Mode) -> bool:
    """Whether two resonances lie within the sum of their half-power bandwidths."""
    ratios = one.damping_ratio.value + other.damping_ratio.value
    return abs(other.frequency_hz.value / one.frequency_hz.value - 1) < 2 * ratios < 1 / 2


def _span(ours: Estimate, theirs: Estimate) -> Estimate:
    return Estimate(ours.value, min(ours.low, theirs.low), max(ours.high, theirs.high))


def _span_closed(ours: Estimate, theirs: Estimate) -> Estimate:
    """Beside a faint extra lag a figure may have any sign or size, so it is given as much again as it has moved."""
    if np.isfinite([theirs.low, theirs.high]).all() and (theirs.low * theirs.high > 0 or ours.low * ours.high <= 0):
        return _span(ours, theirs)
    return _span(ours, Estimate(theirs.value, *sorted([ours.value, 2 * theirs.value - ours.value])))


def _estimate(value: float, shifts: Floats) -> Estimate:
    margin = Z95 * float(np.sqrt(shifts @ shifts))
    return Estimate(float(value), float(value - margin), float(value + margin))
