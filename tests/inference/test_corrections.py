"""A plant x' = b u − a x, simulated by SciPy, and recorded through each fault of an instrument."""

import numpy as np
import pytest
from scipy.signal import lsim, savgol_filter

import echolens

A, B, DT, FINER = 0.5, 2.0, 0.1, 10


def plant(seed, samples=600, denominator=(1, A)):
    """The times, the input and the response at ten times the sampling rate, and a generator for the noise."""
    rng, t = np.random.default_rng(seed), np.arange(FINER * samples) * DT / FINER
    u = sum(np.sin(speed * t + rng.uniform(0, 6)) for speed in rng.uniform(0.2, 3, 4)) / np.sqrt(2)
    return t, u, lsim(([B], denominator), u, t)[1], rng


def fitted(t, u, x):
    unknown = {"guess": 1, "min": 0}
    system = echolens.Equations(equations={"x": "b * u - a * x"}, inputs=["u"], parameters={"a": unknown, "b": unknown})
    return echolens.reconstruct(echolens.Recording(t, {"x": x}, {"u": u}), system, reservoir=None)


def assert_right(fit):
    assert fit.verdict == "ok", fit.warnings
    for found, true in zip(fit.parameters.values(), (A, B), strict=True):
        assert abs(found.value - true) < found.high - found.low < true / 2


def test_a_sound_record_is_not_corrected():
    t, u, x, rng = plant(0)
    fit = fitted(t[::FINER], u[::FINER], rng.normal(x[::FINER], 0.05))
    assert_right(fit)
    assert (fit.corrections, fit.noise_model, fit.process_noise) == ((), {"x": "white"}, {"x": 0})


@pytest.mark.parametrize(
    ("kind", "amount", "spoil"),
    [
        ("offset", 0.5, lambda x: x + 0.5),
        ("clipping", 2.0, lambda x: np.minimum(x, 2.0)),
        ("repeats", 3.0, lambda x: np.repeat(x[::3], 3)),
    ],
)
def test_a_sensors_fault_is_named(kind, amount, spoil):
    t, u, x, rng = plant(1)
    fit = fitted(t[::FINER], u[::FINER], spoil(rng.normal(x[::FINER], 0.05)))
    assert_right(fit)
    [correction] = fit.corrections
    # An offset of the sensor is one of the input too, in a linear plant.
    value = correction.estimate.value * (B / A if correction.signal == "u" else 1)
    assert (correction.kind, value) == (kind, pytest.approx(amount, rel=0.05))


def test_a_delay_of_part_of_a_sample():
    t, u, x, rng = plant(2)
    fit = fitted(t[:-30:FINER], u[24:-6:FINER], rng.normal(x[:-30:FINER], 0.05))
    assert_right(fit)
    assert [(c.kind, c.estimate.value) for c in fit.corrections] == [("delay", pytest.approx(0.24, rel=0.05))]


def test_a_lagging_sensor():
    t, u, x, rng = plant(3, denominator=np.polymul([1, A], [0.4, 1]))
    fit = fitted(t[::FINER], u[::FINER], rng.normal(x[::FINER], 0.01))
    assert_right(fit)
    assert [(c.kind, c.estimate.value) for c in fit.corrections] == [("lag", pytest.approx(0.4, rel=0.05))]


@pytest.mark.parametrize("on_sensor", [0.01, 0.2])
def test_noise_on_the_input_does_not_shrink_the_gain(on_sensor):
    t, u, x, rng = plant(4, samples=2000)
    fit = fitted(t[::FINER], rng.normal(u[::FINER], 0.4), rng.normal(x[::FINER], on_sensor))
    assert_right(fit)
    assert fit.parameters["b"].value == pytest.approx(B, rel=0.04)
    assert fit.noise["x"] == pytest.approx(on_sensor, rel=0.2)
    assert [(c.kind, c.estimate.value) for c in fit.corrections] == [("input noise", pytest.approx(0.4, rel=0.1))]


def test_noise_that_was_smoothed_is_no_process_noise():
    t, u, x, rng = plant(5, samples=1500)
    fit = fitted(t[::FINER], u[::FINER], x[::FINER] + savgol_filter(rng.normal(0, 0.2, 1500), 9, 1))
    assert_right(fit)
    assert (fit.noise_model, fit.process_noise) == ({"x": "coloured"}, {"x": 0})
