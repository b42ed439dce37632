import numpy as np
import pytest

import echolens
from echolens import Equations, Recording, create


def made(system, measured, **settings):
    return echolens.simulate(system, measured=[measured], **{"snr_db": 20, "integrator": "rk4", **settings}).recording


def free(*names, guess=1.0):
    return {name: {"guess": guess} for name in names}


def test_the_sign_of_x_and_y_is_lost_in_z(solve, lorenz):
    fit = solve(made(lorenz, "z"), lorenz)
    assert (fit.verdict, fit.unidentifiable) == ("not_identifiable", ("x", "y"))
    assert "mirror" in fit.warnings[0]


def test_a_current_trades_off_against_the_recovery_variable(solve):
    system = create("system", "fitzhugh_nagumo", parameters=free("a", "b", "I", guess=0.6))
    fit = solve(made(system, "v", dt=0.1), system)
    assert (fit.verdict, set(fit.unidentifiable)) == ("not_identifiable", {"w", "a", "I"})


@pytest.mark.parametrize(
    ("equations", "parameters", "names"),
    [
        ({"x": "v", "v": "-a * b * x - c * v"}, free("a", "b") | free("c", guess=0.05), {"a", "b"}),
        ({"x": "v", "v": "-1.4 * x - 0.02 * v", "w": "x - w"}, {}, {"w"}),
    ],
    ids=["product", "blind state"],
)
def test_only_what_is_undetermined_is_named(solve, equations, parameters, names):
    recording = made(create("system", "damped_oscillator"), "x", dt=0.04)
    fit = solve(recording, Equations(equations=equations, parameters=parameters))
    assert (fit.verdict, set(fit.unidentifiable)) == ("not_identifiable", names)


@pytest.mark.parametrize(("initial", "verdict"), [({"B": 0}, "not_identifiable"), ({"A": 1}, "ok")])
def test_two_rates_in_a_chain_can_be_swapped_unless_the_dose_is_known(solve, initial, verdict):
    t = np.arange(100) * 0.1
    b = (np.exp(-0.3 * t) - np.exp(-t)) / 0.7 + 0.005 * np.random.default_rng(0).normal(size=100)
    rates = free("k1", guess=0.8) | free("k2", guess=0.4)
    chain = Equations(equations={"A": "-k1 * A", "B": "k1 * A - k2 * B"}, parameters=rates, initial=initial)
    assert solve(Recording(t, {"B": b}), chain).verdict == verdict


@pytest.mark.parametrize("mu", [1, 5])
def test_van_der_pol_is_no_linear_oscillator(solve, mu):
    recording = made(create("system", "van_der_pol", parameters={"mu": mu}), "x", dt=0.02)
    fit = solve(recording, create("system", "damped_oscillator", parameters=free("damping", "stiffness")))
    assert fit.verdict == "poor_fit"
    assert "around t = " in fit.warnings[0]


def test_a_wrong_constant_is_named_with_a_better_value(solve, noisy):
    fit = solve(noisy.recording, create("system", "lorenz", parameters={"rho": 27}))
    assert fit.verdict == "poor_fit"
    assert "rho = 27 and point towards 28" in fit.warnings[-1]


def test_a_constant_that_is_barely_wrong_widens_the_bands(solve, score, noisy):
    fit = solve(noisy.recording, create("system", "lorenz", parameters={"rho": 27.85}))
    assert fit.verdict == "ok"
    assert score(fit, noisy.truth)[1] < 2


def test_a_sensors_offset_is_corrected_and_named(solve, score, lorenz, noisy):
    measured = noisy.recording.measured
    fit = solve(Recording(noisy.recording.t, {"x": measured["x"] + 2, "y": measured["y"]}), lorenz)
    [offset] = fit.corrections
    assert (fit.verdict, offset.kind, offset.signal) == ("ok", "offset", "x")
    assert offset.estimate.low < 2 < offset.estimate.high
    assert score(fit, noisy.truth)[1] < 2


def test_the_observer_carries_the_verdict_to_new_data(noisy):
    wrong = create("system", "lorenz", parameters={"rho": 27})
    fit = echolens.reconstruct(noisy.recording, wrong, reservoir=create("reservoir", "sparse_esn", units=100))
    assert fit.observer.apply(noisy.recording).verdict == "poor_fit"
