"""Unrecorded forces and feedback. The records are the scoreboard's, which SciPy makes."""

import numpy as np
import pytest
from benchmarks.scoreboard import problem
from benchmarks.scoreboard.identify import Plant, closed_loop
from scipy import signal

import echolens
from echolens import Recording
from echolens_plugins.identifiers.evidence.innovations.form import Form
from echolens_plugins.identifiers.evidence.innovations.grid import EvenGrid
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.innovations.starts import new_pole
from echolens_plugins.identifiers.evidence.samples import Samples

MODES = [-0.008 + 0.4j, -0.02 + 1.1j]


def recording(y, u=(), **settings):
    inputs = {f"u{k}": row for k, row in enumerate(u)}
    return Recording(np.arange(y.shape[1]), {f"y{k}": row for k, row in enumerate(y)}, inputs, **settings)


def loop(seed, moving):
    rng = np.random.default_rng(seed)
    plant = Plant.of([-0.05 + 0j], 1, 1, rng)
    clean, u, error = closed_loop(plant, 2000, 0, 0.02, moving, rng)
    return plant, echolens.identify(recording(clean + error, u))


def test_ambient_motion_gives_modes_and_shapes_with_intervals_and_a_band_that_holds():
    rng = np.random.default_rng(0)
    plant = Plant.of(MODES, 1, 3, rng)
    y = plant.shaken(9000, rng)
    whole = recording(y + 0.1 * y.std() * rng.standard_normal(y.shape))
    model = echolens.identify(whole.take(slice(6000)))
    assert (model.order, model.verdict) == (4, "ok")
    modes = sorted(model.modes, key=lambda mode: mode.frequency_hz.value)
    for mode, pole, shape in zip(modes, MODES, plant.c.T[::2], strict=True):
        assert mode.frequency_hz.value == pytest.approx(abs(pole) / (2 * np.pi), rel=0.01)
        assert mode.damping_ratio.low < -pole.real / abs(pole) < mode.damping_ratio.high
        miss = np.array([*mode.shape.values()]) - shape / shape[np.abs(shape).argmax()]
        assert np.all(np.abs(miss) <= 2 * np.abs([*mode.shape_margin.values()]))
        assert np.abs([*mode.shape_margin.values()]).max() < 0.05
    later = whole.take(slice(6000, None))
    prediction = model.predict(later)
    assert 0.9 < np.mean(np.abs(later.measured["y0"] - prediction.values["y0"]) < 1.96 * prediction.sd["y0"]) < 0.99
    assert prediction.sd["y0"][0] < prediction.sd["y0"][-1] / 2


def test_a_faint_draught_adds_no_mode():
    rng = np.random.default_rng(1)
    plant = Plant.of([-0.0025 + 0.25j], 1, 1, rng)
    y = plant.respond(np.zeros((1, 1000)), start=[10, 0]) + 0.3 * plant.shaken(1000, rng, 0)
    model = echolens.identify(recording(y + 0.01 * rng.standard_normal(1000)))
    assert (model.order, model.verdict) == (2, "ok")
    assert model.modes[0].damping_ratio.low < 0.01 < model.modes[0].damping_ratio.high


def test_a_closed_loop_gives_the_plant():
    plant, model = loop(0, moving=True)
    gain = model.gains["y0"]["u0"]
    assert (model.order, model.verdict) == (1, "ok")
    assert gain.low < plant.gains.item() < gain.high
    assert model.decays[0].time_constant.value == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize("seed", range(2))
def test_a_fixed_set_point_is_named_as_feedback(seed):
    _, model = loop(seed, moving=False)
    assert model.verdict == "not_identifiable"
    assert "feedback" in model.warnings[0]


def test_a_plant_that_only_its_controller_keeps_stable_is_found():
    rng, growth = np.random.default_rng(0), 0.03
    [b], a, _ = signal.cont2discrete(([growth], [1, -growth]), 1)
    target = np.repeat(rng.choice([-1, 1], 40), 50)
    load = signal.lfilter([0.03], [1, -0.9], rng.standard_normal(2000)) + 0.02 * rng.standard_normal(2000)
    u = signal.lfilter(4 * a, a + 4 * b, target - load)
    model = echolens.identify(recording((target - u / 4)[None], u[None]))
    assert model.poles == pytest.approx([growth], rel=0.05)
    assert model.gains["y0"]["u0"].value == pytest.approx(-1, rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_sweep_into_an_accelerometer_is_not_feedback(seed):
    t, rng = np.arange(3000), np.random.default_rng(seed)
    u = np.sin(0.02 * t + 0.9 * t**2 / 3000)
    y = sum(signal.lsim(([1, 0, 0], np.poly([p, p.conjugate()])), u, t, interp=False)[1] for p in MODES)
    model = echolens.identify(recording(y[None] + 0.03 * y.std() * rng.standard_normal(3000), u[None]))
    assert (model.order, model.warnings) == (4, ())


def test_a_machine_beside_ambient_modes_is_named_and_not_counted():
    rng = np.random.default_rng(0)
    y = Plant.of(MODES, 1, 2, rng).shaken(6000, rng)
    y += y.std() * (0.3 * np.sin(0.7 * np.arange(6000)) + 0.05 * rng.standard_normal(y.shape))
    model = echolens.identify(recording(y))
    assert (model.order, model.verdict) == (4, "ok")
    assert "steady tone at 0.111" in model.warnings[-1]


def test_noise_on_an_input_does_not_shrink_the_gain():
    rng = np.random.default_rng(0)
    plant, u = Plant.of([-0.1 + 0.5j], 1, 1, rng), signal.lfilter([0.6], [1, -0.8], rng.standard_normal((1, 3000)))
    y = plant.respond(u) + 0.01 * rng.standard_normal(3000)
    model = echolens.identify(recording(y, u + 0.3 * rng.standard_normal(3000)))
    assert model.order == 2
    assert model.gains["y0"]["u0"].value == pytest.approx(plant.gains.item(), rel=0.04)


@pytest.mark.parametrize("hold", ["constant", "linear"])
def test_the_score_is_the_slope_of_the_deviance(hold):
    rng = np.random.default_rng(0)
    samples = Samples.of([recording(rng.standard_normal((2, 90)), rng.standard_normal((1, 90))) for _ in range(2)])
    grid = EvenGrid(samples, 1.0, np.arange(180), 3, np.ones(180), True, ~samples.used)
    form = Form.empty(2, 1, 2, hold).freeing("d").freeing("drift").freeing("input_noise").freeing("delay", 0, 1.3)
    form = form.with_poles([new_pole(form, pole, np.array([1, 0.5]), True, True) for pole in (-0.3 + 1j, -0.5)], False)
    form = form.at(form.vector + 0.05 * rng.standard_normal(len(form.vector)))
    nudges = 1e-5 * np.eye(len(form.vector))
    above, below = ([PredictionFit(grid, form.at(form.vector + n)).deviance for n in s * nudges] for s in (1, -1))
    np.testing.assert_allclose(PredictionFit(grid, form).quadratic[1], np.subtract(below, above) / 4e-5, atol=2e-3)


@pytest.mark.slow
def test_fresh_problems_are_seldom_wrong_with_ok():
    drawn = [problem("identify", 77, index) for index in range(60)]
    outcomes = [each.judge(each.solve()).outcome for each in drawn]
    assert outcomes.count("wrong") <= 1
    assert outcomes.count("right") >= 50


def test_a_faint_sharp_mode_beside_a_strong_one_is_found():
    rng = np.random.default_rng(2)
    plant = Plant.of([-0.03 + 1.2j, -0.002 + 0.25j], 1, 2, rng)
    plant.c[:, 2:] *= 0.03
    y = plant.shaken(12000, rng)
    model = echolens.identify(recording(y + 0.2 * y.std() * rng.standard_normal(y.shape)))
    assert sorted(model.poles.imag[model.poles.imag > 0]) == pytest.approx([0.25, 1.2], rel=0.01)


@pytest.mark.parametrize(
    ("seed", "index"),
    [
        pytest.param(102, 169, id="a drift that passes for a slow lag"),
        pytest.param(102, 751, id="two struck modes of one shape"),
        pytest.param(103, 132, id="a lag that the evidence only just refuses"),
        pytest.param(103, 565, id="a disturbance that only cancels slow noise"),
        pytest.param(106, 1368, id="a slow lag in coloured noise"),
        pytest.param(107, 247, id="a quick mode that three outputs share"),
        pytest.param(105, 528, id="slow noise that passes for a swell"),
        pytest.param(105, 151, id="two close modes that pass for one that wanders"),
        pytest.param(104, 425, id="the first sample of a step response"),
    ],
)
@pytest.mark.slow
def test_intervals_allow_for_what_the_record_leaves_in_doubt(seed, index):
    drawn = problem("identify", seed, index)
    score = drawn.judge(drawn.solve())
    assert score.verdict == "ok"
    assert max(score.errors.values()) < 3


@pytest.mark.parametrize(("seed", "index", "cause"), [(105, 430, "hide a quick motion"), (107, 48, "as without it")])
def test_a_doubt_that_no_interval_can_hold_is_named(seed, index, cause):
    model = problem("identify", seed, index).solve()
    assert model.verdict == "not_identifiable"
    assert any(cause in warning for warning in model.warnings)


def test_runs_whose_gains_differ_widen_the_interval_and_say_so():
    t, rng, gains = np.arange(150), np.random.default_rng(0), [1.8, 1.95, 2.05, 2.2]
    rise = -np.expm1(-np.maximum(t - 10, 0) / 20)
    runs = [recording(gain * rise + 0.02 * rng.standard_normal((1, 150)), [1.0 * (t >= 10)]) for gain in gains]
    model = echolens.identify(runs)
    assert model.gains["y0"]["u0"].low < 1.95 < 2.05 < model.gains["y0"]["u0"].high
    assert any("The runs differ" in warning for warning in model.warnings)


def test_runs_that_all_open_at_zero_are_not_clipped_and_keep_their_early_samples():
    t, rng = np.array([0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 4, 6, 8, 10, 12, 15, 18, 21, 24]), np.random.default_rng(0)
    curve = np.exp(-0.08 * t) - np.exp(-1.5 * t)
    runs = [Recording(t, {"c": dose * curve + 0.05 * rng.standard_normal(len(t)) * (t > 0)}) for dose in range(5, 11)]
    model = echolens.identify(runs)
    assert (model.verdict, model.warnings) == ("ok", ())
    assert -model.poles == pytest.approx([0.08, 1.5], rel=0.05)
    assert "/s" not in repr(model)
