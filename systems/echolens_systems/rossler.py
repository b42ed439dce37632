"""Rössler (1976), An equation for continuous chaos, Phys. Lett. A 57, 397."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Rossler(OdeSystem):
    """A spiral in x and y, folded by bursts of z."""

    states = ("x", "y", "z")
    defaults = {"a": 0.2, "b": 0.2, "c": 5.7}
    start = {"x": 0.0, "y": -6.78, "z": 0.02}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        x, y, z = y
        return [-y - z, x + params["a"] * y, params["b"] + z * (x - params["c"])]
