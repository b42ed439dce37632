"""Made-up records for `identify` and `denoise`, run from their experiment files, against their first lines."""

import pytest

pytestmark = pytest.mark.slow


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_broadband(run):
    assert run("broadband")["denoise.width.y"] == 0


def test_clipped_tone(run):
    outcome = run("clipped_tone")
    assert outcome["identify.order"] == 2
    assert any("clipped" in warning for warning in outcome.warnings)


def test_closed_loop(run):
    model = run("closed_loop")["identify"]
    assert model.order == 1
    assert holds(model.gains["y"]["u"], 2)
    assert holds(model.decays[0].time_constant, 10)


def test_drifting_mode(run):
    model = run("drifting_mode")["identify"]
    assert model.order == 2
    assert holds(model.modes[0].frequency_hz, 2)
    assert holds(model.modes[0].damping_ratio, 0.05)


def test_invented_delay(run):
    assert run("invented_delay")["identify"].delay == {"p": 0, "q": 0}


def test_phantom_modes(run):
    model = run("phantom_modes")["identify"]
    assert model.order == 2
    assert model.modes[0].frequency_hz.value == pytest.approx(1, abs=0.005)


def test_regulated(run):
    assert any("feedback" in warning for warning in run("regulated", "not_identifiable").warnings)


def test_ring_down_in_a_draught(run):
    model = run("ring_down_in_a_draught")["identify"]
    assert model.order == 2
    assert holds(model.modes[0].damping_ratio, 0.01)


def test_step_from_first_row(run):
    model = run("step_from_first_row")["identify"]
    assert not model.modes
    assert model.decays[0].time_constant.value == pytest.approx(20, rel=0.03)
    assert model.delay["heater"] == pytest.approx(11, abs=0.3)


def test_two_decays(run):
    slow, quick = sorted(run("two_decays")["identify"].decays, key=lambda decay: decay.rate.value)
    assert holds(slow.rate, 1)
    assert holds(quick.rate, 2)
