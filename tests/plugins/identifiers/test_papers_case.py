"""5 y″ + 0.1 y′ + 7 y = 0 from y = 1, sampled every 0.04 under noise of 0.5 (Hossain 2018)."""

import subprocess
import sys
from math import pi

import numpy as np
import pytest
from scipy.linalg import expm

import echolens
from echolens import InputError, Recording

T = np.arange(1000) * 0.04
OMEGA, RATE = 1.4**0.5, 0.01
DAMPED = (OMEGA**2 - RATE**2) ** 0.5
COSINE, SINE = np.exp(-RATE * T) * np.cos(DAMPED * T), np.exp(-RATE * T) * np.sin(DAMPED * T)
TRANSITION = expm(np.array([[0, 1], [-1.4, -0.02]]) * 0.04)


def record(seed):
    noise = 0.5 * np.random.default_rng(seed).standard_normal(1000)
    return Recording(T, {"y": COSINE + RATE / DAMPED * SINE + noise})


@pytest.fixture(scope="module")
def models():
    return [echolens.identify(record(seed)) for seed in range(100)]


def test_the_order_is_two(models):
    assert sum(model.order == 2 and model.verdict == "ok" for model in models) >= 99


def test_the_transition_matrix_is_the_papers(models):
    assert max(np.abs(model.transition - TRANSITION).max() for model in models if model.order == 2) < 2e-3


@pytest.mark.parametrize(
    ("figure", "truth", "index"), [("frequency_hz", OMEGA / (2 * pi), 0), ("damping_ratio", RATE / OMEGA, 1)]
)
def test_errors_are_at_the_cramer_rao_bound_and_intervals_cover(models, figure, truth, index):
    sensitivities = np.array([2 * pi * T * SINE, OMEGA * T * COSINE, COSINE, SINE])
    bound = 0.5 * np.linalg.inv(sensitivities @ sensitivities.T)[index, index] ** 0.5
    estimates = [getattr(model.modes[0], figure) for model in models]
    assert np.sqrt(np.mean([(estimate.value - truth) ** 2 for estimate in estimates])) < 1.15 * bound
    assert 90 <= sum(estimate.low < truth < estimate.high for estimate in estimates) <= 99


def test_the_evidence_has_its_minimum_between_orders_that_were_tried(models):
    evidence = models[0].evidence
    assert min(evidence) < min(evidence, key=evidence.get) == 2 < max(evidence)


def test_the_threshold_rule_prunes_the_third_state():
    model = echolens.identify(record(0), rule="threshold")
    before, after = model.pruning
    assert before.shape == (3, 3)
    assert np.abs([*before[2, :2], *before[:2, 2]]).max() < 5e-3
    np.testing.assert_array_equal(after, before[:2, :2])
    np.testing.assert_allclose(model.transition, TRANSITION, atol=2e-3)
    assert model.verdict == "ok"


def test_the_threshold_rule_is_not_ok_when_it_keeps_a_spare_state():
    model = echolens.identify(record(0), rule="threshold", threshold=1e-12)
    assert (model.order, model.verdict) == (3, "not_converged")


def test_the_threshold_rule_refuses_inputs():
    with pytest.raises(InputError, match="Use `rule: evidence`"):
        echolens.identify(Recording(T, {"y": SINE}, {"u": COSINE}), rule="threshold")


@pytest.mark.slow
def test_the_threshold_rule_succeeds_on_most_seeds():
    models = [echolens.identify(record(seed), rule="threshold") for seed in range(100)]
    assert sum(model.order == 2 and model.verdict == "ok" for model in models) >= 40


@pytest.mark.slow
def test_the_two_steps_of_the_pipeline_agree_within_their_intervals():
    result = echolens.run("oscillator_pipeline").summary()
    stiffness = result["reconstruct"]["parameters"]["stiffness"]
    solved = {end: (value / 5) ** 0.5 / (2 * pi) for end, value in stiffness.items()}
    identified = result["identify"]["modes"][0]["frequency_hz"]
    assert solved["low"] < identified["value"] < solved["high"]
    assert identified["low"] < solved["value"] < identified["high"]


def test_the_default_rule_imports_neither_jax_nor_scipy_signal():
    script = """
import sys, numpy, echolens
t = numpy.arange(100.0)
echolens.identify(echolens.Recording(t, {"y": numpy.sin(t)}))
print([name for name in ("jax", "scipy.signal") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
