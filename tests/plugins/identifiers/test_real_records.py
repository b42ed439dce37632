"""Public recordings, against the figures that are published or checked beside them."""

import numpy as np
import pytest

import echolens
from echolens import Recording


def frequencies(path, **options):
    model = echolens.identify(Recording.read(path, **options))
    assert model.verdict == "ok"
    return [mode.frequency_hz.value for mode in model.modes]


@pytest.mark.slow
def test_the_struck_structure_has_its_three_modes_and_no_others(reference_data):
    columns = {"time": "Time_domain", "measured": ["Time_chan_2"], "inputs": ["Time_chan_1"]}
    assert frequencies(reference_data / "impact_hammer.mat", **columns) == pytest.approx([212.09, 579, 34], abs=0.2)


@pytest.mark.parametrize("measured", [["x1", "x2"], ["x2"]])
def test_the_carts_have_two_modes(reference_data, measured):
    found = frequencies(reference_data / "coupled_carts.csv", measured=measured)
    assert found == pytest.approx([0.335, 1.714], rel=0.01)


@pytest.mark.parametrize("window", [[0, 10], [0, 4]])
@pytest.mark.slow
def test_the_pendulum_is_one_mode(reference_data, window):
    # A swing of about 1.5 rad is 14% slower than the 1.275 Hz of a small one.
    found = frequencies(reference_data / "pendulum.csv", measured=["theta"], window=window)
    assert found == pytest.approx([1.1], rel=0.03)


@pytest.mark.slow
def test_of_two_impacts_one_is_fitted_and_its_strongest_mode_leads(reference_data):
    assert 19.5 < frequencies(reference_data / "two_impacts.lvm")[0] < 21.5


def test_the_hair_dryer_first_answers_three_samples_late(reference_data):
    recording = Recording.read(reference_data / "hair_dryer.csv", dt=0.08, measured=["temperature"], inputs=["heater"])
    model = echolens.identify(recording)
    # Two samples of dead time or a fraction more, and the rest of one for a held input to move the state.
    assert 2 <= model.delay["heater"] / 0.08 < 3
    assert 3 < np.nanmin(model.fitted["temperature"]) < np.nanmax(model.fitted["temperature"]) < 6.6


@pytest.mark.slow
def test_the_chaotic_double_pendulum_is_not_ok(reference_data):
    recording = Recording.read(reference_data / "double_pendulum_1.csv", measured=["theta1"])
    assert echolens.identify(recording).verdict != "ok"
