"""The contract of a system."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from echolens.interfaces.system import OdeSystem, PhysicsResidual
from echolens.precision import float64
from echolens.testing.contract import configured, require, requiring

NUDGE = 0.1  # off `start`, where zeros could hide a fault


@float64
def check_system(plugin: type[PhysicsResidual] | str, /, **options: Any) -> None:
    """The equations are one for each state, and JAX can compile, batch and differentiate them."""
    found, parsed = configured("system", plugin, options)
    system = found(parsed)
    require(not isinstance(system.states, str), "`states` is a sequence of names, such as ('x',).")
    require(set(system.start) <= set(system.states), "`start` may name only states.")
    require(set(system.optional_inputs) <= set(system.inputs), "`optional_inputs` must be among `inputs`.")
    size, random = len(system.states), np.random.default_rng(0)
    y = np.array([system.start.get(name, 0.0) for name in system.states]) + NUDGE * random.random(size)
    given = system.values | dict.fromkeys(system.options.conditions, 1.0)
    params = {name: jnp.asarray(float(value)) for name, value in given.items()}
    point = (jnp.asarray(NUDGE), jnp.asarray(y), jnp.zeros(size), jnp.full(len(system.inputs), NUDGE), params)

    def residual(*arguments: Any) -> Array:
        return jnp.asarray(system.residual(*arguments), float)

    def trial(*arguments: Any) -> tuple[Array, Any]:
        return residual(*arguments), jax.jacfwd(residual, argnums=(1, 2, 4))(*arguments)

    with requiring("The equations must use `jax.numpy`, only the parameters in `defaults`, and `jnp.where` for `if`."):
        [value], slopes = jax.jit(jax.vmap(trial))(*jax.tree.map(lambda leaf: leaf[None], point))
    shape = jnp.asarray(system.rhs(*point[:2], *point[3:])).shape if isinstance(system, OdeSystem) else value.shape
    require(shape == (size,), f"There must be one equation for each of the {size} states, not {shape}.")
    require(np.isfinite(value).all(), "The equations must be finite near `start`.")
    finite = all(np.isfinite(slope).all() for slope in jax.tree.leaves(slopes))
    require(finite, "The equations must have finite derivatives near `start`.")
    require(np.any(slopes[1]), "The residual must depend on `dydt`.")
    require(np.allclose(value, residual(*point)), "The equations must give the same values at every call.")
