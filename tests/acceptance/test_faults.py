"""Made-up records with one fault each, run from their experiment files, against what their first lines expect."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

pytestmark = pytest.mark.slow

ANY_VERDICT = "ok poor_fit not_identifiable not_converged"
COVERS = 0.8  # of one record's samples, whose errors move together


@pytest.fixture
def record(reference_data):
    return lambda name: pd.read_csv(reference_data.parent / "faults" / f"{name}.csv")


def value(outcome, name):
    return outcome[f"reconstruct.parameters.{name}.value"]


def corrections(outcome):
    return {(found["kind"], found["signal"]) for found in outcome.summary()["reconstruct"]["corrections"]}


def covered(outcome, state, truth):
    fit = outcome["reconstruct"]
    return np.mean(np.abs(fit.states[state] - truth) <= 1.96 * fit.sd[state])


def test_alias(run, solutions):
    outcome = run("alias", "ok not_identifiable")
    found = [(value(outcome, "k"),)] if outcome.verdict == "ok" else solutions(outcome, "k")
    assert pytest.approx((40,), rel=0.01) in found


def test_channel_skew(run, outside):
    outcome = run("channel_skew")
    assert not outside(outcome, w2=9, c=0.2)
    assert corrections(outcome) & {("delay", "th"), ("delay", "om")}


def test_forecast_band(run, record):
    outcome = run("forecast_band", ANY_VERDICT)
    if outcome.verdict == "ok":
        forecast, whole = outcome["forecast"], record("forecast_band")
        truth = np.interp(forecast.t, whole.t, whole.true_om)
        assert np.mean((forecast.low["om"] <= truth) & (truth <= forecast.high["om"])) >= 0.7


def test_hanging_arm(run):
    assert run("hanging_arm")["reconstruct.nrmse.b"] <= 0.01


def test_hill(run):
    outcome = run("hill")
    assert [value(outcome, name) for name in ("top", "half", "h", "loss")] == pytest.approx([3, 2.2, 2, 0.15], rel=1e-3)


def test_large_offset(run):
    outcome = run("large_offset")
    assert value(outcome, "k") == pytest.approx(40, rel=0.005)
    assert value(outcome, "c") == pytest.approx(0.8, rel=0.03)


def test_late_input(run, outside):
    outcome = run("late_input")
    assert not outside(outcome, k=40, c=0.8)
    assert ("delay", "u") in corrections(outcome)


def test_noisy_input(run, record):
    assert covered(run("noisy_input"), "vel", record("noisy_input").vel) >= 0.8


def test_on_a_bound(run):
    outcome = run("on_a_bound", "poor_fit not_identifiable not_converged")
    assert any("0.15" in warning and ("bound" in warning or "max" in warning) for warning in outcome.warnings)


def test_onset(run):
    assert value(run("onset"), "onset") == pytest.approx(11, abs=0.3)


def test_random_forcing(run, outside):
    assert not outside(run("random_forcing"), a=0.12, b=0.2, c=0.25)


def test_regulated_equations(run, outside):
    outcome = run("regulated_equations", "ok not_identifiable")
    if outcome.verdict == "ok":
        assert not outside(outcome, a=2, b=2)
    else:
        assert any("feedback" in warning.lower() for warning in outcome.warnings)


def test_repeated_values(run, outside, record):
    outcome = run("repeated_values")
    assert not outside(outcome, w2=9, c=0.2)
    assert covered(outcome, "om", record("repeated_values").true_om) >= COVERS


def test_replicates(run, record):
    found = value(run("replicates"), "k")
    assert found == pytest.approx(0.07, rel=0.05)
    t, dye = record("replicates").to_numpy().T
    (least_squares, _), _ = curve_fit(lambda t, k, start: start * np.exp(-k * t), t, dye, (0.07, 50))
    assert found == pytest.approx(least_squares, rel=0.003)


def test_sensor_clipped(run, outside):
    outcome = run("sensor_clipped")
    assert not outside(outcome, w2=9, c=0.2)
    assert ("clipping", "th") in corrections(outcome)


def test_sensor_gain(run, outside, record):
    outcome = run("sensor_gain")
    assert not outside(outcome, w2=9, c=0.2)
    assert covered(outcome, "om", record("sensor_gain").true_om) >= COVERS
    assert ("gain", "th") in corrections(outcome)


def test_short_pulse(run):
    assert value(run("short_pulse"), "k") == pytest.approx(0.6, rel=0.02)


def test_swapped_rates(run, solutions):
    found = solutions(run("swapped_rates", "not_identifiable"), "fade", "drain")
    assert pytest.approx((1.2, 0.3), rel=0.1) in found
    assert pytest.approx((0.3, 1.2), rel=0.1) in found


def test_tracker(run):
    outcome = run("tracker")
    stated = np.sqrt(np.mean(outcome["reconstruct"].sd["vel"] ** 2))
    assert 0.5 <= stated / outcome["reconstruct.rmse.vel"] <= 2
