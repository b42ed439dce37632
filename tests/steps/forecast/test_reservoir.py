import numpy as np
import pytest

import echolens
from echolens import InputError, Recording

SMALL = echolens.create("reservoir", "sparse_esn", units=160)
T = np.arange(1100) * 0.05
NOISE = np.random.default_rng(0).normal(size=len(T))


def ahead(y, **settings):
    return echolens.forecast(Recording(T[:1000], {"y": y[:1000]}), 5, reservoir=SMALL, **settings)


@pytest.mark.parametrize("y", [np.sin(T) + np.sin(2.3 * T), 3 + 0 * T, 2 * T], ids=["tones", "constant", "ramp"])
def test_a_regular_signal_is_continued(y):
    made = ahead(y)
    assert made.verdict == "ok"
    np.testing.assert_allclose(made["y"], y[1000:], atol=0.02)


def test_noise_has_no_valid_time_and_a_band_that_covers_it():
    made = ahead(NOISE)
    assert made.expected_valid_time == 0
    assert np.mean((made.low["y"] < NOISE[1000:]) & (NOISE[1000:] < made.high["y"])) > 0.9


def test_the_band_allows_for_a_trend_that_leaves_the_range():
    y = 0.2 * T + np.sin(T) + 0.05 * NOISE
    made = ahead(y)
    assert np.mean((made.low["y"] < y[1000:]) & (y[1000:] < made.high["y"])) > 0.8


def test_it_follows_the_future_input():
    y = np.zeros(len(T))
    for n in range(1, len(T)):
        y[n] = 0.9 * y[n - 1] + NOISE[n]
    recording = Recording(T[:1000], {"y": y[:1000]}, inputs={"u": NOISE[:1000]})
    made = echolens.forecast(recording, 5, inputs={"u": NOISE[1000:]}, reservoir=SMALL)
    np.testing.assert_allclose(made["y"], y[1000:], atol=0.02)
    with pytest.raises(InputError, match="each of the 100 steps"):
        echolens.forecast(recording, 5, inputs={"u": NOISE[:7]})


def test_a_gap_at_the_end_is_not_ok():
    assert ahead(np.where(abs(T - 49) < 0.5, np.nan, np.sin(T))).verdict == "poor_fit"


def test_a_short_record_is_refused():
    with pytest.raises(InputError, match="50 samples or more"):
        echolens.forecast(Recording(T[:20], {"y": NOISE[:20]}), 1)


@pytest.mark.slow
def test_lorenz_reconstructed_from_x_and_y_is_forecast_for_eight_lyapunov_times():
    system, times = echolens.create("system", "lorenz"), []
    run = echolens.simulate(system, samples=42_000, dt=0.01, integrator="euler", snr_db=None)
    for start in range(20_000, 40_000, 1000):
        past = slice(start - 20_000, start)
        recording = Recording(run.recording.t[past], {name: run.truth[name][past] for name in "xy"})
        made = echolens.forecast(echolens.reconstruct(recording, system, reservoir=None), 20, "reservoir")
        times.append(0.934 * made.valid_time({name: values[start:] for name, values in run.truth.items()}))
    assert np.median(times) >= 8


@pytest.mark.slow
def test_the_santa_fe_laser_is_forecast_with_half_the_error_of_its_mean(reference_data):
    intensity, errors = np.load(reference_data / "santafe_laser.npy").ravel().astype(float), []
    for start in range(1400, 9001, 400):
        made = echolens.forecast(Recording(np.arange(1000), {"y": intensity[start - 1000 : start]}), 100)
        truth = intensity[start : start + 100]
        errors.append(np.mean((made["y"] - truth) ** 2) / truth.var())
    assert np.median(errors) < 0.5
