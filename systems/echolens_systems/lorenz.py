"""Lorenz (1963), Deterministic nonperiodic flow, J. Atmos. Sci. 20, 130. Eq. 6 of Doan et al."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Lorenz(OdeSystem):
    """Convection in three modes. Chaotic at the defaults."""

    states = ("x", "y", "z")
    defaults = {"sigma": 10.0, "rho": 28.0, "beta": 8 / 3}
    start = {"x": -10.0, "y": -4.45, "z": 35.1}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        x, y, z = y
        return [
            params["sigma"] * (y - x),
            x * (params["rho"] - z) - y,
            x * y - params["beta"] * z,
        ]
