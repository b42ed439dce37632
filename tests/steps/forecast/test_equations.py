"""Forecasts from a fit that is known exactly, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest

import echolens
from echolens import Estimate, Recording
from echolens.steps.reconstruct.result import Correction

T = np.arange(101) * 0.1


def fit(start, recording=None, level=0.0, **settings):
    """x has been `start` all along, with no doubt about it. `level` is the process noise per √time."""
    recording, x = recording or Recording(T, {"x": 0 * T}), {"x": np.full(len(T), float(start))}
    return echolens.Reconstruction(
        system=echolens.Equations(**settings),
        scheme=echolens.Scheme("rk4", 4),
        t=T,
        run=np.zeros(len(T), np.intp),
        states=x,
        measured=x,
        fitted=x,
        inputs=recording.inputs,
        recordings=[recording],
        model_error={"x": level * np.sqrt(0.1)},
        end_covariance=np.zeros((1, 1)),
    )


def test_a_later_dose_of_the_runs_own_size_is_given():
    recording = Recording(T, {"x": 0 * T}, conditions={"dose": 3})
    events = [{"at": [1, 12.05], "add": {"x": "dose"}}]
    ahead = echolens.forecast(fit(0, recording, equations={"x": "-x"}, conditions=["dose"], events=events), 5)
    np.testing.assert_allclose(ahead["x"], np.where(ahead.t > 12.05, 3 * np.exp(12.05 - ahead.t), 0), atol=1e-6)
    assert ahead.warnings == ()


def test_a_delayed_input_comes_from_the_record_and_then_from_its_future():
    recording = Recording(T, {"x": 0 * T}, {"u": np.ones(len(T))})
    ahead = echolens.forecast(fit(0, recording, equations={"x": "u(t - 2)"}, inputs=["u"]), 5, inputs={"u": 0})
    np.testing.assert_allclose(ahead["x"], np.minimum(ahead.t - 10, 2), atol=0.06)


@pytest.mark.parametrize("horizon", [5, 200])
def test_the_band_is_that_of_an_ornstein_uhlenbeck_process(horizon):
    ahead = echolens.forecast(fit(0, level=0.4, equations={"x": "-0.5 * x"}), horizon)
    sd = 0.4 * np.sqrt(1 - np.exp(10 - ahead.t))
    assert np.mean((ahead.high["x"] - ahead.low["x"]) / (2 * 1.96 * sd)) == pytest.approx(1, abs=0.1)


def test_the_band_keeps_within_a_states_bounds_and_a_table_that_is_left_is_named():
    tables = {"rate": {"x": [0.5, 2], "y": [0.1, 0.4]}}
    ahead = echolens.forecast(
        fit(1, level=0.5, equations={"x": "-rate(x)"}, tables=tables, bounds={"x": {"min": 0}}), 20
    )
    assert ahead.low["x"].min() == ahead["x"].min() == 0
    assert "outside the table rate" in ahead.warnings[0]


def test_a_parameter_that_drifted_goes_on_from_its_last_value():
    drifted = replace(
        fit(1, equations={"x": "-k * x"}, parameters={"k": {"guess": 1}}),
        parameters={"k": Estimate(1, 1, 1)},
        corrections=(Correction("drift", "k", Estimate(0.4, 0.4, 0.4)),),
        end_covariance=np.zeros((2, 2)),
    )
    ahead = echolens.forecast(drifted, 3)
    np.testing.assert_allclose(ahead["x"], np.exp(-1.2 * (ahead.t - 10)), rtol=1e-4)
    assert ahead.low["x"][-1] < np.exp(-1.2 * 3 - 0.04 * 3**2 / 2)


def test_a_time_constant_in_much_doubt_still_gives_a_band():
    vague = replace(
        fit(1, equations={"x": "-x / tau"}, parameters={"tau": {"guess": 1, "min": 0}}),
        parameters={"tau": Estimate(1, 0.2, 4)},
        end_covariance=np.diag([0, 0.8**2]),
    )
    ahead = echolens.forecast(vague, 2)
    assert 0 <= ahead.low["x"][-1] < np.exp(-2 / 0.2)
    assert ahead.high["x"][-1] == pytest.approx(np.exp(-2 / (1 + 1.96 * 0.8)), rel=0.15)


def test_members_that_overflow_open_the_band():
    unsure = replace(fit(0.1, equations={"x": "x ** 2"}), end_covariance=np.array([[0.1**2]]))
    ahead = echolens.forecast(unsure, 8)
    assert (ahead["x"][-1], ahead.high["x"][-1]) == (pytest.approx(0.5), np.inf)


def test_the_band_grows_with_the_noise_of_an_input():
    random = np.random.default_rng(0)
    t = np.arange(400) * 0.1
    x, u = random.normal(0.1 * (np.cumsum(np.sin(t)) - np.sin(t)), 0.01), random.normal(np.sin(t), 0.3)
    run = Recording(t, {"x": x}, {"u": u}, {"u": 0.3, "x": 0.01}, hold={"u": "previous"})
    system = echolens.Equations(equations={"x": "u"}, inputs=["u"], model_error=0)
    ahead = echolens.forecast(echolens.reconstruct(run, system, reservoir=None), 10, inputs={"u": 0})
    variance = ((ahead.high["x"] - ahead.low["x"]) / 3.92) ** 2
    assert np.sqrt(variance[-1] - variance[0]) == pytest.approx(0.3 * np.sqrt(0.1 * 10), rel=0.2)
