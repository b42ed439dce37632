"""Levenberg-Marquardt on the simulation error, under a prior on the weights whose widths maximise the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.optimize import least_squares

from echolens import Floats
from echolens_plugins.identifiers.nonlinear.network import FreeRun, NonlinearRnn
from echolens_plugins.identifiers.nonlinear.stretches import Stretch, correlation_time

FINEST = 1e-5  # of a signal's deviation: an error that counts as none, so that exact data end the search
PATIENCE = 10  # iterations over which progress is judged
PROBE = 0.1  # the part of a step at which the curvature along it is measured
MOST_BEND = 0.75  # of a step: a greater geodesic acceleration shows that the step is too long (Transtrum and Sethna)
REESTIMATE_EVERY = 5  # iterations, in which the weights catch up with the last prior
START_ITERATIONS = 30
TRIES = 12  # dampings for one step, each four times the last


@dataclass(frozen=True, eq=False)
class NetworkFit:
    """A network on its stretches."""

    network: NonlinearRnn
    starts: Floats
    stretches: Sequence[Stretch]
    outer_variance: Floats | None = None
    """The prior's, for the weights from the units into each state and output."""
    inner_variance: float = 1.0

    @cached_property
    def runs(self) -> list[FreeRun]:
        return [self.network.run(start, each.drive) for start, each in zip(self.starts, self.stretches, strict=True)]

    @cached_property
    def errors(self) -> Floats:
        return np.vstack([each.errors(run.outputs) for each, run in zip(self.stretches, self.runs, strict=True)])

    @cached_property
    def training_errors(self) -> Floats:
        """Zero at the other samples."""
        return np.where(np.vstack([each.trained for each in self.stretches]), self.errors, 0)

    def mean_square(self, held: bool) -> Floats:
        """Of each output's errors, on the held-out samples or on the others."""
        chosen = (np.concatenate([each.held for each in self.stretches]) == held)[:, None] & ~np.isnan(self.errors)
        return np.asarray(np.sum(self.errors**2, axis=0, where=chosen) / np.maximum(chosen.sum(axis=0), 1) + FINEST**2)

    def loss(self, held: bool) -> float:
        """The mean over the outputs of the logarithm of their RMSE."""
        return float(np.log(self.mean_square(held)).mean() / 2)

    @cached_property
    def noise(self) -> Floats:
        """For each output, the white noise that would say as little about the weights as its correlated errors do."""
        times = [correlation_time(errors[errors != 0]) for errors in self.training_errors.T]
        return np.sqrt(self.mean_square(held=False) * times)

    @property
    def arguments(self) -> Floats:
        """The network's [x; u] at each sample."""
        pairs = zip(self.stretches, self.runs, strict=True)
        return np.vstack([np.hstack([run.states[:-1], each.drive]) for each, run in pairs])

    @property
    def unknowns(self) -> Floats:
        return np.append(self.network.weights, self.starts)

    def moved(self, step: Floats) -> Self:
        weights, starts = np.split(self.unknowns + step, [len(step) - self.starts.size])
        return replace(self, network=self.network.with_weights(weights), starts=starts.reshape(self.starts.shape))

    @property
    def prior_precision(self) -> Floats:
        """Of each unknown. With white states, a linear weight and a first state are of order one."""
        network = self.network
        outer = np.ones(len(network.outer)) if self.outer_variance is None else self.outer_variance
        variances = NonlinearRnn(
            np.ones_like(network.linear),
            np.broadcast_to(outer[:, None], network.outer.shape),
            np.full_like(network.inner, self.inner_variance),
            network.order,
        )
        return np.append(1 / variances.weights, np.ones(self.starts.size))


class GaussNewtonModel:
    """The Gauss-Newton model of −2 log posterior about a fit."""

    def __init__(self, fit: NetworkFit) -> None:
        self.fit, self.scale = fit, 1 / fit.noise
        weights, order = len(fit.network.weights), fit.network.order
        self.information = np.zeros((len(fit.unknowns),) * 2)
        self._blocks = []
        for number, (stretch, run) in enumerate(zip(fit.stretches, fit.runs, strict=True)):
            slopes = fit.network.slopes(run.states, stretch.drive).reshape(stretch.target.size, -1)
            slopes *= (self.scale * (stretch.trained & ~stretch.beyond(run.outputs))).reshape(-1, 1)
            columns = np.append(np.arange(weights), weights + number * order + np.arange(order))
            self.information[np.ix_(columns, columns)] += slopes.T @ slopes
            self._blocks.append((columns, slopes))

    def residuals(self, fit: NetworkFit) -> Floats:
        return np.ravel(fit.training_errors * self.scale)

    def times(self, step: Floats) -> Floats:
        return np.concatenate([slopes @ step[columns] for columns, slopes in self._blocks])

    def transposed_times(self, residuals: Floats) -> Floats:
        total, first = np.zeros(len(self.information)), 0
        for columns, slopes in self._blocks:
            total[columns] += residuals[first : first + len(slopes)] @ slopes
            first += len(slopes)
        return total

    def covariance(self) -> Floats:
        """Of the unknowns, by Laplace's approximation."""
        width = self.fit.prior_precision**-0.5
        values, vectors = np.linalg.eigh(width[:, None] * self.information * width)
        vectors *= width[:, None]
        return np.asarray(vectors / (1 + values.clip(0)) @ vectors.T)


def first_state(network: NonlinearRnn, stretch: Stretch, guess: Floats, noise: Floats) -> Floats:
    """The likeliest start of `stretch`, given errors of the size `noise`, and that it is about 1 from `guess`."""

    def residuals(start: Floats) -> Floats:
        errors = stretch.errors(network.run(start, stretch.drive).outputs) / noise
        return np.append(errors[stretch.trained], start - guess)

    return np.asarray(least_squares(residuals, guess, max_nfev=START_ITERATIONS).x)


def train(fit: NetworkFit, iterations: int, progress: float = 0.005) -> NetworkFit:
    """Stops early once `PATIENCE` iterations lower the RMSE by less than the share `progress`."""
    damping, losses = None, [fit.loss(held=False)]
    for iteration in range(iterations):
        with np.errstate(over="ignore", invalid="ignore"):
            local = GaussNewtonModel(fit)
        if not np.isfinite(local.information).all():  # the run is chaotic, and its slopes overflow
            break
        if (iteration + 1) % REESTIMATE_EVERY == 0 and fit.network.units:
            fit = _reestimated(local)
        damping = damping or 1e-5 * float(local.information.diagonal().mean()) + 1
        stepped, damping = _step(fit, local, damping)
        if stepped is None:
            break
        fit = stepped
        losses.append(fit.loss(held=False))
        if len(losses) > PATIENCE and abs(losses[-PATIENCE - 1] - losses[-1]) < progress:
            break
    return fit


def _step(fit: NetworkFit, local: GaussNewtonModel, damping: float) -> tuple[NetworkFit | None, float]:
    """A step that lowers the objective, bent along the valley by geodesic acceleration, and the next damping."""
    precision, residuals = fit.prior_precision, local.residuals(fit)

    def objective(trial: NetworkFit) -> float:
        return float(np.sum(local.residuals(trial) ** 2) + precision @ trial.unknowns**2)

    gradient, now = local.transposed_times(residuals) + precision * fit.unknowns, objective(fit)
    for _ in range(TRIES):
        try:
            factor = cho_factor(local.information + np.diag(precision + damping), check_finite=False)
        except LinAlgError:
            damping *= 4
            continue
        velocity = -cho_solve(factor, gradient)
        bend = 2 / PROBE * ((local.residuals(fit.moved(PROBE * velocity)) - residuals) / PROBE - local.times(velocity))
        acceleration = -cho_solve(factor, local.transposed_times(bend), check_finite=False)
        if np.linalg.norm(acceleration) < MOST_BEND * np.linalg.norm(velocity):
            trial = fit.moved(velocity + acceleration / 2)
            if objective(trial) < now:
                return trial, damping / 3
        damping *= 4
    return None, damping


def _reestimated(local: GaussNewtonModel) -> NetworkFit:
    """MacKay's update: a group's variance is its sum of squares over the number of its weights that the data fix.

    Each group has one more, imagined weight of the usual size, so that no variance collapses to zero.
    """
    fit, network = local.fit, local.fit.network
    determined = 1 - fit.prior_precision * local.covariance().diagonal()
    counts = network.with_weights(determined[: len(network.weights)])
    squares = np.sum(network.outer**2, axis=1)
    outer = (squares + squares.mean() / network.units + FINEST**2) / (counts.outer.sum(axis=1) + 1)
    inner = (np.sum(network.inner**2) + 1) / (counts.inner.sum() + 1)
    return replace(fit, outer_variance=outer, inner_variance=float(inner))
