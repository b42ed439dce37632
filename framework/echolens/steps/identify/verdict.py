"""Whether any identifier's linear model can be trusted, judged from what it leaves of the samples."""

from collections.abc import Iterator, Mapping

import numpy as np

from echolens.arrays import Floats
from echolens.inference.autoregression import Autoregression
from echolens.results import Verdict
from echolens.steps.identify.figures import Figures
from echolens.steps.identify.units import frequency_unit, rate_unit

MISLEADING = 0.1  # a share of a signal's variance: a misfit this large can mislead, and such a mode gets quoted


def misfits(errors: Mapping[str, Floats], scales: Floats, noise: Mapping[str, float]) -> Iterator[tuple[Verdict, str]]:
    """A finding for each signal whose prediction errors hold a pattern, or are twice its stated `noise`."""
    for (name, error), scale in zip(errors.items(), scales, strict=True):
        residual = error[~np.isnan(error)] / scale
        left = float(residual @ residual) / len(residual)
        if left < MISLEADING:
            continue
        stated = (2 * noise.get(name, np.inf) / scale) ** 2
        if not left < min(1 + MISLEADING, stated) or _patterned(residual, left):
            yield (
                "poor_fit",
                f"The linear model leaves {left:.0%} of the variance of {name}, and what is left is not "
                "plain noise. The system may be nonlinear, or driven by something that was not recorded. "
                "Add its inputs, choose a window with one small free motion, use the identifier `nonlinear_rnn`, "
                "or give its equations to `reconstruct`.",
            )


def _patterned(residual: Floats, variance: float) -> bool:
    """Whether its past predicts a misleading share of it, and by twice the evidence that BIC asks."""
    colour = Autoregression.fit(residual)
    certain = len(residual) * np.log(variance / colour.variance) > 2 * colour.cost + np.log(len(residual))
    return bool(variance - colour.variance > MISLEADING and certain)


def undetermined(figures: Figures, span: float, time_unit: str | None) -> Iterator[tuple[Verdict, str]]:
    """A finding for each leading mode whose frequency has an interval as wide as its value.

    A decay gets one if it may as well be a clear growth, unless it is half of a mode that is known better.
    """
    paired = any(not mode.shape for mode in figures.modes)
    for decay in () if paired else figures.decays:
        if decay.share > MISLEADING and decay.rate.low * span < -2 * np.pi < 2 * np.pi < decay.rate.high * span:
            yield (
                "not_identifiable",
                f"The record does not determine the decay near {decay.rate.value:.3g} {rate_unit(time_unit)}. "
                "Record for longer, or with less noise.",
            )
    for mode in figures.modes:
        frequency = mode.frequency_hz
        if mode.shape and mode.share > MISLEADING and frequency.high - frequency.low > frequency.value:
            yield (
                "not_identifiable",
                f"The record does not determine the mode near {frequency.value:.3g} {frequency_unit(time_unit)}. "
                "Record for longer, or with less noise.",
            )


def open_gains(figures: Figures) -> Iterator[tuple[Verdict, str]]:
    """One note for the gains whose interval has an open end, as an integrator's has."""
    gains = ((f"{u} to {y}", gain) for y, row in figures.gains.items() for u, gain in row.items())
    if paths := [path for path, gain in gains if gain.value and np.isinf([gain.low, gain.high]).any()]:
        yield (
            "ok",
            f"The record does not show where the response settles, so it leaves the gain open from {', '.join(paths)}. "
            "Unless the system integrates, hold each input for longer.",
        )
