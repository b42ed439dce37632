import numpy as np
import pytest

import echolens
from echolens import InputError, Recording

SMALL = echolens.create("reservoir", "sparse_esn", units=60)
T = np.arange(2000) * 0.02


def driven(t, phase=0.0):
    """x'' + 0.5 x' + 4 x = force, with a force made to suit x."""
    x, v = np.sin(t + phase) + np.sin(2.7 * t), np.cos(t + phase) + 2.7 * np.cos(2.7 * t)
    acceleration = -np.sin(t + phase) - 2.7**2 * np.sin(2.7 * t)
    return x, v, acceleration + 0.5 * v + 4 * x


def adam(recordings, system, reservoir=SMALL, steps=6000):
    return echolens.reconstruct(recordings, system, trainer="adam", reservoir=reservoir, adam={"steps": steps})


def oscillator(stiffness=4.0, **settings):
    parameters = {"mass": 1, "damping": 0.5, "stiffness": stiffness}
    return echolens.create("system", "damped_oscillator", parameters=parameters, **settings)


def test_it_finds_a_hidden_state_and_a_parameter_from_driven_runs():
    runs = [driven(T, phase) for phase in (0.0, 2.0)]
    recordings = [Recording(T, {"x": x}, inputs={"force": force}) for x, _, force in runs]
    fit = adam(recordings, oscillator({"guess": 3, "min": 0}))
    v, washout = np.concatenate([v for _, v, _ in runs]), fit.observer.washout
    assert (fit.verdict, fit.sd) == ("ok", {})
    assert fit.parameters["stiffness"].value == pytest.approx(4, rel=0.01)
    assert np.nanmax(np.abs(fit.states["v"] - v)) < 0.05
    assert np.isnan(fit.states["v"]).sum() == 2 * washout

    stream, (x, _, force) = fit.observer.stream(), runs[0]
    stepped = [stream.step({"x": a, "force": b})["v"] for a, b in zip(x, force, strict=True)]
    np.testing.assert_allclose(stepped, fit.states["v"][: len(T)], atol=1e-4)


@pytest.mark.slow
def test_it_works_through_a_sensor():
    x, v, force = driven(T)
    fit = adam(Recording(T, {"s": 2 * x + 1}, inputs={"force": force}), oscillator(sensors={"s": "2 * x + 1"}))
    assert fit.verdict == "ok"
    assert np.sqrt(np.nanmean((fit.states["v"] - v) ** 2)) < 0.1 * v.std()


def test_an_answer_that_is_far_off_is_not_ok():
    x, _, force = driven(T)
    fit = adam(Recording(T, {"x": x}, inputs={"force": force}), oscillator(), steps=5)
    assert fit.verdict == fit.observer.verdict == "poor_fit"
    assert "trainer: trajectory" in fit.warnings[-1]


def test_it_needs_a_reservoir():
    with pytest.raises(InputError, match="Remove `reservoir: null`"):
        adam(Recording(T, {"x": np.sin(T)}), oscillator(), reservoir=None)


@pytest.mark.slow
def test_the_papers_case_is_right_at_600_units_and_flagged_at_50():
    large, small = (echolens.run("lorenz_adam", overrides={"reconstruct.reservoir.units": n}) for n in (600, 50))
    assert large["reconstruct.rmse.z"] <= 0.6 < small["reconstruct.rmse.z"]
    assert (large.verdict, small.verdict) == ("ok", "poor_fit")


@pytest.mark.slow
def test_it_takes_conditions_tables_and_a_known_delay():
    x, v, _ = driven(T)
    recording = Recording(T, {"x": x}, {"u": driven(T + 0.1)[2] / 2}, conditions={"gain": 2})
    system = echolens.Equations(
        equations={"x": "v", "v": "gain * u(t - 0.1) - drag(v) - k * x"},
        parameters={"k": {"guess": 3}},
        tables={"drag": {"x": [-10, 10], "y": [-5, 5]}},
        inputs=["u"],
        conditions=["gain"],
    )
    fit = adam(recording, system)
    assert fit.parameters["k"].value == pytest.approx(4, rel=0.02)
    assert np.sqrt(np.nanmean((fit.states["v"] - v) ** 2)) < 0.05 * v.std()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"events": [{"at": 1, "add": {"x": 1}}]}, "events"),
        ({"stiffness": {"guess": 3, "per_run": True}}, "a parameter for each run"),
        ({"stiffness": {"prior": {"mean": 3, "sd": 1}}}, "priors"),
    ],
)
def test_what_its_loss_has_no_place_for_is_refused(settings, message):
    with pytest.raises(InputError, match=f"cannot take {message}.*trainer: trajectory"):
        adam(Recording(T, {"x": np.sin(T)}), oscillator(**settings))
