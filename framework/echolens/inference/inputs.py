"""Noisy inputs. Driving the equations with their noise would shrink every gain, as it does the slope of a regression.

So the equations are driven by each input's expected value given its samples, which is called regression calibration.
What that leaves unknown is uncorrelated with it: the samples' own noise, at the frequencies that the input has.
"""

from dataclasses import replace

import numpy as np
from scipy.fft import dct, idct

from echolens.arrays import Floats
from echolens.dynamics.flow import Drive
from echolens.inference.grid import bridged
from echolens.inference.likelihood import Solution
from echolens.inference.model import Model
from echolens.inference.noise import LEAST_NOISE, Noise
from echolens.inference.screening import FEWEST_SAMPLES, noise_floor


def shown(model: Model, name: str) -> float:
    """The level of white noise that an input's own samples show, unless the user has stated one."""
    longest = max((run for run in model.grid.recordings if name in run.inputs), key=len, default=None)
    if not longest or len(longest) <= FEWEST_SAMPLES or name in longest.noise:
        return 0.0
    floor = noise_floor(longest.inputs[name])
    return floor if floor > LEAST_NOISE**0.5 * np.nanstd(longest.inputs[name]) else 0.0


def driven(solution: Solution, noise: Noise) -> Solution:
    """The solution at the same point under `noise`, with the inputs that it implies."""
    if np.array_equal(noise.inputs, solution.noise.inputs):
        return replace(solution, noise=noise)
    return replace(solution, linear=calibrated(solution.model, noise).linearise(solution.point), noise=noise)


def calibrated(model: Model, noise: Noise) -> Model:
    variances, drives = dict(zip(model.system.inputs, noise.inputs, strict=True)), []
    for drive in map(Drive.of, model.grid.recordings):
        inputs = {name: _wiener(signal, variances.get(name, 0)) for name, signal in drive.inputs.items()}
        drives.append(replace(drive, inputs=inputs))
    return replace(model, grid=replace(model.grid, drives=drives))


def _wiener(signal: Floats, variance: float) -> Floats:
    if not variance or len(signal) <= FEWEST_SAMPLES:
        return signal
    signal = bridged(np.arange(len(signal), dtype=float), signal)
    amplitudes = dct(signal - signal.mean(), norm="ortho")
    power = np.convolve(np.pad(amplitudes**2, FEWEST_SAMPLES // 2, "symmetric"), np.ones(FEWEST_SAMPLES + 1), "valid")
    power /= (FEWEST_SAMPLES + 1) * variance
    beyond_chance = power > 1 + 3 * np.sqrt(2 / FEWEST_SAMPLES)
    return np.asarray(signal.mean() + idct(np.where(beyond_chance, 1 - 1 / power, 0) * amplitudes, norm="ortho"))
