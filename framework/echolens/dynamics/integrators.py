"""Φ, the map from one sample to the next, by three methods. Each can be differentiated forwards."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.interfaces.system import OdeSystem, Parameters, PhysicsResidual

Method: TypeAlias = Literal["euler", "rk4", "radau"]
Inputs: TypeAlias = Callable[[Array], Array]

RADAU_STEPS, NEWTON_STEPS = 20, 70  # for Radau's stages, and in all: at first a step may only halve the error
NEWTON_TOLERANCE = 1e-7  # one more step follows, and squares it


@dataclass(frozen=True)
class Scheme:
    """How the equations are stepped from one sample to the next."""

    method: Method
    substeps: int = 1
    hold: bool = False
    """Inputs keep their value until the next sample, as a controller's do. Otherwise they vary smoothly."""
    literal: bool = False
    """The data were made by this very step, as simulations are, so a finer one would be further from them."""


@dataclass(frozen=True)
class Static:
    """A system as a key of JAX's cache, the same whatever the values of its parameters."""

    system: PhysicsResidual = field(compare=False)
    structure: object

    @classmethod
    def of(cls, system: PhysicsResidual) -> "Static":
        return cls(system, system.structure)

    def named(self, values: Array) -> Parameters:
        return dict(zip(self.system.defaults, values, strict=True))


def advance(
    static: Static, method: Method, substeps: Array, t: Array, dt: Array, y: Array, u: Array, values: Array
) -> Array:
    """The state at `t + dt`. `u` holds the inputs at the start, middle and end of the interval."""
    step, params, h = _STEPS[method], static.named(values), dt / substeps

    def inputs(time: Array) -> Array:
        s = time / jnp.where(dt > 0, dt, 1)
        return (1 - s) * (1 - 2 * s) * u[0] + 4 * s * (1 - s) * u[1] + s * (2 * s - 1) * u[2]

    def substep(k: Array, y: Array) -> Array:
        return step(static.system, t + k * h, h, y, lambda c: inputs((k + c) * h), params)

    end: Array = lax.fori_loop(0, substeps, substep, y)
    return end


def _euler(system: OdeSystem, t: Array, h: Array, y: Array, u: Inputs, params: Parameters) -> Array:
    return y + h * jnp.asarray(system.rhs(t, y, u(jnp.zeros(())), params))


def _rk4(system: OdeSystem, t: Array, h: Array, y: Array, u: Inputs, params: Parameters) -> Array:
    # A loop, because written out the four stages compile four times as slowly.
    def stage(carry: tuple[Array, Array], tableau: Array) -> tuple[tuple[Array, Array], None]:
        (slope, total), (node, weight) = carry, tableau
        slope = jnp.asarray(system.rhs(t + node * h, y + node * h * slope, u(node), params))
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


def _radau(system: PhysicsResidual, t: Array, h: Array, y: Array, u: Inputs, params: Parameters) -> Array:
    """Needs only the residual, and is stable however stiff the system. NaN where Newton's method fails."""
    fixed, zero = lax.stop_gradient((y, params)), jnp.zeros((len(_NODES), len(y)))

    def stages(count: Array, slopes: Array, y: Array) -> Array:
        return y + h * jnp.where(count <= RADAU_STEPS, _RADAU, _EULER) @ slopes

    def residuals(slopes: Array, count: Array, y: Array, params: Parameters) -> Array:
        def at(node: Array, state: Array, slope: Array) -> Array:
            return jnp.asarray(system.residual(t + node * h, state, slope, u(node), params))

        return jax.vmap(at)(jnp.asarray(_NODES), stages(count, slopes, y), slopes).ravel()

    def newton(last: _Newton) -> _Newton:
        count, slopes = last.steps + 1, jnp.where(last.steps == RADAU_STEPS, 0, last.slopes - last.change)
        matrix = jax.jacfwd(residuals)(slopes, count, *fixed).reshape(zero.size, zero.size)
        change = jnp.linalg.solve(matrix, residuals(slopes, count, *fixed)).reshape(zero.shape)
        return _Newton(count, slopes, change, matrix)

    def unsettled(last: _Newton) -> Array:
        size = jnp.abs(fixed[0]) + h * jnp.abs(last.slopes).max(axis=0)
        moving = jnp.any(h * jnp.abs(last.change) > NEWTON_TOLERANCE * size)
        return (last.steps == 0) | moving & (last.steps < NEWTON_STEPS)

    count, slopes, _, matrix = lax.while_loop(unsettled, newton, _Newton(jnp.zeros(()), zero, zero, jnp.eye(zero.size)))
    # A last Newton step outside the loop carries the exact derivative, by the implicit function theorem.
    slopes -= jnp.linalg.solve(matrix, residuals(slopes, count, y, params)).reshape(zero.shape)
    return jnp.where(count < NEWTON_STEPS, stages(count, slopes, y)[-1], jnp.nan)


_STEPS: dict[Method, Callable[..., Array]] = {"euler": _euler, "rk4": _rk4, "radau": _radau}
