"""J(Y, θ) = Σ ‖(y(n+1) − Φ(y(n), u(n), θ)) / q‖² + Σ ‖(h(y(n)) − z(n)) / σ‖², and its Jacobian."""

from dataclasses import dataclass, replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.integrators import Scheme
from echolens.reconstruction.trajectory.problem import Chunk, Point, Problem
from echolens.reconstruction.trajectory.scales import Scales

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
    def memory(self) -> Floats:
        """Coloured noise is whitened by subtracting this much of the previous sample's error."""
        return self.chained * self.levels.memory

    @cached_property
    def weights(self) -> Floats:
        """One over each residual's standard deviation. A row a node: the equations, then the sensors."""
        grid, q = self.problem.grid, self.levels.model_error
        weights = np.empty((len(grid), len(q) + len(self.levels.noise)))
        np.divide(1 / q, grid.stretch[:, None], out=weights[:, : len(q)])
        known = np.isfinite(self.problem.known_starts)
        weights[grid.first, : len(q)] = 1 / np.where(known, KNOWN_START * q, self.scales.start_spread)
        np.divide(self.seen, self.levels.noise, out=weights[:, len(q) :])
        if self.levels.growth is not None:
            weights[:, len(q) :] /= self.levels.growth
        if self.levels.memory.any():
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

    def linearise(self, point: Point) -> Floats:
        """For each node, its weighted residuals as rows [∂/∂y(n−1), ∂/∂y(n), ∂/∂θ, value]."""
        problem, grid = self.problem, self.problem.grid
        starts = np.where(np.isfinite(problem.known_starts), problem.known_starts, self.scales.likely_start)
        rows = np.empty((*self.weights.shape, 2 * starts.shape[1] + len(problem.free) + 1))
        weights, memory = self.weights, self.memory

        def fill(chunk: Chunk) -> None:
            span, links, nodes = chunk
            y = point.states[nodes]
            flow = problem.flow(self.scheme, links, y[:-1], point.values)
            readings = problem.readings(nodes, y, point.values)
            start = starts.take(grid.run[links], axis=0)
            part = _assemble(
                flow, readings, y[1:], grid.z[nodes], grid.first[links], start, weights[links], memory[links]
            )
            rows[span] = np.asarray(part)[: span.stop - span.start]

        problem.for_each_chunk(fill)
        return rows


@jax.jit
def _assemble(
    flow: Array,
    readings: Array,
    y: Array,
    z: Array,
    first: Array,
    start: Array,
    weights: Array,
    memory: Array,
) -> Array:
    size = y.shape[1]
    flow = jnp.where(first[:, None, None], jnp.zeros_like(flow).at[..., -1].set(start), flow)
    identity = jnp.broadcast_to(jnp.eye(size), (len(y), size, size))
    equations = [-flow[..., :size], identity, -flow[..., size:-1], y[..., None] - flow[..., -1:]]

    errors = jnp.concatenate([readings[..., :-1], readings[..., -1:] - z[..., None]], axis=2)
    errors = jnp.where(jnp.isnan(z)[..., None], 0, errors)
    carried = -memory[..., None] * errors[:-1]
    sensors = [carried[..., :size], errors[1:, :, :size], errors[1:, :, size:] + carried[..., size:]]

    rows = jnp.concatenate([jnp.concatenate(equations, axis=2), jnp.concatenate(sensors, axis=2)], axis=1)
    return weights[..., None] * rows
