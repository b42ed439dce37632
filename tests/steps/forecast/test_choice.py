from dataclasses import replace

import numpy as np
import pytest

import echolens
from echolens import InputError, Recording

T = np.arange(1000) * 0.05


def ring_down(t):
    """y'' + 0.1 y' + 4.0025 y = 0."""
    return np.exp(-0.05 * t) * np.cos(2 * t)


def noisy(seed):
    return Recording(T, {"x": ring_down(T) + 0.02 * np.random.default_rng(seed).normal(size=len(T))})


def oscillator():
    unknown = {"damping": {"guess": 0.2}, "stiffness": {"guess": 3}}
    return echolens.create("system", "damped_oscillator", parameters={"mass": 1, **unknown})


@pytest.fixture(scope="module")
def sources():
    recording = noisy(0)
    fit = echolens.reconstruct(recording, oscillator(), reservoir=None)
    return {"equations": fit, "linear": echolens.identify(recording), "reservoir": recording}


@pytest.mark.parametrize(("method", "most"), [("equations", 0.003), ("linear", 0.003), ("reservoir", 0.04)])
def test_each_source_continues_the_ring_down_by_its_own_method(sources, method, most):
    made = echolens.forecast(sources[method], 10)
    truth = ring_down(made.t)
    assert (made.method, made.verdict) == (method, "ok")
    np.testing.assert_allclose(made.t, 49.95 + 0.05 * np.arange(1, 201))
    assert np.abs(made["x"] - truth).max() < most
    assert np.mean((made.low["x"] < truth) & (truth < made.high["x"])) > 0.8
    assert np.max(made.high["x"] - made.low["x"]) < 0.5
    assert {"t", "x", "x_low", "x_high"} <= set(made.to_frame())


def test_auto_passes_over_a_result_that_is_not_ok(sources):
    fit, model, recording = sources.values()
    doubtful = replace(fit, verdict="poor_fit")
    assert echolens.forecast([recording, model, fit], 1).method == "equations"
    assert echolens.forecast([recording, model, doubtful], 1).method == "linear"
    assert echolens.forecast([recording, doubtful], 1).verdict == "poor_fit"


def test_the_valid_time_ends_at_the_first_large_error_or_with_the_truth(sources):
    made = echolens.forecast(sources["linear"], 10)
    truth = ring_down(made.t)
    assert made.valid_time({"x": truth}) == pytest.approx(10)
    assert made.valid_time({"x": truth[:100]}) == pytest.approx(5)
    truth[40] += 0.5 * sources["reservoir"].measured["x"].std()
    assert made.valid_time({"x": truth}) == pytest.approx(2)


def test_the_equations_follow_the_future_input(sources):
    fit = replace(sources["equations"], inputs={"force": np.zeros(len(T))})
    assert "holds the input force" in echolens.forecast(fit, 1).warnings[0]
    pushed = echolens.forecast(fit, 200, inputs={"force": 8.0})
    assert pushed["x"][-1] == pytest.approx(8 / 4.0025, rel=0.01)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("reservoir", {"method": "equations"}, "needs `reconstruct` first"),
        ("equations", {"method": "linear"}, "needs `identify` first"),
        ("linear", {"horizon": -1}, "greater than 0"),
        ("linear", {"horizon": 1e12}, "units of time"),
        ("linear", {"inputs": {"force": 1}}, "Unknown input 'force'"),
    ],
)
def test_bad_requests_are_named(sources, source, settings, message):
    with pytest.raises(InputError, match=message):
        echolens.forecast(sources[source], **settings)


@pytest.mark.slow
def test_the_band_of_the_equations_covers_the_truth():
    covered = []
    for seed in range(40):
        made = echolens.forecast(echolens.reconstruct(noisy(seed), oscillator(), reservoir=None), 10)
        covered.append((made.low["x"] < ring_down(made.t)) & (ring_down(made.t) < made.high["x"]))
    assert np.mean(covered) > 0.9
