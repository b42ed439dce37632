"""Forms to start the search from: those of the quick path, and those of a subspace method."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import pi

import numpy as np
from scipy.linalg import solve_discrete_are

from echolens import Floats
from echolens_plugins.identifiers.evidence.criterion import Constraints, penalty
from echolens_plugins.identifiers.evidence.innovations.form import Form, Pole
from echolens_plugins.identifiers.evidence.innovations.grid import EvenGrid
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.innovations.regression import LongRegression
from echolens_plugins.identifiers.evidence.output_error.network import FASTEST, Network
from echolens_plugins.identifiers.evidence.output_error.projection import Projection


def timed(grid: EvenGrid, network: Network, constraints: Constraints) -> Form:
    """No poles yet, and the timing that `network` stands for, as far as the constraints allow."""
    samples, hold = grid.samples, constraints.hold or ("constant" if constraints.feedback else network.hold)
    form = Form.empty(len(samples.used), len(network.delays), len(samples.runs), hold)
    for j, (found, given, noise) in enumerate(
        zip(network.delays, constraints.delays, constraints.input_noise, strict=True)
    ):
        form = form.fixing("delay", j, (found if given is None else given) / grid.step)
        form = form.fixing("input_noise", j, ((noise or 0) / samples.inputs.scale[j]) ** 2)
        if may_be_direct(form, j, constraints):
            form = form.freeing("d", (..., j))
        elif given is None and found:
            form = form.freeing("delay", j, (found - 1 / 2) / grid.step)
    return form.freeing("drift") if network.drift else form


def may_be_direct(form: Form, source: int, constraints: Constraints) -> bool:
    if constraints.feedthrough is not None:
        return constraints.feedthrough
    return not (constraints.feedback and form.weights.delay[source] < 1)


def new_pole(form: Form, value: complex, shape: Floats, driven: bool, shaken: bool, alternating: bool = False) -> Pole:
    """One that nothing excites yet."""
    (p, m, runs), value = form.dimensions, complex(max(value.real, -FASTEST), value.imag)
    return Pole(value, shape, np.zeros(m), np.zeros(p), np.zeros(runs), driven, shaken, alternating)


def from_projection(fit: Projection, grid: EvenGrid, constraints: Constraints) -> Form:
    """Its modes, and a pole of the disturbance's own for the colour of what they leave."""
    form = timed(grid, fit.network, constraints)
    poles = [new_pole(form, pole * grid.step, shape, bool(fit.network.delays), False) for pole, shape in fit.shapes]
    if grid.disturbed and (correlation := fit.noise.weighting().correlation) > 0:
        left = fit.residual * fit.samples.used
        shape = np.linalg.eigh(left @ left.T)[1][:, -1]
        colour = new_pole(form, complex(np.log(correlation) * grid.step), shape, False, True)
        poles.append(colour._replace(k=shape * correlation / 2))
    return form.with_poles(poles, grid.samples.at_rest)


def subspace(grid: EvenGrid, form: Form, most_states: int) -> Iterator[Form]:
    """Models of about the order that the singular values support, with the timing of `form` and every weight free."""
    samples, (p, m, _) = grid.samples, form.dimensions
    # The regression starts at lag 1, where an input that is one sample short of its delay first shows.
    delays = np.maximum(np.ceil(form.weights.delay).astype(int) - 1, 0)
    blocks = (grid.sources("constant", delays, rows, rows, False) for rows, _ in samples.runs)
    regression = LongRegression.of([z[np.r_[:p, p : p + 2 * m : 2], grid.lead :] for z in blocks], p).shortened()
    strengths = regression.states[1][:most_states]
    chance = (np.sqrt(len(regression.root)) + np.sqrt(len(regression.root) * p / (p + m))) ** 2
    threshold = max(chance, penalty(2 * p + m, 1, grid.count))
    sure, clear, possible = (int(np.sum(strengths > factor * threshold)) for factor in (10, 1, 2 / 3))
    for order in range(max(sure, clear - 2, 1), min(max(possible, clear + bool(m), 1), clear + 2, len(strengths)) + 1):
        transition, c, k = regression.realisation(order)
        yield form.with_poles(_poles(form, transition, c, k), samples.at_rest)


def invertible(grid: EvenGrid, form: Form) -> PredictionFit:
    """With the gain K that gives the disturbance the same spectrum and a stable predictor, if its own does not."""
    fit = PredictionFit(grid, form)
    if fit.invertible or not (form.weights.k.any() or grid.feedback):
        return fit
    for states in form.sections if grid.feedback else ():  # only the outputs can steady a predictor that grows
        form = form.freeing("k", states) if form.weights.a[states].min() < 0 else form
    (transition, *_), c, k = fit.sampled, form.weights.c, form.weights.k
    with suppress(np.linalg.LinAlgError, ValueError):
        spread = solve_discrete_are(transition.T, c.T, k @ k.T, np.eye(len(c)), s=k)
        gain = (transition @ spread @ c.T + k) @ np.linalg.inv(c @ spread @ c.T + np.eye(len(c)))
        vector = form.vector.copy()
        form.split(vector).k[:] = gain * form.fitted.k
        return PredictionFit(grid, replace(form, vector=vector))
    return fit


def _poles(form: Form, transition: Floats, c: Floats, k: Floats) -> Iterable[Pole]:
    steps, vectors = np.linalg.eig(transition)
    for step, shape, gain in zip(steps.astype(complex), (c @ vectors).T, np.linalg.solve(vectors, k), strict=True):
        if step.imag >= 0:
            alternating = not step.imag and step.real <= 0
            value = np.log(abs(step) + np.finfo(float).tiny) + 1j * (np.angle(step) % pi)
            driven = bool(form.dimensions[1]) and not alternating
            yield new_pole(form, value, shape, driven, True, bool(alternating))._replace(k=gain)
