"""Real recordings, run from their experiment files with default settings, against published values."""

import numpy as np
import pytest
import yaml

import echolens

pytestmark = pytest.mark.slow


def values(outcome):
    return {name: estimate.value for name, estimate in outcome["reconstruct"].parameters.items()}


def test_pendulum(run):
    outcome = run("pendulum")
    assert values(outcome)["w2"] == pytest.approx(64.22, rel=0.005)
    assert 0.04 <= values(outcome)["damping"] <= 0.09
    assert outcome["reconstruct.nrmse.omega"] <= 0.01


def test_double_pendulum(run):
    outcome = run("double_pendulum")
    assert outcome["reconstruct.nrmse.theta2"] <= 0.01
    assert outcome["reconstruct.nrmse.omega1"] <= 0.03
    assert outcome["reconstruct.nrmse.omega2"] <= 0.03


def test_three_spans_of_the_double_pendulum_give_gravity(run):
    together = {
        "data.file": [f"../data/double_pendulum_{span}.csv" for span in (1, 2, 3)],
        "data.measured": ["theta1", "theta2"],
        "system.parameters.g": {"guess": 8},
    }
    assert values(run("double_pendulum", overrides=together))["g"] == pytest.approx(9.80858, rel=0.01)


def test_lorenz_from_file(run):
    assert run("lorenz_from_file")["reconstruct.rmse.z"] <= 1e-4


def test_the_lorenz_observer_on_the_later_span(run):
    outcome = run("lorenz_from_file", overrides={"validation.file": "../data/lorenz_racca_magri_later.csv"})
    assert outcome["validation.rmse.z"] <= 0.05


def test_emps(run):
    found = values(run("emps"))
    assert found["M"] == pytest.approx(95.11, rel=0.02)
    assert found["Fv"] == pytest.approx(203.5, rel=0.05)
    assert found["Fc"] == pytest.approx(20.39, rel=0.05)


def test_lynx_and_hare(run):
    estimates = run("lynx_hare")["reconstruct"].parameters
    for name, published in {"alpha": 0.55, "beta": 0.028, "gamma": 0.80, "delta": 0.024}.items():
        assert estimates[name].value == pytest.approx(published, rel=0.25)
        assert estimates[name].low <= published <= estimates[name].high


def test_hares_alone_cannot_count_the_lynx(run):
    outcome = run("lynx_hare", "not_identifiable", {"data.measured": {"hare": "Hare"}})
    assert {"beta", "lynx"} <= set(outcome["reconstruct.unidentifiable"])
    assert {each.name for each in outcome["reconstruct"].suggestions} == {"beta", "lynx"}


def test_school_flu(run):
    found = values(run("school_flu"))
    assert 1.5 <= found["beta"] <= 2.1
    assert 0.4 <= found["gamma"] <= 0.6


def test_house(run, outside):
    outcome, published = run("test_house"), {"Ro": 0.0176, "Ri": 0.00198, "Cw": 1.47e7, "Ci": 1.64e6}
    assert values(outcome) == pytest.approx(published, rel=0.05)
    assert not outside(outcome, **published)
    assert outcome["reconstruct.noise.Ti"] == pytest.approx(0.034, rel=0.2)


PINENE = {"k1": 5.93e-5, "k2": 2.96e-5, "k3": 2.05e-5, "k4": 2.75e-4, "k5": 4.00e-5}


def test_pinene(run, outside):
    outcome = run("pinene")
    assert not outside(outcome, **PINENE)
    for name in "k1", "k2":
        assert values(outcome)[name] == pytest.approx(PINENE[name], rel=0.02)


@pytest.mark.parametrize("guesses", [[1e-7] * 5, [1e-2] * 5, [1e-2, 1e-7, 1e-2, 1e-7, 1e-2], [1e-7, 1e-2] + [1e-7] * 3])
def test_pinene_does_not_depend_on_the_guesses(run, guesses):
    changes = {f"system.parameters.{name}.guess": guess for name, guess in zip(PINENE, guesses, strict=True)}
    assert values(run("pinene", overrides=changes)) == pytest.approx(values(run("pinene")), rel=0.01)


def test_pinene_needs_its_start_time(reference_data):
    experiment = yaml.safe_load((reference_data.parent / "acceptance" / "pinene.yaml").read_text("utf-8"))
    del experiment["system"]["start_time"]
    with pytest.raises(echolens.InputError, match="start_time"):
        echolens.run(experiment, overrides={"data.file": str(reference_data / "pinene.csv")})


def test_stat5(run):
    fit = run("stat5", "not_identifiable")["reconstruct"]
    assert {"kexp_het", "kimp_homo"} <= set(fit.unidentifiable)
    assert not {"kdeg", "kphos"} & set(fit.unidentifiable)
    for name, (value, *profile) in {"kdeg": (0.027, 0.018, 0.041), "kphos": (1.58e4, 1.28e4, 1.98e4)}.items():
        assert fit.parameters[name].value == pytest.approx(value, rel=0.1)
        assert [fit.parameters[name].low, fit.parameters[name].high] == pytest.approx(profile, rel=0.3)


def test_theophylline_pooled(run, outside):
    outcome = run("theophylline", "ok poor_fit")
    assert not outside(outcome, ka=1.49, ke=0.080, V=0.485)
    assert outcome["reconstruct.derived.half_life.value"] == pytest.approx(8.7, rel=0.1)


def test_theophylline_with_a_volume_for_each_subject(run):
    outcome = run("theophylline", overrides={"system.parameters.V.per_run": True})
    volumes = [estimate["value"] for estimate in outcome.summary()["reconstruct"]["parameters"]["V"]["runs"]]
    assert len(volumes) == 12
    assert [volumes[0], volumes[6]] == pytest.approx([0.33, 0.64], rel=0.15)
    assert [min(volumes), max(volumes)] == pytest.approx([0.33, 0.64], rel=0.15)


def test_theophylline_rates_change_places_without_the_bound(run, solutions):
    found = solutions(run("theophylline", "not_identifiable", {"system.parameters.V.min": 0}), "ka", "ke")
    assert pytest.approx((1.49, 0.080), rel=0.25) in found
    assert pytest.approx((0.080, 1.49), rel=0.25) in found


def test_theophylline_week(run, outside):
    outcome = run("theophylline_week")
    assert not outside(outcome, ka=1.67, ke=0.110, V=31.2)
    assert values(outcome)["V"] == pytest.approx(31.2, rel=0.1)


def test_focus_d(run):
    outcome = run("focus_d")
    assert values(outcome)["kp"] == pytest.approx(0.0987, rel=0.05)
    assert values(outcome) == pytest.approx({"kp": 0.0987, "km": 0.00526, "ff": 0.514}, rel=0.15)
    assert np.isfinite(outcome["reconstruct.log_likelihood"])


def test_ebola(run, outside):
    outcome = run("ebola", "ok not_identifiable not_converged")
    fit = outcome["reconstruct"]
    assert not outside(outcome, beta0=0.72, k=0.124, tau=13.4)
    assert not any(fit.outliers.values())
    assert (fit.to_frame() >= 0).all(axis=None)
    assert all((low >= 0).all() for low in echolens.forecast(fit, 30).low.values())


def test_battery_cell(run):
    outcome = run("battery_cell", "ok poor_fit not_identifiable")
    assert 30 <= values(outcome)["Q"] <= 34
    assert values(outcome)["R0"] == pytest.approx(0.0016, rel=0.1)
    assert outcome["reconstruct"].states["soc"][[0, -1]] == pytest.approx([0.88, 0.27], abs=0.03)


def test_heater_dead_time(run):
    found = values(run("heater_dead_time"))
    assert found["K"] == pytest.approx(0.69, rel=0.05)
    assert 135 <= found["tau"] <= 175
    assert 8 <= found["theta"] <= 22


def test_hair_dryer(run):
    assert run("hair_dryer")["validation.nrmse.temperature"] <= 0.17


def test_heater_step(run):
    model = run("heater_step")["identify"]
    assert model.gains["T1"]["Q1"].value == pytest.approx(0.69, rel=0.03)
    assert not model.poles.imag.any()
    assert 130 <= max(decay.time_constant.value for decay in model.decays) <= 160


def test_two_heaters(run):
    model = run("two_heaters", "not_identifiable")["identify"]
    assert (model.poles.real < 0).all()
    assert any("leaves the gain open" in warning for warning in model.warnings)


@pytest.mark.parametrize("window", [[450, 600], [500, 600]])
def test_two_heaters_are_not_ok_with_a_validation_error_larger_than_the_signal(run, window):
    outcome = run("two_heaters", "ok poor_fit not_identifiable", {"validation.window": window})
    assert max(outcome["validation.nrmse.T1"], outcome["validation.nrmse.T2"]) <= 1 or outcome.verdict != "ok"


def test_steel_frame(run):
    published = [1.228, 1.436, 2.100, 4.018, 4.770, 6.682, 7.616, 9.665, 12.166, 12.598, 13.855]
    modes = sorted(run("steel_frame")["identify"].modes, key=lambda mode: mode.frequency_hz.value)
    modes = [mode for mode in modes if mode.frequency_hz.value < 14]
    assert [mode.frequency_hz.value for mode in modes] == pytest.approx(published, rel=0.005)
    assert all(0.0015 <= mode.damping_ratio.value <= 0.0025 for mode in modes[3:-1])
    assert all(max(map(abs, mode.shape.values())) == 1 and len(mode.shape) == 5 for mode in modes)


def test_impact_hammer(run):
    hertz = np.array([mode.frequency_hz.value for mode in run("impact_hammer")["identify"].modes])
    assert np.abs(hertz - 212.09).min() <= 0.2
    assert np.abs(hertz - 34).min() <= 1
    assert np.abs(hertz - 579).min() <= 1
