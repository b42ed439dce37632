"""The network in modal form: its poles, and the signals that its outputs are weighted sums of.

Poles are taken two at a time, as σ ± √q. Such a section has the responses even = (f₊ + f₋) / 2 and
odd = (f₊ − f₋) / 2√q, which are smooth in q, so training passes freely between an oscillation (q < 0), a
repeated pole and two real ones.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import pi
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from echolens import Clock, Floats, Hold, in_parallel
from echolens_plugins.identifiers.evidence.samples import Samples

Responses: TypeAlias = Iterator[tuple[tuple[int, slice], Any, Any]]
"""For each source and stretch of time, a pole's response and its derivative with respect to the pole."""

FASTEST = 4.0  # a sample; a quicker decay is over before the next sample, so its rate cannot be told
MOST_GROWTH = 30.0  # the exponent over the whole record
PAIRED = 0.5  # real poles whose difference is under this share of their sum form one section
SMALLEST_SPLIT = 1e-4  # of a pole's linewidth: two closer poles cannot be told from a repeated one


class Section(NamedTuple):
    """The poles σ ± √q, or the single real pole σ if q is None."""

    first_state: int
    sigma: float
    q: float | None

    @property
    def states(self) -> slice:
        return slice(self.first_state, self.first_state + (1 if self.q is None else 2))

    @property
    def poles(self) -> tuple[complex, complex]:
        half = complex(self.q or 0) ** 0.5
        return self.sigma + half, self.sigma - half

    @property
    def coupling(self) -> Floats:
        """Its state matrix less σ."""
        return np.zeros((1, 1)) if self.q is None else np.array([[0, 1], [self.q, 0]])


@dataclass(frozen=True)
class Network:
    poles: tuple[complex, ...] = ()
    """A sample. Each complex pole stands for its conjugate too."""
    delays: tuple[int, ...] = ()
    hold: Hold = "constant"
    direct: bool = True
    """Whether the inputs also reach the outputs without passing through a state."""
    drift: bool = False

    @cached_property
    def order(self) -> int:
        return sum(2 if pole.imag else 1 for pole in self.poles)

    @cached_property
    def sections(self) -> list[Section]:
        """Complex poles first, in their order; then real ones, paired where they are close."""
        blocks: list[tuple[float, float | None]] = [(p.real, -(p.imag**2)) for p in self.poles if p.imag]
        reals = sorted(pole.real for pole in self.poles if not pole.imag)
        while len(reals) > 1:
            apart = [(b - a) / (abs(a) + abs(b) or 1) for a, b in pairwise(reals)]
            closest = apart.index(min(apart))
            low, high = reals.pop(closest), reals.pop(closest)
            close = apart[closest] < PAIRED
            blocks += [((low + high) / 2, ((high - low) / 2) ** 2)] if close else [(low, None), (high, None)]
        blocks += [(pole, None) for pole in reals]
        sections, state = [], 0
        for sigma, q in blocks:
            sections.append(Section(state, sigma, q))
            state = sections[-1].states.stop
        return sections

    def with_poles(self, poles: Iterable[complex]) -> Self:
        return replace(self, poles=tuple(poles))

    def without(self, *poles: complex) -> Self:
        return self.with_poles(pole for pole in self.poles if pole not in poles)

    def moved(self, step: list[float], span: float) -> Self:
        """After adding `step` to each section's σ and q."""
        poles: list[complex] = []
        for state, sigma, q in self.sections:
            sigma += step[state]
            if q is None:
                poles.append(sigma)
            elif (q := q + step[state + 1]) < 0:
                # At the Nyquist frequency itself the samples miss one phase altogether.
                highest = pi - (min(abs(sigma), FASTEST) + 1 / span) / 10
                poles.append(complex(sigma, min((-q) ** 0.5, highest)))
            else:
                poles += [sigma - q**0.5, sigma + q**0.5]
        return self.with_poles(complex(min(max(p.real, -FASTEST), MOST_GROWTH / span), p.imag) for p in poles)

    def starts(self, samples: Samples) -> int:
        """How many first states are fitted."""
        return 0 if samples.at_rest else len(samples.runs)

    def weights(self, samples: Samples) -> int:
        """How many numbers are fitted."""
        inputs, outputs = len(self.delays), len(samples.used)
        static = inputs * self.direct + (1 + self.drift) * len(samples.runs)
        return self.order * (self.starts(samples) + inputs + outputs) + outputs * static

    def delayed_inputs(self, samples: Samples) -> list[Floats]:
        pairs = zip(samples.departures if samples.at_rest else samples.inputs.values, self.delays, strict=True)
        return [
            np.concatenate([clock.delayed(u[rows], delay, self.hold) for rows, clock in samples.runs])
            for u, delay in pairs
        ]

    def regressors(self, samples: Samples) -> tuple[Floats, Floats]:
        """Rows, in a workspace of `samples`, and the tensor M that ties them together.

        The first rows are each state's response to each run's start and then to each input; next come the
        direct inputs, and each run's drift and level. The last rows, as many as the first, span their derivatives:
        ∂ row k / ∂ parameter i = Σ M[i, l, k] × last row l, up to a sum of the first rows.
        """
        order, inputs, starts, runs = self.order, self.delayed_inputs(samples), self.starts(samples), samples.runs
        dynamic, direct = order * (starts + len(inputs)), len(inputs) * self.direct
        size = dynamic + direct + (1 + self.drift) * len(runs)
        rows, mixing = samples.workspace(size + dynamic), np.zeros((order,) * 3)
        if len(runs) > 1:
            rows[:] = 0
        if direct:
            rows[dynamic : dynamic + direct] = inputs
        for run, (times, clock) in enumerate(runs):
            rows[size - len(runs) + run, times] = 1
            if self.drift:
                rows[dynamic + direct + run, times] = clock.t / samples.span - 1 / 2
        shape = (starts + len(inputs), order, len(samples))
        values, slopes = rows[:dynamic].reshape(shape), rows[size:].reshape(shape)

        def responses(pole: complex) -> Responses:
            for run, (times, clock) in enumerate(runs):
                for (source, span), wave, slope in _responses(clock, [u[times] for u in inputs], self.hold, pole):
                    where = slice(times.start + span.start, min(times.start + span.stop, times.stop))
                    if source or starts:
                        yield (starts + source - 1 if source else run, where), wave, slope

        def fill(section: Section) -> None:
            own = section.states
            mixing[own, own, own] = _fill(values[:, own], slopes[:, own], section, responses, samples.span)

        in_parallel(fill, self.sections, samples.long)
        return rows, mixing


def _responses(clock: Clock, inputs: list[Floats], hold: Hold, pole: complex) -> Responses:
    ends = [(0.0, 0.0)] * len(inputs)
    for span, part in clock.blocks:
        wave = part.free(pole, since=clock.t[span.start])
        yield (0, span), wave, clock.t[span] * wave
        for source, (u, (state, rate)) in enumerate(zip(inputs, ends, strict=True)):
            wave = part.forced(pole, u[span], hold, state)
            slope = part.forced_slope(pole, u[span], hold, wave, rate)
            ends[source] = wave[-1], slope[-1]
            yield (1 + source, span), wave, slope


def _fill(
    values: Floats, slopes: Floats, section: Section, responses: Callable[[complex], Responses], span: float
) -> Floats:
    """Write one section's rows for each source, and return its block of the tensor M."""
    _, sigma, q = section
    if q is None:
        for (source, times), *response in responses(sigma):
            values[source, 0, times], slopes[source, 0, times] = response
        return np.ones((1, 1, 1))
    split = max(abs(q) ** 0.5, SMALLEST_SPLIT * (abs(sigma) + 1 / span))
    if q < 0:
        parts = ((at, f.real, f.imag, g.real, g.imag) for at, f, g in responses(complex(sigma, split)))
    else:
        both = zip(responses(sigma + split), responses(sigma - split), strict=True)
        parts = ((at, (f + h) / 2, (f - h) / 2, (g + k) / 2, (g - k) / 2) for (at, f, g), (_, h, k) in both)
    q = -(split**2) if q < 0 else split**2
    for (source, times), even, odd, even_slope, odd_slope in parts:
        value, slope = values[source, :, times], slopes[source, :, times]
        value[0] = even
        np.multiply(odd, 1 / split, out=value[1])
        np.multiply(odd_slope, 1 / split, out=slope[0])  # ∂odd/∂σ
        np.subtract(even_slope, value[1], out=slope[1])
        slope[1] *= 1 / (2 * q)  # ∂odd/∂q
    return np.array([[[0, 1], [2 * q, 0]], [[1 / 2, 0], [0, 1]]])
