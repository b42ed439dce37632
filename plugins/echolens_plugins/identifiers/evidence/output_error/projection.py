"""Variable projection: linear least squares for the output weights, Levenberg-Marquardt for the poles."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from echolens import Floats
from echolens_plugins.identifiers.evidence.criterion import MOST_STEPS, ROUGHLY, STEPS_AHEAD, penalty, solve
from echolens_plugins.identifiers.evidence.output_error.network import SMALLEST_SPLIT, Network
from echolens_plugins.identifiers.evidence.output_error.noise import ResidualNoise, Weighting
from echolens_plugins.identifiers.evidence.samples import RESOLUTION, Samples

CRAWL = 1e-3  # of the gain so far; steady steps this small are those of a model that still lacks a mode
CAUTIOUS = 1e-3  # the damping of a step after one has failed


@dataclass(frozen=True, eq=False)
class Projection:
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
    curvature: Floats
    gradient: Floats

    @cached_property
    def noise(self) -> ResidualNoise:
        return ResidualNoise.of(self.residual, self.samples)

    @cached_property
    def score(self) -> float:
        """BIC, with the colour and the size of the noise fitted to this residual."""
        return self.noise.deviance + charge(self.network, self.samples)

    @cached_property
    def shapes(self) -> list[tuple[complex, Any]]:
        """Each pole with its shape: the leading singular vector of the outputs' weights for each source."""
        network, found = self.network, []
        sources = network.starts(self.samples) + len(network.delays)
        weights = self.weights[: sources * network.order].reshape(sources, network.order, len(self.residual))
        loudness = np.sqrt(self.grams[0].diagonal()[: sources * network.order]).reshape(sources, network.order, 1)
        for section in network.sections:
            split = complex(section.q or (SMALLEST_SPLIT * section.sigma) ** 2) ** 0.5
            for half in [0j] if section.q is None else [split] if split.imag else [split, -split]:
                even, odd = weights[:, section.first_state], weights[:, section.states.stop - 1]
                residues = (even + odd / half if half else even) * loudness[:, section.first_state]
                found.append((section.sigma + half, np.linalg.svd(residues if half.imag else residues.real)[2][0]))
        return found

    def chi_square(self, loss: float) -> float:
        """How much better than `loss` this fit is, in units of its own noise."""
        return self.samples.count * float(np.log(loss / self.loss))

    def step(self, damping: float) -> tuple[Floats, float]:
        """Levenberg and Marquardt's change in the poles, and the fall in χ² that it promises."""
        change = solve(self.curvature, self.gradient[:, None], damping)[:, 0]
        fall = float(change @ (2 * self.gradient - self.curvature @ change))
        return change, self.samples.count * fall / self.loss


def charge(network: Network, samples: Samples) -> float:
    return penalty(network.weights(samples), network.order + 2 * network.drift, samples.count)


def project(samples: Samples, network: Network, weighting: Weighting) -> Projection:
    """Solve for the output weights, and linearise the loss that is left in the poles (Kaufman's form)."""
    rows, mixing = network.regressors(samples)
    order, y = network.order, samples.outputs.values
    size = len(rows) - order * (network.starts(samples) + len(network.delays))
    weights, residual, grams = np.empty((size, len(y))), np.empty_like(y), []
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
        if order:
            mixed = _mix(mixing, weights[: len(rows) - size, outputs] * scale)
            unexplained = gram[size:, size:] - gram[size:, :size] @ overlap
            curvature += mixed.reshape(order, -1) @ (unexplained @ mixed).reshape(order, -1).T
            pull = weighting.pull(rows, left, used)
            gradient += mixed.reshape(order, -1) @ (pull[size:] - overlap.T @ pull[:size]).ravel()
    samples.release(rows)
    return Projection(samples, network, weighting, weights, residual, loss, grams, curvature, gradient)


def _mix(mixing: Floats, weights: Floats) -> Floats:
    """W such that ∂ output j / ∂ parameter i = Σ W[i, l, j] × derivative row l."""
    order, outputs = len(mixing), weights.shape[1]
    mixed: Floats = (mixing[:, None] @ weights.reshape(-1, order, outputs)).reshape(order, -1, outputs)
    return mixed


def train(fit: Projection, tolerance: float = ROUGHLY, target: float = inf) -> Projection:
    """Move the poles to the least loss, giving up early if the loss `target` is out of reach."""
    damping, first_loss, last_gain = CAUTIOUS**2 * tolerance, fit.loss, inf
    for _ in range(MOST_STEPS if fit.network.order else 0):
        change, gain = fit.step(damping)
        if not gain > tolerance or damping > 1 / CAUTIOUS or STEPS_AHEAD * gain < -fit.chi_square(target):
            break
        trial = project(fit.samples, fit.network.moved(change.tolist(), fit.samples.span), fit.weighting)
        achieved = trial.chi_square(fit.loss)
        damping = damping / 10 if achieved > gain / 4 else max(10 * damping, CAUTIOUS)
        if achieved > 0:
            fit = trial
            crawling = last_gain / 10 < achieved < CRAWL * fit.chi_square(first_loss)
            if crawling or achieved < tolerance / 4:
                break
            last_gain = achieved
    return fit


def retrain(fit: Projection, network: Network, target: float = inf) -> Projection:
    """Train another network on the samples of `fit`, weighted in the same way."""
    return train(project(fit.samples, network, fit.weighting), target=target)


def reweighted(fit: Projection, weighting: Weighting, tolerance: float = ROUGHLY) -> Projection:
    """Train the network of `fit` under another weighting."""
    alike = weighting.correlation == fit.weighting.correlation and weighting.emphasis is fit.weighting.emphasis
    if not (alike and len(weighting.scale) == 1):  # the scale of a lone output changes nothing
        fit = project(fit.samples, fit.network, weighting)
    return train(fit, tolerance)


def cost_of_removing(fit: Projection, pole: complex) -> float:
    """The rise in loss if `pole` went and only the output weights were fitted again."""
    network = fit.network
    section = min(network.sections, key=lambda section: min(abs(root - pole) for root in section.poles))
    held = np.eye(network.order)[section.states]
    if len(held) == 2 and not pole.imag:  # its weight in even and odd is all that must vanish
        held = np.array([[pole.real - section.sigma, 1]]) @ held
    sources = np.eye(network.starts(fit.samples) + len(network.delays))
    combinations = np.einsum("st,ij->sitj", sources, held).reshape(-1, len(sources) * network.order)
    count, cost = combinations.shape[1], 0.0
    for (outputs, _), gram in zip(fit.samples.groups, fit.grams, strict=True):
        values = combinations @ fit.weights[:count, outputs] * fit.weighting.scale[outputs]
        variances = combinations @ solve(gram, np.eye(len(gram), count) @ combinations.T)[:count]
        cost += float(np.vdot(values, solve(variances, values)))
    return cost
