"""The weights of a model in innovations form, and which of them are free.

    x′ = A x + B u(t − delay) + K e,      y = C x + D u(t − delay) + level + drift · t + e

A is block diagonal. Each section has the polynomial s + a₀ or s² + a₁s + a₀, so it is stable where these are
positive, and passes freely between an oscillation and two real poles. A section that the inputs drive belongs to
the plant. One that only the innovations e shake is the disturbance's own, as in Box and Jenkins's model.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import pi, prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echolens import Floats, Hold
from echolens_plugins.identifiers.evidence.output_error.network import FASTEST, MOST_GROWTH, PAIRED
from echolens_plugins.identifiers.evidence.samples import Mask

APART = 3e-3  # of their size: the least distance between two poles, whose eigenvectors must stay distinct


class Weights(NamedTuple):
    """Views of one vector, or of a stack of them. Time is in samples."""

    a: Any
    delay: Any
    c: Any
    k: Any
    input_noise: Any
    """The variance of the noise that each input was logged with."""
    b: Any
    start: Any
    """Each run's first state, a column a run, as are `level` and `drift`."""
    d: Any
    level: Any
    drift: Any


class Pole(NamedTuple):
    """A real pole, or a complex one that stands for its conjugate too, with its own rows of C, B, K and the start."""

    value: complex
    c: NDArray[Any]
    b: NDArray[Any]
    k: NDArray[Any]
    start: NDArray[Any]
    driven: bool
    shaken: bool
    alternating: bool = False
    """Whether it changes sign at every sample, which noise can and no plant does."""

    @property
    def states(self) -> int:
        return 2 if self.value.imag else 1


@dataclass(frozen=True, eq=False)
class Form:
    sizes: tuple[int, ...]
    """Of the sections."""
    signs: tuple[int, ...]
    """Of each state's step."""
    dimensions: tuple[int, int, int]
    """The numbers of outputs, inputs and runs."""
    hold: Hold
    vector: Floats
    free: Mask

    @classmethod
    def empty(cls, outputs: int, inputs: int, runs: int, hold: Hold) -> Self:
        size = 2 * inputs + outputs * (inputs + 2 * runs)
        return cls((), (), (outputs, inputs, runs), hold, np.zeros(size), np.zeros(size, bool)).freeing("level")

    def split(self, vectors: NDArray[Any]) -> Weights:
        n, (p, m, runs), parts, at = len(self.signs), self.dimensions, [], 0
        for shape in (n,), (m,), (p, n), (n, p), (m,), (n, m), (n, runs), (p, m), (p, runs), (p, runs):
            parts.append(vectors[..., at : (at := at + prod(shape))].reshape(vectors.shape[:-1] + shape))
        return Weights(*parts)

    @cached_property
    def weights(self) -> Weights:
        return self.split(self.vector)

    @cached_property
    def fitted(self) -> Weights:
        """`free`, by name."""
        return self.split(self.free)

    @cached_property
    def sections(self) -> list[slice]:
        return [slice(end - size, end) for size, end in zip(self.sizes, np.cumsum(self.sizes).tolist(), strict=True)]

    @cached_property
    def rough(self) -> bool:
        """Whether any input is taken to be noisy."""
        return bool(self.weights.input_noise.any() or self.fitted.input_noise.any())

    def mask(self, name: str, where: Any = ...) -> Mask:
        """The places in the vector of these entries of one matrix."""
        mask = np.zeros(len(self.vector), bool)
        getattr(self.split(mask), name)[where] = True
        return mask

    def freeing(self, name: str, where: Any = ..., value: Any = None) -> Self:
        mask = self.mask(name, where)
        return replace(self, free=self.free | mask, vector=self._with(mask, value))

    def fixing(self, name: str, where: Any = ..., value: Any = 0.0) -> Self:
        mask = self.mask(name, where)
        return replace(self, free=self.free & ~mask, vector=self._with(mask, value))

    def rates(self, a: Floats) -> Floats:
        """The matrix A that has these coefficients, in companion form."""
        matrix = np.zeros((len(a), len(a)))
        for states in self.sections:
            matrix[states.stop - 1, states] = -a[states]
            matrix[states.start, states.start + 1 : states.stop] = 1
        return matrix

    def bounds(self, span: float, stable: bool, feedback: bool) -> tuple[Floats, Floats]:
        """The least and the greatest vector. A stable pole takes at most a thousand records to decay.

        Only a plant that `feedback` holds can grow by more than a record could show.
        """
        low, high = np.full((2, len(self.vector)), [[-np.inf], [np.inf]])
        least, most, unheld = self.split(low), self.split(high), (1e-3 if stable else -MOST_GROWTH) / span
        for number, states in enumerate(self.sections):
            held = feedback and not stable and self.fitted.b[states].any() and self.fitted.k[states].any()
            slowest, fastest = -1.0 if held else unheld, FASTEST * (1 - APART * number)
            if states.stop - states.start == 1:
                least.a[states], most.a[states] = slowest, fastest
            else:
                product = slowest * self.weights.a[states.stop - 1] if stable else -np.inf
                least.a[states], most.a[states] = (product, 2 * slowest), (pi**2, 2 * fastest)
        least.delay[:] = least.input_noise[:] = 0
        most.delay[:] = span / 2
        return low, high

    def at(self, vector: Floats) -> Self:
        """With these weights, and any repeated pole drawn slightly apart."""
        a = self.split(vector).a
        for first in (states.start for states in self.sections if states.stop - states.start == 2):
            if abs(a[first] - (square := a[first + 1] ** 2 / 4)) < APART**2 * square:
                a[first] = square * (1 - APART**2)
        return replace(self, vector=vector)

    @cached_property
    def poles(self) -> list[Pole]:
        w, found = self.weights, []
        for states in self.sections:
            values = np.roots([1, *w.a[states][::-1]]).astype(complex)
            vectors = np.vander(values, increasing=True).T
            rows = [(w.c[:, states] @ vectors).T, *(np.linalg.solve(vectors, g[states]) for g in (w.b, w.k, w.start))]
            flags = self.fitted.b[states].any(), self.fitted.k[states].any(), self.signs[states.start] < 0
            found += [
                Pole(*own, *map(bool, flags)) for own in zip(values.tolist(), *rows, strict=True) if own[0].imag >= 0
            ]
        return found

    def with_poles(self, poles: Iterable[Pole], at_rest: bool) -> Self:
        """With other sections. Each is scaled so that its first state is what one output sees of it."""
        groups = _sections(poles)
        signs = tuple(-1 if pole.alternating else 1 for group in groups for pole in group)
        (p, m, runs), n = self.dimensions, len(signs)
        size = len(self.vector) + (n - len(self.signs)) * (1 + 2 * p + m + runs)
        form = type(self)(
            tuple(map(len, groups)), signs, self.dimensions, self.hold, np.zeros(size), np.zeros(size, bool)
        )
        w, free = form.weights, form.fitted
        for name in "delay", "input_noise", "d", "level", "drift":
            getattr(w, name)[:], getattr(free, name)[:] = getattr(self.weights, name), getattr(self.fitted, name)
        for states, group in zip(form.sections, groups, strict=True):
            values, shapes, b, k, start = (np.array(part) for part in list(zip(*group, strict=True))[:5])
            seen = np.abs(shapes).prod(axis=0).argmax()
            scales, vectors = shapes[:, seen, None] + np.finfo(float).eps, np.vander(values, increasing=True).T
            w.a[states] = np.poly(values).real[:0:-1]
            w.c[:, states] = np.linalg.solve(vectors.T, shapes / scales).real.T
            w.c[seen, states] = np.eye(len(group))[0]
            free.a[states] = free.c[np.arange(p) != seen, states] = True
            driven, shaken = group[0].driven, group[0].shaken
            for name, rows, on in ("b", b, driven), ("k", k, shaken), ("start", start, not (at_rest and driven)):
                getattr(w, name)[states], getattr(free, name)[states] = on * (vectors @ (rows * scales)).real, on
        return form

    def _with(self, mask: Mask, value: Any) -> Floats:
        vector = self.vector.copy()
        vector[mask] = vector[mask] if value is None else value
        return vector


def likeness(one: NDArray[Any], other: NDArray[Any]) -> float:
    """The modal assurance criterion: one for shapes that are parallel, and zero for orthogonal ones."""
    return float(abs(np.vdot(one, other)) ** 2 / ((np.vdot(one, one) * np.vdot(other, other)).real or 1))


def _sections(poles: Iterable[Pole]) -> list[Sequence[Pole]]:
    """Each complex pole with its conjugate, and real ones in pairs where they are close and alike."""
    groups: list[Sequence[Pole]] = []
    for pole in sorted(poles, key=lambda pole: (bool(pole.value.imag), *pole[5:], abs(pole.value))):
        last = groups[-1][0] if groups and len(groups[-1]) == 1 else None
        if pole.value.imag:
            c, b, k, start = (np.conj(rows) for rows in pole[1:5])
            groups.append([pole, Pole(pole.value.conjugate(), c, b, k, start, *pole[5:])])
        elif last and last[5:] == pole[5:] and likeness(last.c, pole.c) > 1 - PAIRED**2 and _close(last, pole):
            apart = pole.value if pole.value != last.value else pole.value * (1 + APART)
            groups[-1] = [last, pole._replace(value=apart)]
        else:
            groups.append([pole])
    return groups


def _close(one: Pole, other: Pole) -> bool:
    return abs(one.value - other.value) < PAIRED * abs(one.value + other.value)
