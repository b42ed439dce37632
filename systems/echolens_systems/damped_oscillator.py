"""m x″ + c x′ + k x = force. The defaults are those of Hossain (2018), section 2.2."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class DampedOscillator(OdeSystem):
    """A mass on a spring with viscous damping."""

    states = ("x", "v")
    inputs = optional_inputs = ("force",)
    defaults = {"mass": 5.0, "damping": 0.1, "stiffness": 7.0}
    start = {"x": 1.0, "v": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        (x, v), (force,) = y, u
        return [v, (force - params["damping"] * v - params["stiffness"] * x) / params["mass"]]
