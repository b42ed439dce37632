"""J(Y, θ) = Σ ‖(y(n+1) − Φ(y(n), u(n), θ)) / q‖² + Σ ‖(h(y(n)) − z(n)) / σ‖², and its Jacobian."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.integrators import Scheme
from echolens.steps.reconstruct.trajectory.jacobian import Jacobian
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.scales import Scales
from echolens.steps.reconstruct.trajectory.stacks import layout

KNOWN_START = 1e-3  # a known one is held this much tighter than the equations


@dataclass(frozen=True)
class Levels:
    """How far the sensors and the equations are trusted."""

    noise: Floats
    """σ of each sensor."""
    memory: Floats
    """The correlation of each sensor's noise from one sample to the next."""
    model_error: Floats
    """q of each equation."""
    outliers: NDArray[np.bool_]
    growth: Floats | None = None
    """Each sample's σ over its sensor's, where noise grows with the signal."""


@dataclass(frozen=True)
class Objective:
    problem: Problem
    scales: Scales
    scheme: Scheme
    levels: Levels
    tilt: Floats | float = 0.0
    """A slope added to J along the unknowns; see `marginal.py`."""

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        """The samples that count."""
        return np.isfinite(self.problem.grid.z) & ~self.levels.outliers

    @cached_property
    def chained(self) -> NDArray[np.bool_]:
        """The samples that directly follow another."""
        return self.seen & np.roll(self.seen, 1, axis=0) & ~self.problem.grid.first[:, None]

    @cached_property
    def memory(self) -> Floats | None:
        """Coloured noise is whitened by subtracting this much of the previous sample's error."""
        return self.chained * self.levels.memory if self.levels.memory.any() else None

    @cached_property
    def weights(self) -> Floats:
        """One over each residual's standard deviation. A row a node: the equations, then the sensors."""
        grid, q = self.problem.grid, self.levels.model_error
        weights = np.empty((len(grid), len(q) + len(self.levels.noise)), order=layout(len(q)))
        np.divide(1 / q, grid.stretch[:, None], out=weights[:, : len(q)])
        known = np.isfinite(self.problem.known_starts)
        weights[grid.starts, : len(q)] = 1 / np.where(known, KNOWN_START * q, self.scales.start_spread)
        np.divide(self.seen, self.levels.noise, out=weights[:, len(q) :])
        if self.levels.growth is not None:
            weights[:, len(q) :] /= self.levels.growth
        if self.memory is not None:
            weights[:, len(q) :] /= np.sqrt(1 - self.memory**2)
        return weights

    def resized(self, point: Point) -> "Objective":
        """With the sizes that `point` shows, and each q the same part of its state's size as before."""
        scales = self.scales.at(self.problem, point)
        model_error = self.levels.model_error * scales.states / self.scales.states
        return replace(self, scales=scales, levels=replace(self.levels, model_error=model_error))

    def cost(self, point: Point, residuals: Floats) -> float:
        """J, from the weighted residuals at `point`."""
        moved = (point.values - self.problem.guess)[list(self.problem.free)]
        return float(np.einsum("ij,ij->", residuals, residuals) + np.sum(self.tilt * moved))

    def linearise(self, point: Point) -> Jacobian:
        problem, grid, size = self.problem, self.problem.grid, point.states.shape[1]
        flow = problem.flow(self.scheme, slice(None), np.roll(point.states, 1, axis=0), point.values)
        flow.by_state[grid.starts] = flow.by_unknown[grid.starts] = 0
        known = problem.known_starts
        flow.value[grid.starts] = np.where(np.isfinite(known), known, self.scales.likely_start)
        readings = problem.readings(slice(None), point.states, point.values)

        columns = np.empty((*self.weights.shape, len(problem.free) + 1), order=layout(size))
        equations, sensors = columns[:, :size], columns[:, size:]
        np.negative(flow.by_unknown, out=equations[..., :-1])
        np.subtract(point.states, flow.value, out=equations[..., -1])
        sensors[..., :-1] = readings.by_unknown
        np.subtract(readings.value, grid.z, out=sensors[..., -1])
        if not self.seen.all():
            np.copyto(sensors, 0, where=~self.seen[..., None])
            if len(readings.by_state) > 1:  # a sensor's formula may fail where it has no sample
                readings.by_state[~self.seen] = 0
        if self.memory is not None:
            sensors[1:] -= self.memory[1:, :, None] * sensors[:-1]
        columns *= self.weights[..., None]
        return Jacobian(flow.by_state, readings.by_state, self.memory, self.weights, columns)
