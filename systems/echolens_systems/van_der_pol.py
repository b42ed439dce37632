"""Van der Pol (1926), On relaxation-oscillations, Phil. Mag. 2, 978."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class VanDerPol(OdeSystem):
    """x″ − μ (1 − x²) x′ + x = 0: a limit cycle, stiff when μ is large."""

    states = ("x", "v")
    defaults = {"mu": 2.0}
    start = {"x": 2.0, "v": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        x, v = y
        return [v, params["mu"] * (1 - x**2) * v - x]
