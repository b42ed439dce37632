"""The marginal likelihood of a linearised model, with the trajectory integrated out, and the step that improves it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.inference import unknowns as algebra
from echolens.inference.diffusion import input_push, matern
from echolens.inference.kalman import Kalman
from echolens.inference.model import Linearisation, Model, Point
from echolens.inference.noise import Errors, Noise
from echolens.inference.screening import OUTLIER, Mask
from echolens.inference.unknowns import Diverged

DIFFUSE = 1e4  # times the resolution: the filter's widest prior on a start that still leaves it eight digits
RADIUS = 2.0  # in scales: the longest step in θ
PRIOR_WIDTH = np.log(100)  # in scales: for the evidence, a guess is good to a factor of a hundred


class Filtered(NamedTuple):
    means: Floats
    innovations: Floats


@dataclass(frozen=True)
class Solution:
    """Deviances are −2 log probability. Columns are the slopes along each quantity, and last the value."""

    linear: Linearisation
    noise: Noise
    diffuse: float = DIFFUSE
    radius: float = RADIUS
    """Of `best_step`."""
    known_occam: float | None = None
    """Where samples are many, the noise hardly changes `occam`, and sparing it spares θ's columns."""
    _shifts: dict[bytes, Floats] = field(default_factory=dict, init=False)

    @property
    def model(self) -> Model:
        return self.linear.model

    @property
    def point(self) -> Point:
        return self.linear.point

    @cached_property
    def used(self) -> Mask:
        return self.noise.used(self.model.grid)

    @cached_property
    def errors(self) -> Errors:
        return self.noise.errors(self.model.grid, self.linear.readings)

    @cached_property
    def start_variance(self) -> Floats:
        """Of the filter's prior on a start that is not given."""
        scales = self.noise.scales
        return np.minimum(scales.start_spread, self.diffuse * self.noise.resolution * scales.states) ** 2

    @cached_property
    def kalman(self) -> Kalman:
        model, linear = self.model, self.linear
        white = replace(self.noise, inputs=self.noise.inputs * (self.noise.smoothness == 0))
        disturbance, size = white.disturbance(linear), len(model.system.states)
        disturbance[model.grid.starts] = np.where(model.known_starts, 0, self.start_variance)[..., None] * np.eye(size)
        sensing = np.broadcast_to(linear.sensing, (*self.used.shape, size))
        transition, disturbance, sensing = self._with_sensor_states(linear.transition, disturbance, sensing)
        variances = self.errors.variances
        if not self.used.all():
            sensing, variances = sensing * self.used[..., None], np.where(self.used, variances, 1)
        return Kalman.of(transition, disturbance, sensing, variances)

    @cached_property
    def filtered(self) -> Filtered:
        return self._filtered(slice(None))

    @cached_property
    def unmoved(self) -> Filtered:
        """The last column of `filtered`, which is all that is needed while θ stays."""
        if "filtered" in vars(self) or not len(self.point.theta) or (self.radius and not self.noise.stochastic):
            return Filtered(*(columns[..., -1:] for columns in self.filtered))
        return self._filtered(slice(-1, None))

    def _filtered(self, columns: slice) -> Filtered:
        model, scales, forcing = self.model, self.noise.scales, self.linear.forcing[..., columns]
        if scales.revisited.any():
            pull = scales.revisited * ~model.known_starts * self.start_variance / scales.start_spread**2
            forcing = forcing.copy()
            forcing[model.grid.starts, :, -1] += pull * (scales.centre - self.point.states[model.grid.starts])
        readings = np.concatenate(
            [self.linear.slopes[..., : forcing.shape[2] - 1], -self.errors.residuals[..., None]], axis=2
        )
        found = self.filter(forcing, readings)
        if not np.isfinite(found.innovations.sum()):
            raise Diverged
        return found

    def filter(self, forcing: Floats, readings: Floats) -> Filtered:
        """The filter's response to columns that add `forcing` to the states and `readings` to the sensors."""
        if self.kalman.transition.shape[1] > forcing.shape[1]:
            forcing = self._embedding @ forcing
        samples = -readings if self.used.all() else np.where(self.used[..., None], -readings, 0)
        return Filtered(*self.kalman.filter(forcing, samples))

    @cached_property
    def normal(self) -> tuple[Floats, Floats]:
        """The information about θ and the gradient of half the misfit, with the user's priors."""
        products = self.model.unknowns.products(self.filtered.innovations, self.model.grid.run)
        return self.with_priors(products[:-1, :-1], products[:-1, -1])

    def with_priors(self, information: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """For vectors that start with θ."""
        unknowns, theta = self.model.unknowns, self.point.theta
        (mean, sd), others = unknowns.prior, (0, len(gradient) - len(theta))
        precision = sd**-2 + (algebra.VAGUE * unknowns.extent(theta)) ** -2
        return information + np.diag(np.pad(precision, others)), gradient + np.pad((theta - mean) / sd**2, others)

    @cached_property
    def best_step(self) -> Floats:
        """Gauss-Newton's, in θ. Under process noise that is biased, as towards no damping, so θ is left alone."""
        if self.noise.stochastic or not self.radius:
            return np.zeros(len(self.point.theta))
        unknowns, theta, (information, gradient) = self.model.unknowns, self.point.theta, self.normal
        return algebra.newton_step(
            information + np.diag(unknowns.damping(theta)), gradient, unknowns.room(theta, self.radius)
        )

    def innovations(self, change: Floats) -> Floats:
        """Each sample's error of prediction in its own deviation, after θ takes this step."""
        return (self._combined(self.filtered.innovations, change) if change.any() else self.unmoved.innovations)[..., 0]

    def shifts(self, change: Floats) -> Floats:
        """How far each state then moves, the sensors' own included."""
        if (key := change.tobytes()) not in self._shifts:
            if len(self._shifts) > 1:
                self._shifts.popitem()
            columns = [self._combined(part, change) for part in self.filtered] if change.any() else self.unmoved
            self._shifts[key] = self.kalman.smooth(*columns)[..., 0]
        return self._shifts[key]

    def moved(self, change: Floats) -> Point:
        """The most probable trajectory after θ takes this step."""
        system = self.model.system
        states = self.point.states + self.shifts(change)[:, : len(system.states)]
        if np.isfinite(system.state_bounds).any():
            states = np.clip(states, *system.state_bounds)
        return Point(states, self.model.unknowns.moved(self.point.theta, change))

    @cached_property
    def optimum(self) -> Point:
        return self.moved(self.best_step)

    @cached_property
    def residuals(self) -> Floats:
        """What `optimum` leaves of each sample, outliers too, as the sensors' noise."""
        linear, shifts = self.linear, self.shifts(self.best_step)
        size, along = linear.sensing.shape[2], self.model.unknowns.by_node(self.best_step, self.model.grid.run)
        change = np.vecdot(linear.sensing, shifts[:, None, :size])
        change[:, list(linear.lags)] = shifts[:, size : size + len(linear.lags)]
        return np.asarray(self.errors.residuals - change - np.vecdot(linear.slopes, along[:, None]))

    @cached_property
    def disturbances(self) -> Floats:
        """How far each state of `optimum` is from where the equations take the one before."""
        linear, size = self.linear, self.linear.transition.shape[1]
        shifts = self.shifts(self.best_step)[:, :size]
        pushes = shifts - np.vecdot(linear.transition, shifts[self.model.grid.before, None])
        pushes -= self._combined(linear.forcing, self.best_step)[..., 0]
        pushes[self.model.grid.starts] = 0
        return np.asarray(pushes)

    def misfit(self, change: Floats) -> float:
        """The least J over the states after θ takes this step."""
        (mean, sd), innovations = self.model.unknowns.prior, self.innovations(change)
        squares = np.vdot(innovations, innovations) + np.sum(((self.point.theta + change - mean) / sd) ** 2)
        return float(squares + self.over_samples(self.errors.misfit))

    def over_samples(self, terms: Floats | float) -> float:
        return float(np.sum(terms, where=self.used)) if np.ndim(terms) else 0.0

    @cached_property
    def log_variances(self) -> Floats:
        """Of each innovation, and zero where there is no sample."""
        return np.asarray(-2 * np.log(self.kalman.precision))

    @cached_property
    def normaliser(self) -> float:
        """The deviance less the misfit. An outlier counts as a sample that is only just one."""
        model, left_out = self.model, self.noise.outliers & self.model.grid.seen
        total = self.log_variances.sum() + np.log(2 * np.pi) * model.grid.seen.sum()
        total += (~model.known_starts).sum(axis=0) @ np.log(self.noise.scales.start_spread**2 / self.start_variance)
        if left_out.any():
            # Against the error of prediction. Else, under process noise, it would pay to have no sensor noise at all.
            own = np.log(self.errors.variances)
            wider = np.sum(self.log_variances - own, axis=0, where=self.used) / np.maximum(self.used.sum(axis=0), 1)
            total += np.sum(OUTLIER**2 + own + wider, where=left_out)
        return float(total + self.over_samples(self.errors.constant))

    @cached_property
    def occam(self) -> float:
        """The deviance of θ's prior over its posterior."""
        unknowns = self.model.unknowns
        if self.known_occam is not None or not len(unknowns):
            return self.known_occam or 0.0
        information = self.normal[0]
        widths = np.minimum(PRIOR_WIDTH * unknowns.scale(self.point.theta), np.ptp(unknowns.bounds, axis=0))
        stated = np.isfinite(unknowns.prior[1])
        widths = np.where(stated, unknowns.prior[1], widths)
        return float(
            2 * np.log(np.diag(algebra.factor(information * np.outer(widths, widths) + np.diag(~stated)))).sum()
        )

    @cached_property
    def deviance(self) -> float:
        """−2 log evidence: the states and θ integrated out, by Laplace's method. Lower is better."""
        return self.misfit(self.best_step) + self.normaliser + self.occam

    def held(self) -> "Solution":
        """The same with θ fixed, to compare noise models by."""
        many = self.model.freedom > 100 * len(self.point.theta)
        return replace(self, radius=0, known_occam=self.occam if many else None)

    def _combined(self, columns: Floats, change: Floats) -> Floats:
        if not change.any():
            return columns[..., -1:]
        weights = self.model.unknowns.by_node(change, self.model.grid.run)
        if len(weights) == 1:
            return np.reshape(columns.reshape(-1, columns.shape[2]) @ np.append(weights, 1), (*columns.shape[:2], 1))
        return np.asarray(columns[..., :-1] @ weights[..., None] + columns[..., -1:])

    @cached_property
    def _embedding(self) -> Floats:
        """How a change in the system's states at a node enters them all: its own, then lags, then slow noise."""
        linear, size = self.linear, self.linear.transition.shape[1]
        slow = int(np.sum((self.noise.colour > 0) * (1 + self.noise.filtered))) + np.count_nonzero(
            self.noise.smoothness
        )
        embedding = np.zeros((len(self.used), size + len(linear.lags) + slow, size))
        embedding[:, :size] = np.eye(size)
        for row, (sensor, lag) in enumerate(linear.lags.items(), size):
            embedding[:, row] = lag.newer[:, None] * linear.sensing[:, sensor]
        return embedding

    def _with_sensor_states(self, transition: Floats, disturbance: Floats, sensing: Floats) -> tuple[Floats, ...]:
        """F, Q and H, with a state more for each sensor that lags, and for each slow noise on a sensor or an input."""
        noise, lags, grid = self.noise, self.linear.lags, self.model.grid
        if not (lags or noise.colour.any() or noise.smoothness.any()):
            return transition, disturbance, sensing
        embedding, size = self._embedding, transition.shape[1]
        more = [(0, 0), (0, 0), (0, embedding.shape[1] - size)]
        transition, sensing = np.pad(embedding @ transition, more), np.pad(sensing, more)
        disturbance = embedding @ disturbance @ embedding.mT
        for row, (sensor, lag) in enumerate(lags.items(), size):
            transition[:, row] += lag.older[:, None] * sensing[grid.before, sensor]
            transition[:, row, row] = lag.kept
            unsettled = min(1, self.diffuse * noise.resolution) * noise.scales.sensors[sensor]
            disturbance[grid.starts, row, row] += unsettled**2
            sensing[:, sensor] = np.eye(sensing.shape[2])[row]
        first = size + len(lags)
        for sensor in np.flatnonzero(noise.colour).tolist():
            # Noise that outlasted a twentieth of the record would pass for an offset, or for the signal itself.
            elapsed = grid.dt / noise.persistence[sensor] + 20 * grid.dt / grid.dt.sum()
            kept, fresh = matern(elapsed, grid.first, 1 + int(noise.filtered[sensor]))
            rows = slice(first, first + kept.shape[1])
            transition[:, rows, rows], disturbance[:, rows, rows] = kept, noise.colour[sensor] * fresh
            sensing[:, sensor, first], first = 1, rows.stop
        for row, index in enumerate(np.flatnonzero(noise.smoothness).tolist(), first):
            # Scaled to have the power of white noise at low frequencies.
            rate, error = 1 / noise.smoothness[index], np.sqrt(noise.inputs[index])
            kept, fresh = (part[:, 0, 0] for part in matern(rate * grid.dt, grid.first, 1))
            transition[:, :, row] = np.vecdot(embedding, input_push(self.linear, index, error)[:, None])
            transition[:, row, row], disturbance[:, row, row] = kept, np.tanh(rate * grid.usual_dt / 2) * fresh
        return transition, disturbance, sensing
