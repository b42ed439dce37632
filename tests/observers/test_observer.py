import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import echolens
from echolens import InputError, Recording


def changed(recording, rows=slice(None), **signals):
    measured = recording.measured | signals
    return Recording(recording.t[rows], {name: values[rows] for name, values in measured.items()})


def with_missing(run, random):
    lost = {name: np.where(random.random(len(v)) < 0.3, np.nan, v) for name, v in run.recording.measured.items()}
    return changed(run.recording, **lost), run.truth["z"]


def with_dropped_rows(run, random):
    kept = random.random(len(run.recording)) > 0.3
    return changed(run.recording, kept), run.truth["z"][kept]


def with_uneven_stamps(run, random):
    t = np.cumsum(random.uniform(0.003, 0.017, int(0.9 * len(run.recording))))
    x, y, z = (CubicSpline(run.recording.t, run.truth[name])(t) for name in "xyz")
    return Recording(t, {"x": x, "y": y}), z


@pytest.fixture(scope="module", params=[with_missing, with_dropped_rows, with_uneven_stamps])
def imperfect(request, lorenz, later, small):
    """An observer trained on an imperfect record, a later one like it, and that one's z."""
    random = np.random.default_rng(0)
    recording, z = request.param(lorenz(), random)
    return echolens.fit_observer(recording, {"z": z}, small), *request.param(later, random)


@given(last=st.integers(600, 2400))
def test_an_estimate_does_not_depend_on_later_samples(observer, later, last):
    whole, x = observer.apply(later.recording), later.recording.measured["x"].copy()
    x[last + 1 :] = -x[last + 1 :]
    for recording in (changed(later.recording, x=x), changed(later.recording, slice(last + 1))):
        np.testing.assert_array_equal(observer.apply(recording)["z"][: last + 1], whole["z"][: last + 1])


def test_nor_does_it_in_an_imperfect_record(imperfect):
    observer, recording, _ = imperfect
    whole = observer.apply(recording)["z"]
    for length in range(1000, 1012):
        np.testing.assert_array_equal(observer.apply(changed(recording, slice(length)))["z"], whole[:length])


def test_an_imperfect_record_gives_estimates_nearly_everywhere(imperfect, rmse):
    observer, recording, z = imperfect
    estimates = observer.apply(recording)
    assert estimates.verdict == "ok"
    assert np.isnan(estimates["z"]).mean() < 0.2
    assert rmse(estimates["z"], z) < 0.05 * z.std()


def test_a_stream_of_an_imperfect_record_equals_the_batch(imperfect):
    observer, recording, z = imperfect
    stream, (x, y) = observer.stream(), recording.measured.values()
    stepped = [stream.step({"x": x[n], "y": y[n]}, t)["z"] for n, t in enumerate(recording.t)]
    np.testing.assert_allclose(stepped, observer.apply(recording)["z"], atol=1e-4 * z.std())


def test_exactly_the_washout_is_blank_and_the_first_estimate_is_good(observer, later):
    z = observer.apply(later.recording)["z"]
    np.testing.assert_array_equal(np.isnan(z), np.arange(len(z)) < observer.washout)
    assert z[observer.washout] == pytest.approx(later.truth["z"][observer.washout], abs=0.05)


@pytest.mark.parametrize("dropped", [False, True])
def test_a_gap_starts_a_new_washout(observer, later, dropped):
    outside = (later.recording.t < 10) | (later.recording.t > 10.5)
    rows = outside if dropped else slice(None)
    recording = changed(later.recording, rows, x=np.where(outside, later.recording.measured["x"], np.nan))
    z = observer.apply(recording)["z"]
    assert np.isnan(z[(recording.t >= 10) & (recording.t < 10.5 + 0.01 * observer.washout)]).all()
    assert np.isfinite(z[-100:]).all()
    assert np.nanmax(np.abs(z - later.truth["z"][rows])) < 0.5


def test_signals_are_found_by_name(observer, later):
    x, y = later.recording.measured.values()
    reordered = Recording(later.recording.t, {"other": x + y, "y": y, "x": x})
    np.testing.assert_array_equal(observer.apply(reordered)["z"], observer.apply(later.recording)["z"])
    with pytest.raises(InputError, match="needs the signal 'y'"):
        observer.apply(Recording(later.recording.t, {"x": x}))


@pytest.mark.parametrize("factor", [0.5, 1.03, 2, 1000])
def test_another_sampling_interval_is_refused(observer, later, factor):
    with pytest.raises(InputError, match=r"trained on samples 0\.01 apart"):
        observer.apply(Recording(factor * later.recording.t, later.recording.measured))


def test_input_far_outside_the_training_range_is_flagged(observer, later):
    x = later.recording.measured["x"].copy()
    x[1000] = 1e300
    estimates = observer.apply(changed(later.recording, x=x))
    assert estimates.verdict == "poor_fit"
    assert "x is far outside" in estimates.warnings[0]
    assert np.flatnonzero(estimates.outside).tolist() == [1000]
    assert estimates["z"][-1] == pytest.approx(later.truth["z"][-1], abs=0.1)


def test_uneven_stamps_are_flagged_by_a_model_of_even_ones(observer, later):
    recording, _ = with_uneven_stamps(later, np.random.default_rng(0))
    t = later.recording.t.copy()
    t[1000:1010:2] += 0.004
    assert "leave the model's grid" in observer.apply(Recording(t, later.recording.measured)).warnings[0]
    with pytest.raises(InputError, match="apart"):
        observer.apply(recording)


def test_data_much_noisier_than_in_training_is_flagged(observer, lorenz):
    quiet, noisy = (lorenz(1500, snr_db, seed=1).recording for snr_db in (100, 25))
    assert observer.apply(quiet).verdict == "ok"
    estimates, stream = observer.apply(noisy), observer.stream()
    for t, x, y in zip(noisy.t, *noisy.measured.values(), strict=True):
        stream.step({"x": x, "y": y}, t)
    assert "noisier than the model can take" in estimates.warnings[0]
    assert (stream.verdict, stream.warnings) == ("poor_fit", estimates.warnings)


def test_an_estimate_beyond_anything_in_training_is_flagged(small):
    t = np.arange(1000) * 0.05
    observer = echolens.fit_observer(Recording(t, {"x": np.sin(t)}), {"v": np.cos(t)}, small)
    faster = observer.apply(Recording(t, {"x": np.sin(3 * t)}))
    assert not faster.outside.any()
    assert any("estimate of v is far outside" in warning for warning in faster.warnings)


def test_a_record_within_the_washout_is_not_ok(observer, later):
    estimates = observer.apply(changed(later.recording, slice(10)))
    assert estimates.verdict == "poor_fit"
    assert estimates.summary()["washout_rows"] == 10
    assert list(estimates.to_frame()) == ["t", "x", "y", "z", "x_sd", "y_sd", "z_sd"]


def test_it_notices_that_the_system_has_changed(lorenz, small, tmp_path):
    run = lorenz(8000, snr_db=20)
    echolens.fit_observer(run.recording, run.truth, small).save(tmp_path / "model.npz")
    observer = echolens.load(tmp_path / "model.npz")
    assert observer.apply(lorenz(8000, snr_db=20, seed=1).recording).verdict == "ok"

    system = echolens.create("system", "lorenz", parameters={"rho": 20})
    changed = echolens.simulate(system, measured=["x", "y"], integrator="euler", snr_db=20).recording
    estimates, stream = observer.apply(changed), observer.stream()
    for x, y in zip(*changed.measured.values(), strict=True):
        stream.step({"x": x, "y": y})
    assert estimates.verdict == stream.verdict == "poor_fit"
    assert "strays from its samples" in estimates.warnings[0]
