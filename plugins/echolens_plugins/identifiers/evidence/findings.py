"""What the evidence rule has to tell about its own answer."""

from collections.abc import Iterator
from dataclasses import replace
from math import pi
from typing import TypeAlias

import numpy as np

from echolens import Floats, Recording, Verdict
from echolens_plugins.identifiers.evidence.physical import Physical
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.training import Fit, project, train

Finding: TypeAlias = tuple[Verdict, str]

MOST_NAMED = 5
HELD_OUT = 0.25  # of the record, at its end
MISPREDICTED = 0.1  # of the signal's variance, beyond what the whole fit leaves there
COLLINEAR = 1e-4  # the least eigenvalue of the inputs' correlation matrix
PURE_TONE = 1e-3  # of an input's variance, that a steady sine wave leaves


def screened(screen: Screen, fit: Fit, recording: Recording) -> Iterator[Finding]:
    for output, name in enumerate(recording.measured):
        if count := np.count_nonzero(screen.outliers[output]):
            yield "ok", f"Outliers in {name} were left out: {count} of {len(recording)} samples."
        overshoot = fit.residual[output, screen.clipped[output]]
        if len(overshoot) and np.mean(overshoot**2) > 2 * fit.noise.channels[output].variance:
            yield "ok", f"{name} is clipped, so {len(overshoot)} samples at its limits were left out."


def simplified(physical: Physical, dt: float) -> Iterator[Finding]:
    for wander in physical.wanders:
        if any(abs(pole - wander.pole) <= abs(wander.reach) for pole in physical.fit.network.poles):
            first, last = (pole.imag / (2 * pi * dt) for pole in wander.ends)
            yield (
                "ok",
                f"One mode moves from {first:.5g} to {last:.5g} Hz, or changes its damping, over the record, "
                "as a slightly nonlinear one does. Its figures are averages, and their intervals span the change.",
            )
    if physical.dropped:
        named = [f"{pole.imag / (2 * pi * dt):.4g}" for pole in physical.dropped[::-1] if pole.imag][
            :MOST_NAMED
        ]
        where = f", the largest near {', '.join(named)} Hz" if named else ""
        yield "ok", f"Faint terms that look like nonlinearity, drift or coloured noise were left out{where}."


def exhausted(fit: Fit, max_order: int) -> Iterator[Finding]:
    if fit.network.order >= max_order - 1 and fit.noise.coloured:
        yield (
            "not_converged",
            f"The search stopped at its largest order, {max_order}, with more still to explain. "
            "Raise `max_order` if the system really has more states.",
        )


def unpredictive(fit: Fit) -> Iterator[Finding]:
    """Enough modes can spell any short record, as a Fourier series does. Only true ones foretell its end."""
    samples = fit.samples
    if fit.network.delays or fit.network.order < 3:
        return
    late = samples.used & (samples.clock.t > (1 - HELD_OUT) * samples.span)
    early = replace(samples, used=samples.used & ~late)
    if late.any() and early.used.sum(axis=1).min() > 3 * fit.network.order:
        trial = train(project(early, fit.network, fit.weighting))
        if np.mean(trial.residual[late] ** 2) > 2 * np.mean(fit.residual[late] ** 2) + MISPREDICTED:
            yield (
                "poor_fit",
                "The modes fit the record, but fitted to its first three quarters they do not foretell the "
                "last. The motion may be nonlinear, or the record too short to separate them. Record for longer.",
            )


def unexcited(fit: Fit, recording: Recording) -> Iterator[Finding]:
    u, t = fit.samples.inputs.values, fit.samples.clock.t
    if len(u) > 1 and np.linalg.eigvalsh(u @ u.T / len(t))[0] < COLLINEAR:
        yield (
            "not_identifiable",
            "The inputs move together, so their effects cannot be told apart. Keep one, or vary each on its own.",
        )
    for name, signal in zip(recording.inputs, u, strict=True):
        if fit.network.order != 2 and _is_tone(signal):
            yield (
                "not_identifiable",
                f"The input {name} is one steady tone, which shows the system at that frequency alone. "
                "Use a step, a sweep or a random input.",
            )


def _is_tone(u: Floats) -> bool:
    """A sine wave, and only that, makes u[n − k] + u[n + k] a multiple of u[n] at every k."""
    for lag in (len(u) // 7, len(u) // 3):
        middle, sides = u[lag:-lag], u[: -2 * lag] + u[2 * lag :]
        design = np.column_stack([middle, np.ones_like(middle)])
        if np.mean((sides - design @ np.linalg.lstsq(design, sides)[0]) ** 2) > PURE_TONE:
            return False
    return bool(u[lag:-lag].var() > 1 / 4)
