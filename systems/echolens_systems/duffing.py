"""Duffing (1918), Erzwungene Schwingungen bei veränderlicher Eigenfrequenz."""

import jax.numpy as jnp
from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Duffing(OdeSystem):
    """x″ + δ x′ + α x + β x³ = γ cos ωt. The defaults give two wells and chaos."""

    states = ("x", "v")
    defaults = {"delta": 0.3, "alpha": -1.0, "beta": 1.0, "gamma": 0.5, "omega": 1.2}
    start = {"x": 1.0, "v": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        x, v = y
        drive = params["gamma"] * jnp.cos(params["omega"] * t)
        return [v, drive - params["delta"] * v - params["alpha"] * x - params["beta"] * x**3]
