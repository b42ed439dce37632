"""Kermack & McKendrick (1927), Proc. R. Soc. A 115, 700."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Sir(OdeSystem):
    """An epidemic in a population of N. The recovered are N − S − I."""

    states = ("S", "I")
    defaults = {"beta": 0.5, "gamma": 0.1, "N": 1000.0}
    start = {"S": 995.0, "I": 5.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        susceptible, infected = y
        infections = params["beta"] * susceptible * infected / params["N"]
        return [-infections, infections - params["gamma"] * infected]
