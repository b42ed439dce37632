import numpy as np
import pytest

from echolens import Prediction
from echolens.experiments import scoring

TRUTH = {"x": np.array([9.0, 1.0, -1.0, np.nan])}


def scores(estimates, truth, angles=()):
    t = np.arange(4.0)
    return scoring.scores([Prediction(t, estimates)], [(t, truth)], angles)


def test_the_washout_and_missing_truth_are_left_out():
    found = scores({"x": np.array([np.nan, 1.5, -1.5, 7.0]), "y": np.zeros(4)}, TRUTH)
    assert found == {"rmse": {"x": 0.5}, "nrmse": {"x": 0.5}}


def test_whole_turns_are_forgiven_in_an_angle_only():
    turned = {"x": TRUTH["x"] + 4 * np.pi + 0.1}
    assert scores(turned, TRUTH, angles=["x"])["rmse"]["x"] == pytest.approx(0.1)
    assert scores(turned, TRUTH)["rmse"]["x"] == pytest.approx(4 * np.pi + 0.1)
