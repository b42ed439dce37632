"""Strogatz (1994), Nonlinear Dynamics and Chaos, section 6.7."""

import jax.numpy as jnp
from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Pendulum(OdeSystem):
    """A damped pendulum. θ = 0 hangs down; w2 is g over the length."""

    states = ("theta", "omega")
    defaults = {"w2": 9.81, "damping": 0.1}
    start = {"theta": 2.0, "omega": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        theta, omega = y
        return [omega, -params["w2"] * jnp.sin(theta) - params["damping"] * omega]
