"""The made-up recordings that the benchmarks share, and the errors of answers to them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

import echolens
from echolens import Floats, Recording, Simulation

DT, NOISE = 0.04, 0.5
PAPER = np.array([complex(-0.01, (1.4 - 0.01**2) ** 0.5)])  # Hossain's oscillator


class Linear(NamedTuple):
    recording: Recording
    poles: np.ndarray
    clean: Floats


def lorenz(samples: int, seed: int, snr_db: float | None = 20) -> Simulation:
    """The case of Doan et al., from a start that depends on the seed."""
    start = dict(zip("xyz", np.random.default_rng(seed).normal([0, 0, 25], 5), strict=True))
    settings = {"dt": 0.01, "integrator": "euler", "snr_db": snr_db, "initial": start, "discard": 500}
    return echolens.simulate(echolens.create("system", "lorenz"), measured="xy", samples=samples, seed=seed, **settings)


def lasting_poles(pairs: int, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Modes that ring for most of the record."""
    frequencies = 4 * (np.arange(pairs) + rng.uniform(0.3, 1, pairs))
    return -rng.uniform(1, 3, pairs) / (samples * DT) + 1j * frequencies


def ring_down(poles: np.ndarray, samples: int, rng: np.random.Generator, outputs: int = 1) -> Linear:
    t = np.arange(samples) * DT
    phases = rng.uniform(0, 2 * np.pi, (outputs, len(poles))) * np.arange(outputs)[:, None]
    clean = (np.exp(1j * phases) @ np.exp(poles[:, None] * t)).real
    y = clean + NOISE * rng.standard_normal(clean.shape)
    return Linear(Recording(t, {f"y{k}": signal for k, signal in enumerate(y)}), poles, clean[0])


def lasting(samples: int, seed: int, pairs: int = 1) -> Linear:
    rng = np.random.default_rng(seed)
    return ring_down(lasting_poles(pairs, samples, rng), samples, rng)


def driven(samples: int, seed: int, disturbance: float = 0.0) -> Linear:
    """An oscillator under a delayed white input, and a force that is not recorded."""
    rng = np.random.default_rng(seed)
    pole, (u, unrecorded, noise) = complex(-rng.uniform(0.2, 1), rng.uniform(2, 10)), rng.standard_normal((3, samples))
    y = lfilter([0, 0, 0, 0, 1], [1, -np.exp(pole * DT)], u + disturbance * unrecorded).imag
    return Linear(Recording(np.arange(samples) * DT, {"y0": y + 0.1 * y.std() * noise}, {"u": u}), np.array([pole]), y)


def rmse(estimate: Floats, truth: Floats) -> float:
    """Over the samples that have an estimate."""
    return float(np.sqrt(np.nanmean((estimate - truth) ** 2)))


def pole_error(found: np.ndarray, poles: np.ndarray) -> float:
    """The root mean square distance from each true pole to the nearest found."""
    return rmse(np.abs(np.reshape(found, (-1, 1)) - poles).min(axis=0, initial=np.inf), np.zeros(1))
