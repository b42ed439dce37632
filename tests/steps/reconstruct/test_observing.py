"""Trouble with an observer never costs the reconstruction."""

import numpy as np
import pandas as pd
import pytest

import echolens
from echolens.observers import fitting
from echolens.steps.reconstruct import observing

DECAY = {"equations": {"y": "v", "v": "-k * y - 0.2 * v"}, "parameters": {"k": {"guess": 3.5}}}


def run(tmp_path, *times, reservoir=None):
    files = [tmp_path / f"{number}.csv" for number in range(len(times))]
    for file, t in zip(files, times, strict=True):
        y = np.exp(-0.1 * t) * np.cos(2 * t) + 0.005 * np.random.default_rng(0).normal(size=len(t))
        pd.DataFrame({"t": t, "y": y}).to_csv(file, index=False)
    steps = [{"reconstruct": {"reservoir": reservoir or {}}}]
    outcome = echolens.run({"system": DECAY, "data": {"file": files}, "steps": steps}, tmp_path / "out")
    assert outcome.verdict == "ok"
    assert outcome["reconstruct.parameters.k.value"] == pytest.approx(4.01, rel=0.01)
    return outcome


def test_runs_at_different_intervals_leave_the_observer_to_the_longest(tmp_path):
    outcome = run(tmp_path, np.arange(150) * 0.08, np.arange(400) * 0.05, reservoir={"units": 50})
    assert "learned from 1 of the 2 runs" in outcome.warnings[-1]
    estimated = pd.read_csv(tmp_path / "out" / "observer.csv").groupby("run")["v"].count()
    assert estimated[0] == 0 < 200 < estimated[1]


@pytest.mark.parametrize("part", ["apply", "to_arrays"])
def test_any_failure_of_the_observer_is_a_warning(tmp_path, monkeypatch, part):
    monkeypatch.setattr(echolens.Observer, part, lambda *_: 1 / 0)
    outcome = run(tmp_path, np.arange(200) * 0.05, reservoir={"units": 50})
    assert outcome.warnings[-1].startswith("There is no observer. ZeroDivisionError")
    assert not (tmp_path / "out" / "model.npz").exists()


@pytest.mark.parametrize(
    ("module", "name", "lost", "left"),
    [(fitting, "fit_reservoir", "reservoir", "filter"), (observing, "calibrated_filter", "filter", "reservoir")],
)
def test_either_part_stands_without_the_other(tmp_path, monkeypatch, module, name, lost, left):
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    outcome = run(tmp_path, np.arange(200) * 0.05, reservoir={"units": 50})
    assert outcome.warnings[-1].startswith(f"The observer has no {lost}. ZeroDivisionError")
    assert echolens.load(tmp_path / "out" / "model.npz").method == left


def test_the_filter_reads_runs_at_any_interval(tmp_path):
    outcome = run(tmp_path, np.arange(150) * 0.08, np.arange(400) * 0.05)
    assert (outcome["reconstruct.observer.method"], outcome.warnings) == ("filter", ())
    assert pd.read_csv(tmp_path / "out" / "observer.csv")["v_sd"].notna().all()


def test_a_dozen_samples_bring_a_filter_and_no_remark_about_it(tmp_path):
    assert not [text for text in run(tmp_path, np.arange(12) * 0.4).warnings if "observer" in text]
    t = np.arange(50) * 0.1
    estimates = echolens.load(tmp_path / "out" / "model.npz").apply(
        echolens.Recording(t, {"y": np.exp(-0.1 * t) * np.sin(2 * t)})
    )
    assert estimates["v"][-1] == pytest.approx(np.exp(-0.49) * (2 * np.cos(9.8) - 0.1 * np.sin(9.8)), abs=0.02)


def test_replicates_each_get_the_estimate_of_their_time():
    t = np.repeat(np.arange(300) * 0.1, 2)
    recording = echolens.Recording(t, {"y": np.sin(t) + np.tile([0.3, -0.3], 300)})
    observer = echolens.fit_observer(recording, {"v": np.cos(t)}, echolens.create("reservoir", "sparse_esn", units=50))
    np.testing.assert_allclose(observer.apply(recording)["v"][-200:], np.cos(t)[-200:], atol=0.01)
