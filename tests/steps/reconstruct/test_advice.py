"""What a verdict other than `ok` tells the user to do."""

import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import echolens
from echolens import Equations, Recording


def record(rates, start, end, name, seed=0):
    """The first state, with 2% noise."""
    t = np.linspace(0, end, 300)
    y = solve_ivp(lambda _, y: rates(*y), (0, end), start, "DOP853", t, rtol=1e-10, atol=1e-10).y
    noise = 0.02 * y.std(axis=1, keepdims=True) * np.random.default_rng(seed).standard_normal(y.shape)
    return Recording(t, dict(zip(name, y + noise, strict=False)))


def test_a_poor_fit_names_the_term_that_is_missing():
    recording = record(lambda x, y: [x * (1 - 0.5 * y), y * (0.3 * x - 0.8)], [6, 1], 20, "x")
    system = Equations(equations={"x": "x - 0.5 * x * y", "y": "-0.8 * y"})
    fit = echolens.reconstruct(recording, system, reservoir=None)
    assert fit.verdict == "poor_fit"
    named = re.search(r"missing term is (\S+) \* x \* y, in the equation for y. Only noise", fit.warnings[-1])
    assert float(named[1]) == pytest.approx(0.3, rel=0.02)


@pytest.mark.slow
def test_prey_alone_call_for_the_predators_or_their_appetite_and_the_promise_holds():
    def fitted(names, beta):
        guesses = {"alpha": {"guess": 1.2}, "beta": beta, "gamma": {"guess": 1}, "delta": {"guess": 0.25}}
        system = Equations(
            equations={"x": "(alpha - beta * y) * x", "y": "(delta * x - gamma) * y"}, parameters=guesses
        )
        recording = record(lambda x, y: [x * (1 - 0.5 * y), y * (0.3 * x - 0.8)], [6, 1], 20, names)
        return echolens.reconstruct(recording, system, reservoir=None)

    offered = {(each.kind, each.name): each for each in fitted("x", {"guess": 0.4, "min": 0}).suggestions}
    assert offered.keys() == {("sensor", "y"), ("value", "beta")}
    assert all(set(each.settles) == {"y", "beta"} and not each.leaves for each in offered.values())
    known = fitted("x", 0.5)
    assert (known.verdict, known.suggestions) == ("ok", ())
    spread = np.quantile(known.sd["y"], 0.75) / known.states["y"].std()
    assert offered["value", "beta"].deviation == pytest.approx(spread, rel=0.2)
