"""Accuracy, verdicts and coverage over many seeds."""

import numpy as np
import pytest
from scipy.signal import lfilter

import echolens

pytestmark = pytest.mark.slow

# dt, samples, samples discarded, the parameters that are held
SYSTEMS = {
    "lorenz": (0.01, 2000, 200, []),
    "pendulum": (0.01, 2000, 0, []),
    "double_pendulum": (0.01, 2000, 0, ["m1", "m2", "L1", "L2"]),
    "duffing": (0.05, 2000, 200, ["omega"]),
    "van_der_pol": (0.02, 2000, 0, []),
    "rossler": (0.05, 3000, 200, []),
    "chua": (0.02, 3000, 200, []),
    "fitzhugh_nagumo": (0.1, 2000, 0, ["I"]),
    "lotka_volterra": (0.02, 2000, 0, ["beta"]),
    "lorenz96": (0.02, 2000, 500, []),
}


def draw(name, seed, guessed, snr_db=20):
    """A record of the first state from a scattered start, and the system with guesses 30% off."""
    dt, samples, discard, held = SYSTEMS[name]
    rng, true = np.random.default_rng(seed), echolens.create("system", name)
    initial = {state: value * rng.normal(1, 0.1) + rng.normal(0, 0.01) for state, value in true.start.items()}
    measured = true.states[::2] if name == "lorenz96" else true.states[:1]
    settings = {"dt": dt, "samples": samples, "discard": discard, "snr_db": snr_db, "initial": initial}
    unknown = [parameter for parameter in true.defaults if guessed and parameter not in held]
    parameters = {key: {"guess": true.defaults[key] * rng.choice([0.7, 1.3])} for key in unknown}
    made = echolens.simulate(true, measured=measured, seed=seed, **settings)
    return made, echolens.create("system", name, parameters=parameters)


@pytest.mark.parametrize("guessed", [False, True], ids=["known", "guessed"])
@pytest.mark.parametrize("name", SYSTEMS)
def test_hidden_states_from_the_first_alone(solve, score, name, guessed):
    seeds = range(1 if name == "lorenz96" else 10)
    good = 0
    for seed in seeds:
        made, system = draw(name, seed, guessed)
        fit = solve(made.recording, system)
        error, deviations = score(fit, made.truth)
        assert fit.verdict != "ok" or deviations < 5
        good += error <= 0.05 and fit.verdict == "ok"
    assert good >= 0.9 * len(seeds)


@pytest.mark.parametrize(("snr_db", "memory", "least"), [(40, 0, 0.9), (20, 0, 0.9), (6, 0, 0.9), (20, 0.8, 0.85)])
def test_intervals_cover_the_truth(solve, snr_db, memory, least):
    states, parameters = [], []
    for seed in range(100):
        made, system = draw("lorenz", seed, guessed=True, snr_db=snr_db)
        white = made.recording.measured["x"] - made.truth["x"]
        x = made.truth["x"] + lfilter([np.sqrt(1 - memory**2)], [1, -memory], white)
        fit = solve(echolens.Recording(made.recording.t, {"x": x}), system)
        states += [np.abs(fit.states[name] - made.truth[name]) <= 1.96 * fit.sd[name] for name in fit.states]
        parameters += [found.low <= system.defaults[name] <= found.high for name, found in fit.parameters.items()]
    print(f"coverage: states {np.mean(states):.3f}, parameters {np.mean(parameters):.3f}")
    assert least <= np.mean(states) <= 0.99
    assert least <= np.mean(parameters) <= 0.99
