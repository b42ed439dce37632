"""Bringing recordings into the form that one linear model can fit."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import dct, idct, rfft

from echolens import Floats, Recording, Verdict
from echolens_plugins.identifiers.evidence.output_error.noise import SHORTEST_BLOCK
from echolens_plugins.identifiers.evidence.output_error.proposals import LONGEST_SCAN
from echolens_plugins.identifiers.evidence.output_error.screening import limits_of
from echolens_plugins.identifiers.evidence.samples import FAINT, RESOLUTION, Signals

Finding: TypeAlias = tuple[Verdict, str]

SHORTEST = 30  # samples in a ring-down, and segments in an averaged spectrum
SUDDEN = 6.0  # a blow raises the scatter this many times; one this many times fainter than the largest is none
WINDOW_SHARE = 0.02  # of the record, to measure a scatter over
USED_BAND = 0.7  # of a decimated record's: above it, cutting the spectrum off has bent it


def with_dropped_rows(recording: Recording) -> Recording:
    """With a row of missing samples for each that an even grid lacks, since inputs go on acting in a gap."""
    if recording.uniform or not recording.inputs:
        return recording
    elapsed = recording.t - recording.t[0]
    places = np.append(0, np.cumsum(np.rint(np.diff(elapsed) / recording.dt))).astype(int)
    step = elapsed[-1] / places[-1]
    if not np.allclose(elapsed / step, places, rtol=0, atol=1e-3) or places[-1] > LONGEST_SCAN * len(places):
        return recording

    def padded(signals: dict[str, Floats]) -> dict[str, Floats]:
        table = np.full((len(signals), places[-1] + 1), np.nan)
        table[:, places] = list(signals.values())
        return dict(zip(signals, table, strict=True))

    t = recording.t[0] + step * np.arange(places[-1] + 1)
    signals = {"measured": padded(recording.measured), "inputs": padded(recording.inputs)}
    return recording.replace(t=t, noise=recording.noise, smoothed={}, **signals)


def force_windowed(recording: Recording) -> tuple[Recording, slice | None]:
    """With each input that holds only blows made still between them, where it shows its sensor and no force.

    If that is one blow of one input, its rows come too.
    """
    inputs, blow = {}, None
    for name, u in recording.inputs.items():
        size = np.abs(np.nan_to_num(u - np.nanmedian(u)))
        strong, loud = size > size.max() / SUDDEN, size > SUDDEN * np.median(size)
        if 0 < strong.mean() < WINDOW_SHARE / 2 and 0 < np.median(size) < size.max() / SUDDEN**2:
            inputs[name] = np.where(loud, u, np.nanmedian(u))
            first, last = np.flatnonzero(loud)[[0, -1]].tolist()
            alone = len(recording.inputs) == 1 and last - first < WINDOW_SHARE * len(u) < len(u) - last - SHORTEST
            blow = slice(first, last + 2) if alone else None
    return recording.replace(inputs=recording.inputs | inputs) if inputs else recording, blow


def step_tests(runs: Sequence[Recording]) -> tuple[list[Recording], bool, list[Finding]]:
    """The runs, whether they must be taken to start at rest, and notes on that.

    An input that moves only at the very start cannot be told from a first state. If no input moves later, one that
    is constant is a step from zero, and one that dies away is a pulse from there.
    """

    def settled(u: Floats) -> bool:
        u = u[~np.isnan(u)]
        return bool(np.ptp(u[min(SHORTEST // 3, len(u) // 3) :]) <= np.ptp(u) / SHORTEST)

    def before(u: Floats) -> float:
        first, second, last = u[~np.isnan(u)][[0, 1, -1]]
        if first == second == last:
            return 0.0
        pulse = second != last and (last == 0 or second != first != 0) and abs(last) < abs(first)
        return float(last if pulse else first)

    names, stepped = list(runs[0].inputs), list(runs)
    at_rest = bool(names) and all(settled(u) for run in runs for u in run.inputs.values())
    for index, run in enumerate(runs if at_rest else ()):
        levels = {name: before(u) for name, u in run.inputs.items()}
        if any(level != run.inputs[name][0] for name, level in levels.items()):
            stepped[index] = run.replace(
                t=np.append(run.t[0] - run.dt, run.t),
                measured={name: np.append(np.nan, y) for name, y in run.measured.items()},
                inputs={name: np.append(levels[name], u) for name, u in run.inputs.items()},
                noise=run.noise,
                smoothed={},
            )
    moving = [
        name for name in names if any(np.nanmin(run.inputs[name]) < np.nanmax(run.inputs[name]) for run in stepped)
    ]
    notes: list[Finding] = [
        ("ok", f"The input {name} is constant, so its effect is part of the offset and the model leaves it out.")
        for name in names
        if name not in moving
    ]
    if len(moving) < len(names):
        stepped = [run.replace(inputs={name: run.inputs[name] for name in moving}) for run in stepped]
    for name in moving if at_rest else ():
        if any(np.nanmin(run.inputs[name]) == np.nanmax(run.inputs[name]) != 0 for run in runs):
            note = f"The input {name} is constant, so it is taken for a step from zero, and from rest, at the start."
            notes.append(("ok", note))
    return stepped, at_rest and bool(moving), notes


def decimated(runs: Sequence[Recording]) -> tuple[list[Recording], Finding] | None:
    """Even records of random motion without the empty top of their spectrum, if that is half of it or more.

    Cutting the cosine transform off leaves white noise white, and the band that is kept as it was.
    """
    signals = [np.array([bridged(y) for y in run.measured.values()]) for run in runs]
    factor = min(int(USED_BAND / max(map(_bandwidth, signals))), min(map(len, runs)) // SHORTEST**2)
    if factor < 2 or not all(run.uniform for run in runs):
        return None
    fewer = []
    for run, y in zip(runs, signals, strict=True):
        count = len(run) // factor
        kept = idct(dct(y[:, len(run) - count * factor :], norm="forward")[:, :count], norm="forward")
        t = run.t[len(run) - count * factor :].reshape(count, factor).mean(axis=1)
        fewer.append(run.replace(t=t, measured=dict(zip(run.measured, kept, strict=True)), noise={}, smoothed={}))
    return fewer, ("ok", f"The top of the spectrum holds no peak, so the record was fitted at 1/{factor} of its rate.")


def ring_down(recording: Recording) -> tuple[Recording, Finding] | None:
    """The strongest free motion of a record that has a calm start or several blows, and a note on it."""
    y = Signals.standardise(np.array([bridged(values) for values in recording.measured.values()])).values
    blows = list(_blows(y)) if len(recording) > 2 * SHORTEST else []
    # More blows make a bursting signal, and not a series of tests; and a clipped crest is no calm.
    if not 0 < len(blows) < 1 / (2 * WINDOW_SHARE) or _at_limit(y, blows[0][0] - 1):
        return None
    stretches = [slice(start, end) for (_, start), (end, _) in pairwise([(0, 0), *blows, (len(recording), 0)])]
    stretches = [rows for rows in stretches if rows.stop - rows.start >= SHORTEST]
    rows = max(stretches, key=lambda rows: y[:, rows].var(axis=1).sum() * (rows.stop - rows.start), default=slice(0))
    present = [values[rows][~np.isnan(values[rows])] for values in recording.measured.values()]
    if not all(len(values) >= SHORTEST and np.ptp(values) > 0 for values in present):
        return None
    first, last = recording.t[rows][[0, -1]]
    note = (
        f"The signal is set off suddenly {'once' if len(blows) == 1 else f'{len(blows)} times'}, by something that "
        f"is not among the inputs. Only the strongest free motion was fitted, from t = {first:.6g} to {last:.6g}. "
        "Set a window to choose another."
    )
    return recording.take(rows), ("ok", note)


def bridged(values: Floats) -> Floats:
    present = np.flatnonzero(~np.isnan(values))
    return values if len(present) == len(values) else np.interp(np.arange(len(values)), present, values[present])


def _at_limit(y: Floats, sample: int) -> bool:
    return any(not low < row[sample] < high for row in y for low, high in [limits_of(row, free=True)])


def _bandwidth(y: Floats) -> float:
    """The share of the band that holds every peak, and all but a hundredth of the power above the white floor."""
    length = max(min(2 * y.shape[1] // SHORTEST, 8192), 8)
    segments = sliding_window_view(y - y.mean(axis=1, keepdims=True), length, axis=1)[:, :: length // 2]
    power = np.array([(np.abs(rfft(rows * np.hanning(length))) ** 2).mean(axis=0) for rows in segments])
    excess = np.cumsum(power - np.median(power, axis=1, keepdims=True), axis=1)
    bins, totals = np.arange(power.shape[1]), np.pad(np.cumsum(power, axis=1), ((0, 0), (1, 0)))

    def around(low: float, high: float) -> Floats:
        start, stop = (np.clip(np.rint(bins * edge), 0, len(bins) - 1).astype(int) for edge in (low, high))
        return np.asarray((totals[:, stop + 1] - totals[:, start]) / (stop + 1 - start))

    flanks = np.maximum(around(0.82, 0.9), around(1.1, 1.18))
    peaks = (power > np.maximum(SUDDEN / 2 * flanks, totals[:, -1:] * FAINT / SHORTEST)) | (
        excess < 0.99 * excess[:, -1:]
    )
    return float(max(bins[peaks.any(axis=0)].max(initial=0), 1) / bins[-1])


def _blows(y: Floats) -> Iterator[tuple[int, int]]:
    """For each sudden and lasting rise in motion, the end of the calm and the start of the free response."""
    window = max(int(WINDOW_SHARE * y.shape[1]), SHORTEST_BLOCK)
    # Medians of three, so that a lone outlier is no blow.
    low, high = np.minimum(y[:, :-2], y[:, 1:-1]), np.maximum(y[:, :-2], y[:, 1:-1])
    y = np.maximum(low, np.minimum(high, y[:, 2:]))
    sudden = _sudden_rises(y, window)
    for run in np.split(sudden, np.flatnonzero(np.diff(sudden) > window) + 1) if len(sudden) else []:
        calm = int(run[-1])
        motion = ((y[:, calm:] - y[:, max(calm - window, 0) : calm].mean(axis=1, keepdims=True)) ** 2).sum(axis=0)
        rise = int(np.argmax(motion > motion[: 10 * window].max() / 4))
        calm_start = rise < calm and SUDDEN**2 * y[:, :calm].var(axis=1).sum() < motion[: rise + window].max() / 4
        if calm_start or (rise < window / 2 and _swings(y[:, calm : calm + window]) >= 3):
            yield calm - 2, calm + rise + 3  # with a margin for the medians and for the blow itself


def _sudden_rises(y: Floats, window: int) -> NDArray[np.intp]:
    totals = np.zeros((2, len(y), y.shape[1] + 1))
    np.cumsum([y, y**2], axis=2, out=totals[:, :, 1:])

    def variance(start: NDArray[np.intp], end: NDArray[np.intp]) -> Floats:
        mean, mean_square = (totals.take(end, axis=2) - totals.take(start, axis=2)) / (end - start)
        return np.asarray(np.abs(mean_square - mean**2).sum(axis=0))

    def rises(here: NDArray[np.intp], factor: float) -> NDArray[np.intp]:
        before = variance(np.maximum(here - window, 0), here)
        after = variance(here, np.minimum(here + np.minimum(here, window), y.shape[1]))
        return np.asarray(here[(after > after.max() / SUDDEN**2) & (after > factor**2 * (before + RESOLUTION))])

    # Most records have none, which a coarser and more lenient look shows.
    every = np.arange(SHORTEST_BLOCK // 2, y.shape[1] - SHORTEST)
    some = np.append(every[:window], every[window :: 1 + window // SHORTEST])
    return rises(every, SUDDEN) if len(rises(some, SUDDEN / 2)) else every[:0]


def _swings(y: Floats) -> int:
    """How often the liveliest signal crosses from well above its mean to well below, or back."""
    signal = y[y.var(axis=1).argmax()]
    signal = signal - signal.mean()
    return int(np.count_nonzero(np.diff(np.sign(signal[np.abs(signal) > signal.std() / 2]))))
