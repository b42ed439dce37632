"""The search for a smoothing width, beside the same search over SciPy's Gaussian filter."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d

import echolens
from benchmarks.harness import Row, timed
from benchmarks.records import rmse

PEER = "the same widths over scipy.ndimage.gaussian_filter1d, with the autocorrelation by FFT"


def rows(seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(0.03, 0.06)  # radians a sample, around the paper's 0.047
    for samples in (1000, 10_000, 100_000, 1_000_000):
        t = np.arange(float(samples))
        truth = np.exp(-0.4 * t / samples) * np.cos(frequency * t)
        y = truth + 0.5 * rng.standard_normal(samples)
        recording, repeats = echolens.Recording(t, {"y": y}), 1 if samples > 100_000 else 3

        ours = timed(partial(echolens.denoise, recording), repeats)
        peer = timed(partial(_search, y, ours.value.curves["y"].widths), repeats)
        accuracy, peer_accuracy = _error(ours.value.signals["y"], truth), _error(peer.value, truth)
        yield Row(f"Gaussian, {samples:,} samples", ours.warm, ours.cold, accuracy, PEER, peer.warm, peer_accuracy)


def _search(y: np.ndarray, widths: np.ndarray) -> np.ndarray:
    size = next_fast_len(2 * len(y), real=True)

    def criterion(smooth: np.ndarray) -> float:
        residual = y - smooth
        correlation = irfft(np.abs(rfft(residual - residual.mean(), size)) ** 2, size)[: len(y)]
        return float(np.abs(correlation).sum() / correlation[0])

    return min((gaussian_filter1d(y, width) for width in widths), key=criterion)


def _error(estimate: np.ndarray, truth: np.ndarray) -> str:
    return f"RMSE {rmse(estimate, truth):.3f}, from 0.5"
