import numpy as np
import pytest

from echolens import Equations, Recording
from echolens.inference.grid import Grid
from echolens.inference.model import Model, Point
from echolens.inference.terms.hypothesis import InterpretedModel
from echolens.precision import float64


@float64
def test_numpy_gives_the_slopes_that_jax_does():
    system = Equations(
        equations={"x": "v", "v": "u - pull - c * v**3"},
        define={"pull": "k * sin(x)"},
        parameters={"k": {"guess": 3}, "c": {"guess": 0.4}},
        inputs=["u"],
        sensors={"s": "k * x**2"},
        events=[{"at": 0.55, "add": {"v": 1}}],
    )
    t = np.arange(20) / 10
    model = Model.of(system, Grid.of([Recording(t, {"s": t}, {"u": np.cos(t)})], system))
    point = Point(np.random.default_rng(0).normal(size=(len(model.grid), 2)), model.unknowns.guess)
    compiled, interpreted = model.linearise(point), InterpretedModel.like(model).linearise(point)
    for part in "transition", "forcing", "readings", "sensing", "slopes":
        assert getattr(interpreted, part) == pytest.approx(getattr(compiled, part), abs=1e-5), part
