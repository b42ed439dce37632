"""Terms that real devices are known to have, found with default settings."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow

DISCOVER = {"steps": ["discover"]}
LORENZ = {("x", "x"), ("x", "h1"), ("h1", "x"), ("h1", "h1"), ("h1", "x * z"), ("z", "z"), ("z", "x * h1")}


def test_a_pendulum_has_dry_friction(run):
    found = run("pendulum", "ok poor_fit", DISCOVER)["discover"]
    assert found.terms[0].term.startswith("tanh(omega") and found.terms[0].coefficient.high < 0
    knee = float(found.terms[0].term.partition("/")[2].rstrip(")"))
    assert knee < 0.05 * np.std(found.fit.states["omega"])


def test_emps_gets_back_its_published_friction(run):
    lacking = {"system.equations.v": "(35.15065 * drive - Fv * v - offset) / M", "system.parameters.Fc": 0}
    found = run("emps", "ok poor_fit", DISCOVER | lacking)["discover"]
    friction, *others = found.terms
    assert friction.term.startswith("tanh(v") and len(others) <= 2
    assert -friction.coefficient.value * found.fit.values["M"] == pytest.approx(20.39, rel=0.05)
    assert found.fit.values["Fv"] == pytest.approx(203.5, rel=0.05)


def test_the_silverbox_has_a_cubic_spring(run):
    guesses = {"k": {"guess": 1.5e5}, "c": {"guess": 30}, "b": {"guess": 1.5e5}}
    linear = {"equations": {"y": "v", "v": "b * u - k * y - c * v"}, "parameters": guesses}
    outcome = run("silverbox", "ok poor_fit", DISCOVER | {"system": linear})
    assert {each.term for each in outcome["discover"].terms} == {"1", "y**3"}
    assert outcome["validation.free_run.nrmse.y"] < 0.05


def test_a_circuit_has_the_terms_of_lorenz(run):
    terms = {(each.state, each.term) for each in run("lorenz_circuit", "ok poor_fit")["discover"].terms}
    assert terms >= LORENZ and len(terms - LORENZ) <= 3
