"""What the framework derives from a plain state-space model, on a mass and spring with known figures."""

import json
from math import pi

import control
import jax
import numpy as np
import pytest
from scipy import signal
from scipy.linalg import expm

import echolens
from echolens import Identifier, InputError, LinearModel, Recording, StateSpace

DT = 0.05
COMPANION = np.array([[0, 1], [-4, -0.4]])
BASIS = np.array([[1.0, 2.0], [-3.0, 0.5]])  # the model's states are not (y, y′)
A, B, C = BASIS @ COMPANION @ np.linalg.inv(BASIS), BASIS @ [[0], [3]], [[1, 0]] @ np.linalg.inv(BASIS)
T = np.arange(600) * DT
FORCE = np.random.default_rng(0).standard_normal(600)
FORCE[:5] = 0


def response(force, start=(0, 0), hold="constant"):
    late = np.append(np.zeros(3), force[:-3])
    return 2 + signal.lsim((COMPANION, [[0], [3]], [1, 0], 0), late, T, start, interp=hold == "linear")[1]


def driven(rows=slice(None), hold="constant"):
    recording = Recording(T[rows], {"y": response(FORCE, (1, 0), hold)[rows]}, {"f": FORCE[rows]})
    return LinearModel.from_state_space(recording, StateSpace(a=A, b=B, c=C, delay=3 * DT, hold=hold))


def free(rows=slice(None), **extras):
    recording = Recording(T[rows], {"y": response(0 * T, (1, 0))[rows]})
    return LinearModel.from_state_space(recording, StateSpace(a=A, c=C), **extras)


def inputs_only(force, t=T):
    return Recording(t, {"y": np.zeros(len(t))}, {"f": force})


def test_an_identifier_of_one_line_gets_modes_transition_and_equation():
    class Known(Identifier):
        def identify(self, recording):
            return LinearModel.from_state_space(recording, StateSpace(a=A, b=B, c=C, delay=3 * DT))

    model = echolens.identify(Recording(T, {"y": response(FORCE)}, {"f": FORCE}), Known(Known.Options()))
    [mode] = model.modes
    assert (mode.frequency_hz.value, mode.damping_ratio.value) == pytest.approx((1 / pi, 0.1))
    np.testing.assert_allclose(model.transition, expm(COMPANION * DT), atol=1e-12)
    assert model.equation == "y'' + 0.4 y' + 4 y = 3 f(t - 0.15) + 8"
    assert model.verdict == "ok"


def test_intervals_follow_from_the_deviations_of_the_state_matrix():
    stiffer = BASIS @ [[0, 0], [-0.04, 0]] @ np.linalg.inv(BASIS)  # 1% in ω², so 0.5% in ω and in ζ
    [mode] = free(deviations=stiffer[None]).modes
    for estimate in (mode.frequency_hz, mode.damping_ratio):
        assert estimate.high / estimate.value - 1 == pytest.approx(1.96 * 0.005, rel=1e-3)


def test_an_unknown_interval_is_null_in_strict_json():
    summary = json.loads(json.dumps(free().summary(), allow_nan=False))
    assert summary["modes"][0]["frequency_hz"]["low"] is None


def test_two_real_poles_are_two_decays_and_one_overdamped_mode():
    recording = Recording(T, {"y": np.exp(-T) + np.exp(-4 * T)})
    model = LinearModel.from_state_space(recording, StateSpace(a=np.diag([-4, -1]), c=[1, 1]))
    assert [decay.rate.value for decay in model.decays] == [1, 4]
    assert model.modes[0].damping_ratio.value == pytest.approx(1.25)


def test_a_wrong_model_is_a_poor_fit():
    model = LinearModel.from_state_space(Recording(T, {"y": np.sin(5 * T)}), StateSpace(a=A, c=C))
    assert model.verdict == "poor_fit"


def test_a_white_residual_far_above_the_stated_noise_is_a_poor_fit():
    y = response(0 * T, (1, 0)) + 0.2 * FORCE
    verdicts = [
        LinearModel.from_state_space(Recording(T, {"y": y}, noise={"y": sd}), StateSpace(a=A, c=C)).verdict
        for sd in (0.2, 0.02)
    ]
    assert verdicts == ["ok", "poor_fit"]


@pytest.mark.filterwarnings("ignore:These matrices")
def test_scipy_and_python_control_accept_the_matrices():
    for model in (driven(), free()):
        assert np.sort(control.ss(*model.state_space()).poles()) == pytest.approx(np.sort(model.poles))
        sampled = signal.StateSpace(*model.state_space(discrete=True), dt=DT)
        assert np.sort(np.linalg.eigvals(sampled.A)) == pytest.approx(np.sort(np.exp(model.poles * DT)))


def test_new_inputs_start_from_rest():
    step = np.ones(600)
    np.testing.assert_allclose(driven().simulate(inputs_only(step))["y"], response(step), atol=1e-8)


def test_a_recording_that_follows_on_keeps_the_state_and_the_delayed_inputs():
    later = driven(slice(300)).simulate(inputs_only(FORCE[300:], T[300:]))
    np.testing.assert_allclose(later["y"], response(FORCE, (1, 0))[300:], atol=1e-8)


def test_a_free_response_carries_on_past_the_record():
    model, expected = free(slice(300)), response(0 * T, (1, 0))[400:]
    np.testing.assert_allclose(model.extend(T[400:])["y"], expected, atol=1e-8)
    np.testing.assert_allclose(model.simulate(Recording(T[400:], {"y": T[400:]}))["y"], expected, atol=1e-8)


def test_a_missing_input_is_named():
    with pytest.raises(InputError, match="needs the input 'f'"):
        driven().simulate(Recording(T, {"y": T}))


@pytest.mark.parametrize("hold", ["constant", "linear"])
@pytest.mark.parametrize("rows", [slice(300), slice(300, None)], ids=["from rest", "following on"])
def test_a_stream_gives_the_numbers_of_a_batch(hold, rows):
    model, force = driven(slice(300), hold), FORCE[::-1][rows]
    stream = model.stream()
    streamed = [stream.step({"f": value}, t)["y"] for t, value in zip(T[rows], force, strict=True)]
    np.testing.assert_allclose(streamed, model.simulate(inputs_only(force, T[rows]))["y"], atol=1e-8)
    assert stream.verdict == "ok"


def test_inputs_far_outside_the_fitted_range_are_flagged():
    model = driven()
    stream = model.stream()
    stream.step({"f": 1000.0})
    assert stream.outside
    assert stream.verdict == "poor_fit"
    assert model.range_warnings(inputs_only(1000 * FORCE)) == stream.warnings


def test_arrays_hold_the_whole_model():
    model = driven()
    copy = LinearModel.from_arrays(model.to_arrays())
    assert copy.summary() == model.summary()
    assert copy.extend([31.0])["y"] == model.extend([31.0])["y"]


def test_the_equinox_network_gives_the_same_response():
    late = np.append(np.zeros(3), FORCE[:-3])
    with jax.enable_x64(True):
        outputs = np.asarray(driven().network()(np.zeros(2), late[:, None]))
    np.testing.assert_allclose(outputs[:, 0] + 2, response(FORCE), atol=1e-8)


@pytest.mark.parametrize("hold", ["constant", "linear"])
@pytest.mark.parametrize("samples", [0, 0.3, 1, 2.6])
def test_any_dead_time_is_exact_in_a_simulation_a_stream_and_python_control(hold, samples):
    fine = np.arange(6000) * DT / 10
    between = np.interp(fine, T, FORCE) if hold == "linear" else np.repeat(FORCE, 10)
    late = np.append(np.zeros(round(10 * samples)), between)[:6000]
    expected = 2 + signal.lsim((COMPANION, [[0], [3]], [1, 0], 0.5), late, fine, interp=hold == "linear")[1][::10]
    recording = Recording(T, {"y": expected}, {"f": FORCE})
    model = LinearModel.from_state_space(recording, StateSpace(a=A, b=B, c=C, d=[[0.5]], delay=samples * DT, hold=hold))
    stream = model.stream()
    exported = control.forced_response(model.to_control(), T, [FORCE, np.ones(600)]).outputs[0]
    for outputs in model.simulate(recording)["y"], [stream.step({"f": f})["y"] for f in FORCE], exported:
        np.testing.assert_allclose(outputs, expected, atol=1e-7)


def test_an_export_that_cannot_hold_the_dead_time_says_so():
    with pytest.warns(UserWarning, match="cannot hold the model's dead time"):
        driven().state_space()
    with pytest.raises(InputError, match="no dead time in continuous time"):
        driven().to_control(discrete=False)


def test_the_gain_is_that_of_the_equation():
    assert driven().summary()["gains"]["y"]["f"]["value"] == pytest.approx(3 / 4)


def test_arrays_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="do not suit a model of 2 states"):
        LinearModel.from_arrays(driven().to_arrays() | {"final": np.zeros(3)})


def test_labels_are_in_the_recordings_unit_of_time():
    t = np.arange(200.0)
    y = np.exp(-t / 300) * np.cos(2 * pi * t / 30) + np.exp(-t / 10) + 0.01 * FORCE[:200]
    model = echolens.identify(Recording(t, {"y": y}, time_unit="day"))
    assert model.modes[0].frequency_hz.value == pytest.approx(1 / 30, rel=1e-3)
    labels = [axis.label for panel in model.charts() for chart in panel.charts for axis in (chart.x, chart.y)]
    assert {"frequency in cycles/day", "real part in 1/day", "time in days"} <= set(labels)
    assert "cycles/day" in repr(model)
    assert "Hz" not in repr(model) + " ".join(labels)
