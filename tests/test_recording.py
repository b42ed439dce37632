import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from echolens import InputError, Recording

DAYS = pd.date_range("2024-01-30", periods=3, freq="D")


@pytest.mark.parametrize(
    "t",
    [
        [0, 86_400, 172_800],
        DAYS,
        pd.Series(DAYS.tz_localize("Asia/Tokyo")),
        DAYS - DAYS[0],
        DAYS.to_numpy().astype("M8[D]"),
        list(DAYS.date),
        [datetime.timedelta(days=n) for n in range(3)],
        ["2024-01-30", "2024-01-31", "2024-02-01"],
    ],
)
def test_time_in_any_form_becomes_seconds(t):
    assert_array_equal(Recording(t, {"x": [1, 2, 3]}).t, [0, 86_400, 172_800])


@pytest.mark.parametrize(
    "x", [[1, None, 3], pd.Series([1, None, 3], dtype="Int64"), np.ma.masked_equal([1, 2, 3], 2), [[1], [np.nan], [3]]]
)
def test_a_missing_sample_in_any_form_becomes_nan(x):
    assert_array_equal(Recording([0, 1, 2], {"x": x}).measured["x"], [1, np.nan, 3])


def test_it_cannot_be_changed_from_inside_or_outside():
    x = np.zeros(3)
    recording = Recording([0, 1, 2], {"x": x})
    x[0] = 1
    assert recording.measured["x"][0] == 0
    with pytest.raises(ValueError, match="read-only"):
        recording.measured["x"][0] = 1
    with pytest.raises(AttributeError):
        recording.t = x


def test_it_survives_a_frame_and_a_pickle():
    recording = Recording([0, 0.5, 1], {"x": [1, 2, 4]}, inputs={"u": [0, 1, 0]})
    assert repr(recording) == "Recording(3 samples from t = 0 to 1, every 0.5; measured x; inputs u)"
    for frame in recording.to_frame(), recording.to_frame().set_index("t"):
        assert Recording.from_frame(frame, inputs=["u"]).to_frame().equals(recording.to_frame())
    assert pickle.loads(pickle.dumps(recording)).to_frame().equals(recording.to_frame())


def test_an_even_grid_is_even_at_any_origin():
    recording = Recording(1.7e9 + np.arange(1001) / 1000, {"x": np.ones(1001)})
    assert recording.uniform
    assert recording.dt == pytest.approx(1e-3, rel=1e-9)
    assert not Recording([0, 1, 2, 4], {"x": np.ones(4)}).uniform


@pytest.mark.parametrize(
    ("t", "measured", "message"),
    [
        ([], {"x": []}, "not 0"),
        ([0, 2, 1], {"x": [1, 2, 3]}, r"t\[2\] = 1 follows 2"),
        ([0, np.nan], {"x": [1, 2]}, r"t\[1\] is missing"),
        ([0, 1], {}, "needs a signal"),
        ([0, 1], [1, 2], "maps names to samples"),
        ([0, 1], {"x": [1, 2, 3]}, "'x' has 3 samples and t has 2"),
        ([0, 1], {"x": [np.nan, np.nan]}, "'x' is empty"),
        ([0, 1], {"x": [1, np.inf]}, "infinite at sample 1"),
        ([0, 1], {"x": [1, 2j]}, "complex"),
        ([0, 1], {"x": ["a", "b"]}, "must hold real numbers"),
        ([0, 1], {"x": [[1], [1, 2]]}, "must hold real numbers"),
        ([0, 1], {"x": np.eye(2)}, "one column"),
    ],
)
def test_bad_samples_are_refused(t, measured, message):
    with pytest.raises(InputError, match=message):
        Recording(t, measured)


def study():
    return Recording(
        [0, 0, 1, 2, 2, 2],
        {"x": [1, 3, 5, 1, np.nan, 2], "y": [1, 2, 3, 4, 5, 6], "n": [0, 1, 2, 3, 4, 5]},
        {"u": [0, 1, 1, 1, 2, np.nan]},
        {"x": 2, "y": [3, 4, 1, 1, 2, 2], "n": "poisson", "u": 0.1},
        hold={"u": "previous"},
        outliers="keep",
        conditions={"dose": 4},
        label="A",
        time_unit="hour",
    )


def test_replicates_are_averaged_with_the_deviation_of_a_mean():
    recording = study()
    assert (recording.uniform, recording.dt) == (True, 1)
    distinct = recording.distinct()
    assert distinct.distinct() is distinct
    assert_array_equal(distinct.measured["x"], [2, 5, 1.5])
    assert_array_equal(distinct.inputs["u"], [1, 1, 2])
    assert distinct.deviations["x"] == pytest.approx([2**0.5, 2, 2**0.5])
    assert distinct.deviations["y"] == pytest.approx([2.5, 1, 1])
    assert (distinct.noise, distinct.distributions) == ({"u": 0.1}, {})


def test_a_copy_keeps_what_is_known_of_the_run():
    copy = study().with_smoothed({"x": np.ones(6)}).take(slice(2, 4))
    assert (copy.noise, copy.distributions, copy.hold) == ({"x": 2, "u": 0.1}, {"n": "poisson"}, {"u": "previous"})
    assert (copy.outliers, copy.conditions, copy.label, copy.time_unit) == ("keep", {"dose": 4}, "A", "hour")
    assert_array_equal(copy.deviations["y"], [1, 1])
    assert copy.replace(measured={"x": [1, 2]}, inputs={}).noise == {"x": 2}


def test_a_single_time_has_no_interval():
    endpoint = Recording([24], {"x": [1]})
    assert "at t = 24" in repr(endpoint)
    with pytest.raises(InputError, match="needs several times"):
        _ = endpoint.dt


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noise": {"x": "poisson"}}, "sample 1: 1.5 is not a count"),
        ({"noise": {"x": "lognormal"}}, "sample 0: 0 is not positive"),
        ({"noise": {"x": "lognorm"}}, "Did you mean 'lognormal'"),
        ({"noise": {"x": [1, 0]}}, "sample 1: 1.5 has no positive standard deviation"),
        ({"noise": {"x": [1, 1, 1]}}, "a deviation for each sample"),
        ({"noise": {"u": "poisson"}}, "must be one level"),
        ({"hold": {"x": "next"}}, "Unknown input 'x'"),
        ({"hold": {"u": "zero"}}, "Unknown hold"),
        ({"outliers": "no"}, "Choose from: drop, keep"),
        ({"conditions": {"u": 1}}, "both a signal and a condition"),
        ({"conditions": {"dose": "high"}}, "must be a number"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Recording([0, 1], {"x": [0, 1.5]}, {"u": [0, 1]}, **settings)
