"""The forms that lie one change away from a fit. Score and Wald tests foretell what most changes are worth."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, permutations
from math import pi

import numpy as np
from scipy.fft import rfft

from echolens import Autoregression, Floats
from echolens_plugins.identifiers.evidence.criterion import FEWEST_CYCLES, STEPS_AHEAD, Constraints, penalty
from echolens_plugins.identifiers.evidence.innovations.form import Form, Pole, likeness
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.innovations.starts import may_be_direct, new_pole
from echolens_plugins.identifiers.evidence.output_error.network import FASTEST
from echolens_plugins.identifiers.evidence.output_error.proposals import MOST_TRIED
from echolens_plugins.identifiers.evidence.output_error.search import RINGING
from echolens_plugins.identifiers.evidence.output_error.wander import lasting, neighbours


def foretold(fit: PredictionFit, form: Form) -> float:
    """The rise in deviance from `fit` to a `form` with the same sections, once that is trained."""
    return -fit.step(form.free, 0, form.vector - fit.form.vector)[1]


def switches(fit: PredictionFit, constraints: Constraints) -> Iterator[Form]:
    """With one group of weights freed, or held at zero."""
    form, free, (_, inputs, _) = fit.form, fit.form.fitted, fit.form.dimensions

    def switched(name: str, where: object = ...) -> Form:
        return (form.fixing if getattr(free, name)[where].any() else form.freeing)(name, where)

    for states in form.sections:
        if fit.grid.disturbed or free.k.any():
            yield switched("k", states)
        if inputs and form.signs[states.start] > 0:
            yield switched("b", states).freeing("start", states) if free.b[states].any() else switched("b", states)
    if len(form.sections) > 1 and fit.grid.disturbed:
        yield form.fixing("k") if free.k.all() else form.freeing("k")
    if (driven := free.b.any(axis=1)).any() and not fit.grid.samples.at_rest:
        yield switched("start", driven)
    yield switched("drift")
    for j, delay in enumerate(form.weights.delay):
        if constraints.feedthrough is None and (free.d[:, j].any() or may_be_direct(form, j, constraints)):
            yield switched("d", (..., j))
        if free.input_noise[j]:
            yield switched("input_noise", j)
        if free.delay[j]:
            yield from (form.fixing("delay", j, whole) for whole in {np.floor(delay), np.ceil(delay)})
        elif constraints.delays[j] is None and driven.any():
            yield form.freeing("delay", j)


def reductions(fit: PredictionFit, constraints: Constraints) -> Iterator[Form]:
    """With a state or two fewer in the plant."""
    form, poles, span = fit.form, fit.form.poles, fit.grid.samples.span

    def silenced(states: slice) -> float:
        quiet = form.fixing("b", states).fixing("k", states).fixing("start", states)
        return foretold(fit, quiet) / (fit.charge(form) - fit.charge(quiet) + 1)

    costs = sorted((silenced(states), states.start, states.stop) for states in form.sections)
    firsts = np.cumsum([0, *(pole.states for pole in poles)])[:-1]
    for rank, (cost, start, stop) in enumerate(costs):
        if rank < MOST_TRIED and (cost < MOST_TRIED or constraints.order is not None):
            yield _with(fit, [pole for pole, first in zip(poles, firsts, strict=True) if not start <= first < stop])
    for pole in poles:
        rest = [other for other in poles if other is not pole]
        slow = abs(pole.value) * span < 2 * pi
        if pole.value.imag and (slow or -pole.value.real > RINGING * abs(pole.value)):
            shape = (pole.c / pole.c[np.abs(pole.c).argmax()]).real
            yield _with(fit, [*rest, new_pole(form, complex(-abs(pole.value)), shape, *pole[5:])])
        if pole.driven and pole.shaken and pole.value.imag and -pole.value.real > 2 * RINGING * abs(pole.value):
            yield from _parted(fit, pole)
        if pole.driven and pole.shaken and not pole.value.imag and any(_paired(form, pole, other) for other in rest):
            yield _with(fit, [*rest, pole._replace(driven=False)])
        if slow and not pole.shaken and not form.fitted.drift.any():
            yield _with(fit, rest).freeing("drift")
    yield from _as_load(fit)
    for one, other in combinations(poles, 2):
        if one.states == other.states and likeness(one.c, other.c) > 1 / 2 and _near(one, other, span):
            merged = new_pole(form, (one.value + other.value) / 2, one.c, one.driven or other.driven, False)
            if one.shaken or other.shaken or (fit.grid.disturbed and merged.states == 2):
                merged = _shaken(merged)
            yield _with(fit, [*(pole for pole in poles if pole is not one and pole is not other), merged])
    driven = [pole for pole in poles if pole.driven]
    if len(driven) > 1 and None in constraints.delays:
        quickest = max(driven, key=lambda pole: abs(pole.value))  # which may do little but delay the response
        if -quickest.value.real > RINGING * abs(quickest.value):
            lag, less = (
                -quickest.states * (1 / quickest.value).real,
                _with(fit, (p for p in poles if p is not quickest)),
            )
            for j in (j for j, given in enumerate(constraints.delays) if given is None):
                less = less.freeing("delay", j, form.weights.delay[j] + min(lag, span / 10) / 2)
            yield less


def timings(fit: PredictionFit, constraints: Constraints) -> Iterator[Form]:
    """With another hold, or a delay across a whole sample, where the deviance has a kink."""
    form = fit.form
    unknown = [j for j, given in enumerate(constraints.delays) if given is None]
    if not form.fitted.b.any() and not form.fitted.d.any():
        return
    plain = form if constraints.feedthrough else form.fixing("d")
    for j in unknown:
        delay, own = form.weights.delay[j], form if constraints.feedthrough else form.fixing("d", (..., j))
        if form.fitted.b.any():
            sides = np.rint(delay) + np.array([-1, 1]) / 2
            yield from (own.freeing("delay", j, at) for at in sides if at > 0 and (abs(at - delay) >= 1 / 2))
        for whole in {np.ceil(delay), np.floor(delay) + 1, np.ceil(delay) - 1}:
            direct = form.fixing("delay", j, whole)
            if (
                whole >= 0
                and may_be_direct(direct, j, constraints)
                and (whole < delay or not form.fitted.d[:, j].any())
            ):
                yield direct.freeing("d", (..., j))
    if not constraints.hold and not constraints.feedback and form.fitted.b.any():
        # A ramp between samples acts half a sample sooner than a held input.
        other = replace(plain, hold="linear" if form.hold == "constant" else "constant")
        for j in unknown:
            delay = form.weights.delay[j] - form.fitted.d[:, j].any() / 2
            other = other.freeing("delay", j, max(delay + (1 if form.hold == "constant" else -1) / 2, 0))
        yield other
        yield other.fixing("delay", unknown, np.rint(other.weights.delay[unknown]))


def extensions(fit: PredictionFit, constraints: Constraints) -> Iterator[Form]:
    """With noise on an input, a pole of the disturbance's own, or one more in the plant."""
    form, grid, (_, errors) = fit.form, fit.grid, fit.filtered
    driven = [pole for pole in form.poles if pole.driven]
    if grid.disturbed and driven:
        for j in (j for j, given in enumerate(constraints.input_noise) if given is None and grid.coloured_inputs[j]):
            yield form.freeing("input_noise", j)
    if grid.disturbed and any(pole.shaken for pole in driven) and len(driven) == len(form.poles):
        # A load that has poles of its own passes at first for a force on the plant.
        loads = [pole._replace(value=pole.value + pole.value.real / 3, driven=False) for pole in driven if pole.shaken]
        yield _with(fit, [*(pole._replace(shaken=False) for pole in driven), *loads])
    weighted = errors * grid.groups[0][1]
    if grid.disturbed:
        colours = [Autoregression.fit(row) for row in weighted]
        output = int(np.argmax([row.var() / (each.variance or 1) for row, each in zip(weighted, colours, strict=True)]))
        shape, roots = weighted @ weighted[output], np.roots(colours[output].polynomial).astype(complex)
        for step in sorted(roots[roots.imag >= 0], key=abs)[-2:]:
            value = np.log(abs(step)) + 1j * (np.angle(step) % pi)
            yield _with(fit, [*form.poles, new_pole(form, value, shape, False, True, not step.imag and step.real < 0)])
        yield from _peak(fit, weighted)
    # Slow wander hides from the first few lags.
    slow = complex(-STEPS_AHEAD / grid.samples.span)
    sums = np.add.reduceat(weighted, np.arange(0, len(grid.samples), max(len(grid.samples) // 20, 1)), axis=1)
    excess = (sums**2).sum(axis=1) / ((weighted**2).sum(axis=1) + np.finfo(float).tiny)
    if grid.disturbed and excess.max() > 1.5:
        yield _with(fit, [*form.poles, new_pole(form, slow, sums @ sums[excess.argmax()], False, True)])
    plant = driven if form.dimensions[1] else [pole for pole in form.poles if not (pole.shaken or pole.value.imag)]
    if form.dimensions[1] or plant or constraints.order:
        sizes = [abs(pole.value) for pole in plant] or [abs(slow)]
        shapes = [pole.c.real for pole in plant] or [np.ones(len(errors))]
        rate, has_inputs = min(3 * max(sizes), FASTEST / 2), bool(form.dimensions[1])
        quicker = _with(fit, [*form.poles, new_pole(form, complex(-rate), shapes[np.argmax(sizes)], has_inputs, False)])
        for j in (j for j, given in enumerate(constraints.delays) if given is None and form.weights.delay[j] > 1):
            quicker = quicker.freeing("delay", j, max(form.weights.delay[j] - 1 / rate, 0))  # the lag stood in for it
        yield quicker
        slower = new_pole(form, complex(-min(sizes) / 3), shapes[np.argmin(sizes)], has_inputs, False)
        yield _with(fit, [*form.poles, slower])


def _peak(fit: PredictionFit, errors: Floats) -> Iterator[Form]:
    """With a mode at the band where the innovations have most excess power. A faint, sharp one shows at no one lag."""
    root = np.linalg.cholesky(fit.covariance)
    spectra = rfft(np.linalg.solve(root, errors))[:, 1:]
    power = (np.abs(spectra) ** 2).mean(axis=0)
    sums, best = (
        np.append(0, np.cumsum(power / (power.mean() or 1))),
        (penalty(2, 0, fit.grid.count), 0, 0),
    )
    for width in (2**rung for rung in range(1, int(np.log2(len(power) / FEWEST_CYCLES)))):
        ratios = np.maximum((sums[width:] - sums[:-width]) / width, 1)
        gains = 2 * width * len(errors) * (ratios - 1 - np.log(ratios))  # in Whittle's deviance
        best = max(best, (float(gains.max()), int(gains.argmax()), width))
    _, first, width = best
    if width:
        band, value = (
            spectra[:, first : first + width],
            complex(-width / 2, 2 * first + width + 1) * pi / errors.shape[1],
        )
        w, step = fit.form.weights, np.exp(1j * value.imag) * np.eye(len(fit.form.signs))
        strengths, axes = np.linalg.eigh(band @ band.conj().T / (width * power.mean()))
        direction = root @ axes[:, -1]
        shape = direction + w.c @ np.linalg.solve(step - fit.sampled[0], w.k @ direction)  # as the outputs show it
        gain = (1 - strengths[-1] ** 0.5) * value.real * np.exp(value) * np.linalg.solve(root.T, axes[:, -1].conj())
        yield _with(fit, [*fit.form.poles, new_pole(fit.form, value, shape, False, True)._replace(k=gain)])


def regrouped(fit: PredictionFit) -> Form:
    """The same model, with real poles that have drifted apart in sections of their own, and close ones together."""
    return _with(fit, fit.form.poles)


def _with(fit: PredictionFit, poles: Iterable[Pole]) -> Form:
    free = fit.form.fitted
    at_rest = fit.grid.samples.at_rest or (free.b.any() and not free.start[free.b.any(axis=1)].any())
    return fit.form.with_poles(poles, bool(at_rest))


def swells(fit: PredictionFit) -> list[Pole]:
    """The plant's poles that last through the record and turn only a few times, as those that spell a load do."""
    span = fit.grid.samples.span
    slow = [pole for pole in fit.form.poles if pole.driven and lasting(pole.value, span)]
    return [pole for pole in slow if fit.grid.disturbed and pole.value.imag * span < 2 * pi * FEWEST_CYCLES]


def _as_load(fit: PredictionFit) -> Iterator[Form]:
    """With one pole of a wandering load in place of the plant's swells, or of its slowest pole if that is shaken."""
    driven = sorted((pole for pole in fit.form.poles if pole.driven), key=lambda pole: abs(pole.value))
    gone = swells(fit) or [pole for pole in driven[:1] if pole.shaken and not pole.value.imag]
    if 0 < len(gone) < len(driven):
        load = new_pole(fit.form, complex(-STEPS_AHEAD / fit.grid.samples.span), gone[0].c.real, False, True)
        rest = [pole for pole in fit.form.poles if all(pole is not other for other in gone)]
        yield _with(fit, [*(pole._replace(shaken=not pole.driven and pole.shaken) for pole in rest), _shaken(load)])


def _parted(fit: PredictionFit, pole: Pole) -> Iterator[Form]:
    """A pair of poles that is nearly real may be a lag of the plant's and one of the load's."""
    form, rest = fit.form.with_poles([pole], False), [other for other in fit.form.poles if other is not pole]
    form.weights.a[0] = form.weights.a[1] ** 2 / 4 * (1 - RINGING**2)
    for one, other in permutations(form.poles):
        yield _with(fit, [*rest, one, other._replace(driven=False)])


def _paired(form: Form, one: Pole, other: Pole) -> bool:
    """Whether two real poles share a section, whose switches act on both."""
    return not other.value.imag and len(form.with_poles([one, other], False).sizes) == 1


def _near(one: Pole, other: Pole, span: float) -> bool:
    if one.alternating or other.alternating:
        return False
    return (
        neighbours(one.value, other.value, span)
        if one.value.imag
        else abs(one.value - other.value) < abs(one.value + other.value) * 0.8
    )


def _shaken(pole: Pole) -> Pole:
    """With a gain that doubles its rate of decay in the predictor."""
    gain = np.conj(pole.c) / np.vdot(pole.c, pole.c).real * np.exp(pole.value) * -np.expm1(min(pole.value.real, 0))
    return pole._replace(shaken=True, k=gain / pole.states)
