"""Shinbrot, Grebogi, Wisdom & Yorke (1992), Chaos in a double pendulum, Am. J. Phys. 60, 491."""

import jax.numpy as jnp
from jax import Array

from echolens import OdeSystem, Parameters, Vector


class DoublePendulum(OdeSystem):
    """Two point masses on light rods. Both angles are zero hanging down."""

    states = ("theta1", "theta2", "omega1", "omega2")
    defaults = {"m1": 1.0, "m2": 1.0, "L1": 1.0, "L2": 1.0, "g": 9.81}
    start = {"theta1": 1.2, "theta2": 0.6, "omega1": 0.0, "omega2": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        theta1, theta2, omega1, omega2 = y
        m1, m2, l1, l2, g = (params[name] for name in ("m1", "m2", "L1", "L2", "g"))
        sin, cos = jnp.sin(theta1 - theta2), jnp.cos(theta1 - theta2)
        force1 = -m2 * l2 * omega2**2 * sin - (m1 + m2) * g * jnp.sin(theta1)
        force2 = l1 * omega1**2 * sin - g * jnp.sin(theta2)
        mass = m1 + m2 * sin**2
        return [
            omega1,
            omega2,
            (force1 - m2 * cos * force2) / (l1 * mass),
            ((m1 + m2) * force2 - cos * force1) / (l2 * mass),
        ]
