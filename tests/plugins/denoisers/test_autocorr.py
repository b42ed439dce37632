import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.ndimage import gaussian_filter1d

import echolens
from echolens import InputError, Recording

both = pytest.mark.parametrize("denoiser", ["autocorr_gaussian", "autocorr_wavelet"])

N = np.arange(1000.0)
PAPER = np.exp(-0.01 * 0.04 * N) * np.cos(1.1832 * 0.04 * N)
SIGNALS = {
    "ring-down": PAPER,
    "near Nyquist": np.sin(2.2 * N),
    "step": 1.0 * (N > 400),
    "square": np.sign(np.sin(0.13 * N + 0.1)),
    "sawtooth": N % 77,
    "slow chirp": np.sin(6e-5 * N**2),
    "fast chirp": np.sin(1.25e-3 * N**2),
}


def noise(seed, memory=0.0, size=1000):
    white = np.random.default_rng(seed).standard_normal(size + 200)
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], white)[200:]


def smooth(y, denoiser=None, t=N):
    return echolens.denoise(Recording(t, {"y": y}), denoiser)


def gain(truth, y, denoiser, t=N):
    return np.sqrt(np.nanmean((y - truth) ** 2) / np.nanmean((smooth(y, denoiser, t).signals["y"] - truth) ** 2))


def test_the_width_on_the_papers_case_is_near_nine():
    results = [smooth(PAPER + 0.5 * noise(seed)) for seed in range(20)]
    assert 7 <= np.median([result.width["y"] for result in results]) <= 11
    assert not any(result.warnings for result in results)


def test_the_signal_and_the_curve_are_those_of_the_papers_equations():
    y = PAPER + 0.5 * noise(0)
    result = smooth(y)
    filtered = gaussian_filter1d(y, result.width["y"], truncate=9)
    np.testing.assert_allclose(result.signals["y"], filtered, atol=1e-9)
    widths, criterion = result.curves["y"]
    assert widths[criterion.argmin()] == result.width["y"]
    for width, value in zip(widths, criterion, strict=True):
        residual = y - gaussian_filter1d(y, width, truncate=9)
        residual -= residual.mean()
        correlation = np.correlate(residual, residual, "full")[len(y) - 1 :]
        assert value == pytest.approx(np.abs(correlation).sum() / correlation[0], rel=1e-6)


@both
@pytest.mark.parametrize(("memory", "least"), [(0, 4), (0.5, 1.8), (0.9, 1.08)])
def test_the_error_falls_on_the_papers_case(denoiser, memory, least):
    assert np.median([gain(PAPER, PAPER + 0.5 * noise(seed, memory), denoiser) for seed in range(9)]) > least


@both
@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize("kind", [0.0, 0.5, 0.9, "quantised"])
def test_no_signal_ends_further_from_the_truth(denoiser, name, kind):
    truth = SIGNALS[name] + 0.123
    for snr_db in (0, 10, 20, 40, 60):
        sd = truth.std() * 10 ** (-snr_db / 20)
        step = sd * 12**0.5
        y = np.round(truth / step) * step if kind == "quantised" else truth + sd * noise(snr_db, kind)
        if np.ptp(y):
            assert gain(truth, y, denoiser) >= 1 - 1e-9, snr_db


@both
def test_coloured_noise_is_named_as_the_reason_for_less_smoothing(denoiser):
    [warning] = smooth(PAPER + 0.5 * noise(0, 0.8), denoiser).warnings
    assert "the noise is coloured" in warning


@both
def test_a_clean_signal_is_left_alone(denoiser):
    y = np.sin(0.3 * N)
    result = smooth(y, denoiser)
    np.testing.assert_allclose(result.signals["y"], y, atol=1e-4)
    assert result.warnings


@both
def test_gaps_stay_missing_and_the_rest_improves(denoiser):
    y = PAPER + 0.5 * noise(1)
    y[np.random.default_rng(0).random(1000) < 0.1] = y[500:550] = np.nan
    assert np.array_equal(np.isnan(smooth(y, denoiser).signals["y"]), np.isnan(y))
    assert gain(PAPER, y, denoiser) > 2


@both
@pytest.mark.parametrize(("frequency", "sd", "least"), [(0.04, 0.5, 2), (0.6, 1e-3, 0.999)])
def test_uneven_stamps_are_not_taken_for_noise(denoiser, frequency, sd, least):
    t = N + np.random.default_rng(0).uniform(-0.4, 0.4, 1000)
    truth = np.sin(frequency * t)
    assert gain(truth, truth + sd * noise(0), denoiser, t) > least


def test_a_long_record_is_smoothed_as_well_as_the_best_fixed_width():
    t = np.arange(60_001.0)
    truth = np.sin(0.02 * t)
    y = truth + 0.5 * noise(0, size=len(t))
    best = min(np.std(gaussian_filter1d(y, width) - truth) for width in (6, 9, 13, 19))
    assert np.std(smooth(y, t=t).signals["y"] - truth) < 1.6 * best


@both
@given(st.integers(-9, 9), st.floats(-100, 100))
def test_units_change_nothing(denoiser, exponent, level):
    y, scale = PAPER[:300] + 0.5 * noise(0, size=300), 10.0**exponent
    plain, other = smooth(y, denoiser, N[:300]), smooth(scale * (y + level), denoiser, (N[:300] + level) * scale)
    assert other.width == pytest.approx(plain.width)
    np.testing.assert_allclose(other.signals["y"] / scale - level, plain.signals["y"], atol=1e-7)


@both
@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("pendulum.csv", {"measured": ["theta", "omega"]}),
        ("double_pendulum_1.csv", {"measured": ["theta1", "theta2"]}),
        ("coupled_carts.csv", {"measured": ["x1", "x2"]}),
        ("impact_hammer.mat", {"time": "Time_domain", "measured": ["Time_chan_2"]}),
        ("two_impacts.lvm", {"measured": ["m_1", "m_2"]}),
        ("hair_dryer.csv", {"dt": 0.08, "measured": ["temperature"]}),
        ("lynx_hare.csv", {"time": "Year", "measured": ["Hare", "Lynx"]}),
        ("santafe_laser.npy", {"dt": 1}),
    ],
)
def test_a_real_oscillation_keeps_its_amplitude(reference_data, denoiser, file, options):
    recording = Recording.read(reference_data / file, **options)
    for name, smoothed in echolens.denoise(recording, denoiser).signals.items():
        before, after = (np.abs(np.fft.rfft(y))[2:] for y in (recording.measured[name], smoothed))
        assert after[before.argmax()] >= 0.98 * before.max()


def test_missing_pywavelets_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pywt", None)
    with pytest.raises(InputError, match=r"echolens\[wavelets\]"):
        smooth(PAPER, "autocorr_wavelet")


def logistic(size, start):
    x = [start]
    while len(x) < size:
        x.append(3.99 * x[-1] * (1 - x[-1]))
    return np.array(x)


@both
@pytest.mark.parametrize(
    "y",
    [logistic(1000, 0.2) + 0.003 * noise(0), logistic(1000, 0.7) + np.sin(0.02 * N), noise(3)],
    ids=["a chaotic map", "one beside a slow wave", "a white signal"],
)
def test_a_signal_that_cannot_be_told_from_noise_is_left_alone(denoiser, y):
    result = smooth(y, denoiser)
    np.testing.assert_array_equal(result.signals["y"], y)
    assert "left as it is" in result.warnings[0]
