import numpy as np
import pytest

import echolens


def test_the_oscillator_follows_its_closed_form():
    made = echolens.simulate(echolens.create("system", "damped_oscillator"), samples=500, dt=0.04)
    t, decay = made.recording.t, 0.01
    rate = np.sqrt(7 / 5 - decay**2)
    exact = np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))
    np.testing.assert_allclose(made.recording.measured["x"], exact, atol=1e-8)


def test_euler_is_one_step_a_sample_and_the_noise_is_as_asked():
    lorenz = echolens.create("system", "lorenz", parameters={"rho": {"guess": 5}})
    made = echolens.simulate(lorenz, measured=["x"], samples=20_000, integrator="euler", snr_db=20)
    x, y, z = made.truth.values()
    np.testing.assert_allclose(np.diff(y), 0.01 * (x * (28 - z) - y)[:-1], atol=1e-12)
    assert np.std(made.recording.measured["x"] - x) == pytest.approx(x.std() / 10, rel=0.02)


def test_a_blow_up_is_reported_with_its_time():
    system = echolens.Equations(equations={"x": "x**2"}, initial={"x": 1})
    with pytest.raises(echolens.InputError, match=r"overflows at t = 1\."):
        echolens.simulate(system, integrator="rk4")
