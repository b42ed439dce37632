"""Robertson (1966), The solution of a set of reaction rate equations, in Walsh, Numerical Analysis."""

from jax import Array

from echolens import OdeSystem, Parameters, Vector


class Robertson(OdeSystem):
    """Three reactions whose rates span nine decades: the usual test of a stiff solver."""

    states = ("y1", "y2", "y3")
    defaults = {"k1": 0.04, "k2": 3e7, "k3": 1e4}
    start = {"y1": 1.0, "y2": 0.0, "y3": 0.0}

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        y1, y2, y3 = y
        slow, fast, back = params["k1"] * y1, params["k2"] * y2**2, params["k3"] * y2 * y3
        return [back - slow, slow - back - fast, fast]
