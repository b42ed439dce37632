"""Minima that no slope leads to."""

import numpy as np
import pytest
from scipy.integrate import odeint

import echolens


def test_two_masses_seen_at_one_have_a_second_pair_of_springs():
    """The squared frequencies have the sum k + 2 link and the product k link, so (k, link) → (2 link, k / 2)."""
    t, k, link = np.linspace(0, 12, 200), 24.0, 16.0
    path = odeint(lambda s, _: [s[1], -k * s[0] + link * (s[2] - s[0]), s[3], link * (s[0] - s[2])], [1, 0, -1, 2], t)
    system = echolens.Equations(
        equations={"x": "v", "v": "-k * x + link * (y - x)", "y": "w", "w": "link * (x - y)"},
        parameters={"k": {"guess": 30, "min": 0}, "link": {"guess": 11, "min": 0}},
    )
    recording = echolens.Recording(t, {"x": np.random.default_rng(0).normal(path[:, 0], 0.01)})
    fit = echolens.reconstruct(recording, system, reservoir=None)
    assert fit.verdict == "not_identifiable"
    found = sorted(values["k"] for values in [fit.values, *(rival.parameters for rival in fit.rivals)])
    assert found == pytest.approx([k, 2 * link], rel=0.03)


@pytest.mark.parametrize("guess", [2.6, 3.15, 4.2])
def test_a_dose_is_placed_between_the_right_samples(guess):
    t = np.arange(100) / 10
    level = 5 * np.exp(-0.2 * t) + 4 * (t > 3.04) * np.exp(-0.2 * (t - 3.04))
    system = echolens.Equations(
        equations={"c": "-k * c"},
        parameters={"k": {"guess": 0.1, "min": 0}, "when": {"guess": guess, "min": 0}},
        events=[{"at": ["when"], "add": {"c": 4}}],
    )
    recording = echolens.Recording(t, {"c": np.random.default_rng(0).normal(level, 0.05)})
    fit = echolens.reconstruct(recording, system, reservoir=None)
    assert (fit.verdict, fit.outliers) == ("ok", {"c": 0})
    assert fit.states["c"] == pytest.approx(level, abs=0.05)
