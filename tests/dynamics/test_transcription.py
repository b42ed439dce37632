import jax.numpy as jnp
import numpy as np
import pytest

import echolens
from echolens import registry
from echolens.dynamics.transcription import as_equations
from echolens.precision import float64


@pytest.mark.parametrize("name", registry.names("system"))
@float64
def test_the_formulas_give_the_same_rates(name):
    system = echolens.create("system", name, **({"size": 5} if name == "lorenz96" else {}))
    written, rng = as_equations(system, system.inputs), np.random.default_rng(0)
    arguments = 0.7, rng.normal(size=len(system.states)), rng.normal(size=len(system.inputs)), system.values
    assert np.array(written.rhs(*arguments)) == pytest.approx(np.array(system.rhs(*arguments)), rel=1e-12)


def test_unknowns_stay_unknown_and_an_absent_input_goes():
    written = as_equations(echolens.create("system", "damped_oscillator", parameters={"mass": {"guess": 2}}), [])
    assert (list(written.unknowns), written.values["mass"], written.inputs) == (["mass"], 2, ())


def test_an_operation_that_formulas_lack_is_named():
    class Sorted(echolens.OdeSystem):
        states = ("a", "b")

        def rhs(self, t, y, u, params):
            return jnp.cumsum(y)

    with pytest.raises(echolens.InputError, match="cumsum"):
        as_equations(Sorted(), [])
