"""The width rule of Hossain (2018), eq. 5 and 6, and the limits within which it is safe.

The rule takes the width whose residual has the least Σ|R(τ)|. It assumes white noise, so its choice is
checked against Stein's estimate of the change in squared error, E r² − 2 cov(r, noise).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, next_fast_len, rfft

from echolens import Curve, Floats, nonlinear_share
from echolens_plugins.denoisers.floor import NoiseFloor

NEARLY_BEST = 0.8  # the rule's width must give this share of the best gain that any width gives
SURE_NOISE = 0.75  # the share of the noise floor that a fallback counts on, less its standard errors
# For a smaller gain than these shares of the noise's innovation and variance, the samples are left alone.
SMALLEST_GAINS = 0.05, 0.02
FEWEST_FOR_RULE = 64  # samples; in fewer, white noise cannot be told from a quick signal
LOSS_UNDER_RULE = 0.2  # of the main oscillation's amplitude; the paper's own case loses 0.09
LOSS_OTHERWISE = 0.015
STANDS_OUT = 10.0  # the power of a main oscillation over that of the noise, beyond the log N of chance
FEWEST_CYCLES = 2
OVERSHOOT = 3  # harmful widths in a row that end the scan


class Smoother(ABC):
    """A filter of one evenly sampled signal with no gaps, at any of its widths."""

    widths: Floats
    """To scan, rising."""
    refinements = 0
    """How many times the scan's spacing is halved around a minimum."""

    def __init__(self, y: Floats, floor: NoiseFloor) -> None:
        self.y, self.floor = y, floor

    @abstractmethod
    def residual(self, width: float) -> Floats:
        """What the filter removes."""

    @abstractmethod
    def noise_removed(self, width: float) -> float:
        """The covariance of the residual with a noise that has the floor's spectrum."""

    def residual_power(self, width: float) -> Floats:
        return _power(self.residual(width))

    def covariance(self, power: Floats) -> Floats:
        """At every lag, from what `residual_power` gave."""
        return np.asarray(dct(power, type=1)[: len(self.y)] / (2 * len(power) - 2))

    def signal_power(self) -> Floats:
        return _power(self.y)


class WidthTrial(NamedTuple):
    width: float
    criterion: float
    removed: float
    noise_removed: float
    loss: float
    """Of the main oscillation's amplitude."""

    def gain(self, share_of_floor: float = 1.0) -> float:
        """The fall in mean squared error, if the noise is this share of the floor."""
        return 2 * share_of_floor * self.noise_removed - self.removed


class ChosenWidth(NamedTuple):
    width: float
    curve: Curve
    objection: str = ""
    """Why the rule's own width was not used."""


def _power(signal: Floats) -> Floats:
    """The spectrum whose cosine transform is the autocovariance at every lag."""
    spectrum = rfft(signal - signal.mean(), 2 * next_fast_len(len(signal), real=True))
    return np.asarray((spectrum.real**2 + spectrum.imag**2) / len(signal), float)


def choose_width(smoother: Smoother) -> ChosenWidth:
    """The rule's width where it is safe, otherwise the widest that surely helps, and none if that may erase signal."""
    scan = _Scan(smoother)
    chosen = _by_gain(smoother, scan)
    if chosen.width and (doubt := _doubt(smoother, scan, chosen.width)):
        return ChosenWidth(0.0, chosen.curve, doubt)
    return chosen


def _doubt(smoother: Smoother, scan: "_Scan", width: float) -> str:
    """Why what this width removes may be the signal. A flat spectrum is all that the noise floor knows of noise."""
    if scan.attempt(width).removed > NEARLY_BEST * smoother.y.var() and not _stands_out(scan.whole, smoother.floor):
        return "nothing in it can be told from noise"
    removed = smoother.residual(width)
    if nonlinear_share(removed[2:], np.array([removed[1:-1], removed[:-2]])) > 1 - NEARLY_BEST:
        return "what looks like noise in it follows from its own past"
    return ""


def _stands_out(spectrum: Floats, floor: NoiseFloor) -> bool:
    """Whether any frequency has more power than the floor gives by chance."""
    noise = floor.spectrum(np.linspace(0, np.pi, len(spectrum)))
    return bool(np.any(spectrum > (np.log(len(spectrum)) + STANDS_OUT) * noise))


def _by_gain(smoother: Smoother, scan: "_Scan") -> ChosenWidth:
    count, floor = len(smoother.y), smoother.floor
    ruled = scan.least(lambda trial: trial.criterion)
    best_gain = max(trial.gain() for trial in scan.trials.values())
    sure = SURE_NOISE * max(1 - 2 / np.sqrt(count), 0)

    def helps(trial: WidthTrial) -> bool:
        return bool(trial.gain(sure) > np.multiply(SMALLEST_GAINS, (floor.innovation, floor.variance)).max() > 0)

    if count < FEWEST_FOR_RULE:
        objection = "the record is too short to tell signal from noise"
    elif floor.correlation:
        objection = "the noise is coloured"
    elif ruled.width in (min(scan.trials), max(scan.trials)):
        objection = "its minimum lies at a limit of the search"
    elif ruled.gain() < NEARLY_BEST * best_gain or not helps(ruled) or ruled.loss > LOSS_UNDER_RULE:
        objection = "the residual at its minimum is coloured by the signal"
    else:
        return ChosenWidth(ruled.width, scan.curve())
    safe = scan.least(lambda trial: -trial.gain(sure) if trial.loss <= LOSS_OTHERWISE else trial.width)
    return ChosenWidth(safe.width if safe.loss <= LOSS_OTHERWISE and helps(safe) else 0.0, scan.curve(), objection)


class _Scan:
    """The widths tried so far: at first, all from the narrowest until they clearly do harm."""

    def __init__(self, smoother: Smoother) -> None:
        self.smoother = smoother
        self.trials: dict[float, WidthTrial] = {}
        self.whole = smoother.signal_power()
        self.peak = _main_oscillation(self.whole, smoother.floor)
        harmful = 0
        for width in smoother.widths.tolist():
            trial = self.attempt(width)
            harmful = harmful + 1 if trial.gain() < 0 or trial.loss > LOSS_UNDER_RULE else 0
            if harmful == OVERSHOOT:
                break

    def attempt(self, width: float) -> WidthTrial:
        if width not in self.trials:
            spectrum = self.smoother.residual_power(width)
            covariance = self.smoother.covariance(spectrum)
            removed = float(covariance[0])
            criterion = float(np.abs(covariance, out=covariance).sum()) / removed if removed else float(len(covariance))
            loss = float(np.sqrt(spectrum[self.peak] / self.whole[self.peak])) if self.peak else 0.0
            self.trials[width] = WidthTrial(width, criterion, removed, self.smoother.noise_removed(width), loss)
        return self.trials[width]

    def least(self, objective: Callable[[WidthTrial], float]) -> WidthTrial:
        best = min(self.trials.values(), key=objective)
        if self.smoother.refinements and min(self.trials) < best.width < max(self.trials):
            ratio = float(self.smoother.widths[1] / self.smoother.widths[0])
            for _ in range(self.smoother.refinements):
                ratio **= 0.5
                best = min(best, self.attempt(best.width / ratio), self.attempt(best.width * ratio), key=objective)
        return best

    def curve(self) -> Curve:
        widths = sorted(self.trials)
        return Curve(np.array(widths), np.array([self.trials[width].criterion for width in widths]))


def _main_oscillation(spectrum: Floats, floor: NoiseFloor) -> int | None:
    """The index of the strongest frequency, if it stands out from the noise."""
    lowest = 2 * FEWEST_CYCLES
    peak = lowest + int(spectrum[lowest:].argmax())
    noise = floor.spectrum(np.array(np.pi * peak / (len(spectrum) - 1)))
    short = len(spectrum) <= FEWEST_FOR_RULE
    return peak if spectrum[peak] > (0 if short else (np.log(len(spectrum)) + STANDS_OUT) * noise) else None
