"""FitzHugh (1961), Biophys. J. 1, 445; Nagumo, Arimoto & Yoshizawa (1962), Proc. IRE 50, 2061."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class FitzHughNagumo(OdeSystem):
    """A spiking neuron: the voltage v, a slow recovery w and a steady current I."""

    states = ("v", "w")
    defaults = {"a": 0.7, "b": 0.8, "epsilon": 0.08, "I": 0.5}
    start = {"v": -1.0, "w": 1.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        v, w = y
        return [v - v**3 / 3 - w + params["I"], params["epsilon"] * (v + params["a"] - params["b"] * w)]
