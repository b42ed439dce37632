"""Naming the equation or sensor that gives NaN or overflows, with the values at which it does."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from echolens.dynamics.equations import Equations
from echolens.steps.reconstruct.trajectory.objective import Objective
from echolens.steps.reconstruct.trajectory.problem import Point, Problem
from echolens.steps.reconstruct.trajectory.tangents import with_slopes

MOST_VALUES_SHOWN = 40
FIX = "Change the guess, give a hidden state an `initial` value, or guard the term, as in sqrt(max(x, 0))."


def first_fault(problem: Problem, point: Point) -> str | None:
    """A message about the first node at which a formula or its slope is not finite."""
    system, grid = problem.system, problem.grid

    def formulas(t: Array, y: Array, u: Array) -> Array:
        def at(y: Array, values: Array) -> Array:
            params = problem.static.named(values)
            equations = jnp.asarray(system.residual(t, y, jnp.zeros_like(y), u, params))
            return jnp.concatenate([equations, system.observe(problem.sensors, t, y, u, params)])

        return with_slopes(at, problem.free, y, jnp.asarray(point.values))

    finite = np.isfinite(jax.jit(jax.vmap(formulas))(grid.t, point.states, grid.u[:, -1]))
    if finite.all():
        return None
    node, row = np.argwhere(~finite.all(axis=2))[0]
    fault = "has no finite slope" if finite[node, row, -1] else "gives NaN or overflows"
    return f"{_formula(problem, row)} {fault} at {_values(problem, point, node)}. {FIX}"


def explain(objective: Objective, point: Point) -> str:
    """Why no solve can start from `point`."""
    if fault := first_fault(objective.problem, point):
        return fault
    misses = np.nan_to_num(np.abs(objective.linearise(point).residuals), nan=np.inf)
    node, row = np.unravel_index(misses.argmax(), misses.shape)
    values = _values(objective.problem, point, max(int(node) - 1, 0))
    return (
        f"{_formula(objective.problem, int(row))} overflows, or changes too fast to follow over the "
        f"{objective.problem.grid.usual_dt:.3g} between samples, from {values}. "
        "Check the unit of time, the equation and the guesses."
    )


def _formula(problem: Problem, row: int) -> str:
    system = problem.system
    name = [*system.states, *problem.sensors][row]
    if row >= len(system.states):
        return f"The sensor {name}" + (f", {system.sensors[name].text}," if name in system.sensors else "")
    return f"The equation for {name}" + (f", {system.derivatives[name].text}," if isinstance(system, Equations) else "")


def _values(problem: Problem, point: Point, node: int) -> str:
    names = ["t", *problem.system.defaults, *problem.system.inputs, *problem.system.states]
    values = [problem.grid.t[node], *point.values, *problem.grid.u[node, -1], *point.states[node]]
    return ", ".join([f"{name} = {value:.6g}" for name, value in zip(names, values, strict=True)][:MOST_VALUES_SHOWN])
