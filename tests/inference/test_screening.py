import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolens.inference import screening

WAVE = np.sin(np.arange(2000) / 30)


@given(st.integers(0, 100), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_the_level_of_white_noise_shows_in_any_unit(seed, unit, origin):
    signal = unit * (origin + np.random.default_rng(seed).normal(WAVE, 0.05))
    assert screening.roughness(signal) == pytest.approx(0.05 * unit, rel=0.1)
    assert screening.noise_floor(signal) == pytest.approx(0.05 * unit, rel=0.15)


@pytest.mark.parametrize("signal", [WAVE, np.sign(WAVE), np.abs(WAVE)])
def test_steps_and_kinks_are_no_noise(signal):
    assert screening.noise_floor(signal) < 1e-6


def test_a_spike_is_found_and_a_step_is_not():
    signal = np.random.default_rng(0).normal(WAVE + 3 * (np.arange(2000) > 900), 0.05)
    signal[[100, 1500]] += 2
    assert np.flatnonzero(screening.spikes(signal)).tolist() == [100, 1500]


def test_a_coarse_sensor_neither_saturates_nor_repeats():
    signal = np.round(np.random.default_rng(0).normal(WAVE, 0.02), 1)
    assert screening.saturation(signal) == (-np.inf, np.inf)
    assert not screening.repeats(signal).any()
