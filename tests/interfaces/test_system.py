import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import echolens
from echolens.dynamics.flow import Drive, Flow, Scheme


class Branching(echolens.OdeSystem):
    states = ("x",)

    def rhs(self, t, y, u, params):
        return [1.0 if y[0] > 0 else -1.0]


class Short(echolens.OdeSystem):
    states = ("x", "v")

    def rhs(self, t, y, u, params):
        return [y[1]]


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        (Branching(), r"jnp\.where"),
        (Short(), "2 states"),
        (echolens.Equations(equations={"y": "1"}), "Unknown state or sensor 'x'"),
        (echolens.Equations(equations={"x": "u"}, inputs=["u"]), "needs the input 'u'"),
    ],
)
def test_a_system_that_cannot_be_used_says_why(system, cause):
    with pytest.raises(echolens.InputError, match=cause):
        echolens.reconstruct(echolens.Recording(np.arange(20), {"x": np.arange(20)}), system)


def test_another_guess_shares_compiled_code_and_another_size_does_not():
    def structure(**settings):
        return echolens.create("system", "lorenz96", **settings).structure

    assert structure() == structure(parameters={"F": {"guess": 3}}) != structure(size=5)


def test_systems_that_keep_different_matrices_do_not_share_compiled_code():
    class Linear(echolens.OdeSystem):
        states = ("x",)

        def __init__(self, matrix):
            self.matrix = np.array(matrix)
            super().__init__(initial={"x": 1})

        def rhs(self, t, y, u, params):
            return self.matrix @ y

    for rate in -1.0, -2.0:
        made = echolens.simulate(Linear([[rate]]), samples=101, integrator="rk4")
        assert made.truth["x"][-1] == pytest.approx(np.exp(rate))


def test_equal_formulas_share_compiled_code():
    first, second = (echolens.Equations(equations={"x": "k * x"}, parameters={"k": k}) for k in (1, 2))
    assert first.structure == second.structure


OUTSIDE = {"mass": 1.0}


class Reading(echolens.OdeSystem):
    """Takes its rate from one of three places that its options know nothing of."""

    states, start, rate = ("x",), {"x": 1.0}, 1.0
    frame = pd.DataFrame({"weight": np.full(500, 1 / 500)})

    def rhs(self, t, y, u, params):
        return -y * self.rate / OUTSIDE["mass"] * (jnp.asarray(self.frame["weight"].to_numpy()) * y[0] ** 0).sum()


def test_compiled_code_follows_whatever_the_equations_read(monkeypatch):
    system = Reading()

    def rate():
        return -np.log(echolens.simulate(system, samples=101, integrator="rk4").truth["x"][-1])

    assert rate() == pytest.approx(1)
    monkeypatch.setitem(OUTSIDE, "mass", 2.0)
    assert rate() == pytest.approx(0.5)
    monkeypatch.setattr(Reading, "rate", 3.0)
    assert rate() == pytest.approx(1.5)
    monkeypatch.setattr(Reading, "frame", Reading.frame.copy())
    Reading.frame.loc[250, "weight"] += 1
    assert rate() == pytest.approx(3, rel=1e-6)


def test_code_compiled_after_a_change_is_not_kept_for_the_system_as_it_was(monkeypatch):
    system, t = Reading(), np.array([0.0, 0.5])

    def flow():
        return Flow(system, Scheme("euler"), [Drive(t)], np.zeros(1, int), t[:1], t[1:])

    earlier = flow()
    with monkeypatch.context() as patch:
        patch.setitem(OUTSIDE, "mass", 2.0)
        earlier.advance(np.ones((1, 1)), np.zeros(0))
    system.check_equations()
    assert flow().advance(np.ones((1, 1)), np.zeros(0)) == pytest.approx(0.5)


def test_a_constant_in_single_precision_is_reported():
    class Rounded(echolens.OdeSystem):
        states = ("x",)

        def rhs(self, t, y, u, params):
            return np.array([0.1], np.float32) * y

    t = np.arange(2.0)
    [remark] = Rounded().remarks(Drive(t), t, t[:, None], np.zeros(0))
    assert "single precision" in remark
