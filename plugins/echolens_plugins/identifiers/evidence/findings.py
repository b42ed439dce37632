"""What the evidence rule has to tell about its own answer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import pi
from typing import TypeAlias

import numpy as np

from echolens import Floats, Recording, Verdict
from echolens_plugins.identifiers.evidence.physical import LEFT_FACTOR, Physical, is_harmonic, is_shadow
from echolens_plugins.identifiers.evidence.pruning import cost_of_zeroing, removal_cost, share
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.training import Fit, project, train

Finding: TypeAlias = tuple[Verdict, str]

MOST_NAMED = 5
HELD_OUT = 0.25  # of the record, at its end
MISPREDICTED = 0.1  # of the signal's variance, beyond what the whole fit leaves there
NOTICEABLE = 0.01  # of the signal's variance
FADED = 0.03  # of it, in the faintest of a series of harmonics
SLOW_NOISE = 0.9  # one less the sum of its autoregression's coefficients
CLEAR_LEAD = 15.0  # in BIC, over no modes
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
    moves = [
        "from {:.5g} to {:.5g} Hz".format(*(pole.imag / (2 * pi * dt) for pole in wander.ends))
        for wander in physical.wanders
        if any(wander.spans(pole) for pole in physical.fit.network.poles)
    ]
    if moves:
        yield (
            "ok",
            f"Frequency or damping changes over the record: one mode moves {', one '.join(moves)}. That is a "
            "slight nonlinearity, or two modes too close to separate. Such a mode's figures are averages, "
            "and their intervals span the change.",
        )
    if physical.dropped:
        named = [f"{pole.imag / (2 * pi * dt):.4g}" for pole in physical.dropped[::-1] if pole.imag][:MOST_NAMED]
        where = f", the largest near {', '.join(named)} Hz" if named else ""
        yield "ok", f"Faint terms that look like nonlinearity, drift or coloured noise were left out{where}."


def exhausted(fit: Fit, max_order: int) -> Iterator[Finding]:
    if fit.network.order >= max_order - 1 and fit.noise.coloured:
        yield (
            "not_converged",
            f"The search stopped at its largest order, {max_order}, with more still to explain. "
            "Raise `max_order` if the system really has more states.",
        )


def drifting(fit: Fit, recording: Recording, drifts: Floats) -> Iterator[Finding]:
    if fit.network.drift:
        rates = [f"{name} by {drift:.3g}" for name, drift in zip(recording.measured, drifts, strict=True)]
        yield "ok", f"A steady drift was fitted beside the model: {', '.join(rates[:MOST_NAMED])} a second."


def undersampled(fit: Fit, dt: float) -> Iterator[Finding]:
    highest = [p for p in fit.network.poles if pi - p.imag < (abs(p.real) + 1 / fit.samples.span) / 2]
    if len(highest) > 1 or any(share(fit, pole) > NOTICEABLE for pole in highest):
        yield (
            "not_identifiable",
            f"A mode lies at half the sampling rate, {1 / (2 * dt):.4g} Hz, where its frequency and "
            "its order cannot be told. Sample faster.",
        )


def periodic(fit: Fit, dropped: list[complex], dt: float) -> Iterator[Finding]:
    """A linear system could ring for ever on a fading series of exact harmonics, but a limit cycle does."""
    steady = [p for p in (*fit.network.poles, *dropped) if p.imag and abs(p.real) * fit.samples.span < 1 / 2]
    for base in set(steady) & set(fit.network.poles):
        harmonics = [pole for pole in steady if is_harmonic(pole, base)]
        shares = [share(fit, pole) if pole in fit.network.poles else 0 for pole in harmonics]
        if len(harmonics) > 1 and min(shares) < FADED and max(shares) > NOTICEABLE / 2:
            yield (
                "poor_fit",
                f"The signal repeats at {base.imag / (2 * pi * dt):.5g} Hz without decaying, and its other "
                "modes are harmonics of that. It is a nonlinear or a driven oscillation. Give its equations "
                "to `reconstruct`, or add the input that drives it.",
            )
            return


def unstable(fit: Fit) -> Iterator[Finding]:
    """A system that runs away under its inputs leaves plain noise, if it really does."""
    grows = any(pole.real * fit.samples.span > 1 for pole in fit.network.poles)
    if grows and fit.network.delays and fit.noise.patterned:
        yield (
            "poor_fit",
            "The best linear model is unstable and inexact, so it would run away on other inputs. The system "
            "may be nonlinear or under feedback. Give its equations to `reconstruct`.",
        )


def shadowed(fit: Fit, dt: float) -> Iterator[Finding]:
    for pole in fit.network.poles:
        if is_shadow(fit, pole) and removal_cost(fit, pole) < LEFT_FACTOR * fit.loss:
            yield (
                "not_identifiable",
                f"The barely damped mode at {pole.imag / (2 * pi * dt):.4g} Hz lies on a broader one, and cannot be "
                "told from noise on the input or an unrecorded force. Record for longer, or excite more strongly.",
            )
            return


def wandering(fit: Fit, evidence: Mapping[int, float]) -> Iterator[Finding]:
    """A random walk looks like a decay or a slow wave more often than BIC allows for."""
    slow = any(channel.colour.polynomial.sum() < SLOW_NOISE for channel in fit.noise.channels)
    if fit.network.order and not fit.network.delays and slow and evidence[0] - fit.score < CLEAR_LEAD:
        yield (
            "not_identifiable",
            "The record is explained almost as well by noise that drifts, with no modes at all. "
            "Record for longer, or excite the system more strongly.",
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
                "last. The motion may be nonlinear, or the record too short to separate them. Record for "
                "longer.",
            )


def unexcited(fit: Fit, recording: Recording) -> Iterator[Finding]:
    u, t = fit.samples.inputs.values, fit.samples.clock.t
    if len(u) > 1 and np.linalg.eigvalsh(u @ u.T / len(t))[0] < COLLINEAR:
        yield (
            "not_identifiable",
            "The inputs move together, so their effects cannot be told apart. Keep one, or vary each on its own.",
        )
    order, noise = fit.network.order, fit.loss / fit.samples.count
    for index, (name, signal) in enumerate(zip(recording.inputs, u, strict=True), 1):
        rows = [*range(index * order, (index + 1) * order), *[(len(u) + 1) * order + index - 1] * fit.network.direct]
        if cost_of_zeroing(fit, np.eye(len(fit.weights))[rows]) <= noise * len(rows) * len(fit.residual) * np.log(
            fit.samples.count
        ):
            yield "ok", f"The input {name} has no clear effect of its own. Check that it is the right column."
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
