import numpy as np
import pytest

import echolens


def test_the_oscillator_follows_its_closed_form():
    made = echolens.simulate(echolens.create("system", "damped_oscillator"), samples=500, dt=0.04)
    t, decay = made.recording.t, 0.01
    rate = np.sqrt(7 / 5 - decay**2)
    exact = np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))
    np.testing.assert_allclose(made.recording.measured["x"], exact, atol=1e-8)


def test_euler_is_one_step_a_sample_and_the_noise_is_as_asked():
    lorenz = echolens.create("system", "lorenz", parameters={"rho": {"guess": 5}})
    made = echolens.simulate(lorenz, measured=["x"], samples=20_000, integrator="euler", snr_db=20)
    x, y, z = made.truth.values()
    np.testing.assert_allclose(np.diff(y), 0.01 * (x * (28 - z) - y)[:-1], atol=1e-12)
    assert np.std(made.recording.measured["x"] - x) == pytest.approx(x.std() / 10, rel=0.02)


def test_a_blow_up_is_reported_with_its_time():
    system = echolens.Equations(equations={"x": "x**2"}, initial={"x": 1})
    with pytest.raises(echolens.InputError, match=r"overflows at t = 1\."):
        echolens.simulate(system, integrator="rk4")


class Undeclared(echolens.OdeSystem):
    states = ("x",)

    def rhs(self, t, y, u, params):
        return [(t >= 1) - y[0]]


@pytest.mark.parametrize(
    ("system", "inputs"),
    [
        (echolens.Equations(equations={"x": "step(t - 1) - x"}), {}),
        pytest.param(
            echolens.Equations(equations={"x": "u(t - 0.25) - x"}, inputs=["u"]),
            {"u": "step(t - 0.75)"},
            marks=pytest.mark.slow,
        ),
        pytest.param(Undeclared(), {}, marks=pytest.mark.slow),
    ],
)
def test_a_step_from_rest(system, inputs):
    made = echolens.simulate(system, samples=40, dt=0.07, inputs=inputs)
    np.testing.assert_allclose(made.truth["x"], -np.expm1(-np.maximum(made.recording.t - 1, 0)), atol=1e-9)


@pytest.mark.slow
def test_a_pulse_between_samples_of_an_input_is_not_missed():
    system = echolens.Equations(equations={"x": "u"}, inputs=["u"])
    made = echolens.simulate(system, samples=4, dt=1, inputs={"u": "1e4 * step(t - 1.31) * step(1.3101 - t)"})
    np.testing.assert_allclose(made.truth["x"], [0, 0, 1, 1], atol=1e-9)


@pytest.mark.parametrize(("integrator", "error"), [pytest.param("auto", 1e-9, marks=pytest.mark.slow), ("rk4", 1e-5)])
def test_doses_conditions_and_the_start_time(integrator, error):
    system = echolens.Equations(
        equations={"x": "-x"},
        sensors={"level": "x / dose"},
        conditions=["dose"],
        start_time=2,
        initial={"x": "2 * dose"},
        events=[{"at": [3, 4.25], "add": {"x": "dose"}}],
    )
    made = echolens.simulate(system, samples=30, dt=0.1, discard=5, conditions={"dose": 3}, integrator=integrator)
    t = made.recording.t
    exact = 2 * np.exp(2 - t) + (t > 3.01) * np.exp(3 - t) + (t > 4.25) * np.exp(4.25 - t)
    assert (t[0], made.recording.conditions) == (2.5, {"dose": 3})
    np.testing.assert_allclose(made.truth["level"], exact, atol=error)
    with pytest.raises(echolens.InputError, match="needs the condition 'dose'"):
        echolens.simulate(system)


def test_a_simulation_that_switches_too_often_says_so():
    with pytest.raises(echolens.InputError, match="switch too often"):
        echolens.simulate(echolens.Equations(equations={"x": "sign(sin(1e9 * t))"}), integrator="rk4")


@pytest.mark.slow
def test_a_solver_that_runs_out_of_steps_says_so():
    friction = echolens.Equations(equations={"v": "-sign(v) + 0.5"}, initial={"v": 0.52})
    with pytest.raises(echolens.InputError, match=r"too many steps to reach t = 1\.1,"):
        echolens.simulate(friction, dt=0.1, integrator="tsit5")


def test_counts_and_lognormal_samples_have_their_distributions():
    steady = echolens.Equations(equations={"a": "0", "b": "0"}, initial={"a": 3, "b": 50})
    run = echolens.simulate(steady, samples=4000, snr_db=20, distribution={"a": "poisson", "b": "lognormal"}).recording
    counts, logs = run.measured["a"], np.log(run.measured["b"] / 50)
    assert (counts.mean(), counts.var(), np.mean(counts == 0)) == pytest.approx((3, 3, np.exp(-3)), rel=0.15)
    assert (logs.mean(), logs.std()) == pytest.approx((0, 0.1), abs=0.005)
    assert run.distributions == {"a": "poisson", "b": "lognormal"}


def test_equations_that_cross_a_bound_are_refused_and_rounding_is_not():
    keys = {"initial": {"x": 1}, "bounds": {"x": {"min": 0}}}
    assert echolens.simulate(echolens.Equations(equations={"x": "-50 * x"}, **keys)).truth["x"].min() >= 0
    with pytest.raises(echolens.InputError, match=r"take x to -0.01 at t = 1.01, outside its `bounds`"):
        echolens.simulate(echolens.Equations(equations={"x": "-1"}, **keys))
