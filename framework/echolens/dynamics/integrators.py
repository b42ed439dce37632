"""Φ, the map from one sample to the next, by three methods. Each can be differentiated forwards."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.dynamics.compiling import Static
from echolens.interfaces.system import OdeSystem, Parameters, PhysicsResidual
from echolens.recording import Hold

Method: TypeAlias = Literal["euler", "rk4", "radau"]
Moment: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Parameters]]
"""The time, the inputs and the parameters by name, from a fraction of a step and the parameters' values."""

RADAU_STEPS, NEWTON_STEPS = 20, 70  # for Radau's stages, and in all: at first a step may only halve the error
NEWTON_TOLERANCE = 1e-7  # one more step follows, and squares it


@dataclass(frozen=True)
class Scheme:
    """How the equations are stepped from one sample to the next. The tuples go by input, and may be empty."""

    method: Method
    substeps: int = 1
    literal: bool = False
    """The data were made by this very step, as simulations are, so a finer one would be further from them."""
    holds: tuple[Hold, ...] = ()
    """What each input does between its samples. By default it is `smooth`."""
    delays: tuple[float, ...] = ()
    """How long after it is logged each input acts."""
    offsets: tuple[float, ...] = ()
    """What is added to each input."""

    def of_input(self, column: int) -> tuple[Hold, float, float]:
        """The hold, delay and offset of one input."""
        return (
            self.holds[column] if self.holds else "smooth",
            self.delays[column] if self.delays else 0.0,
            self.offsets[column] if self.offsets else 0.0,
        )


def advance(
    static: Static,
    method: Method,
    substeps: Array,
    t: Array,
    dt: Array,
    y: Array,
    u: Array,
    values: Array,
    margin: Array | float = 0.0,
) -> Array:
    """The state at `t + dt`. `u` holds the forcing at the start, middle and end of the interval.

    The formulas see no time within `margin` of either end, as a fraction of `dt`, so they stay on one side of a switch.
    """
    system = static.system

    def substep(k: Array, y: Array) -> Array:
        def moment(node: Array, values: Array) -> tuple[Array, Array, Parameters]:
            s = (k + node) / substeps
            forcing = (1 - s) * (1 - 2 * s) * u[0] + 4 * s * (1 - s) * u[1] + s * (2 * s - 1) * u[2]
            return t + dt * jnp.clip(s, margin, 1 - margin), *system.arguments(forcing, values)

        return _STEPS[method](system, moment, dt / substeps, y, values)

    end: Array = lax.fori_loop(0, substeps, substep, y)
    return end


def _slope(system: OdeSystem, moment: Moment, node: Array, y: Array, values: Array) -> Array:
    t, u, params = moment(node, values)
    return jnp.asarray(system.rhs(t, y, u, params), float)


def _euler(system: OdeSystem, moment: Moment, h: Array, y: Array, values: Array) -> Array:
    return y + h * _slope(system, moment, jnp.zeros(()), y, values)


def _rk4(system: OdeSystem, moment: Moment, h: Array, y: Array, values: Array) -> Array:
    # A loop, because written out the four stages compile four times as slowly.
    def stage(carry: tuple[Array, Array], tableau: Array) -> tuple[tuple[Array, Array], None]:
        (slope, total), (node, weight) = carry, tableau
        slope = _slope(system, moment, node, y + node * h * slope, values)
        return (slope, total + weight * slope), None

    tableau = jnp.array([[0, 1 / 6], [1 / 2, 1 / 3], [1 / 2, 1 / 3], [1, 1 / 6]])
    (_, total), _ = lax.scan(stage, (jnp.zeros_like(y), jnp.zeros_like(y)), tableau)
    return y + h * total


# Radau IIA of order 5 collocates at these nodes; its matrix integrates the polynomial through them.
_NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
_POWERS = np.vander(_NODES, increasing=True)
_RADAU = (_POWERS * _NODES[:, None] / [1, 2, 3]) @ np.linalg.inv(_POWERS)
# No polynomial may fit a transient far faster than the step. Implicit Euler from node to node gets through it.
_EULER = np.tril(np.tile(np.diff(_NODES, prepend=0), (3, 1)))


class _Newton(NamedTuple):
    steps: Array
    slopes: Array
    change: Array
    matrix: Array


def _radau(system: PhysicsResidual, moment: Moment, h: Array, y: Array, values: Array) -> Array:
    """Needs only the residual, and is stable however stiff the system. NaN where Newton's method fails."""
    fixed, zero = lax.stop_gradient((y, values)), jnp.zeros((len(_NODES), len(y)))

    def stages(count: Array, slopes: Array, y: Array) -> Array:
        return y + h * jnp.where(count <= RADAU_STEPS, _RADAU, _EULER) @ slopes

    def residuals(slopes: Array, count: Array, y: Array, values: Array) -> Array:
        def at(node: Array, state: Array, slope: Array) -> Array:
            t, u, params = moment(node, values)
            return jnp.asarray(system.residual(t, state, slope, u, params))

        return jax.vmap(at)(jnp.asarray(_NODES), stages(count, slopes, y), slopes).ravel()

    def newton(last: _Newton) -> _Newton:
        count, slopes = last.steps + 1, jnp.where(last.steps == RADAU_STEPS, 0, last.slopes - last.change)
        matrix = jax.jacfwd(residuals)(slopes, count, *fixed).reshape(zero.size, zero.size)
        change = jnp.linalg.solve(matrix, residuals(slopes, count, *fixed)).reshape(zero.shape)
        return _Newton(count, slopes, change, matrix)

    def unsettled(last: _Newton) -> Array:
        size = jnp.abs(fixed[0]) + jnp.abs(h * last.slopes).max(axis=0)
        moving = jnp.any(jnp.abs(h * last.change) > NEWTON_TOLERANCE * size)
        return (last.steps == 0) | moving & (last.steps < NEWTON_STEPS)

    count, slopes, _, matrix = lax.while_loop(unsettled, newton, _Newton(jnp.zeros(()), zero, zero, jnp.eye(zero.size)))
    # A last Newton step outside the loop carries the exact derivative, by the implicit function theorem.
    # Solving would call LAPACK for the value and the slopes at once, and two batched calls can deadlock JAX's threads.
    slopes -= (jnp.linalg.inv(matrix) @ residuals(slopes, count, y, values)).reshape(zero.shape)
    return jnp.where(count < NEWTON_STEPS, stages(count, slopes, y)[-1], jnp.nan)


_STEPS: dict[Method, Callable[..., Array]] = {"euler": _euler, "rk4": _rk4, "radau": _radau}
