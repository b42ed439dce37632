import numpy as np
import pytest
from scipy import signal

import echolens
from echolens import Recording

DT = 0.04
T = np.arange(1000) * DT
POLES = np.array([-2, -0.5 + 4j, -0.5 - 4j])
PLANT = signal.lti([], POLES, 30)
WHITE = np.random.default_rng(0).standard_normal((6, 1000))
INPUTS = {
    "white": WHITE[0],
    "binary": np.repeat(WHITE[0, :100] > 0, 10) * 1.0,
    "step": 1.0 * (T > 2),
    "sweep": np.sin(0.3 * T**2),
    "smooth": signal.lfilter(*signal.butter(4, 0.1), WHITE[0]),
    "pulse": np.exp(-(((T - 2) / 0.08) ** 2)),
}


def answer(u, delay=0, plant=PLANT, interp=False):
    return signal.lsim(plant, np.append(np.zeros(delay), u)[: len(T)], T, interp=interp)[1]


def noisy(y, share=0.01, row=5):
    return y + share * y.std() * WHITE[row]


def identify(y, u, t=T):
    return echolens.identify(Recording(t, {"y": y}, {"u": u}))


def assert_plant(model, rtol=0.03):
    assert (model.order, model.verdict) == (3, "ok")
    np.testing.assert_allclose(model.poles, POLES, rtol=rtol)


def error_on_new_input(model, plant=PLANT, delay=0):
    expected = answer(WHITE[1], delay, plant)
    simulated = model.simulate(Recording(T, {"y": expected}, {"u": WHITE[1]}))["y"]
    return np.std(simulated - expected) / expected.std()


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("delay", [0, 7])
def test_poles_and_gain_come_from_any_input(kind, delay):
    model = identify(noisy(answer(INPUTS[kind], delay)), INPUTS[kind])
    assert_plant(model)
    assert error_on_new_input(model, delay=delay) < 0.03


@pytest.mark.parametrize("delay", [1, 4, 60])
def test_a_delay_is_found_and_not_counted_in_the_order(delay):
    plant = signal.lti([2], [1, 1])
    model = identify(noisy(answer(INPUTS["binary"], delay, plant)), INPUTS["binary"])
    assert model.order == 1
    assert model.delay == pytest.approx({"u": delay * DT})


def test_the_equation_of_a_clean_record_is_exact():
    model = identify(answer(WHITE[0], 2, signal.lti([3], [1, 0.4, 4])) + 5, WHITE[0])
    assert model.equation == "y'' + 0.4 y' + 4 y = 3 u(t - 0.08) + 20"


def test_an_input_that_ramps_between_samples_is_recognised():
    plant = signal.lti([2], [1, 1])
    model = identify(noisy(answer(WHITE[0], plant=plant, interp=True)), WHITE[0])
    assert (model.order, model.system.hold, model.system.d.item()) == (1, "linear", 0)


def test_an_operating_point_is_an_offset():
    assert_plant(identify(noisy(answer(WHITE[0]))[300:] + 300, WHITE[0, 300:] + 1e3, T[300:]))


def test_an_integrator_is_a_pole():
    model = identify(noisy(answer(WHITE[0], plant=signal.lti([1], [1, 3, 0]))), WHITE[0])
    assert model.verdict == "ok"
    np.testing.assert_allclose(model.poles, [0, -3], atol=0.1)


def test_missing_outputs_and_dropped_rows():
    u, y = INPUTS["smooth"], np.where(WHITE[2] > 0.8, np.nan, noisy(answer(INPUTS["smooth"], 3)))
    kept = WHITE[3] < 2
    assert_plant(identify(y[kept], u[kept], T[kept]))


def test_uneven_stamps():
    rows = np.sort(np.random.default_rng(0).choice(40_000, 2000, replace=False))
    fine = np.arange(40_000) * 1e-3
    u = sum(np.sin(omega * fine + omega**2) for omega in (0.5, 1.3, 2.2, 3.5, 4.4, 6.0))
    y = signal.lsim(PLANT, u, fine)[1][rows]
    assert_plant(identify(y + 0.02 * y.std() * WHITE[:2].ravel(), u[rows], fine[rows]))


def test_two_inputs_and_three_outputs_give_a_minimal_system():
    a = np.array([[-0.5, 4, 0], [-4, -0.5, 0], [0, 0, -2]])
    plant = (a, WHITE[4, :6].reshape(3, 2), WHITE[4, 6:15].reshape(3, 3), np.zeros((3, 2)))

    def recording(u):
        y = signal.lsim(plant, np.column_stack([u[0], np.append([0, 0, 0], u[1, :-3])]), T, interp=False)[1]
        return Recording(
            T, dict(zip("xyz", map(noisy, y.T, [0.01] * 3, (3, 4, 5)), strict=True)), {"p": u[0], "q": u[1]}
        )

    model, other = echolens.identify(recording(WHITE[:2])), recording(WHITE[1:3])
    assert_plant(model)
    assert model.delay == pytest.approx({"p": 0, "q": 3 * DT})
    for name, simulated in model.simulate(other).items():
        assert np.std(simulated - other.measured[name]) < 0.015 * simulated.std()


@pytest.mark.parametrize("u", [1.0 * (T < 0.1), 1.0 * (T > 0.1)], ids=["pulse", "step"])
def test_an_input_at_the_very_start_still_gives_the_gain(u):
    plant = signal.lti([16], [1, 0.8, 16])
    model = identify(noisy(answer(u, plant=plant)), u)
    assert model.verdict == "ok"
    assert error_on_new_input(model, plant) < 0.1  # the three samples before the step fix the starting state


def test_a_constant_input_is_left_out_and_said_to_be():
    model = identify(noisy(answer(np.ones(1000)), 0.002), np.ones(1000))
    assert_plant(model)
    assert "The input u is constant" in model.warnings[-1]


def test_an_input_with_no_effect_is_pointed_out():
    assert "no clear effect" in identify(noisy(np.sin(3 * T)), WHITE[0]).warnings[0]


def test_one_steady_tone_does_not_identify_a_system():
    u = np.sin(2 * T)
    assert identify(noisy(answer(u))[600:], u[600:], T[600:]).verdict == "not_identifiable"


def test_inputs_that_move_together_are_not_identifiable():
    recording = Recording(T, {"y": noisy(answer(WHITE[0]))}, {"u": WHITE[0], "v": 2 * WHITE[0] + 1})
    assert echolens.identify(recording).verdict == "not_identifiable"


def test_a_strongly_nonlinear_plant_is_a_poor_fit():
    assert identify(noisy(answer(WHITE[0] ** 2)), WHITE[0]).verdict == "poor_fit"


@pytest.mark.parametrize("seed", range(4))
def test_noise_on_the_input_adds_no_mode_to_an_answer_that_is_ok(seed):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=200), 5)
    model = identify(noisy(answer(u, plant=signal.lti([25], [1, 1, 25]))), u + 0.2 * rng.normal(size=1000))
    assert model.verdict != "ok" or model.order == 2
    assert np.abs(model.poles - (-0.5 + 4.975j)).min() < 0.15


def test_a_dead_time_may_be_any_fraction_of_a_sample():
    t, u = np.arange(400.0), np.repeat(WHITE[0, :40], 10)
    steps = np.diff(u, prepend=0)
    y = sum(2 * size * -np.expm1(-np.maximum(t - at - 3.4, 0) / 8) for at, size in zip(t, steps, strict=True) if size)
    model = identify(y + 0.002 * WHITE[1, :400], u, t)
    assert (model.order, model.verdict) == (1, "ok")
    for estimate, truth in (model.dead_times["u"], 3.4), (model.gains["y"]["u"], 2), (model.decays[0].time_constant, 8):
        assert estimate.low < truth < estimate.high < estimate.low + 0.01 * truth


def test_a_zero_has_an_interval():
    model = identify(noisy(answer(WHITE[0], plant=signal.lti([-2], POLES[1:], 3))), WHITE[0])
    [zero] = model.zeros["y"]["u"]
    assert -2.1 < zero.real.low < -2 < zero.real.high < -1.9


@pytest.mark.parametrize("before", [None, 20.0], ids=["the log starts at the step", "its first time is repeated"])
def test_a_step_test_needs_no_samples_before_the_step(before):
    t = np.arange(150.0)
    y, u = 21 + 0.7 * (50 - (before or 0)) * -np.expm1(-np.maximum(t - 11.5, 0) / 20), np.full(150, 50.0)
    if before:
        t, y, u = np.append(0, t), np.append(21, y), np.append(before, u)
    model = identify(y + 0.02 * WHITE[0, : len(t)], u, t)
    assert (model.order, model.verdict) == (1, "ok")
    found = model.gains["y"]["u"].value, model.decays[0].time_constant.value, model.delay["u"]
    assert found == pytest.approx((0.7, 20, 11.5), rel=0.01)


def test_runs_share_a_model_and_keep_their_own_starts_and_offsets():
    y = noisy(answer(WHITE[0], 3))
    stretches = slice(100, 300), slice(500, 650), slice(800, None)
    runs = [Recording(T[rows], {"y": y[rows] + k}, {"u": WHITE[0, rows]}) for k, rows in enumerate(stretches)]
    model = echolens.identify(runs)
    assert_plant(model)
    assert [run.ends.offset.item() for run in model.runs] == pytest.approx([0, 1, 2], abs=0.01)
    assert set(model.columns()["run"]) == {0, 1, 2}


def test_the_users_choices_are_obeyed():
    recording = Recording(T, {"y": noisy(answer(WHITE[0], 2))}, {"u": WHITE[0]})
    model = echolens.identify(recording, order=2, delay={"u": 0.05}, feedthrough=True)
    assert (model.order, model.delay["u"]) == (2, pytest.approx(0.05))
    assert model.system.d.any()
    with pytest.raises(echolens.InputError, match="'v' is not an input"):
        echolens.identify(recording, delay={"v": 0})


@pytest.mark.slow
def test_growth_that_is_clear_is_kept_unless_it_is_ruled_out():
    recording = Recording(T, {"y": noisy(answer(WHITE[0], plant=signal.lti([1], [1, -0.08])))}, {"u": WHITE[0]})
    assert echolens.identify(recording).poles == pytest.approx([0.08], rel=0.05)
    assert echolens.identify(recording, stable=True, order=1).poles.real < 0
