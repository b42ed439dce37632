import jax
import numpy as np
import pytest
import yaml

import echolens
from echolens import InputError, Recording

FIXED = {"units": 160, "leak_rate": 0.3, "input_scaling": 0.5, "spectral_radius": 0.8, "bias_scaling": 1.0}


def esn(**settings):
    return echolens.create("reservoir", "sparse_esn", **FIXED | settings)


@pytest.mark.parametrize(("snr_db", "most"), [(None, 0.005), (20, 0.3)])
def test_the_default_observer_gives_z_on_later_data(lorenz, rmse, snr_db, most):
    train, later = lorenz(20_000, snr_db), lorenz(10_000, snr_db, seed=1)
    observer = echolens.fit_observer(train.recording, train.truth)
    estimates = observer.apply(later.recording)
    assert estimates.verdict == "ok"
    assert rmse(estimates["z"], later.truth["z"]) < most
    assert observer.washout < 500


def test_the_held_out_error_predicts_the_error_on_new_data(lorenz, small, rmse):
    train, later = lorenz(8000, 20), lorenz(8000, 20, seed=1)
    observer = echolens.fit_observer(train.recording, train.truth, small)
    actual = rmse(observer.apply(later.recording)["z"], later.truth["z"]) / later.truth["z"].std()
    assert observer.held_out["z"] == pytest.approx(actual, rel=0.4)


def test_given_settings_are_kept_and_the_rest_repeat(lorenz):
    run, recipe = lorenz(), echolens.create("reservoir", "sparse_esn", units=160, leak_rate=0.33, washout=77)
    first, second = (echolens.fit_observer(run.recording, run.truth, recipe) for _ in range(2))
    assert (first.recipe.settings["leak_rate"], first.washout) == (0.33, 77)
    assert first.recipe == second.recipe
    np.testing.assert_array_equal(first.reservoir.network.readout, second.reservoir.network.readout)


def test_units_and_the_time_origin_do_not_matter(lorenz):
    run = lorenz(snr_db=30)
    x, y = run.recording.measured.values()
    other = Recording(1.7e9 + 1000 * run.recording.t, {"x": 1e-9 * x, "y": 1e6 * y + 3e7})
    plain = echolens.fit_observer(run.recording, {"z": run.truth["z"]}, esn()).apply(run.recording)
    scaled = echolens.fit_observer(other, {"z": 1e5 * run.truth["z"]}, esn()).apply(other)
    np.testing.assert_allclose(scaled["z"] / 1e5, plain["z"], atol=0.01)


def test_several_short_runs_teach_as_one_long_run_does(lorenz, later, rmse):
    runs = [lorenz(800, seed=seed) for seed in range(2, 8)]
    observer = echolens.fit_observer([run.recording for run in runs], [run.truth for run in runs], esn())
    assert rmse(observer.apply(later.recording)["z"], later.truth["z"]) < 0.1


def test_sparse_labels_are_enough(lorenz, later, rmse):
    run = lorenz()
    z = np.where(np.arange(4000) % 5 == 0, run.truth["z"], np.nan)
    observer = echolens.fit_observer(run.recording, {"z": z}, esn())
    assert rmse(observer.apply(later.recording)["z"], later.truth["z"]) < 0.1


def test_a_record_of_another_length_compiles_nothing(lorenz, caplog):
    first, second = lorenz(3000), lorenz(5555)
    echolens.fit_observer(first.recording, first.truth, esn()).apply(first.recording)
    with jax.log_compiles():
        echolens.fit_observer(second.recording, second.truth, esn(leak_rate=0.5), seed=3).apply(second.recording)
    assert "Compiling" not in caplog.text


def test_a_target_that_the_signals_do_not_determine_is_a_poor_fit(lorenz, small):
    run = lorenz()
    observer = echolens.fit_observer(Recording(run.recording.t, {"z": run.truth["z"]}), run.truth, small)
    assert observer.verdict == "poor_fit"  # z is blind to the sign of x
    assert "misses x" in observer.warnings[0]


def test_a_reservoir_too_slow_to_forget_its_start_is_a_poor_fit(lorenz):
    run = lorenz()
    observer = echolens.fit_observer(run.recording, run.truth, esn(leak_rate=0.001))
    assert any("depends on its start" in warning for warning in observer.warnings)


def test_a_dozen_samples_and_a_constant_signal_give_finite_estimates():
    t = np.arange(12.0)
    recording = Recording(t, {"a": np.sin(t), "b": np.full(12, 5.0)})
    observer = echolens.fit_observer(recording, {"c": np.cos(t), "d": np.zeros(12)}, esn())
    estimates = observer.apply(recording)
    assert np.isfinite(estimates["c"][observer.washout :]).all()
    assert estimates["d"][-1] == 0


@pytest.mark.parametrize(
    ("samples", "targets", "reservoir", "message"),
    [
        (5, {"b": np.ones(5)}, None, "10 samples or more"),
        (50, {"b": np.ones(49)}, None, "each of the 50 samples"),
        (50, {"b": np.full(50, np.nan)}, None, "'b' needs a value"),
        (50, {"b": ["low"] * 50}, None, "'b' needs a value"),
        (50, {}, None, "mapping of targets"),
        (50, np.ones(50), None, "mapping of targets"),
        (50, {"b": np.ones(50)}, "sparse_ens", "Did you mean 'sparse_esn'"),
        (50, {"b": np.ones(50)}, {"units": 5}, "echolens.create"),
        (50, {"b": np.ones(50)}, esn(washout=48), "shorter `washout`"),
    ],
)
def test_bad_input_is_named(samples, targets, reservoir, message):
    t = np.arange(float(samples))
    with pytest.raises(InputError, match=message):
        echolens.fit_observer(Recording(t, {"a": np.sin(t)}), targets, reservoir)


@pytest.mark.slow
def test_the_observer_of_racca_and_magris_record_holds_on_their_later_one(reference_data, rmse):
    def read(name):
        table = np.genfromtxt(reference_data / name, delimiter=",", names=True)
        return Recording(table["t"], {"x": table["x"], "y": table["y"]}), table["z"]

    (train, _), (later, z) = read("lorenz_racca_magri.csv"), read("lorenz_racca_magri_later.csv")
    fit = echolens.reconstruct(train, echolens.create("system", "lorenz"))
    assert rmse(fit.observer.apply(later)["z"][10:], z[10:]) < 0.005


@pytest.mark.slow
def test_the_real_pendulums_observer_gives_omega_on_the_rest_of_the_swing(reference_data, rmse):
    table = np.genfromtxt(reference_data / "pendulum.csv", delimiter=",", names=True)
    first, rest = np.split(table, [int(0.7 * len(table))])
    system = echolens.Equations(
        equations={"theta": "omega", "omega": "w2 * sin(theta) - damping * omega"},
        parameters={"w2": {"guess": 40}, "damping": {"guess": 0.2}},
    )
    fit = echolens.reconstruct(Recording(first["t"], {"theta": first["theta"]}), system)
    omega = fit.observer.apply(Recording(rest["t"], {"theta": rest["theta"]}))["omega"]
    assert rmse(omega[10:], rest["omega"][10:]) < 0.01 * rest["omega"].std()


@pytest.mark.slow
def test_the_real_double_pendulums_observer_gives_the_second_angle_on_other_spans(reference_data):
    first, *others = (
        np.genfromtxt(reference_data / f"double_pendulum_{n}.csv", delimiter=",", names=True) for n in "123"
    )
    system = yaml.safe_load((reference_data.parent / "acceptance" / "double_pendulum.yaml").read_text())["system"]
    system["parameters"] = {name: float(value) for name, value in system["parameters"].items()}
    fit = echolens.reconstruct(Recording(first["t"], {"theta1": first["theta1"]}), echolens.Equations(**system))
    for span in others:
        estimates = fit.observer.apply(Recording(span["t"], {"theta1": span["theta1"]}))
        error = (estimates["theta2"] - span["theta2"]) / span["theta2"].std()
        print(f"nrmse {np.sqrt(np.mean(error**2)):.3f}, and {np.sqrt(np.mean(error[100:] ** 2)):.4f} after 0.1 s")
        assert estimates.verdict == "ok"
        assert np.sqrt(np.mean(error[100:] ** 2)) < 0.01
        assert np.mean(np.abs(error) * span["theta2"].std() < 1.96 * estimates.sd["theta2"]) > 0.9
