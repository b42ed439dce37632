"""Matsumoto (1984), A chaotic attractor from Chua's circuit, IEEE Trans. Circuits Syst. 31, 1055."""

import jax.numpy as jnp
from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Chua(OdeSystem):
    """Chua's circuit without dimensions. The diode's slope is m0 for |x| < 1 and m1 outside."""

    states = ("x", "y", "z")
    defaults = {"alpha": 15.6, "beta": 28.0, "m0": -8 / 7, "m1": -5 / 7}
    start = {"x": 0.7, "y": 0.0, "z": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        x, y, z = y
        diode = params["m1"] * x + (params["m0"] - params["m1"]) * jnp.clip(x, -1, 1)
        return [params["alpha"] * (y - x - diode), x - y + z, -params["beta"] * y]
