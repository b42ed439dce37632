"""Lotka (1925), Elements of Physical Biology; Volterra (1926), Nature 118, 558."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class LotkaVolterra(OdeSystem):
    """Prey that grow at the rate α, and predators that die at the rate γ."""

    states = ("prey", "predator")
    defaults = {"alpha": 1.1, "beta": 0.4, "gamma": 0.4, "delta": 0.1}
    start = {"prey": 10.0, "predator": 10.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        prey, predator = y
        return [
            (params["alpha"] - params["beta"] * predator) * prey,
            (params["delta"] * prey - params["gamma"]) * predator,
        ]
