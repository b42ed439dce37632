import pytest

import echolens
from echolens import InputError
from echolens.experiments.document import Document
from echolens.experiments.plan import Plan
from echolens.experiments.systems import build_system

SPRING = """from echolens import OdeSystem

class Spring(OdeSystem):
    states = ("x", "v")
    defaults = {"k": 4.0}

    def rhs(self, t, y, u, params):
        return [y[1], -params["k"] * y[0]]
"""
STIFFER = SPRING + "\nclass Stiffer(Spring):\n    defaults = {'k': 9.0}\n"


@pytest.fixture
def local(tmp_path):
    def build(source, name="spring.py", **settings):
        (tmp_path / "spring.py").write_text(source)
        return build_system({"name": name, **settings}, [], tmp_path.joinpath)

    return build


def test_a_local_file_holds_a_system(local):
    system, filled = local(SPRING, initial={"x": 1})
    assert system.states == ("x", "v")
    assert filled.items() >= {"name": "spring.py", "parameters": {"k": 4.0}, "initial": {"x": 1}, "sensors": {}}.items()


def test_one_of_several_classes_is_named_after_a_colon(local):
    assert local(STIFFER, "spring.py:Stiffer")[0].values == {"k": 9.0}


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (STIFFER, "spring.py", "spring.py:Spring or spring.py:Stiffer"),
        (SPRING, "spring.py:Sprung", "Did you mean 'Spring'"),
        (SPRING, "sprung.py", "Cannot read"),
        ("x = 1", "spring.py", "defines no system"),
        ("x = (", "spring.py", "SyntaxError.*line 1"),
        (SPRING.replace('params["k"]', 'params["K"]'), "spring.py", "spring.py, line 8: KeyError"),
        (SPRING.replace("y[1],", "y[1] if t > 0 else 0,"), "spring.py", "line 8.*jnp.where"),
    ],
    ids=range(7),
)
def test_a_fault_in_the_file_is_one_message(local, source, name, message):
    with pytest.raises(InputError, match=message):
        local(source, name)


def test_a_constant_of_a_local_file_has_double_precision(tmp_path):
    (tmp_path / "tenth.py").write_text(
        "import jax.numpy as jnp, echolens\nRATE = jnp.array([0.1])\n"
        "class Tenth(echolens.OdeSystem):\n    states = ('x',)\n    def rhs(self, t, y, u, params): return RATE\n"
    )
    system, _ = build_system("tenth.py", [], tmp_path.joinpath)
    assert echolens.simulate(system, samples=2, dt=1, integrator="euler").truth["x"][1] == 0.1


def test_a_simulation_too_large_to_solve_is_refused_before_it_is_made():
    settings = {"system": "lorenz96", "data": {"simulate": {"samples": 1_000_000}}}
    with pytest.raises(echolens.InputError, match="1,000,000 samples of 40 states need about 103 GB"):
        Plan.of(Document.load(settings))
    settings["data"]["window"] = [9990, None]
    assert Plan.of(Document.load(settings)).data.window
