"""Variable projection: linear least squares for the output weights, Levenberg-Marquardt for the poles."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from echolens import Floats
from echolens_plugins.identifiers.evidence.network import Network
from echolens_plugins.identifiers.evidence.noise import Noise
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Samples
from echolens_plugins.identifiers.evidence.weighting import Weighting

ROUGHLY = 0.2  # stop when a step promises less χ² than this; a search needs no more
CRAWL = 1e-3  # of the gain so far; steady steps this small are those of a model that still lacks a mode
MOST_STEPS = 40
RIDGE = 1e-14  # lets coinciding regressors be solved for
TINY = np.finfo(float).tiny
FIRST_DAMPING, MOST_DAMPING = 1e-5, 1e3
STEPS_AHEAD = 10  # a trial is dropped if this many steps like the next one would not reach its target
SHORT_RECORD = 150  # samples; BIC is too lenient on fewer, so they are charged as this many
MODE_SURCHARGE = 4.0  # a state; BIC alone admits the best of N noise frequencies in about one record in 100


class Step(NamedTuple):
    change: Floats
    gain: float
    """The fall in χ² that the step promises."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A network with the best output weights for its poles."""

    samples: Samples
    network: Network
    weighting: Weighting
    weights: Floats
    """Of each regressor, a column an output."""
    residual: Floats
    """At every sample, used or not."""
    loss: float
    grams: list[Floats]
    """Of the regressors, for each group of outputs."""
    overlaps: list[Floats]
    """For each group, the regression of the derivative rows on the regressors."""
    curvature: Floats
    gradient: Floats

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.residual, self.samples)

    @cached_property
    def score(self) -> float:
        """BIC, with the colour and the size of the noise fitted to this residual."""
        return self.noise.deviance + penalty(self.network, self.samples)

    def chi_square(self, loss: float) -> float:
        """How much better than `loss` this fit is, in units of its own noise."""
        return self.samples.count * float(np.log(loss / self.loss))

    def step(self, damping: float) -> Step:
        change = solve(self.curvature, self.gradient[:, None], damping)[:, 0]
        fall = float(change @ (2 * self.gradient - self.curvature @ change))
        return Step(change, self.samples.count * fall / self.loss)


def penalty(network: Network, samples: Samples) -> float:
    """BIC's charge for the network's weights, with Hurvich and Tsai's correction for short records."""
    outputs = len(samples.used)
    weights = network.weights(outputs)
    spare = samples.count - weights - 2 * outputs
    if spare <= 0:
        return inf
    return float(
        weights * np.log(max(samples.count, SHORT_RECORD)) + 2 * weights**2 / spare + MODE_SURCHARGE * network.order
    )


def solve(gram: Floats, right: Floats, ridge: float = RIDGE) -> Floats:
    """gram⁻¹ right, with a ridge in proportion to the diagonal."""
    scale = (np.abs(gram.diagonal())[:, None] + TINY) ** -0.5
    balanced = gram * scale * scale.T
    balanced.flat[:: len(gram) + 1] = 1 + ridge
    solution: Floats = scale * dgesv(balanced, scale * right)[2] if len(gram) else right
    return solution


def project(samples: Samples, network: Network, weighting: Weighting) -> Fit:
    """Solve for the output weights, and linearise the loss that is left in the poles (Kaufman's form)."""
    rows, mixing = network.regressors(samples)
    order, y = network.order, samples.outputs.values
    size = len(rows) - order * (1 + len(network.delays))
    weights, residual, grams, overlaps = np.empty((size, len(y))), np.empty_like(y), [], []
    loss, curvature, gradient = 0.0, np.zeros((order, order)), np.zeros(order)
    for outputs, used in samples.groups:
        signals, scale = y[outputs], weighting.scale[outputs]
        gram, cross = weighting.products(rows, signals, used)
        solution = solve(gram[:size, :size], np.concatenate([gram[:size, size:], cross[:size]], axis=1))
        overlap, weights[:, outputs] = solution[:, : len(rows) - size], solution[:, len(rows) - size :]
        residual[outputs] = left = signals - weights[:, outputs].T @ rows[:size]
        left = weighting.whiten(left, used) * scale[:, None]
        loss += float(np.vdot(left, left)) + RESOLUTION * left.shape[1] * float(scale @ scale)
        grams.append(gram[:size, :size])
        overlaps.append(overlap)
        if order:
            mixed = mix(mixing, weights[: len(rows) - size, outputs] * scale)
            unexplained = gram[size:, size:] - gram[size:, :size] @ overlap
            curvature += mixed.reshape(order, -1) @ (unexplained @ mixed).reshape(order, -1).T
            pull = weighting.pull(rows, left, used)
            gradient += mixed.reshape(order, -1) @ (pull[size:] - overlap.T @ pull[:size]).ravel()
    samples.release(rows)
    return Fit(samples, network, weighting, weights, residual, loss, grams, overlaps, curvature, gradient)


def mix(mixing: Floats, weights: Floats) -> Floats:
    """W such that ∂ output j / ∂ parameter i = Σ W[i, l, j] × derivative row l."""
    order, outputs = len(mixing), weights.shape[1]
    mixed: Floats = (mixing[:, None] @ weights.reshape(-1, order, outputs)).reshape(order, -1, outputs)
    return mixed


def train(fit: Fit, tolerance: float = ROUGHLY, target: float = inf) -> Fit:
    """Move the poles to the least loss, giving up early if the loss `target` is out of reach."""
    damping, first_loss, last_gain = FIRST_DAMPING * tolerance, fit.loss, inf
    for _ in range(MOST_STEPS if fit.network.order else 0):
        step = fit.step(damping)
        if not step.gain > tolerance or damping > MOST_DAMPING or STEPS_AHEAD * step.gain < -fit.chi_square(target):
            break
        trial = project(fit.samples, fit.network.moved(step.change.tolist(), fit.samples.span), fit.weighting)
        achieved = trial.chi_square(fit.loss)
        damping = damping / 10 if achieved > step.gain / 4 else max(10 * damping, 100 * FIRST_DAMPING)
        if achieved > 0:
            fit = trial
            crawling = last_gain / 10 < achieved < CRAWL * fit.chi_square(first_loss)
            if crawling or achieved < tolerance / 4:
                break
            last_gain = achieved
    return fit


def retrain(fit: Fit, network: Network, target: float = inf) -> Fit:
    """Train another network on the samples of `fit`, weighted in the same way."""
    return train(project(fit.samples, network, fit.weighting), target=target)


def reweighted(fit: Fit, weighting: Weighting, tolerance: float = ROUGHLY) -> Fit:
    """Train the network of `fit` under another weighting."""
    alike = weighting.memory == fit.weighting.memory and weighting.emphasis is fit.weighting.emphasis
    if not (alike and len(weighting.scale) == 1):  # the scale of a lone output changes nothing
        fit = project(fit.samples, fit.network, weighting)
    return train(fit, tolerance)


def settled(fit: Fit, tolerance: float = ROUGHLY) -> Fit:
    """Train under the weighting that the residual of `fit` calls for."""
    return reweighted(fit, fit.noise.final_weighting(fit.samples), tolerance)
