"""The observer of a fit, on the Lorenz system."""

import json

import numpy as np
import pytest

import echolens
from echolens import InputError, Recording
from echolens.testing import check_model
from echolens_systems.lorenz import Lorenz

SETTLED = slice(100, None)


def score(estimates, z, rows=SETTLED):
    """The RMS error, and the share of the truth that lies within the 95% band."""
    error, sd = (estimates["z"] - z)[rows], estimates.sd["z"][rows]
    return np.sqrt(np.mean(error**2)), np.mean(np.abs(error) < 1.96 * sd)


def joined(first, second):
    signals = {name: np.append(y, second.measured[name]) for name, y in first.measured.items()}
    return Recording(np.append(first.t, first.t[-1] + first.dt + second.t), signals)


def test_a_short_record_gives_z_with_an_honest_band_from_the_first_sample(fit, convection):
    later, z = convection(10_000, 1)
    estimates = fit.observer.apply(later)
    assert (estimates.method, estimates.verdict, fit.observer.washout) == ("filter", "ok", 0)
    error, covered = score(estimates, z, slice(None))
    assert error < 0.16
    assert 0.9 < covered < 0.99
    assert list(estimates.to_frame()) == ["t", "x", "y", "z", "x_sd", "y_sd", "z_sd"]


def test_simulations_teach_the_reservoir_what_the_record_could_not(fit, convection, tmp_path):
    later, z = convection(10_000, 1)
    fit.observer.save(tmp_path / "model.npz")
    observer = echolens.load(tmp_path / "model.npz").using("reservoir")
    estimates = observer.apply(later)
    error, covered = score(estimates, z, slice(observer.washout, None))
    assert (estimates.method, estimates.verdict) == ("reservoir", "ok")
    assert error < 0.25
    assert 0.9 < covered < 0.99
    assert observer.apply(convection(500, 2, beta=2)[0]).verdict == "poor_fit"
    with pytest.raises(InputError, match="use the method `filter`"):
        observer.apply(later.take(slice(None, None, 2)))


@pytest.mark.parametrize("dt", [0.002, 0.037, 0.1])
def test_any_sampling_rate_will_do(fit, convection, dt):
    later, z = convection(2000, 3, dt=dt)
    estimates = fit.observer.apply(later)
    error, covered = score(estimates, z, slice(300, None))
    assert estimates.verdict == "ok"
    assert error < 2 * dt**0.5
    assert covered > 0.85


def test_a_mistaken_unit_of_time_is_refused(fit, convection):
    later, _ = convection(100, 3)
    with pytest.raises(InputError, match="unit of time"):
        fit.observer.apply(later.replace(t=1000 * later.t))


def test_gaps_widen_the_band_and_a_stream_gives_the_same_numbers(fit, convection):
    later, z = convection(3000, 4)
    x, y = (values.copy() for values in later.measured.values())
    x[500:530], y[500:530], x[1000:1700], y[1000:1700], y[::3], x[2500] = *[np.nan] * 5, 12 - x[2500]
    kept = (later.t < 20) | (later.t > 20.4)
    gappy = Recording(later.t + 1e9 * (later.t > 27), {"x": x, "y": y}).take(kept)
    estimates, stream = fit.observer.apply(gappy), fit.observer.stream()
    sd = estimates.sd["z"]
    assert estimates.verdict == "ok"
    assert sd[499] < sd[1100] < sd[1699] < 2 * z.std()
    assert score(estimates, z[kept])[1] > 0.9
    assert score(estimates, z[kept], slice(1800, 2600))[0] < 0.3
    rows = [stream.step({"x": x, "y": y}, t) for t, x, y in zip(gappy.t, *gappy.measured.values(), strict=True)]
    for name, column in ("z", estimates["z"]), ("z_sd", sd):  # in the long gap, chaos magnifies rounding
        np.testing.assert_allclose([row[name] for row in rows], column, atol=1e-3)
    assert stream.verdict == "ok"


def test_it_says_when_it_has_lost_track_and_finds_it_again(fit, convection):
    (first, _), (second, z) = convection(500, 5), convection(1000, 6)
    estimates = fit.observer.apply(joined(first, second))
    assert estimates.verdict == "poor_fit"
    assert "By t = 5.0" in estimates.warnings[0]
    assert np.abs(estimates["z"][600:] - z[100:]).max() < 1


def test_a_wild_sample_is_named_and_does_no_harm(fit, convection):
    later, z = convection(1000, 7)
    x = np.where(np.arange(1000) == 500, 1e300, later.measured["x"])
    estimates = fit.observer.apply(later.replace(measured=later.measured | {"x": x}))
    assert "x is far outside the model's training range, first at t = 5" in estimates.warnings[0]
    assert np.flatnonzero(estimates.outside).tolist() == [500]
    assert score(estimates, z)[0] < 0.2


@pytest.mark.parametrize("change", [{"rho": 30}, {"beta": 2}])
def test_a_changed_constant_is_a_poor_fit_within_500_samples(fit, convection, change):
    assert {fit.observer.apply(convection(500, seed, **change)[0]).verdict for seed in range(8)} == {"poor_fit"}


def test_after_clean_training_too(convection):
    observer = echolens.reconstruct(convection(1000, 0, noise=0)[0], echolens.create("system", "lorenz")).observer
    later, z = convection(3000, 1, noise=0)
    assert observer.apply(later).verdict == "ok"
    assert score(observer.apply(later), z)[0] < 1e-3
    assert observer.apply(convection(500, 1, noise=0, rho=30)[0]).verdict == "poor_fit"


def test_the_file_holds_the_system_by_name_and_opens_without_it(fit, convection, tmp_path):
    later, _ = convection(300, 8)
    check_model(fit.observer, later)
    arrays = fit.observer.to_arrays()
    header = json.loads(arrays["filter.header"].item())
    assert header["system"]["name"] == "lorenz"
    header["system"]["name"] = "gone"
    with pytest.raises(InputError, match="system plugin 'gone'"):
        echolens.Observer.from_arrays(arrays | {"filter.header": np.array(json.dumps(header))})


def test_an_unknown_method_is_refused(fit):
    with pytest.raises(InputError, match="filter, reservoir"):
        fit.observer.using("guess")


@pytest.mark.slow
def test_unchanged_records_raise_no_alarm(fit, convection):
    assert sum(fit.observer.apply(convection(2000, seed)[0]).verdict != "ok" for seed in range(100, 150)) <= 1


@pytest.mark.slow
def test_a_system_that_cannot_be_saved_gets_a_reservoir_that_notices_changes(convection, tmp_path):
    class Local(Lorenz):
        pass

    echolens.reconstruct(convection(1000, 0)[0], Local()).observer.save(tmp_path / "model.npz")
    observer = echolens.load(tmp_path / "model.npz")
    assert (observer.method, observer.filter) == ("reservoir", None)
    assert observer.apply(convection(5000, 1)[0]).verdict == "ok"
    for change in {"rho": 30}, {"beta": 2}:
        changed, stream = convection(500, 2, **change)[0], observer.stream()
        for x, y in zip(*changed.measured.values(), strict=True):
            stream.step({"x": x, "y": y})
        assert any("a constant has changed" in warning for warning in stream.warnings)
        assert set(stream.warnings) == set(observer.apply(changed).warnings)
