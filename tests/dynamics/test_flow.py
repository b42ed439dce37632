from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import echolens
from echolens import limits
from echolens.dynamics.flow import Drive, Flow, Readings, Scheme, angles

FINE = Scheme("rk4", 40)
NONE = np.zeros(0)
INTEGRAL = echolens.Equations(equations={"x": "u"}, inputs=["u"])


def flow_over(system, t, scheme=FINE, drive=None):
    t = np.asarray(t, float)
    return Flow(system, scheme, [drive or Drive(t)], np.zeros(len(t) - 1, int), t[:-1], t[1:])


def values_of(system):
    return np.array(list(system.values.values()), float)


def path(system, t, start=0.0, scheme=FINE, drive=None):
    starts = np.zeros((1, 1, len(system.states))) + start
    return flow_over(system, t, scheme, drive).simulate(starts, values_of(system))[0, :, 0]


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4), ("radau", 5)])
def test_order_of_convergence_on_the_logistic_curve(method, order):
    system, t = echolens.Equations(equations={"x": "2 * t * x * (1 - x)"}), np.linspace(0, 2, 5)
    exact = 1 / (1 + 9 * np.exp(-(t[1:] ** 2)))
    errors = [np.abs(path(system, t, 0.1, Scheme(method, substeps)) - exact).max() for substeps in (8, 16)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.25)


@pytest.mark.parametrize(
    ("hold", "expected"),
    [("previous", [0, 1, 5]), ("next", [1, 5, 14]), ("linear", [0.5, 3, 9.5]), ("smooth", [1 / 3, 8 / 3, 9])],
)
def test_holds(hold, expected):
    t = np.arange(4.0)
    scheme, drive = Scheme("rk4", holds=(hold,)), Drive(t, {"u": t**2})
    np.testing.assert_allclose(path(INTEGRAL, t, 0, scheme, drive), expected)
    np.testing.assert_allclose(path(INTEGRAL, [0, 0.3, 2.6, 3], 0, scheme, drive)[-1], expected[-1])


def test_an_input_steps_at_a_repeated_time_bridges_gaps_and_is_level_outside():
    drive = Drive(np.array([0.0, 1, 1, 2, 3]), {"u": np.array([1, 1, 5, np.nan, 7])})
    np.testing.assert_allclose(path(INTEGRAL, [-2, 1, 3, 4], drive=drive), [3, 15, 22])


@pytest.mark.parametrize("delay", [-0.4, 1e-9, 0.25, 1.0, 1.7])
def test_a_held_input_acts_late_and_offset(delay):
    t = np.arange(6.0)
    scheme = Scheme("rk4", holds=("previous",), delays=(delay,), offsets=(0.5,))
    expected = np.maximum(t[1:] - 2 - delay, 0) + t[1:] / 2
    np.testing.assert_allclose(path(INTEGRAL, t, 0, scheme, Drive(t, {"u": 1.0 * (t >= 2)})), expected, atol=1e-12)


def test_links_are_arbitrary_and_each_run_has_its_own_drive():
    system = echolens.Equations(equations={"x": "c * u"}, inputs=["u"], conditions=["c"])
    t = np.arange(5.0)
    drives = [Drive(t, {"u": t}, {"c": 2}), Drive(t - 2, {"u": t - 2}, {"c": 4})]
    run, start, end = np.array([1, 0, 0, 1, 0]), np.array([-2, 3, 1, 0.2, 0]), np.array([1.5, 0.5, 1, 0.4, 4])
    flow, expected = Flow(system, FINE, drives, run, start, end), (1 + run) * (end**2 - start**2)
    np.testing.assert_allclose(flow.advance(np.zeros((5, 1)), NONE)[:, 0], expected)
    np.testing.assert_allclose(flow[np.array([4, 1, 1])].advance(np.zeros((3, 1)), NONE)[:, 0], expected[[4, 1, 1]])


@pytest.mark.parametrize(
    ("formula", "area"),
    [
        ("400 * step(t - 3.1) * step(3.11 - t)", 4),
        ("step(t - 5) + step(10 - t)", 55),
        ("step(0.01 - mod(t, 24))", 0.03),
        ("sign(sin(pi * t / 0.75))", 0.5),
        ("step(sin(t) - 0.9999)", 16 * np.arccos(0.9999)),
        ("step(1e-4 - (t - 7.3)**2)", 0.02),
        ("step(exp(t / 10) - 3)", 50 - 10 * np.log(3)),
        ("floor(t / 20) + abs(late) + clip(t, 1, 2)", 40 + (12.5**2 + 37.5**2) / 2 + 98.5),
        ("ramp(late)", 2 + 36.5 * 2),
    ],
)
def test_switches_are_integrated_exactly(formula, area):
    tables = {"ramp": {"x": [-1, 1], "y": [0, 2]}}
    system = echolens.Equations(equations={"x": formula}, define={"late": "t - 12.5"}, tables=tables)
    assert path(system, np.arange(0, 51, 5), scheme=Scheme("rk4"))[-1] == pytest.approx(area, rel=1e-8)


def test_too_many_switches_give_nan_and_a_message():
    system = echolens.Equations(equations={"x": "step(0.5 - mod(1e9 * t, 1))"})
    flow, states = flow_over(system, [0, 1]), np.zeros((1, 1))
    assert np.isnan(flow.advance(states, NONE)).all()
    assert f"{limits.SWITCHES} times" in flow.fault(states, NONE)


def test_a_sample_at_the_time_of_a_dose_comes_before_it():
    events = [{"at": [0, 0.3, 0.45], "add": {"x": 1}}, {"at": 0.45, "set": {"x": 7}}]
    system = echolens.Equations(equations={"x": "0"}, events=events)
    np.testing.assert_array_equal(path(system, np.arange(7) * 0.1), [1, 1, 1, 2, 7, 7])
    assert flow_over(system, [0.31, 0.29]).advance(np.full((1, 1), 2.0), NONE) == 1


DOSED = echolens.Equations(
    equations={"gut": "-ka * gut", "C": "ka * gut - C + step(t - onset) + u(t - lag)"},
    sensors={"seen": "C + u + u(t - 2 * lag)"},
    parameters={"ka": 1.3, "onset": 2.4, "lag": 0.37, "when": 1.5, "F": 0.8},
    events=[{"at": ["when", "when + 2.2"], "add": {"gut": "F * dose"}}],
    inputs=["u"],
    conditions=["dose"],
)
TIMES = np.arange(6.0)
RAMP = Drive(TIMES, {"u": np.array([0, 1, 3, 2, 2, 0.0])}, {"dose": 5})
LINEAR = Scheme("rk4", 40, holds=("linear",))


def by_scipy(ka, onset, lag, when, share):
    y, found = np.array([1.0, 0.0]), []
    edges = np.unique([*TIMES, *(TIMES[:-1] + lag), onset, when, when + 2.2])
    for start, end in pairwise(edges):

        def slope(t, y, on=start >= onset):
            return [-ka * y[0], ka * y[0] - y[1] + on + np.interp(t - lag, TIMES, RAMP.inputs["u"])]

        y = y + np.array([5 * share * (start in (when, when + 2.2)), 0])
        y = solve_ivp(slope, (start, end), y, "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]
        found += [y] * (end in TIMES)
    return np.array(found)


def test_members_with_their_own_timing_agree_with_scipy():
    values = values_of(DOSED) * np.random.default_rng(0).uniform(0.7, 1.3, (3, 1, 5))
    paths = flow_over(DOSED, TIMES, LINEAR, RAMP).simulate(np.tile([1.0, 0.0], (3, 1, 1)), values)
    np.testing.assert_allclose(paths, [by_scipy(*member[0]) for member in values], atol=1e-7)


def test_many_members_each_switch_at_their_own_time():
    system = echolens.Equations(equations={"x": "step(t - onset)"}, parameters={"onset": 0})
    t, onsets = np.linspace(0, 1, 700), np.linspace(0, 1, 130)[:, None, None]
    paths = flow_over(system, t, Scheme("rk4")).simulate(np.zeros((130, 1, 1)), onsets)
    np.testing.assert_allclose(paths, np.maximum(t[1:, None] - onsets, 0), atol=1e-11)


def test_a_switch_has_its_slope_far_from_time_zero():
    system = echolens.Equations(equations={"x": "step(t - onset)"}, parameters={"onset": 1.7e9 + 1.5})
    tangent = flow_over(system, 1.7e9 + np.arange(4)).linearise(np.zeros((3, 1)), values_of(system), (0,))
    np.testing.assert_allclose(
        [tangent.value.ravel(), tangent.by_unknown.ravel()], [[0, 0.5, 1], [0, -1, 0]], atol=1e-5
    )


def test_slopes_along_times_delays_and_amounts_agree_with_scipy():
    values = values_of(DOSED)
    states = np.vstack([[1, 0], by_scipy(*values)])
    tangent = flow_over(DOSED, TIMES, LINEAR, RAMP).linearise(states[:-1], values, (0, 1, 2, 3, 4))
    np.testing.assert_allclose(tangent.value, states[1:], atol=1e-7)
    total = np.zeros((2, 5))
    for by_state, by_unknown in zip(tangent.by_state, tangent.by_unknown, strict=True):
        total = by_state @ total + by_unknown
    expected = [(by_scipy(*values + step)[-1] - by_scipy(*values - step)[-1]) / 2e-4 for step in 1e-4 * np.eye(5)]
    np.testing.assert_allclose(total, np.transpose(expected), atol=1e-6)
    assert DOSED.timing == {"onset", "lag", "when"}


def test_a_dose_on_a_sample_has_the_slope_of_its_own_link():
    system = echolens.Equations(equations={"x": "-x"}, parameters={"a": 1}, events=[{"at": "a", "add": {"x": 1}}])
    slopes = flow_over(system, [0, 1, 2]).linearise(np.zeros((2, 1)), np.ones(1), (0,)).by_unknown
    np.testing.assert_allclose(slopes.ravel(), [0, np.exp(-1)], atol=1e-7)


def test_runs_of_different_lengths_are_chained_each_from_its_own_start():
    system = echolens.Equations(equations={"x": "-k * x"}, parameters={"k": 1})
    times = [np.linspace(0, 1, count) for count in (300, 1, 4)]
    run = np.repeat([0, 2], [299, 3])
    start, end = np.concatenate([t[:-1] for t in times]), np.concatenate([t[1:] for t in times])
    starts, rates = np.random.default_rng(0).uniform(1, 2, (2, 70, 3, 1))
    paths = Flow(system, FINE, [Drive(t) for t in times], run, start, end).simulate(starts, rates)
    np.testing.assert_allclose(paths, starts[:, run] * np.exp(-rates[:, run] * end[:, None]))


def test_a_sensor_reads_inputs_as_logged_and_at_earlier_times():
    readings = Readings(DOSED, LINEAR, [RAMP], ("seen", "gut"), np.zeros(6, int), TIMES)
    u, states, values = RAMP.inputs["u"], np.ones((6, 2)), values_of(DOSED)
    tangent = readings.linearise(states, values, (2,))
    np.testing.assert_allclose(tangent.value[:, 0], 1 + u + np.interp(TIMES - 0.74, TIMES, u))
    np.testing.assert_allclose(tangent.by_unknown[:, 0, 0], -2 * np.diff(u, prepend=0), atol=1e-7)
    np.testing.assert_allclose(readings[2:4].read(np.ones((3, 2, 2)), values), [tangent.value[2:4]] * 3)


def test_each_row_of_a_repeated_time_has_its_own_input():
    system = echolens.Equations(equations={"x": "0"}, sensors={"z": "u"}, inputs=["u"])
    t, u = np.array([0.0, 1, 1, 2]), np.array([1.0, 2, 3, 4])
    readings = Readings(system, Scheme("rk4", holds=("next",)), [Drive(t, {"u": u})], ("z",), np.zeros(4, int), t)
    np.testing.assert_array_equal(readings.read(np.zeros((4, 1)), NONE)[:, 0], u)


def test_a_fault_names_the_formula_and_the_values():
    system = echolens.Equations(equations={"x": "log(x)"}, sensors={"z": "1 / x"})
    flow, states = flow_over(system, [0, 1, 2]), np.array([[1.0], [0.0]])
    assert flow.fault(states + 1, NONE) is None
    assert flow.fault(states, NONE).startswith("The equation for x, log(x), gives NaN or overflows at t = 1, x = 0.")
    readings = Readings(system, FINE, [Drive(TIMES)], ("z",), np.zeros(2, int), TIMES[:2])
    assert readings.fault(states, NONE).startswith("The sensor z, 1 / x, gives NaN")


def test_a_python_system_declares_its_switches():
    class Pulse(echolens.OdeSystem):
        states, defaults, switches = ("x",), {"width": 0.01}, ("mod(t, 24) - width",)

        def rhs(self, t, y, u, params):
            return [params["height"] * (t % 24 < params["width"])]

    t = np.array([0.0, 50.0])
    assert path(Pulse(conditions=["height"]), t, drive=Drive(t, {}, {"height": 2})) == pytest.approx(0.06)


@pytest.mark.parametrize(("name", "expected"), [("double_pendulum", ["theta1", "theta2"]), ("lorenz", [])])
def test_angles(name, expected):
    assert angles(echolens.create("system", name)) == expected


EVERYTHING = echolens.Equations(
    equations={"x": "u + 2 * u(t - lag) + step(mod(t, period) - 0.5) + c"},
    parameters={"lag": 0, "period": 1, "when": 0},
    events=[{"at": ["when", 2], "add": {"x": "c"}}],
    inputs=["u"],
    conditions=["c"],
)
moments = st.integers(-8, 40).map(lambda eighths: eighths / 8) | st.floats(-1, 5).map(lambda t: round(t, 3))


@given(
    rows=st.lists(st.tuples(moments, st.integers(-3, 3)), min_size=1, max_size=6),
    times=st.tuples(moments, moments, moments),
    timing=st.tuples(moments, st.sampled_from([0.625, 1, 1.7]), moments),
    hold=st.sampled_from(["previous", "next", "linear", "smooth"]),
    delay=moments,
)
@settings(max_examples=60, deadline=None)
def test_going_by_way_of_any_time_leads_to_the_same_state(rows, times, timing, hold, delay):
    t, u = np.array(sorted(rows), float).T
    drives = [Drive(TIMES, {"u": TIMES}, {"c": 7}), Drive(t, {"u": u}, {"c": 3})]
    scheme, (a, b, c), values = Scheme("rk4", holds=(hold,), delays=(delay,)), times, np.array(timing, float)
    flow = Flow(EVERYTHING, scheme, drives, np.ones(3, int), np.array([a, b, a]), np.array([b, c, c]))
    first, second, whole = flow.advance(np.zeros((3, 1)), values)[:, 0]
    alone = Flow(EVERYTHING, scheme, drives[1:], np.zeros(1, int), np.array([a]), np.array([c]))
    assert first + second == pytest.approx(whole, abs=1e-7)
    assert alone.simulate(np.zeros((1, 1, 1)), values) == pytest.approx(whole, abs=1e-7)
