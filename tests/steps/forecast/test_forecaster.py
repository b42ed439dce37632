import numpy as np
import pytest

import echolens
from echolens import InputError, Recording
from echolens.testing import check_model

T = np.arange(400.0)


def tones(t, pace=1.0):
    return np.sin(0.3 * pace * t) + 0.5 * np.sin(0.11 * pace * t)


@pytest.fixture(scope="module")
def ahead():
    return echolens.forecast(
        Recording(T, {"y": tones(T)}), 20, reservoir=echolens.create("reservoir", "sparse_esn", units=100)
    )


@pytest.fixture(scope="module")
def saved(ahead, tmp_path_factory):
    ahead.forecaster.save(path := tmp_path_factory.mktemp("forecaster") / "model.npz")
    return echolens.load(path)


def test_a_saved_forecaster_repeats_its_forecast(ahead, saved):
    check_model(saved)
    again = saved.forecast(Recording(T, {"y": tones(T)}))
    for part in "states", "low", "high":
        np.testing.assert_array_equal(getattr(again, part)["y"], getattr(ahead, part)["y"])


def test_it_continues_another_record_for_any_horizon(saved):
    t = 1234.5 + T[:150]
    found = saved.forecast(Recording(t, {"y": tones(t)}), horizon=35)
    assert (found.verdict, found.t[0], len(found.t)) == ("ok", t[-1] + 1, 35)
    np.testing.assert_allclose(found["y"], tones(found.t), atol=0.05)


@pytest.mark.parametrize(
    ("y", "advice"), [(tones(T, 1.5), "other dynamics"), (tones(T) + 5, "training range"), (tones(T[:20]), "to settle")]
)
def test_a_record_unlike_the_training_one_is_a_poor_fit(saved, y, advice):
    found = saved.forecast(Recording(T[: len(y)], {"y": y}))
    assert found.verdict == "poor_fit"
    assert advice in " ".join(found.warnings)


@pytest.mark.parametrize(
    ("t", "name", "message"), [(2 * T, "y", "apart"), (T, "x", "signal 'y'"), (T[:3], "y", "not 3")]
)
def test_a_mismatch_is_refused(saved, t, name, message):
    with pytest.raises(InputError, match=message):
        saved.forecast(Recording(t, {name: tones(t)}))
