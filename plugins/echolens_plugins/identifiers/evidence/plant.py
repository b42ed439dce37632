"""From a fitted form to the plant, its disturbance and their errors, in the recording's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import pi
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from echolens import Disturbance, Floats, OneStepAhead, StateSpace, Uncertainty
from echolens_plugins.identifiers.evidence.criterion import FEWEST_CYCLES, Constraints, inverse_root, penalty, solve
from echolens_plugins.identifiers.evidence.innovations.form import Pole, likeness
from echolens_plugins.identifiers.evidence.innovations.moves import foretold
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.output_error.projection import Projection
from echolens_plugins.identifiers.evidence.output_error.screening import FALSE_ALARMS
from echolens_plugins.identifiers.evidence.output_error.search import RINGING
from echolens_plugins.identifiers.evidence.output_error.wander import NEIGHBOURHOOD, Wander, lasting, neighbours
from echolens_plugins.identifiers.evidence.samples import FAINT, Mask

# No real system is exactly linear, so on a precise record the evidence also admits modes that soak up the rest.
DISTORTION = 0.05  # of it: the most that a harmonic or a sideband of another mode is taken to hold
HIGHEST_HARMONIC = 11
MOST_BATCHES = 8  # of runs that are compared with each other, since each costs a pass over all


@dataclass(frozen=True, eq=False)
class Plant:
    fit: PredictionFit
    dt: float
    """The interval of the grid."""
    states: Mask
    """Those that `order` counts."""
    distortions: list[complex]
    """The poles that were left out as faint, or as the work of a nonlinearity."""

    @classmethod
    def of(
        cls, fit: PredictionFit, dt: float, constraints: Constraints, wanders: Sequence[Wander], band: float
    ) -> Self:
        """`band` is the highest frequency that may be a mode's, in radians a sample."""
        form, shares, span = fit.form, shares_of(fit), fit.grid.samples.span
        firsts = np.cumsum([0, *(pole.states for pole in form.poles)]).tolist()
        poles = [form.poles[firsts.index(states.start)] for states in form.sections]
        driven, inexact = form.fitted.b.any(), bool(wanders) or form.fitted.k.any() or fit.grid.disturbed
        kept: list[int] = []
        distortions = []
        for index in np.argsort(shares)[::-1].tolist():
            pole, stronger = poles[index], [poles[other] for other in kept]
            if not (pole.driven if driven else _is_own_motion(fit, pole, form.sections[index], band)):
                continue
            parents = [(other.value, None) for other in stronger] + [(w.pole, w.reach.imag) for w in wanders]
            harmonic = any(is_harmonic(pole.value, parent, span, reach) for parent, reach in parents)
            beside = [w.pole for w in wanders if neighbours(w.pole, pole.value, span)]
            sideband = any(neighbours(centre, other.value, span) for centre in beside for other in stronger)
            suspect = (
                (harmonic or sideband)
                and shares[index] < DISTORTION
                and not (pole.shaken and shares[index] > DISTORTION / 10)
            )
            # A swell of under two cycles is the baseline's if it is faint, or beside noise that wanders too.
            swell = not driven and pole.states == 2 and abs(pole.value) * span < 4 * pi
            suspect |= swell and (shares[index] < DISTORTION or (bool(stronger) and form.fitted.k.any()))
            faint = shares[index] < FAINT and not (pole.shaken and not driven) and (rings(pole.value) or not driven)
            overlaps = (other for other in kept if not driven and _overlap(pole, poles[other], span))
            unresolved = any(not all(set_off(fit, form.sections[i]) for i in (index, other)) for other in overlaps)
            random = not driven and bool(stronger) and _may_be_random(fit, pole, form.sections[index])
            doubtful = random or (inexact and (suspect or faint or unresolved))
            if doubtful and not (driven and constraints.order is not None):
                distortions.append(pole.value)
            else:
                kept.append(index)
        if constraints.order is not None and not driven:
            others = [i for i in np.argsort(shares)[::-1].tolist() if i not in kept and not poles[i].alternating]
            kept, distortions = _filling(kept + others, form.sizes, constraints.order), []
        states = np.repeat(np.isin(np.arange(len(poles)), kept), form.sizes)
        return cls(fit, dt * fit.grid.step, states, distortions)

    @cached_property
    def poles(self) -> list[tuple[Pole, float, bool]]:
        """Each pole of the form, with its section's share of the variance and whether `order` counts it."""
        form = self.fit.form
        lasts = np.cumsum([pole.states for pole in form.poles], dtype=int) - 1
        shares = np.repeat(shares_of(self.fit), form.sizes)[lasts]
        return list(zip(form.poles, shares.tolist(), self.states[lasts].tolist(), strict=True))

    @property
    def shares(self) -> dict[complex, float]:
        """Of the plant's own poles."""
        return {pole.value: share for pole, share, counted in self.poles if counted}

    @cached_property
    def realisation(self) -> tuple[StateSpace, Uncertainty]:
        fit, form = self.fit, self.fit.form
        free = form.free & (fit.quadratic[0].diagonal() > 0)
        errors = np.zeros((int(free.sum()), len(free)))
        # Within one sample a zero can make up for a dead time exactly, though not for one of twice the size.
        prior = np.zeros(len(free))
        form.split(prior).delay[:] = (ndtri(0.975) / np.maximum(form.weights.delay, 1)) ** 2
        errors[:, free] = inverse_root((fit.quadratic[0] + np.diag(prior))[np.ix_(free, free)])
        errors *= student(fit.grid.count, len(errors))
        best, changes = self._matrices(form.vector[None]), self._matrices(errors)
        a, b, c, d, delay = (part[0] for part in best)
        changes[0] -= self._matrices(0 * errors[:1])[0]  # the ones in A's companion form do not move
        return StateSpace(a=a, b=b, c=c, d=d, delay=delay, hold=form.hold), Uncertainty(*changes)

    @property
    def as_rival(self) -> tuple[StateSpace, Uncertainty]:
        """The error of its delay holds for one sample at most, since the deviance has a kink at each."""
        system, deviations = self.realisation
        reach = ndtri(0.975) * np.linalg.norm(deviations.delay, axis=0) / self.dt
        return system, deviations._replace(delay=deviations.delay / np.maximum(reach, 1))

    def runs(self, rows: Sequence[slice], seen: Mask) -> tuple[list[tuple[Floats, Floats, Floats]], list[OneStepAhead]]:
        """For these `rows` of the recordings, each run's first state, offset and drift, and what was filtered.

        The first state is that at the first row that is `seen`.
        """
        grid, w, system = self.fit.grid, self.fit.form.weights, self.realisation[0]
        (x, errors), y, u = self.fit.filtered, grid.samples.outputs, grid.samples.inputs
        starts, filtered = [], []
        for run, ((times, clock), recorded) in enumerate(zip(grid.samples.runs, rows, strict=True)):
            # The network saw the inputs less their first values, which moves the origin of its state.
            first = u.level + u.scale * u.values[:, times.start]
            origin, cells = system.steady_state(first), grid.cells[recorded]
            middle = w.drift[:, run] * (clock.t[-1] / grid.samples.span - 1) / 2
            own = w.c[:, ~self.states] @ x[~self.states, times][:, grid.lead :].mean(axis=1)
            offset = y.level + y.scale * (w.level[:, run] + middle + own) - system.c @ origin - system.d @ first
            states = x[self.states][:, cells] + origin[:, None]
            starts.append(
                (
                    states[:, seen[recorded].argmax() * bool(len(first))],
                    offset,
                    w.drift[:, run] * y.scale / (grid.samples.span * self.dt),
                )
            )
            filtered.append(OneStepAhead(states, errors[:, cells] * y.scale[:, None]))
        return starts, filtered

    def disturbance(self) -> Disturbance:
        fit, scale = self.fit, self.fit.grid.samples.outputs.scale
        w, x = fit.form.weights, fit.filtered[0]
        own = fit.form.fitted.k.any(axis=1) | ~self.states
        covariance = fit.covariance * np.mean(fit.grid.emphasis**-2) * scale * scale[:, None]
        state = np.where(self.states, 0, x[:, -1] - x.mean(axis=1))[own]
        matrices = fit.sampled[0][np.ix_(own, own)], w.k[own] / scale, w.c[:, own] * scale[:, None]
        return Disturbance(*matrices, covariance, state, self.dt)

    def _matrices(self, vectors: Floats) -> list[Floats]:
        form, own, samples = self.fit.form, self.states, self.fit.grid.samples
        w, y, u = form.split(vectors), samples.outputs.scale[:, None], samples.inputs.scale
        a = np.array([form.rates(coefficients)[np.ix_(own, own)] for coefficients in w.a])
        return [a / self.dt, w.b[:, own] / u / self.dt, w.c[:, :, own] * y, w.d * y / u, w.delay * self.dt]


def free_response(fit: Projection, dt: float) -> tuple[StateSpace, Uncertainty, tuple[Floats, Floats, Floats]]:
    """The system of one ring-down in white noise, its errors, and its first state, offsets and drifts."""
    network, y, order, outputs = fit.network, fit.samples.outputs, fit.network.order, len(fit.residual)
    a, directions, start = np.zeros((order, order)), np.zeros((order,) * 3), np.zeros(order)
    rows: list[int] = []
    for section in network.sections:  # from the state (0, 1), its two states are the odd and the even response
        first, last, own = section.first_state, section.states.stop - 1, section.states
        a[own, own], start[last] = section.coupling + section.sigma * np.eye(last + 1 - first), 1
        directions[last, last, first], directions[first, own, own] = 1, np.eye(last + 1 - first)
        rows += range(last, first - 1, -1)
    factor = student(fit.samples.count, network.weights(fit.samples))
    shifts = inverse_root(fit.curvature) * (fit.loss / fit.samples.count) ** 0.5
    errors_a = np.concatenate([np.tensordot(shifts, directions, 1), np.zeros((outputs * order, order, order))])
    errors_c = np.zeros((1 + outputs, order, outputs, order))
    for (group, _), gram in zip(fit.samples.groups, fit.grams, strict=True):
        root = inverse_root(solve(solve(gram, np.eye(len(gram)))[np.ix_(rows, rows)], np.eye(order)))
        for output in group:
            errors_c[1 + output, :, output] = root * y.scale[output] * fit.noise.channels[output].variance ** 0.5
    count = len(errors_a)
    errors = errors_a / dt, np.zeros((count, order, 0)), errors_c.reshape(count, outputs, order)
    deviations = Uncertainty._make(
        factor * part for part in (*errors, np.zeros((count, outputs, 0)), np.zeros((count, 0)))
    )
    drift = fit.weights[order] * y.scale / (fit.samples.span * dt) * network.drift
    system = StateSpace(a=a / dt, c=(fit.weights[rows] * y.scale).T)
    return system, deviations, (start, y.level + y.scale * fit.weights[-1], drift)


def straying(system: StateSpace, deviations: Uncertainty, reaches: Sequence[tuple[complex, complex]]) -> Uncertainty:
    """With errors that stretch the intervals of the mode nearest each pole over its reach, both in real units."""
    poles, vectors, inverse = system.eigen
    extra = []
    for pole, reach in reaches if len(poles) else ():
        nearest = np.abs(poles - pole).argmin()
        if abs(poles[nearest] - pole) > NEIGHBOURHOOD * abs(pole):
            continue
        away, projector = poles[nearest] - pole, 2 * np.outer(vectors[:, nearest], inverse[nearest]) / ndtri(0.975)
        extra += [(reach.real + abs(away.real)) * projector.real, (reach.imag + abs(away.imag)) * projector.imag]
    if not extra:
        return deviations
    padded = (np.concatenate([part, np.zeros((len(extra), *part.shape[1:]))]) for part in deviations[1:])
    return Uncertainty(np.concatenate([deviations.a, extra]), *padded)


def student(count: int, weights: int) -> float:
    """By how much an interval widens because the noise was estimated beside these weights."""
    spare = max(count - weights, 1)
    return float(stdtrit(spare, 0.975) / ndtri(0.975) * (count / spare) ** 0.5)


def dispersion(fit: PredictionFit) -> float:
    """By how much an interval widens because each run calls for other weights: the root of their χ² over its mean."""
    grid, form = fit.grid, fit.form
    shared = np.any([form.mask(name) for name in ("a", "delay", "b", "c", "d")], axis=0) & form.free
    batches = np.concatenate([np.full(len(c.t), run % MOST_BATCHES) for run, c in enumerate(grid.samples.clocks)])
    if not (freedom := int(batches.max() * shared.sum())):
        return 1.0
    parts = (PredictionFit(replace(grid, emphasis=grid.emphasis * (batches == at)), form) for at in np.unique(batches))
    total = sum(part.step(form.free, 0)[1] - part.step(form.free & ~shared, 0)[1] for part in parts if part.grid.count)
    return float(total / freedom) ** 0.5 if total > chdtri(freedom, FALSE_ALARMS) else 1.0


def shares_of(fit: PredictionFit) -> Floats:
    """For each section, the largest share of any output's variance that it makes."""
    c, x = fit.form.weights.c, fit.filtered[0][:, fit.grid.lead :]
    spreads = ((c[:, own], np.atleast_2d(np.cov(x[own]))) for own in fit.form.sections)
    return np.array([((shape @ spread) * shape).sum(axis=1).max() for shape, spread in spreads])


def rings(pole: complex) -> bool:
    return -pole.real < RINGING * abs(pole) and pole.imag > 0


def is_harmonic(pole: complex, parent: complex, span: float, reach: float | None = None) -> bool:
    """A power of exp(λt) has a multiple of λ for its pole. If the parent wanders by a `reach`, only frequency tells."""
    multiple = round(pole.imag / parent.imag) if parent.imag else 0
    away, width = pole - multiple * parent, multiple * abs(parent.real) / 2 + 1 / span
    near = abs(away) < 2 * width if reach is None else abs(away.imag) < multiple * reach + 2 * width
    return 1 < multiple <= HIGHEST_HARMONIC and near


def is_tone(pole: Pole, fit: PredictionFit) -> bool:
    """Beside modes that a random force keeps ringing, one that is steady and unmoved by it is a machine's."""
    steady = rings(pole.value) and not pole.shaken and abs(pole.value.real) * fit.grid.samples.span < 1 / 2
    forced = (other.value for other in fit.form.poles if other.shaken and rings(other.value))
    return steady and not all(lasting(other, fit.grid.samples.span) for other in forced)


def _is_own_motion(fit: PredictionFit, pole: Pole, states: slice, band: float) -> bool:
    """Without inputs, a pole that noise shakes is only its colour, unless it rings or starts far from rest."""
    if pole.alternating or pole.value.imag > band or is_tone(pole, fit):
        return False
    if not pole.shaken or (rings(pole.value) and pole.value.imag * fit.grid.samples.span > 6 * pi):
        return True
    faded = 1 / fit.grid.samples.span < -pole.value.real < 1 / 2 or bool(pole.value.imag)
    return faded and set_off(fit, states)


def set_off(fit: PredictionFit, states: slice, margin: float = 10) -> bool:
    """Whether a section starts much further from rest than the disturbance or the noise could have brought it."""
    if not fit.form.weights.k[states].any():
        return True
    w, transition = fit.form.weights, fit.sampled[0][states, states]
    spread = w.k[states] @ fit.covariance @ w.k[states].T
    for _ in range(int(np.log2(fit.grid.samples.span)) + 1):
        transition, spread = transition @ transition, spread + transition @ spread @ transition.T
    distance = float((w.start[states] * solve(spread, w.start[states])).sum(axis=0).max())
    charge = penalty(1, 1, fit.grid.count)
    return distance > margin * charge and foretold(fit, fit.form.fixing("start", states)) > charge


def _may_be_random(fit: PredictionFit, pole: Pole, states: slice) -> bool:
    """Slow noise can pass for a few cycles that hardly decay, so those must earn twice their charge."""
    span = fit.grid.samples.span
    if pole.shaken or not (-pole.value.real * span < 1 and 0 < pole.value.imag * span < 2 * pi * FEWEST_CYCLES):
        return False
    weights = 2 * sum(fit.form.dimensions[::2])
    return foretold(fit, fit.form.fixing("start", states)) < 2 * penalty(weights, 2, fit.grid.count)


def _overlap(pole: Pole, other: Pole, span: float) -> bool:
    """Whether two modes, one of them forced at random, make a single peak with a single shape."""
    width = abs(pole.value.real) + abs(other.value.real) + pi / span
    alike = likeness(pole.c, other.c) > 0.9 and (pole.shaken or other.shaken)
    return alike and pole.states == other.states == 2 and abs(pole.value.imag - other.value.imag) < width


def _filling(ranked: list[int], sizes: Sequence[int], order: int) -> list[int]:
    """The first sections in `ranked` whose sizes add up to `order`."""
    kept: list[int] = []
    for place, index in enumerate(ranked):
        later, left = [sizes[other] for other in ranked[place + 1 :]], order - sizes[index]
        if left >= 0 and (left % 2 == 0 or 1 in later):
            kept, order = [*kept, index], left
    return kept
