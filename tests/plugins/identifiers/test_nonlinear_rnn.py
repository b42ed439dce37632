"""`nonlinear_rnn` on plants whose true output is known."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from benchmarks import plants
from scipy.signal import lfilter

import echolens
from echolens import InputError, Recording
from echolens.testing import check_identifier, check_model
from echolens_plugins.identifiers.nonlinear.network import NonlinearRnn

NOISE, DT, SAMPLES = 0.01, 0.1, 800


def lag(u, pole=0.8):
    return lfilter([0, 1 - pole], [1, -pole], u)


def saturated(u):
    return lag(np.tanh(2 * u))


def white(seed, samples=SAMPLES):
    return np.random.default_rng(seed).standard_normal(samples)


def record(u, plant=saturated, start=0.0):
    return Recording(start + DT * np.arange(len(u)), {"y": plant(u) + NOISE * white(99, len(u))}, {"u": u})


def identify(recording, **options):
    return echolens.identify(recording, "nonlinear_rnn", **{"networks": 1, "max_order": 2, "max_units": 3} | options)


def rmse(estimate, truth):
    return np.sqrt(np.nanmean((estimate - truth) ** 2))


def miss(model, plant=saturated):
    """On a new input, against the true output."""
    u = white(7).clip(-2.5, 2.5)
    return rmse(model.predict(record(u, plant)).values["y"], plant(u))


@pytest.fixture(scope="module")
def model():
    return identify(record(white(0)), networks=2)


def test_the_slopes_are_those_of_automatic_differentiation():
    rng = np.random.default_rng(0)
    network = NonlinearRnn(*(rng.normal(0, 0.3, shape) for shape in [(4, 4), (4, 3), (3, 4)]), 2)
    start, drive = rng.normal(size=2), rng.normal(size=(300, 2))

    def outputs(network, start):
        return jax.lax.scan(lambda state, u: network(state, u), start, drive)[1]

    with jax.enable_x64(True):
        by, by_start = jax.tree.map(np.asarray, jax.jacfwd(outputs, (0, 1))(network, start))
    parts = np.concatenate([by.linear, by.outer], axis=-1), by.inner, by_start
    expected = np.concatenate([part.reshape(300, 2, -1) for part in parts], axis=-1)
    assert network.slopes(network.run(start, drive).states, drive) == pytest.approx(expected, abs=1e-10)


def test_it_finds_the_size_of_a_saturating_plant_and_comes_closer_than_the_noise(model):
    assert (model.verdict, model.order) == ("ok", 1)
    assert 1 <= model.units <= 2
    assert miss(model) < NOISE / 2
    assert model.held_out_rmse["y"] == pytest.approx(NOISE, rel=0.2)
    assert model.linear_rmse["y"] > 5 * NOISE


def test_validation_takes_its_start_from_fifty_samples_and_reads_no_others():
    def slow(u):
        return lag(np.tanh(2 * u), 0.98)

    model, u = identify(record(white(0), slow)), white(1, 300)
    truth = slow(u) + 0.15 * 0.98 ** np.arange(300)
    blind = Recording(DT * np.arange(300), {"y": np.where(np.arange(300) < 50, truth, 1e3)}, {"u": u})
    predicted = model.predict(blind).values["y"]
    assert np.isnan(predicted).tolist() == [True] * 50 + [False] * 250
    assert rmse(predicted, truth) < NOISE / 2 < rmse(model.simulate(blind)["y"][50:], truth[50:])


def test_a_loaded_model_streams_and_forecasts_the_continuation(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded, u = echolens.load(tmp_path / "model.npz"), np.append(white(0), white(1, 200))
    later, truth = record(u).take(slice(SAMPLES, None)), saturated(u)[SAMPLES:]
    check_model(model, later)
    check_model(model, later.take(np.arange(200) % 7 != 3))
    ahead = echolens.forecast(loaded, 200 * DT, inputs={"u": u[SAMPLES:].tolist()})
    assert np.abs(ahead["y"] - truth).max() < NOISE
    assert loaded.simulate(later)["y"] == pytest.approx(ahead["y"])
    assert 0.9 < np.mean((ahead.low["y"] < later.measured["y"]) & (later.measured["y"] < ahead.high["y"])) < 0.99


def test_inputs_outside_the_training_range_are_flagged_everywhere(model):
    u = white(1, 100).clip(-2, 2)
    assert model.apply(record(u)).verdict == "ok"
    u[60] = 6
    applied, stream = model.apply(record(u)), model.stream()
    for value in u:
        stream.step({"u": value})
    ahead = echolens.forecast(model, 100 * DT, inputs={"u": u.tolist()})
    assert np.flatnonzero(applied.outside).tolist() == [60]
    for result in applied, stream, ahead:
        assert result.verdict == "poor_fit"
        assert "u reaches 6, outside the range" in result.warnings[0]


def test_an_input_between_the_only_two_levels_is_flagged():
    def plant(u):
        return np.tanh(2 * lag(u))

    model = identify(record(np.repeat(white(0, 80) > 0, 10) * 1.0, plant))
    assert "u reaches 0.5, in a gap" in " ".join(model.apply(record(np.full(100, 0.5), plant)).warnings)


def test_a_linear_plant_gets_no_units():
    model = identify(record(white(0), lag))
    assert (model.verdict, model.order, model.units) == ("ok", 1, 0)
    assert model.held_out_rmse["y"] <= model.linear_rmse["y"]
    assert miss(model, lag) < NOISE / 4


def test_dead_time_gaps_spikes_clipping_and_other_units_do_no_harm():
    def plant(u):
        return 1e6 + 1e3 * np.minimum(saturated(np.append(np.zeros(12), u[:-12])), 0.4)

    u = white(0, 1200)
    y = np.minimum(plant(u) + 1e3 * NOISE * white(1, 1200), 1e6 + 400)
    y[[100, 500]], y[300:340] = 1e6 - 3e4, np.nan
    model = identify(Recording(DT * np.arange(1200), {"y": y}, {"u": u}).take(np.r_[:700, 800:1200]))
    assert model.verdict == "ok"
    assert any("Outliers in y" in warning for warning in model.warnings)
    assert miss(model, plant) < 1e3 * NOISE


@pytest.mark.parametrize(
    ("recording", "verdict"),
    [
        (record(white(0), lambda u: saturated(u) + 3 * lag(white(1), 0.95)), "poor_fit"),
        (record(np.sin(0.2 * np.arange(SAMPLES))), "not_identifiable"),
    ],
    ids=["an unrecorded input", "one tone"],
)
def test_a_record_that_cannot_give_the_model_is_flagged(recording, verdict):
    assert identify(recording).verdict == verdict


def test_records_that_a_network_cannot_take_are_refused(model):
    whole = record(white(0))
    with pytest.raises(InputError, match="needs 100 samples"):
        identify(whole.take(slice(60)))
    with pytest.raises(InputError, match="resample"):
        identify(whole.replace(t=np.sort(np.abs(white(1)))))
    with pytest.raises(InputError, match=r"one step every 0\.1,"):
        model.simulate(whole.replace(t=1.1 * whole.t))
    with pytest.raises(InputError, match="needs the input 'u'"):
        model.stream().step({})
    with pytest.raises(ValueError, match=r"dimension|shape"):
        type(model).from_arrays(model.to_arrays() | {"inner_0": np.zeros((1, 99))})


def test_a_linear_poor_fit_points_to_it():
    linear = echolens.identify(record(white(0), lambda u: lag(u) + 2 * lag(u) ** 2))
    assert linear.verdict == "poor_fit"
    assert any("nonlinear_rnn" in warning for warning in linear.warnings)


def test_the_command_line_validates_and_applies_it(command, tmp_path):
    record(white(0, 1200).clip(-2.5, 2.5)).to_frame().to_csv(tmp_path / "plant.csv", index=False)
    (tmp_path / "plant.yaml").write_text(
        "data: {file: plant.csv, measured: [y], inputs: [u], window: [0, 80]}\n"
        "validation: {window: [80, 120]}\n"
        "steps: [identify: {name: nonlinear_rnn, networks: 1, max_order: 2, max_units: 3}]\n"
    )
    assert command("run", tmp_path / "plant.yaml", "--out", tmp_path / "fit").returncode == 0
    result = json.loads((tmp_path / "fit" / "result.json").read_text())
    assert result["validation"]["rmse"]["y"] == pytest.approx(NOISE, rel=0.2)
    assert command("apply", tmp_path / "fit", tmp_path / "plant.csv", "--out", tmp_path / "new").returncode == 0
    assert rmse(pd.read_csv(tmp_path / "new" / "simulated.csv")["y"], saturated(white(0, 1200))) < NOISE / 2


def test_a_short_record_gets_a_committee_that_streams_as_it_simulates():
    model = identify(record(white(0, 300)), networks=5)
    assert len(model.networks) > 5
    assert miss(model) < NOISE / 2
    check_model(model, record(white(1, 100)))


@pytest.mark.slow
def test_it_keeps_the_contract():
    check_identifier("nonlinear_rnn", networks=2)


@pytest.mark.slow
def test_several_inputs_outputs_and_runs():
    def run(seed):
        u, w = white(seed, 600), white(seed + 50, 600)
        clean = {"a": saturated(u) + lag(w, 0.5), "b": lag(u) * lag(w)}
        noisy = {name: y + NOISE * white(seed + 100 + n, 600) for n, (name, y) in enumerate(clean.items())}
        return Recording(DT * np.arange(600), noisy, {"u": u, "w": w}), clean

    model = echolens.identify([run(seed)[0] for seed in range(4)], "nonlinear_rnn", networks=1)
    new, clean = run(9)
    assert model.verdict == "ok"
    assert max(rmse(y, clean[name]) for name, y in model.predict(new).values.items()) < NOISE


@pytest.mark.slow
@pytest.mark.parametrize("kind", [plants.hardening_spring, plants.saturating_cascade, plants.friction])
def test_drawn_plants_are_simulated_closer_than_their_noise_and_come_to_rest(kind):
    case = plants.drawn(kind, 5000, NOISE, np.random.default_rng(3))
    model = echolens.identify(case.training, "nonlinear_rnn")
    assert model.verdict == "ok"
    assert rmse(model.predict(case.test).values["y"], case.clean) < NOISE * case.clean.std()
    assert np.ptp(echolens.forecast(model, 20_000, inputs={"u": 0.0})["y"][1000:]) < NOISE * case.clean.std()


@pytest.mark.slow
def test_a_free_swing_is_continued():
    swing = plants.integrated(lambda x, _: [0.2 * x[1], -0.2 * np.sin(x[0]) - 0.006 * x[1]], [2.5, 0], np.zeros(1200))
    model = identify(
        Recording(np.arange(1000), {"y": swing[:1000, 0] + NOISE * white(0, 1000)}), max_order=4, max_units=8
    )
    assert rmse(echolens.forecast(model, 200)["y"], swing[1000:, 0]) < 2 * NOISE


@pytest.mark.slow
def test_the_silverbox(reference_data):
    outcome = echolens.run(reference_data.parent / "acceptance" / "silverbox.yaml")
    assert outcome.verdict == "ok"
    assert outcome["validation.rmse.y"] <= 0.00026
