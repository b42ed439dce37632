"""The runner's check of validation data, with a step whose predictions and band are known exactly."""

import numpy as np
import pandas as pd
import pytest

import echolens
from echolens import Prediction, Predictor, Recording, StepOutput
from echolens.experiments.stage import PlannedStep
from echolens.experiments.validation import lowered, validate
from echolens.reading import Loaded

T = np.arange(400) * 0.05
NOISE = 0.05


def checked(samples, *predictors):
    """Each predictor is a step's id, or None, with a `Predictor`."""
    done = [
        (PlannedStep(name or "fit", "fit", None), StepOutput(None, predictors=[predictor]))
        for name, predictor in predictors
    ]
    return validate(done, [Loaded(Recording(T, {"y": samples}), {}, "", None)], ())


def predicting(values, sd=NOISE, **settings):
    prediction = Prediction(T, {"y": values}, {} if sd is None else {"y": np.full(len(T), sd)})
    return Predictor("model", lambda recording: prediction, **settings)


def test_a_true_band_raises_few_false_alarms_even_when_the_errors_last_the_whole_record():
    random = np.random.default_rng(0)
    offsets = random.normal(0, 0.5, 300)
    alarms = [checked(np.sin(T) + offset, (None, predicting(np.sin(T), 0.5))).verdict != "ok" for offset in offsets]
    assert np.mean(alarms) <= 0.01


@pytest.mark.parametrize(
    ("predicted", "sd", "verdict"),
    [
        (0.5 * np.sin(T), NOISE, "poor_fit"),
        (np.where(T < 15, np.sin(T), np.inf), 1e9, "poor_fit"),
        (0.5 * np.sin(T), 0.5, "ok"),  # the band admits it
        (np.sin(T) + 1e-3, 1e-9, "ok"),  # too small to mislead
        (np.sin(T) + 30.0 * (np.arange(400) % 40 == 0), NOISE, "ok"),  # a few wild samples
    ],
)
def test_only_a_misleading_miss_outside_the_band_lowers_the_verdict(predicted, sd, verdict):
    found = checked(np.sin(T), (None, predicting(predicted, sd)))
    assert (found.verdict, bool(found.warnings)) == (verdict, verdict != "ok")


@pytest.mark.parametrize(("nrmse", "verdict"), [(0.9, "ok"), (1.1, "poor_fit")])
def test_no_band_excuses_a_model_that_should_beat_the_mean_and_does_not(nrmse, verdict):
    assert checked(np.sin(T), (None, predicting((1 - nrmse) * np.sin(T), 10, beats_mean=True))).verdict == verdict


def test_a_simulation_answers_before_a_model_that_reads_the_signal_and_an_id_keeps_its_own_errors():
    found = checked(
        np.sin(T),
        (None, predicting(np.sin(T) + 1, None)),
        (None, predicting(np.sin(T), None, simulates=False)),
        ("other", predicting(np.sin(T) + 2, 1.0)),
    )
    assert (found.summary()["rmse"]["y"], found.summary()["other"]["rmse"]["y"]) == pytest.approx((1, 2))
    assert list(found.columns()) == ["t", "y", "y_other", "y_other_low", "y_other_high", "y_measured"]


def test_a_predictor_that_fails_is_named_and_costs_nothing_else():
    found = checked(np.sin(T), (None, Predictor("model", lambda recording: 1 / 0)))
    assert (found.verdict, found.summary()) == ("ok", {})
    assert "could not be validated. ZeroDivisionError" in found.warnings[0]


def test_the_saved_model_carries_the_lowered_verdict(ring_down, tmp_path):
    model = echolens.identify(Recording.read(ring_down()))
    lowered(StepOutput(model, models=[model]), ["It missed."]).models[0].save(tmp_path / "model.npz")
    loaded = echolens.load(tmp_path / "model.npz")
    assert (loaded.verdict, loaded.warnings[-1], model.verdict) == ("poor_fit", "It missed.", "ok")


def test_validation_csv_holds_what_was_scored(ring_down, tmp_path):
    outcome = echolens.run({"data": {"file": ring_down()}, "validation": {"window": [6, 8]}}, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "validation.csv")
    assert table["t"].min() == pytest.approx(6)
    assert np.sqrt(np.mean((table["y"] - table["y_measured"]) ** 2)) == pytest.approx(outcome["validation.rmse.y"])
    assert "on unfitted data" in (tmp_path / "out" / "report.html").read_text()
