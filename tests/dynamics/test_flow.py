import numpy as np
import pytest

import echolens
from echolens.dynamics.flow import angles, propagate
from echolens.dynamics.integrators import Scheme


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4), ("radau", 5)])
def test_order_of_convergence_on_the_logistic_curve(method, order):
    system, t = echolens.Equations(equations={"x": "2 * t * x * (1 - x)"}), np.linspace(0, 2, 5)
    exact = 1 / (1 + 9 * np.exp(-(t**2)))
    errors = [
        np.abs(propagate(system, Scheme(method, substeps), t, np.array([[0.1]]), {}, {})[0, :, 0] - exact).max()
        for substeps in (8, 16)
    ]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.25)


def test_inputs_are_held_or_smooth():
    system, t = echolens.Equations(equations={"x": "u"}, inputs=["u"]), np.arange(4.0)
    held, smooth = (
        propagate(system, Scheme("rk4", hold=hold), t, np.zeros((1, 1)), {}, {"u": t**2})[0, :, 0]
        for hold in (True, False)
    )
    np.testing.assert_allclose(held, [0, 0, 1, 5])
    np.testing.assert_allclose(smooth, t**3 / 3)


@pytest.mark.parametrize(("name", "expected"), [("double_pendulum", ["theta1", "theta2"]), ("lorenz", [])])
def test_angles(name, expected):
    assert angles(echolens.create("system", name)) == expected
