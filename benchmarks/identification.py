"""Identification with the order unknown, beside PyDMD's optimised DMD told the order."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydmd import BOPDMD
from scipy.signal import lfilter

import echolens
from benchmarks.harness import Row, timed

DT, NOISE = 0.04, 0.5
PAPER = np.array([complex(-0.01, (1.4 - 0.01**2) ** 0.5)])
DELAY_ROWS = 100
PEER = "PyDMD BOPDMD on 100 delay rows, told the order"


def rows(seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    for samples, draws in ((200, 100), (1000, 100), (5000, 40)):
        records = [_ring_down(PAPER, samples, 1, rng) for _ in range(draws)]
        yield _compared(f"identify the paper's oscillator, {samples:,} samples", records, PAPER)
    for samples, outputs, draws in ((100_000, 1, 2), (5000, 16, 4)):
        poles = _lasting_poles(2, samples, rng)
        records = [_ring_down(poles, samples, outputs, rng) for _ in range(draws)]
        signals = f", {outputs} outputs" if outputs > 1 else ""
        yield _compared(f"identify order 4, {samples:,} samples{signals}", records, poles)
    for samples in (10_000, 100_000, 1_000_000):
        poles = _lasting_poles(4, samples, rng)
        yield _alone(f"identify order 8, {samples:,} samples", _ring_down(poles, samples, 1, rng), poles)
    for samples in (10_000, 100_000, 1_000_000):
        poles = np.array([complex(-rng.uniform(0.2, 1), rng.uniform(2, 10))])
        yield _alone(f"identify with a delayed input, {samples:,} samples", _driven(poles[0], samples, rng), poles)


def _lasting_poles(pairs: int, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Modes that ring for most of the record."""
    frequencies = 4 * (np.arange(pairs) + rng.uniform(0.3, 1, pairs))
    return -rng.uniform(1, 3, pairs) / (samples * DT) + 1j * frequencies


def _ring_down(poles: np.ndarray, samples: int, outputs: int, rng: np.random.Generator) -> echolens.Recording:
    t = np.arange(samples) * DT
    phases = rng.uniform(0, 2 * np.pi, (outputs, len(poles))) * np.arange(outputs)[:, None]
    y = (np.exp(1j * phases) @ np.exp(poles[:, None] * t)).real + NOISE * rng.standard_normal((outputs, samples))
    return echolens.Recording(t, {f"y{k}": signal for k, signal in enumerate(y)})


def _driven(pole: complex, samples: int, rng: np.random.Generator) -> echolens.Recording:
    u, noise = rng.standard_normal((2, samples))
    y = lfilter([0, 0, 0, 0, 1], [1, -np.exp(pole * DT)], u).imag
    return echolens.Recording(np.arange(samples) * DT, {"y": y + 0.1 * y.std() * noise}, {"u": u})


def _ours(recording: echolens.Recording) -> np.ndarray:
    return echolens.identify(recording).poles


def _peer(recording: echolens.Recording, order: int) -> np.ndarray:
    y = np.array(list(recording.measured.values()))
    delays = -(-DELAY_ROWS // len(y))
    snapshots = sliding_window_view(y, delays, axis=1).transpose(0, 2, 1).reshape(len(y) * delays, -1)
    with warnings.catch_warnings(action="ignore"):
        return BOPDMD(svd_rank=order, num_trials=0).fit(snapshots, recording.t[: snapshots.shape[1]]).eigs


def _measured(
    find: Callable[[echolens.Recording], np.ndarray], records: list[echolens.Recording], poles: np.ndarray
) -> tuple[float, float, str]:
    """The median warm time, the first call's, and how far each true pole is from the nearest found."""
    timings = [timed(partial(find, record), repeats=1 if len(record) < 100_000 else 0) for record in records]
    errors = [np.abs(timing.value[:, None] - poles).min(axis=0, initial=np.inf) for timing in timings]
    seconds = float(np.median([timing.warm for timing in timings]))
    right = sum(len(timing.value) == 2 * len(poles) for timing in timings)
    accuracy = f"pole error {np.sqrt(np.mean(np.square(errors))):.3g}"
    return (
        seconds,
        timings[0].cold,
        f"{accuracy}; order right in {right} of {len(records)}" if find is _ours else accuracy,
    )


def _alone(job: str, recording: echolens.Recording, poles: np.ndarray) -> Row:
    return Row(job, *_measured(_ours, [recording], poles))


def _compared(job: str, records: list[echolens.Recording], poles: np.ndarray) -> Row:
    peer_seconds, _, peer_accuracy = _measured(partial(_peer, order=2 * len(poles)), records, poles)
    return Row(job, *_measured(_ours, records, poles), PEER, peer_seconds, peer_accuracy)
