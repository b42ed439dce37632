"""The trajectory solve on the kinds of system and record that people bring."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import echolens
from echolens import Recording
from echolens.steps.reconstruct import free_run


def guesses(**values):
    return {name: {"guess": value} for name, value in values.items()}


def test_a_straight_line_gives_the_textbook_regression(solve):
    t = np.arange(12.0)
    x = 2 + 0.5 * t + np.random.default_rng(0).normal(size=12)
    fit = solve(Recording(t, {"x": x}), echolens.Equations(equations={"x": "k"}, parameters=guesses(k=1)))
    line, slope = stats.linregress(t, x), fit.parameters["k"]
    assert slope.value == pytest.approx(line.slope, rel=1e-3)
    assert slope.high - slope.value == pytest.approx(stats.t.ppf(0.975, 10) * line.stderr, rel=5e-3)


@pytest.mark.parametrize(("snr_db", "bound"), [(20, 0.015), (40, 0.005), (None, 1e-4)])
def test_the_papers_case(solve, lorenz, snr_db, bound):
    errors = []
    for seed in range(5 if snr_db else 1):
        made = echolens.simulate(lorenz, measured="xy", samples=20_000, integrator="euler", snr_db=snr_db, seed=seed)
        fit = solve(made.recording, lorenz)
        assert (fit.verdict, fit.scheme.method) == ("ok", "euler")
        errors.append(np.sqrt(np.mean((fit.states["z"] - made.truth["z"]) ** 2)))
    assert np.median(errors) <= bound


def test_the_papers_case_with_every_constant_unknown(solve):
    system = echolens.create("system", "lorenz", parameters=guesses(sigma=5, rho=15, beta=1))
    made = echolens.simulate(system, measured="xy", samples=20_000, integrator="euler", snr_db=20)
    assert solve(made.recording, system).values == pytest.approx(system.defaults, rel=1e-3)


def with_gaps(samples, rng):
    return np.where(rng.random(len(samples)) < 0.3, np.nan, samples)


def with_outliers(samples, rng):
    return samples + (rng.random(len(samples)) < 0.01) * rng.choice([-8.5, 8.5], len(samples))


def with_error_codes(samples, rng):
    return np.where(rng.random(len(samples)) < 0.003, -9999, samples)


def with_its_own_clock(samples, rng):
    return np.where(np.arange(len(samples)) % 3 == (samples[0] < -8), samples, np.nan)


@pytest.mark.parametrize("spoil", [with_gaps, with_outliers, with_error_codes, with_its_own_clock])
def test_spoilt_samples(solve, score, lorenz, noisy, spoil):
    rng, clean = np.random.default_rng(1), noisy.recording
    fit = solve(Recording(clean.t, {name: spoil(z, rng) for name, z in clean.measured.items()}), lorenz)
    error, deviations = score(fit, noisy.truth)
    assert fit.verdict == "ok"
    assert error < 0.01
    assert deviations < 3


def test_coloured_noise_is_not_taken_for_model_error(solve, score, lorenz, noisy):
    white = np.random.default_rng(0).normal(size=(2, 4000))
    noise = 0.8 * signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], white)
    fit = solve(
        Recording(noisy.recording.t, {"x": noisy.truth["x"] + noise[0], "y": noisy.truth["y"] + noise[1]}), lorenz
    )
    assert fit.verdict == "ok"
    assert fit.noise["x"] == pytest.approx(0.8, rel=0.15)
    assert score(fit, noisy.truth)[1] < 3


def test_a_gap_that_chaos_cannot_bridge_has_wide_bands(solve, lorenz, noisy):
    gap = abs(np.arange(4000) - 2000) < 600
    measured = {name: np.where(gap, np.nan, z) for name, z in noisy.recording.measured.items()}
    fit = solve(Recording(noisy.recording.t, measured), lorenz)
    misses = np.abs(fit.states["z"] - noisy.truth["z"])
    assert np.mean(misses[gap] < 3 * fit.sd["z"][gap]) > 0.9
    assert np.median(misses[~gap]) < 0.05


def test_uneven_time_stamps(solve, score, lorenz, noisy):
    kept = np.random.default_rng(0).random(4000) < 0.3
    fit = solve(Recording(noisy.recording.t[kept], {"x": noisy.recording.measured["x"][kept]}), lorenz)
    assert score(fit, {name: truth[kept] for name, truth in noisy.truth.items()})[0] < 0.02


def test_samples_far_apart(solve, score, lorenz):
    made = echolens.simulate(lorenz, samples=500, dt=0.25, noise=1.4)
    assert score(solve(made.recording, lorenz), made.truth)[0] < 0.03


@settings(max_examples=6)
@given(st.integers(-9, 9), st.integers(-9, 9), st.integers(-3, 3), st.sampled_from([0, -50, 1e4]))
def test_units_and_the_time_origin_change_nothing(length, speed, time, origin):
    def fit(length, speed, time, origin):
        scale = 10.0 ** (length - speed - time)
        system = echolens.Equations(
            equations={"x": "scale * v", "v": "-k * x / scale - c * v"},
            parameters={"scale": scale, **guesses(k=10.0 ** (-2 * time), c=0.1 * 10.0**-time)},
        )
        t = np.arange(400) * 0.1
        x = np.exp(-0.1 * t) * np.cos(1.3 * t) + 0.05 * np.random.default_rng(0).normal(size=400)
        found = echolens.reconstruct(
            Recording((t + origin) * 10.0**time, {"x": x * 10.0**length}), system, reservoir=None
        )
        return np.append([found.states["v"], found.sd["v"]] / np.float64(10) ** speed, found.values["c"] * 10.0**time)

    np.testing.assert_allclose(fit(length, speed, time, origin), fit(0, 0, 0, 0), atol=1e-6)


def test_runs_share_parameters_and_an_input_may_be_held(solve):
    rng, runs = np.random.default_rng(0), []
    for _ in range(2):
        u = rng.normal(size=300)
        x = signal.lfilter([0, 2 * (1 - np.exp(-0.3))], [1, -np.exp(-0.3)], u)
        runs.append(Recording(np.arange(300) * 0.1, {"x": x + 0.01 * rng.normal(size=300)}, {"u": u}))
    system = echolens.Equations(equations={"x": "b * u - a * x"}, parameters=guesses(a=1, b=1), inputs=["u"])
    fit = solve(runs, system)
    assert fit.values == pytest.approx({"a": 3, "b": 6}, rel=0.01)
    assert fit.run.tolist() == [0] * 300 + [1] * 300
    assert np.std(free_run(fit, runs[1]).values["x"] - runs[1].measured["x"]) < 0.012


def test_an_estimate_stays_within_its_bounds(solve):
    t = np.linspace(0, 1, 200)
    x = np.exp(0.02 * t) + 0.05 * np.random.default_rng(0).normal(size=200)
    system = echolens.Equations(equations={"x": "-k * x"}, parameters={"k": {"guess": 1, "min": 0.01}})
    k = solve(Recording(t, {"x": x}), system).parameters["k"]
    assert 0.01 == k.low <= k.value < 0.015


def test_an_oscillator_kept_going_by_noise_keeps_its_damping(solve):
    rng, t = np.random.default_rng(0), np.arange(40_000) * 0.005
    x = signal.lsim(([1], [1, 0.4, 4]), rng.normal(size=len(t)), t, interp=False)[1][::10]
    system = echolens.create("system", "damped_oscillator", parameters={"mass": 1, **guesses(damping=1, stiffness=3)})
    damping = solve(Recording(t[::10], {"x": x + 0.1 * x.std() * rng.normal(size=len(x))}), system).parameters[
        "damping"
    ]
    assert 0.2 < damping.low < 0.4 < damping.high


class Implicit(echolens.PhysicsResidual):
    """A mass whose acceleration has no closed form."""

    states = ("x", "v")
    defaults = {"k": 2.0}
    start = {"x": 1.0, "v": 0.0}

    def residual(self, t, y, dydt, u, params):
        return [dydt[0] - y[1], (1 + y[0] ** 2) * dydt[1] + 0.1 * dydt[1] ** 3 + params["k"] * y[0]]


@pytest.mark.parametrize(
    ("system", "measured", "simulation"),
    [
        (Implicit(parameters=guesses(k=1.4)), "x", {"dt": 0.02}),
        (
            echolens.create("system", "robertson", initial={"y1": 1, "y2": 0, "y3": 0}),
            "y1",
            {"dt": 0.1, "integrator": "radau"},
        ),
        (
            echolens.create("system", "pendulum", sensors={"s": "sin(theta)"}),
            "s",
            {"initial": {"theta": 0.5}, "integrator": "rk4"},
        ),
    ],
    ids=["residual", "stiff", "sensor"],
)
def test_other_kinds_of_system(solve, score, system, measured, simulation):
    made = echolens.simulate(system, measured=[measured], snr_db=20, **simulation)
    fit = solve(made.recording, system)
    assert fit.verdict == "ok"
    assert score(fit, made.truth)[0] <= 0.05


@pytest.mark.parametrize(
    ("formula", "guess", "message"),
    [
        ("sqrt(k) * x", -1, r"equation for x, sqrt\(k\) \* x, gives NaN .* k = -1, x = 1"),
        ("-x / k", 0, "gives NaN or overflows"),
        ("k * x**3", 1e12, r"too fast to follow .* k = 1e\+12"),
    ],
)
def test_a_guess_that_gives_nan_is_reported(solve, formula, guess, message):
    system = echolens.Equations(equations={"x": formula}, parameters=guesses(k=guess))
    with pytest.raises(echolens.InputError, match=message):
        solve(Recording(np.arange(50), {"x": 1 + np.arange(50) / 10}), system)


def test_too_few_samples(solve, lorenz):
    with pytest.raises(echolens.InputError, match="4 samples are too few"):
        solve(Recording(np.arange(4), {"x": np.arange(4)}), lorenz)


def test_an_angle_that_wraps_around(solve, score):
    pendulum = echolens.create("system", "pendulum")
    made = echolens.simulate(pendulum, measured=["theta"], noise=0.02, initial={"omega": 12}, integrator="rk4")
    folded = Recording(made.recording.t, {"theta": made.recording.measured["theta"] % (2 * np.pi)})
    assert score(solve(folded, pendulum), made.truth)[0] < 0.01


def test_a_guess_finds_a_hidden_state_far_from_zero(solve, score):
    def reactor(**settings):
        equations = {"C": "1 - C - rate", "T": "988 - 3.09 * T + 209 * rate"}
        return echolens.Equations(equations=equations, define={"rate": "exp(25 - 8750 / T) * C"}, **settings)

    made = echolens.simulate(reactor(), measured=["C"], snr_db=30, initial={"C": 0.5, "T": 350})
    fit = solve(made.recording, reactor(initial={"T": {"guess": 330}}))
    assert fit.verdict == "ok"
    assert score(fit, made.truth)[0] < 0.05


def test_a_tank_that_runs_dry(solve):
    t = np.linspace(0, 3, 150)
    level = np.maximum(1 - t / 2, 0) ** 2 + 0.01 * np.random.default_rng(0).normal(size=150)
    tank = echolens.Equations(equations={"h": "-k * sqrt(max(h, 0))"}, parameters=guesses(k=0.5))
    fit = solve(Recording(t, {"h": level}), tank)
    assert fit.verdict == "ok"
    assert fit.values["k"] == pytest.approx(1, rel=0.02)


def test_noise_in_proportion_to_a_population(solve, score):
    system = echolens.create("system", "lotka_volterra", parameters=guesses(alpha=0.8, gamma=0.5, delta=0.07))
    made = echolens.simulate(system, dt=0.02, integrator="rk4")
    for seed in range(4):
        prey = made.truth["prey"] * np.random.default_rng(seed).normal(1, 0.1, 2000)
        fit = solve(Recording(made.recording.t, {"prey": prey}), system)
        assert fit.verdict == "ok"
        assert score(fit, made.truth)[1] < 3


@pytest.mark.parametrize("seed", [6, 10])  # these pass close to a second orbit that fits nearly as well
def test_a_long_forced_record_stays_on_its_orbit(solve, score, seed):
    system = echolens.create("system", "duffing")
    settings = {"samples": 20_000, "dt": 0.05, "snr_db": 20, "integrator": "rk4", "discard": 300 + 500 * seed}
    made = echolens.simulate(system, measured=["x"], seed=seed, **settings)
    fit = solve(made.recording, system)
    assert fit.verdict == "ok"
    assert score(fit, made.truth)[1] < 3
