"""Recovering an even time grid from stamps that were rounded when they were saved.

A fit reads a jitter in time as noise in proportion to the signal's slope, so rounding left in costs accuracy.
"""

import numpy as np

from echolens.arrays import Floats

EXACT = 1e-9  # of the interval: such stamps need no mending
NEGLIGIBLE = 1e-4  # of the interval: the jitter of a hardware clock
SLACK = 0.75  # of the last digit: half is the rounding itself, and the rest is the error of the fitted line
COARSE = 0.1  # of the interval: with a last digit this large, a few uneven stamps can fit a grid by chance
FEWEST_COARSE_STAMPS = 20
STAMPS_INSPECTED = 2000
STAMPS_FITTED = 50_000
FLOAT64_DIGITS = 15
DECADES = 10.0 ** np.arange(-300, 40)


def evened(stamps: Floats, origin: float = 0.0) -> Floats | None:
    """`stamps - origin` on the even grid that they were rounded from, whose rows need not all be there.

    None where they are exact already, or really uneven.
    """
    t = stamps - origin
    steps = np.diff(t)
    usual = float(np.quantile(steps, 0.5, method="lower"))
    if steps.max() * EXACT > usual or np.abs(stamps).max() > np.finfo(np.float32).max:
        return None
    if np.abs(steps - usual * np.rint(steps / usual)).max() <= EXACT * usual:
        return None
    if (summed := _summed_interval(stamps)) is not None:
        return np.arange(len(t), dtype=float) * summed
    last_digit = _last_digit(stamps)
    if last_digit.max() > COARSE * usual and len(t) < FEWEST_COARSE_STAMPS:
        last_digit = np.zeros_like(t)
    coarsest = min(float(last_digit.max()), usual / 2)
    interval = steps[np.abs(steps - usual) <= coarsest + NEGLIGIBLE * usual + 4 * np.spacing(abs(stamps[-1]))].mean()
    index = np.concatenate([[0.0], np.cumsum(np.maximum(np.rint(steps / interval), 1))])
    allowed = np.clip(SLACK * last_digit, NEGLIGIBLE * interval, interval / 2)
    some = slice(None, None, 1 + len(t) // STAMPS_FITTED)
    slope, start = np.polyfit(index[some], t[some], 1, w=1 / allowed[some])
    if (np.abs(start + slope * index - t) > allowed).any():
        return None
    # A round interval from the first stamp is likelier than the fitted line, if it fits as well.
    rounding = np.maximum(last_digit / 2, NEGLIGIBLE * interval) * (1 + NEGLIGIBLE)
    for digits in range(4):
        for candidate in float(f"{slope:.{digits}e}"), 1 / float(f"{1 / slope:.{digits}e}"):
            if abs(candidate - slope) * index[-1] <= 2 * allowed.max():
                grid: Floats = t[0] + candidate * index
                if (np.abs(grid - t) <= rounding).all():
                    return grid
    return np.asarray(start + slope * index)


def _summed_interval(stamps: Floats) -> float | None:
    """The interval, if the stamps drift because an instrument added it up in single precision."""
    single = stamps.astype(np.float32)
    interval = single[1] - single[0]
    if single[0] == 0 and (single[:-1] + interval == stamps[1:]).all():
        return float(str(interval))
    return None


def _last_digit(stamps: Floats) -> Floats:
    """The step of each stamp's rounding: to decimals, to significant digits, or to a float's precision."""
    size = np.abs(stamps)
    spread = np.linspace(0, len(size) - 1, STAMPS_INSPECTED).astype(int)
    some = np.concatenate([size[:STAMPS_INSPECTED], size[spread]])
    decade = DECADES[np.searchsorted(DECADES[1:], size, "right")]
    some_decades = np.concatenate([decade[:STAMPS_INSPECTED], decade[spread]])
    single = size.astype(np.float32)
    binary = np.spacing(single) if (single == size).all() else 2 * np.spacing(size)
    fixed = decade.max() * _finest(some / decade.max())
    return np.asarray(np.maximum(np.maximum(decade * _finest(some / some_decades), fixed), binary))


def _finest(mantissas: Floats) -> float:
    """The largest power of ten of which all `mantissas` are multiples, or zero."""
    for digits in range(FLOAT64_DIGITS - 1):
        if np.abs(mantissas - mantissas.round(digits)).max() <= 10.0 ** (1 - FLOAT64_DIGITS):
            return 10.0**-digits
    return 0.0
