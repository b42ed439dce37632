"""A linear system in continuous time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import expm, logm, matrix_balance

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.steps.identify.response import EVEN, Clock, Hold, Wave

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
        whole = np.asarray(expm(rates), float)[:order]
        return whole[:, :order], whole[:, order : order + inputs], whole[:, order + inputs :]

    def discrete(self, dt: float) -> tuple[Floats, Floats, Floats, Floats]:
        """The four matrices for samples `dt` apart, delay aside."""
        a, level, ramp = self.step(dt)
        return a, level + (a - np.eye(len(a))) @ ramp, self.c, self.d + self.c @ ramp

    def taps(self, dt: float) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
        """Φ, d, Γ and Δ for samples `dt` apart, with the delay: the sums below run over k = 0, 1, 2.

        x[n + 1] = Φ x[n] + Σ Γ[k] u[n − d + k] and y[n] = c x[n] + Σ Δ[k] u[n − d + k], where d is each input's
        delay rounded up to whole samples.
        """
        whole = np.ceil(self.delay / dt - EVEN).astype(int)
        pushes, direct = np.zeros((3, *self.b.shape)), np.zeros((3, *self.d.shape))
        fractions, transition = np.maximum(whole - self.delay / dt, 0), None
        for early in set(fractions.tolist()):
            # The delayed input passes one of its own samples within each interval, this long before the end.
            (sooner, level, ramp), (later, next_level, next_ramp) = self.step((1 - early) * dt), self.step(early * dt)
            own, own_direct = np.array([later @ level, next_level, 0 * level]), np.array([1.0, 0, 0])
            if self.hold == "linear":
                rise = later @ (early * level + (1 - early) * ramp)
                own += np.multiply.outer([-1, 1, 0], rise) + np.multiply.outer([0, -early, early], next_ramp)
                own_direct += [-early, early, 0]
            pushes += own * (fractions == early)
            direct += np.multiply.outer(own_direct, self.d) * (fractions == early)
            transition = later @ sooner
        return self.step(dt)[0] if transition is None else transition, whole, pushes, direct

    def transfer(self, s: ArrayLike, deviations: "Uncertainty") -> tuple[Wave, Wave]:
        """G(s), indexed by s, output and input; and its change under each deviation, to first order."""
        at = np.asarray(s, complex)[:, None, None]
        poles, vectors, inverse = self.eigen
        resolvent = vectors / np.where(at == poles, np.finfo(float).eps, at - poles) @ inverse
        reached, seen, lag = resolvent @ self.b, self.c @ resolvent, np.exp(-at * self.delay)
        a, b, c, d, delay = (part[:, None] for part in deviations)
        prompt = self.c @ reached + self.d
        return prompt * lag, (d + c @ reached + seen @ (b + a @ reached) - at * delay[:, :, None] * prompt) * lag

    def moved(self, deviations: "Uncertainty", by: Floats) -> "StateSpace":
        """After adding this multiple of each deviation."""
        a, b, c, d, delay = (np.tensordot(by, part, 1) for part in deviations)
        late = np.maximum(self.delay + delay, 0)
        return StateSpace(a=self.a + a, b=self.b + b, c=self.c + c, d=self.d + d, delay=late, hold=self.hold)

    def steady_state(self, u: Floats) -> Floats:
        return np.asarray(np.linalg.lstsq(self.a, -self.b @ u)[0], float)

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
            for gain, signal, delay in zip(left @ self.b, u, self.delay, strict=True):
                wave += gain * clock.late(pole, signal, delay, self.hold)
        # A complex pole answers for its conjugate too.
        shapes = vectors[:, upper] * np.where(poles[upper].imag > 0, 2, 1)
        return Response(waves, shapes, (self.c @ shapes @ waves).real + self.d @ late)


class Uncertainty(NamedTuple):
    """Independent errors of a `StateSpace`, of one standard deviation each, along the first axis of every part."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats
    delay: Floats

    @classmethod
    def of(cls, system: StateSpace, given: "Uncertainty | Floats | None") -> "Uncertainty":
        """An array holds the errors of the state matrix alone. An error that is not given is unknown, so NaN."""
        if isinstance(given, Uncertainty):
            return given
        a = np.full((1, *system.a.shape), np.nan) if given is None else np.asarray(given, float)
        return cls(a, *(np.full((len(a), *getattr(system, name).shape), np.nan) for name in cls._fields[1:]))


@dataclass(frozen=True)
class Response:
    waves: Wave
    """The coordinate of each pole on or above the real axis, a row each."""
    shapes: Wave
    outputs: Floats

    def state(self, sample: int) -> Floats:
        state: Floats = (self.shapes @ self.waves[:, sample]).real
        return state
