"""The errors of prediction of a `Form`, their likelihood, and Gauss and Newton's model of it.

The predictor is itself a linear network, fed with the outputs as well as the inputs:

    x[n + 1] = F x[n] + G z[n],      e[n] = E z[n] − C x[n],      where F = Φ − K C and z = (y, u, …).

In the eigenbasis of F, every derivative of e is a sum of a few rows: each source filtered by each pole, and each
state filtered once more by its own. So the cost of a sample does not grow with the number of weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import exp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs

from echolens import Floats, StateSpace
from echolens_plugins.identifiers.evidence.criterion import RIDGE, penalty, solve
from echolens_plugins.identifiers.evidence.innovations.form import Form
from echolens_plugins.identifiers.evidence.innovations.grid import EvenGrid
from echolens_plugins.identifiers.evidence.innovations.regression import distinct
from echolens_plugins.identifiers.evidence.output_error.noise import CACHED
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Mask

NUDGE = 1e-7  # for the derivatives of the matrices, which vary on a scale of one however sharp a resonance is


class PredictorMatrices(NamedTuple):
    """Its matrices, or a stack of their derivatives. G and E have a matrix for each run."""

    f: Floats
    g: Floats
    c: Floats
    e: Floats


@dataclass(frozen=True, eq=False)
class PredictionFit:
    grid: EvenGrid
    form: Form

    @cached_property
    def sampled(self) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
        return _sampled(self.form, self.form.vector)

    @cached_property
    def predictor(self) -> PredictorMatrices:
        transition, _, pushes, direct = self.sampled
        return PredictorMatrices(
            *(m[0] for m in _predictor(self.form, self.form.vector[None], transition, pushes, direct))
        )

    @cached_property
    def eigen(self) -> tuple[Any, Any, Any]:
        """The predictor's poles, their eigenvectors and the inverse of those."""
        poles, vectors = np.linalg.eig(self.predictor.f)
        return poles.astype(complex), vectors.astype(complex), np.linalg.inv(vectors).astype(complex)

    @property
    def invertible(self) -> bool:
        """Whether the predictor forgets its start, but for any growth in a part that no disturbance reaches.

        Under feedback none may grow: with its first state fitted, it would read the noise from later inputs.
        """
        unshaken = [pole for pole in self.form.poles if not (pole.shaken or (pole.driven and self.grid.feedback))]
        growth = max((pole.value.real for pole in unshaken), default=0.0)
        return bool(np.abs(self.eigen[0]).max(initial=0) <= exp(max(growth, 0) + 0.1 / self.grid.samples.span))

    @cached_property
    def filtered(self) -> tuple[Floats, Floats]:
        """The states and the innovations, a column a sample."""
        (poles, vectors, inverse), (_, g, c, e) = self.eigen, self.predictor
        upper = poles.imag >= 0
        back = (vectors * np.where(poles.imag > 0, 2, 1))[:, upper]
        states, errors = np.empty((len(poles), len(self.grid.samples))), np.empty(self.grid.samples.used.shape)
        for run, rows, z, last in self._blocks(1):
            modal = inverse[upper] @ g[run]
            pushes = (modal.real @ z + 1j * (modal.imag @ z))[:, None]
            if self._opens(run, rows):
                last[:, 0] = modal[:, -3]
            waves = np.array([_recur(*each) for each in zip(poles[upper], pushes, last, strict=True)])
            states[:, rows] = (back @ waves.reshape(len(modal), z.shape[1])).real
            errors[:, rows] = e[run] @ z - c @ states[:, rows]
        return states, errors

    @cached_property
    def covariance(self) -> Floats:
        """Of the weighted innovations. Outputs that are seen at different times are taken to be independent."""
        covariance = np.diag(np.full(len(self.grid.samples.used), 100 * RESOLUTION))
        for outputs, weight in self.grid.groups:
            errors = self.filtered[1][outputs] * weight
            covariance[np.ix_(outputs, outputs)] += errors @ errors.T / np.count_nonzero(weight)
        covariance += np.diag(np.maximum(self.grid.samples.floors - covariance.diagonal(), 0))
        return distinct(covariance) if len(covariance) > 1 and np.isfinite(covariance).all() else covariance

    @cached_property
    def deviance(self) -> float:
        """−2 log L, up to a constant."""
        if not np.isfinite(self.predictor.f).all() or not self.invertible:
            return np.inf
        parts = ((self.covariance[np.ix_(outputs, outputs)], weight) for outputs, weight in self.grid.groups)
        with np.errstate(all="ignore"):
            total = self.grid.measured * sum(np.count_nonzero(w) * np.linalg.slogdet(r)[1] for r, w in parts)
        return float(total) if np.isfinite(total) else np.inf

    def charge(self, form: Form) -> float:
        """Beside its weights, a direct path is charged as a state, and a drift as two: it is a double integrator.

        A state that both the inputs and the disturbance move serves twice. A ramp between samples is half a
        choice, for it stands for half a sample less of delay.
        """
        free = form.fitted
        both = np.count_nonzero(free.b.any(axis=1) & free.k.any(axis=1))
        states = len(form.signs) + both + free.d.any(axis=0).sum() + 2 * free.drift.any() + (form.hold == "linear") / 2
        return penalty(int(form.free.sum()), states, self.grid.count)

    @cached_property
    def score(self) -> float:
        return self.deviance + self.charge(self.form)

    @cached_property
    def quadratic(self) -> tuple[Floats, Floats]:
        """The information H and the score s, over all weights: a change δ lowers the deviance by 2 s·δ − δ·H δ."""
        considered = self.form.free | ~self.form.mask("input_noise")
        if not (self.grid.disturbed or self.form.fitted.k.any()):
            considered &= ~self.form.mask("k")
        w = self.form.weights
        for states in self.form.sections:  # what nothing excites has only rounding for a slope, and would run away
            if not (w.b[states].any() or w.k[states].any() or w.start[states].any()):
                considered &= ~(self.form.mask("a", states) | self.form.mask("c", (..., states)))
        changes, (poles, _, _) = self._derivatives(considered), self.eigen
        # A source that no weight passes to the states needs no filtering.
        sources = np.flatnonzero(np.abs(changes.g).sum(axis=(0, 1, 2)) + np.abs(self.predictor.g).sum(axis=(0, 1)))
        precision = solve(self.covariance, np.eye(len(self.covariance))) * self.grid.measured
        count, upper = int(considered.sum()), poles.imag >= 0
        information, score = np.zeros((count, count)), np.zeros(count)
        for run, products in enumerate(self._products(sources)):
            mixing = self._mixing(changes, run, sources, upper)
            for (outputs, _), (gram, cross) in zip(self.grid.groups, products, strict=True):
                own, weigh = mixing[:, outputs], precision[np.ix_(outputs, outputs)]
                information += (weigh @ own).reshape(count, -1) @ (own.reshape(-1, len(gram)) @ gram).reshape(
                    count, -1
                ).T
                score -= own.reshape(count, -1) @ (weigh @ cross).ravel()
        whole, full = np.zeros((len(considered),) * 2), np.zeros(len(considered))
        whole[np.ix_(considered, considered)], full[considered] = information, score
        return whole, full

    def step(self, free: Mask, damping: float, imposed: Floats | None = None) -> tuple[Floats, float]:
        """The best change in the `free` weights beside an `imposed` one, and the fall in deviance that it promises."""
        information, score = self.quadratic
        change = np.zeros(len(free)) if imposed is None else imposed.copy()
        free = free & (information.diagonal() > 0)
        pull = (score - information @ change)[free, None]
        change[free] += solve(information[np.ix_(free, free)], pull, damping + RIDGE)[:, 0]
        return change, float(change @ (2 * score - information @ change))

    def _blocks(self, carried: int) -> Iterator[tuple[int, slice, Floats, Any]]:
        """Each stretch of each run with its sources, and `carried` values for each pole to keep between stretches."""
        form = self.form
        for run, (rows, _) in enumerate(self.grid.samples.runs):
            last = np.zeros((np.count_nonzero(self.eigen[0].imag >= 0), carried), complex)
            for start in range(rows.start, rows.stop, CACHED):
                block = slice(start, min(start + CACHED, rows.stop))
                yield run, block, self.grid.sources(form.hold, self.sampled[1], rows, block, form.rough), last

    def _opens(self, run: int, block: slice) -> bool:
        """Whether the run's first state must be there from this block's start, having no sample before to enter by."""
        return not self.grid.lead and block.start == self.grid.samples.runs[run][0].start

    def _derivatives(self, considered: Mask) -> PredictorMatrices:
        form, places = self.form, np.flatnonzero(considered)
        nudges = NUDGE * np.maximum(np.abs(form.vector[places]), 1)
        timing = places < len(form.signs) + form.dimensions[1]
        # A delay is nudged towards the middle of its interval, where the taps stay the same.
        late = form.mask("delay")[places]
        nudges[late] = 100 * NUDGE * np.where(self.sampled[1] - form.weights.delay > 1 / 2, 1, -1)
        vectors = form.vector + nudges[:, None] * np.eye(len(considered))[places]
        stacks: list[Any] = [np.repeat(self.sampled[part][None], len(places), axis=0) for part in (0, 2, 3)]
        for row in np.flatnonzero(timing):
            transition, _, pushes, direct = _sampled(form, vectors[row])
            for stack, matrix in zip(stacks, (transition, pushes, direct), strict=True):
                stack[row] = matrix
        pairs = zip(_predictor(form, vectors, *stacks), self.predictor, strict=True)
        return PredictorMatrices(*(((moved - base).T / nudges).T for moved, base in pairs))

    def _products(self, sources: NDArray[np.intp]) -> list[list[list[Floats]]]:
        """For each run and group of outputs, the products of the rows with each other and with the innovations."""
        poles, _, inverse = self.eigen
        upper, size = np.flatnonzero(poles.imag >= 0), len(sources) + 1
        sums: list[list[list[Any]]] = [[[0, 0] for _ in self.grid.groups] for _ in self.grid.samples.runs]
        for run, block, z, last in self._blocks(size):
            rows, at = np.empty((len(z) + len(poles) * size, z.shape[1])), len(z)
            if self._opens(run, block):
                last[:, :-1] = sources == len(z) - 3
            rows[:at], pushes = z, np.empty((size, z.shape[1]), complex)
            for pole, left, carried in zip(poles[upper], inverse[upper], last, strict=True):
                pushes[:-1], pushes[-1] = z[sources], left @ self.filtered[0][:, block]
                waves = _recur(pole, pushes, carried)
                for part in (waves.real, waves.imag) if pole.imag else (waves.real,):
                    rows[at : (at := at + size)] = part
            for (outputs, weight), totals in zip(self.grid.groups, sums[run], strict=True):
                weighted = rows if np.all(weight[block] == 1) else rows * weight[block]
                totals[0] += weighted @ weighted.T
                totals[1] += self.filtered[1][outputs, block] * weight[block] @ weighted.T
        return sums

    def _mixing(self, changes: PredictorMatrices, run: int, sources: NDArray[np.intp], upper: Mask) -> Floats:
        """W such that ∂ innovation j / ∂ weight i = Σ W[i, j, l] × row l, by first-order perturbation of F."""
        poles, vectors, inverse = self.eigen
        g, c = inverse @ self.predictor.g[run][:, sources], self.predictor.c @ vectors
        moves, gaps = inverse @ changes.f @ vectors, poles[:, None] - poles
        turns = moves / np.where(gaps == 0, np.inf, gaps)
        new_g, new_c = inverse @ changes.g[:, run][:, :, sources] + turns @ g, changes.c @ vectors - c @ turns
        parts = [changes.e[:, run]]
        for k in np.flatnonzero(upper):
            own = np.concatenate([new_g[:, k], moves[:, k, k, None]], axis=1)[:, None] * c[:, k, None]
            own[:, :, :-1] += new_c[:, :, k, None] * g[k]
            parts += [-2 * own.real, 2 * own.imag] if poles[k].imag else [-own.real]
        return np.concatenate(parts, axis=2)


def _sampled(form: Form, vector: Floats) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
    """Φ and the whole delays; and for each input and tap, the matrices that turn B and D into that tap's."""
    w, n, taps = form.split(vector), len(form.signs), 3 if form.hold == "linear" else 2
    rates, m = form.rates(w.a), len(w.delay)
    pushes, direct, whole = np.zeros((m, taps, n, n)), np.zeros((m, taps)), np.zeros(m, int)
    if not m:
        transition = StateSpace(a=rates, c=np.zeros(n)).step(1)[0]
    for j, delay in enumerate(w.delay):
        system = StateSpace(a=rates, b=np.eye(n, n + 1), c=np.zeros(n), d=[np.ones(n + 1)], delay=delay, hold=form.hold)
        transition, [whole[j], *_], by_state, by_output = system.taps(1)
        pushes[j], direct[j] = by_state[:taps, :, :n], by_output[:taps, 0, 0]
    return transition * np.array(form.signs), whole, pushes, direct


def _predictor(form: Form, vectors: Floats, transition: Floats, pushes: Floats, direct: Floats) -> PredictorMatrices:
    """For a stack of weights. The columns of G and E follow the rows of `EvenGrid.sources`."""
    w, n, (p, m, runs), stack = form.split(vectors), len(form.signs), form.dimensions, len(vectors)
    size = (1 + form.rough) * m * direct.shape[-1]
    inputs = np.concatenate([(pushes @ w.b.mT[:, :, None, :, None])[..., 0], direct[..., None] * w.d.mT[:, :, None]], 3)
    columns = np.zeros((stack, runs, n + p, p + size + 3))  # into the state, and then straight to the output
    columns[:, :, n:, :p] = -np.eye(p)
    both = np.concatenate([inputs, -w.input_noise[:, :, None, None] * inputs], axis=1)
    columns[..., p:-3] = both[:, : (1 + form.rough) * m].reshape(stack, 1, size, n + p).mT
    columns[:, :, :n, -3], columns[:, :, n:, -2], columns[:, :, n:, -1] = w.start.mT, w.level.mT, w.drift.mT
    e = -columns[:, :, n:]
    return PredictorMatrices(transition - w.k @ w.c, columns[:, :, :n] + w.k[:, None] @ e, w.c, e)


def _recur(pole: complex, pushes: Any, carried: Any) -> Any:
    """x[n + 1] = pole · x[n] + push[n] for each row, from the `carried` values, which it updates."""
    x = np.empty((len(pushes), pushes.shape[1] + 1), complex if pole.imag else float)
    x[:, 0], x[:, 1:] = (carried, pushes) if pole.imag else (carried.real, pushes.real)
    x[:, 1:] += RESOLUTION**8  # so that a response never decays into the slow, subnormal numbers
    band = np.full((2, x.shape[1]), -pole if pole.imag else -pole.real, order="F")
    recur: Any = get_lapack_funcs("tbtrs", (band,))
    x = recur(band, x.T, uplo="L", diag="U", overwrite_b=1)[0].T
    carried[:] = x[:, -1]
    return x[:, :-1]
