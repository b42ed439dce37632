import pickle

import numpy as np
import pytest

from echolens import InputError

SAMPLE = {"x": 1.0, "y": 2.0}


def test_two_streams_carry_their_own_states_and_equal_the_batch(observer, later):
    stream, other, stepped = observer.stream(), observer.stream(), []
    for x, y in zip(*later.recording.measured.values(), strict=True):
        other.step(SAMPLE)
        stepped.append(stream.step({"y": y, "x": x})["z"])
    np.testing.assert_allclose(stepped, observer.apply(later.recording)["z"], atol=1e-4 * later.truth["z"].std())
    assert (stream.verdict, stream.warnings) == ("ok", ())


def test_a_stream_does_not_grow(observer):
    stream, sizes = observer.stream(), []
    for _ in range(2):
        for _ in range(512):
            stream.step({"x": 1e3, "y": 0.0})
        sizes.append(len(pickle.dumps({k: v for k, v in vars(stream).items() if not callable(v)})))
    assert sizes[0] == sizes[1]


def test_a_wild_sample_is_flagged_once(observer):
    stream, flags = observer.stream(), []
    for x in (1, 500, 1, 600):
        stream.step({"x": x, "y": 0})
        flags.append(stream.outside)
    assert flags == [False, True, False, True]
    assert (stream.verdict, len(stream.warnings)) == ("poor_fit", 1)


def test_a_long_pause_costs_one_washout(observer):
    stream = observer.stream()
    times = np.append(np.arange(600), 1e11 + np.arange(600)) * 0.01
    blank = np.isnan([stream.step(SAMPLE, t)["z"] for t in times])
    assert blank[600] and not blank[599] and not blank[-1]


@pytest.mark.parametrize(
    ("times", "sample", "message"),
    [
        (0.02 * np.arange(6), SAMPLE, "0.02 apart"),
        (0.0103 * np.arange(6), SAMPLE, "0.0103 apart"),
        ([0.01, 0.0], SAMPLE, "in order"),
        ([np.nan], SAMPLE, "time is nan"),
        ([0.0], {"x": 1.0}, "needs the signal 'y'"),
    ],
)
def test_a_mismatch_is_refused(observer, times, sample, message):
    stream = observer.stream()
    with pytest.raises(InputError, match=message):
        for t in times:
            stream.step(sample, t)
