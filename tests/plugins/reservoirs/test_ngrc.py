import jax
import numpy as np
import pytest

import echolens
from echolens_plugins.reservoirs.ngrc import Ngrc


def test_the_features_are_the_monomials_of_the_delayed_inputs():
    reservoir = Ngrc(Ngrc.Options(delays=2, spacing=2, order=2), 1, jax.random.key(0))
    state = reservoir.initial_state()
    for u in (7.0, 2.0, 5.0, 3.0):
        state = reservoir.step(state, np.array([u]))
    assert sorted(reservoir.features(state, np.array([3.0])).tolist()) == [1, 2, 3, 4, 6, 9]


def test_it_forecasts_the_henon_map_which_is_quadratic_in_two_delays():
    x = [0.1, 0.1]
    for _ in range(600):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    recipe = echolens.create("reservoir", "ngrc", delays=2, order=2)
    made = echolens.forecast(echolens.Recording(np.arange(500), {"x": x[:500]}), 20, reservoir=recipe)
    np.testing.assert_allclose(made["x"], x[500:520], atol=1e-4)


def test_too_many_features_are_refused():
    with pytest.raises(echolens.InputError, match="Lower `delays` or `order`"):
        Ngrc(Ngrc.Options(delays=1000, order=10), 3, jax.random.key(0))
