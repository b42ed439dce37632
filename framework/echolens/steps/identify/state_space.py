"""A linear system in continuous time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import expm, logm, matrix_balance

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.steps.identify.response import Clock, Hold, Wave

DEFECTIVE = 1e7  # eigenvectors conditioned worse than this belong to a repeated pole
NUDGE = 1e-9  # a relative change that splits such a pole and moves the response no further than that


class StateSpace:
    """x′ = a x + b u(t − delay) and y = c x + d u(t − delay). Leave out `b` and `d` if there is no input."""

    def __init__(
        self,
        *,
        a: ArrayLike,
        c: ArrayLike,
        b: ArrayLike | None = None,
        d: ArrayLike | None = None,
        delay: ArrayLike = 0.0,
        hold: Hold = "constant",
    ) -> None:
        self.a: Floats = np.asarray(a, float)
        self.c: Floats = np.atleast_2d(np.asarray(c, float))
        self.b: Floats = np.zeros((len(self.a), 0)) if b is None else np.asarray(b, float)
        (outputs, order), inputs = self.c.shape, self.b.shape[-1]
        self.d: Floats = np.zeros((outputs, inputs)) if d is None else np.asarray(d, float)
        self.delay: Floats = np.zeros(inputs) + np.asarray(delay, float)
        self.hold: Hold = hold
        shapes = (self.a.shape, self.b.shape, self.d.shape)
        if shapes != ((order, order), (order, inputs), (outputs, inputs)):
            raise InputError(f"a, b and d have the shapes {shapes}, which do not suit c of {self.c.shape}.")

    @classmethod
    def from_discrete(
        cls,
        dt: float,
        *,
        a: ArrayLike,
        c: ArrayLike,
        b: ArrayLike | None = None,
        d: ArrayLike | None = None,
        delay: ArrayLike = 0.0,
    ) -> Self:
        """The system whose samples, `dt` apart, follow x[n + 1] = a x[n] + b u[n]."""
        sampled = cls(a=a, b=b, c=c, d=d)
        order, inputs = sampled.b.shape
        step = np.vstack([np.hstack([sampled.a, sampled.b]), np.eye(order + inputs)[order:]])
        if any(z.imag == 0 and z.real <= 0 for z in np.linalg.eigvals(sampled.a)):
            raise InputError("A real pole at or below zero has no counterpart in continuous time. Remove it.")
        rates = np.real(logm(step))[:order] / dt if order else step[:0]
        return cls(a=rates[:, :order], b=rates[:, order:], c=c, d=d, delay=delay)

    def step(self, dt: float) -> tuple[Floats, Floats, Floats]:
        """What the state, the input and the input's change each add to the state `dt` later."""
        order, inputs = self.b.shape
        rates = np.zeros((order + 2 * inputs,) * 2)
        rates[:order, : order + inputs] = np.hstack([self.a, self.b]) * dt
        if self.hold == "linear":
            rates[order : order + inputs, order + inputs :] = np.eye(inputs)
        a, level, ramp = np.split(np.asarray(expm(rates), float)[:order], [order, order + inputs], axis=1)
        return a, level, ramp

    def discrete(self, dt: float) -> tuple[Floats, Floats, Floats, Floats]:
        """The four matrices for samples `dt` apart, delay aside."""
        a, level, ramp = self.step(dt)
        return a, level + (a - np.eye(len(a))) @ ramp, self.c, self.d + self.c @ ramp

    @cached_property
    def eigen(self) -> tuple[NDArray[np.complex128], Wave, Wave]:
        """The poles, their eigenvectors as columns, and the inverse of that matrix."""
        if not len(self.a):
            return np.zeros(0, complex), self.a, self.a
        balanced, (scale, _) = matrix_balance(self.a, permute=False, separate=True)
        poles, vectors = np.linalg.eig(balanced)
        if np.linalg.cond(vectors) > DEFECTIVE:
            nudge = np.random.default_rng(0).standard_normal(balanced.shape)
            poles, vectors = np.linalg.eig(balanced + NUDGE * np.abs(balanced).max() * nudge)
        return poles.astype(complex), scale[:, None] * vectors, np.linalg.inv(vectors) / scale

    def respond(self, t: Floats, u: Floats, initial: Floats) -> "Response":
        """Run from the state `initial` at t[0]. `u` has a row for each input."""
        clock = Clock(t - t[0])
        late = np.array([clock.delayed(*pair, self.hold) for pair in zip(u, self.delay, strict=True)])
        late = late.reshape(u.shape)
        poles, vectors, inverse = self.eigen
        upper = poles.imag >= 0
        waves = np.empty((upper.sum(), len(t)), complex)
        for wave, pole, left in zip(waves, poles[upper], inverse[upper], strict=True):
            wave[:] = left @ initial * clock.free(pole)
            for gain, signal in zip(left @ self.b, late, strict=True):
                wave += gain * clock.forced(pole, signal, self.hold)
        # A complex pole answers for its conjugate too.
        shapes = vectors[:, upper] * np.where(poles[upper].imag > 0, 2, 1)
        return Response(waves, shapes, (self.c @ shapes @ waves).real + self.d @ late)


@dataclass(frozen=True)
class Response:
    waves: Wave
    """The coordinate of each pole on or above the real axis, a row each."""
    shapes: Wave
    outputs: Floats

    def state(self, sample: int) -> Floats:
        state: Floats = (self.shapes @ self.waves[:, sample]).real
        return state
