"""Real recordings, run from their experiment files with default settings, against published values."""

import numpy as np
import pytest

import echolens

pytestmark = pytest.mark.slow


@pytest.fixture
def run(reference_data):
    def outcome(name, verdict="ok", overrides=None):
        found = echolens.run(reference_data.parent / "acceptance" / f"{name}.yaml", overrides=overrides)
        assert found.verdict == verdict, found.warnings
        return found

    return outcome


def values(outcome):
    return {name: estimate.value for name, estimate in outcome["reconstruct"].parameters.items()}


def test_pendulum(run):
    outcome = run("pendulum")
    assert values(outcome)["w2"] == pytest.approx(64.22, rel=0.005)
    assert 0.04 <= values(outcome)["damping"] <= 0.09
    assert outcome["reconstruct.nrmse.omega"] <= 0.01


def test_double_pendulum(run):
    outcome = run("double_pendulum")
    assert outcome["reconstruct.nrmse.theta2"] <= 0.01
    assert outcome["reconstruct.nrmse.omega1"] <= 0.03
    assert outcome["reconstruct.nrmse.omega2"] <= 0.03


def test_three_spans_of_the_double_pendulum_give_gravity(run):
    together = {
        "data.file": [f"../data/double_pendulum_{span}.csv" for span in (1, 2, 3)],
        "data.measured": ["theta1", "theta2"],
        "system.parameters.g": {"guess": 8},
    }
    assert values(run("double_pendulum", overrides=together))["g"] == pytest.approx(9.80858, rel=0.01)


def test_lorenz_from_file(run):
    assert run("lorenz_from_file")["reconstruct.rmse.z"] <= 1e-4


def test_the_lorenz_observer_on_the_later_span(run):
    outcome = run("lorenz_from_file", overrides={"validation.file": "../data/lorenz_racca_magri_later.csv"})
    assert outcome["validation.rmse.z"] <= 0.05


def test_emps(run):
    found = values(run("emps"))
    assert found["M"] == pytest.approx(95.11, rel=0.02)
    assert found["Fv"] == pytest.approx(203.5, rel=0.05)
    assert found["Fc"] == pytest.approx(20.39, rel=0.05)


def test_lynx_and_hare(run):
    estimates = run("lynx_hare")["reconstruct"].parameters
    for name, published in {"alpha": 0.55, "beta": 0.028, "gamma": 0.80, "delta": 0.024}.items():
        assert estimates[name].value == pytest.approx(published, rel=0.25)
        assert estimates[name].low <= published <= estimates[name].high


def test_hares_alone_cannot_count_the_lynx(run):
    outcome = run("lynx_hare", "not_identifiable", {"data.measured": {"hare": "Hare"}})
    assert {"beta", "lynx"} <= set(outcome["reconstruct.unidentifiable"])


def test_school_flu(run):
    found = values(run("school_flu"))
    assert 1.5 <= found["beta"] <= 2.1
    assert 0.4 <= found["gamma"] <= 0.6


def test_hair_dryer(run):
    assert run("hair_dryer")["validation.nrmse.temperature"] <= 0.17


def test_impact_hammer(run):
    hertz = np.array([mode.frequency_hz.value for mode in run("impact_hammer")["identify"].modes])
    assert np.abs(hertz - 212.09).min() <= 0.2
    assert np.abs(hertz - 34).min() <= 1
    assert np.abs(hertz - 579).min() <= 1
