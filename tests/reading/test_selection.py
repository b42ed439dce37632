import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolens import InputError

TEXT = "t,In Bed,Force (N),T\n" + "".join(f"{n / 10},{n},{-n},{20 + n % 2}\n" for n in range(10))


def test_roles_and_the_account_of_what_was_read(load):
    loaded = load(TEXT, measured=["in_bed"], inputs={"u": "force"}, truth={"heat": "T"}, noise={"in_bed": 2})
    assert_array_equal(loaded.recording.measured["in_bed"], range(10))
    assert_array_equal(loaded.recording.inputs["u"], range(0, -10, -1))
    assert_array_equal(loaded.truth["heat"], [20, 21] * 5)
    assert loaded.recording.noise == {"in_bed": 2}
    assert loaded.description == (
        "Read 10 rows of run.csv, every 0.1: time from 't'; measured in_bed from 'In Bed'; "
        "inputs u from 'Force (N)'; truth heat from 'T'."
    )


def test_a_column_by_its_number(load):
    assert_array_equal(load(TEXT, time=1, measured={"x": 2}).recording.measured["x"], range(10))


def test_the_default_signal_is_no_input_and_no_truth(load):
    assert list(load(TEXT, inputs=["Force"], truth=["T"]).recording.measured) == ["In Bed"]


def test_a_window_is_half_open_whatever_the_rounding(load):
    assert_allclose(load(TEXT, dt=0.1, window=[0.3, 0.6]).recording.t, [0.3, 0.4, 0.5])
    assert_allclose(load(TEXT, dt=0.7, window=[None, 2.1]).recording.t, [0, 0.7, 1.4])


@pytest.mark.parametrize(
    ("options", "message", "key"),
    [
        ({"measured": {"x": "Forse (N)"}}, "Did you mean 'Force", ("measured", "x")),
        ({"time": "clock"}, "Unknown column 'clock'", ("time",)),
        ({"time": "t", "dt": 1}, "not both", ("dt",)),
        ({"window": [5, 6]}, "runs from 0 to 0.9", ("window",)),
        ({"noise": {"x": 1}}, "Unknown measured signal or input 'x'", ("noise", "x")),
    ],
)
def test_a_fault_names_its_key(load, options, message, key):
    with pytest.raises(InputError, match=message) as caught:
        load(TEXT, **options)
    assert caught.value.key == key


def test_a_name_that_two_columns_share_is_refused(load):
    with pytest.raises(InputError, match="columns 2 and 3"):
        load("t,x (m),x (V)\n0,1,2\n1,2,3\n", measured=["x"])


def test_a_signal_is_not_taken_for_time(load):
    with pytest.raises(InputError, match="`dt`"):
        load("x,y\n0,1\n1,2\n", measured=["x", "y"])
