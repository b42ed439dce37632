"""Nonlinear plants whose true output is known, each drawn afresh and integrated with SciPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.integrate import odeint
from scipy.signal import butter, cheby1, lfilter

from echolens import Floats, Recording

Plant = Callable[[Floats], Floats]


class Case(NamedTuple):
    training: Recording
    test: Recording
    """Another run under the same kind of input."""
    clean: Floats
    """The test run's output without the sensor's noise."""


def smooth_noise(samples: int, bandwidth: float, rng: np.random.Generator) -> Floats:
    """Of unit variance, up to this share of the Nyquist frequency."""
    u = lfilter(*butter(4, bandwidth), rng.standard_normal(samples + 500))[500:]
    return u / u.std()


def integrated(rates: Callable[[Floats, float], list[float]], start: list[float], u: Floats) -> Floats:
    """The states at each sample, with the input held in between."""
    states = [np.array(start, float)]
    for value in u[:-1]:
        states.append(odeint(lambda x, _, value=value: rates(x, value), states[-1], [0, 1], rtol=1e-7, atol=1e-8)[1])
    return np.array(states)


def hardening_spring(rng: np.random.Generator) -> tuple[Plant, float]:
    omega, damping, cubic = rng.uniform(0.3, 0.6), rng.uniform(0.08, 0.15), rng.uniform(0.05, 0.1)

    def rates(x: Floats, u: float) -> list[float]:
        return [omega * x[1], omega * (u / 2 - x[0] - cubic * x[0] ** 3 - 2 * damping * x[1])]

    return lambda u: integrated(rates, [0, 0], u)[:, 0], 0.4


def saturating_cascade(rng: np.random.Generator) -> tuple[Plant, float]:
    """A filter, an uneven saturation and another filter."""
    before, after = cheby1(2, 1, rng.uniform(0.1, 0.2)), butter(2, rng.uniform(0.1, 0.3))
    knee = rng.uniform(0, 0.5)

    def plant(u: Floats) -> Floats:
        inner = lfilter(*before, u)
        return lfilter(*after, inner - 0.8 * np.logaddexp(0, 5 * (inner - knee)) / 5)

    return plant, 0.4


def friction(rng: np.random.Generator) -> tuple[Plant, float]:
    """The speed of a motor with a lagging current and dry friction."""
    lag, drag, dry = rng.uniform(2, 4), rng.uniform(0.03, 0.08), rng.uniform(0.05, 0.1)

    def rates(x: Floats, u: float) -> list[float]:
        return [0.2 * x[1] - drag * x[0] - dry * np.tanh(5 * x[0]), (u - x[1]) / lag]

    return lambda u: integrated(rates, [0, 0], u)[:, 0], 0.1


def tanks(rng: np.random.Generator) -> tuple[Plant, float]:
    """Two in a row, which drain by Torricelli's law. The upper one overflows into the lower."""
    upper, lower = rng.uniform(0.12, 0.2, 2)

    def rates(x: Floats, u: float) -> list[float]:
        roots, spill = np.sqrt(np.maximum(x, 0)), 2 * max(x[0] - 10, 0)
        return [upper * (max(2.3 + u, 0) - roots[0]) - spill, lower * (roots[0] - roots[1]) + spill / 2]

    return lambda u: np.minimum(integrated(rates, list(rng.uniform(3, 6, 2)), u)[:, 1], 11), 0.04


def drawn(kind: Callable[..., tuple[Plant, float]], samples: int, noise: float, rng: np.random.Generator) -> Case:
    """`noise` is a share of the output's deviation."""
    plant, bandwidth = kind(rng)
    inputs = [smooth_noise(samples, bandwidth, rng) for _ in range(2)]
    outputs = [plant(u) for u in inputs]
    training, test = (
        Recording(np.arange(samples), {"y": y + noise * outputs[0].std() * rng.standard_normal(samples)}, {"u": u})
        for u, y in zip(inputs, outputs, strict=True)
    )
    return Case(training, test, outputs[1])
