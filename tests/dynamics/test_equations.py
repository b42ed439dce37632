import numpy as np
import pytest

import echolens


def test_terms_may_be_defined_in_any_order():
    system = echolens.Equations(
        equations={"x": "b + push"}, define={"b": "2 * a", "a": "k * x + t"}, parameters={"k": 3}, inputs=["push"]
    )
    assert system.rhs(1.0, np.array([2.0]), np.array([0.5]), system.values) == [14.5]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"equations": {"x": "a"}, "define": {"a": "b", "b": "a"}}, "circle"),
        ({"equations": {"x": "1"}, "parameters": {"x": 1}}, "both a state and a parameter"),
        ({"equations": {"t": "1"}}, "already has a meaning"),
        ({"equations": {"x y": "1"}}, "cannot name a state"),
        ({"equations": {"x": "1"}, "initial": {"X": 1}}, "Did you mean 'x'"),
        ({"equations": {"x": "1"}, "sensors": {"r": "y"}}, "Unknown name 'y'"),
        ({"equations": {"x": "k"}, "parameters": {"k": {"guess": -1, "min": 0}}}, "outside"),
        ({"equations": {f"x{k}": "0" for k in range(1001)}}, "1 to 1000 states"),
    ],
)
def test_a_faulty_system_is_refused(settings, cause):
    with pytest.raises(echolens.InputError, match=cause):
        echolens.Equations(**settings)
