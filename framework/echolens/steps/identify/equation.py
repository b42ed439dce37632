"""The model as one differential equation an output, eq. 1 of Hossain (2018), and its transition matrix."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import companion, expm

from echolens.arrays import Floats
from echolens.steps.identify.state_space import StateSpace

NEGLIGIBLE = 2e-3  # an input's term this far below its largest, at the frequency of every pole, is left out
MOST_PRIMES = 3


def transition(system: StateSpace, dt: float) -> Floats:
    """exp(A dt): in the basis (y, y′, …) for one output, and in the model's own basis for several."""
    if len(system.c) > 1 or not len(system.a):
        return system.discrete(dt)[0]
    # In units of dt the companion matrix is well scaled, whatever the unit of time.
    rates = companion(np.poly(system.eigen[0] * dt).real)[::-1, ::-1]
    powers = np.arange(len(rates))
    return np.asarray(expm(rates) * dt ** (powers - powers[:, None]), float)


def equation(system: StateSpace, outputs: Sequence[str], inputs: Sequence[str], offsets: Floats) -> str:
    """A line for each output, such as `y'' + 0.02 y' + 1.4 y = 0.2 u(t - 0.1)`."""
    poles = system.eigen[0]
    denominator = np.atleast_1d(np.poly(poles)).real
    lines = []
    for output, c, d, offset in zip(outputs, system.c, system.d, offsets, strict=True):
        right = []
        for name, b, direct, delay in zip(inputs, system.b.T, d, system.delay, strict=True):
            markov = [direct, *(c @ np.linalg.matrix_power(system.a, k) @ b for k in range(len(poles)))]
            numerator = np.convolve(denominator, markov)[: len(denominator)]
            sizes = np.abs(numerator) * np.vander(np.abs(poles) if len(poles) else [1.0], len(numerator))
            matters = (sizes > NEGLIGIBLE * sizes.max(axis=1, keepdims=True)).any(axis=0)
            right += _terms(numerator * matters, name, f"(t - {delay:.6g})" if delay else "")
        right.append((offset * denominator[-1], ""))
        lines.append(f"{_sum(_terms(denominator, output))} = {_sum(right)}")
    return "\n".join(lines)


def _terms(polynomial: Floats, name: str, argument: str = "") -> list[tuple[float, str]]:
    marks = ["'" * k if k <= MOST_PRIMES else f"^({k})" for k in reversed(range(len(polynomial)))]
    return [(factor, name + mark + argument) for factor, mark in zip(polynomial, marks, strict=True)]


def _sum(terms: list[tuple[float, str]]) -> str:
    text = ""
    for factor, symbol in terms:
        if factor:
            size = symbol if abs(factor) == 1 and symbol else f"{abs(factor):.6g} {symbol}".rstrip()
            text += (" - " if text else "-") + size if factor < 0 else (" + " if text else "") + size
    return text or "0"
