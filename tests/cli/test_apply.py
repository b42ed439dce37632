import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import echolens

T = np.arange(1500) * 0.05
WAVE = pd.DataFrame({"t": T, "x": np.sin(T) + np.sin(2.3 * T)})
RATE = np.cos(T) + 2.3 * np.cos(2.3 * T)


@pytest.fixture(scope="module")
def observer(tmp_path_factory):
    """The file of an observer that gives the rate of change of x."""
    path = tmp_path_factory.mktemp("observer") / "model.npz"
    small = echolens.create("reservoir", "sparse_esn", units=50)
    echolens.fit_observer(echolens.Recording.from_frame(WAVE), {"rate": RATE}, small).save(path)
    return path


@pytest.fixture
def streamed(command, monkeypatch):
    def run(model, file, *flags):
        with Path(file).open() as source:
            monkeypatch.setattr(sys, "stdin", source)
            return command("apply", model, "-", *flags)

    return run


def test_a_file_and_a_stream_give_the_same_estimates(command, streamed, observer):
    WAVE.to_csv("wave.csv", index=False)
    assert command("apply", observer, "wave.csv", "--out", "out").returncode == 0
    batch = pd.read_csv("out/observer.csv")
    assert np.isnan(batch["rate"][0])
    assert np.nanstd(batch["rate"] - RATE) < 0.02
    stream = pd.read_csv(io.StringIO(streamed(observer, "wave.csv").stdout))
    pd.testing.assert_frame_equal(stream, batch, atol=1e-4 * RATE.std())


def test_each_row_is_answered_before_the_next_is_sent(observer, environment):
    line = [sys.executable, "-m", "echolens", "apply", observer, "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(line, **pipes, env=environment, text=True, bufsize=1) as process:
        process.stdin.write("t,x\n")
        assert process.stdout.readline() == "t,rate,rate_sd\n"
        for t, x in WAVE.to_numpy()[:600]:
            process.stdin.write(f"{t},{x}\n")
            answer = process.stdout.readline().split(",")
            assert float(answer[0]) == t
    assert float(answer[1]) == pytest.approx(RATE[599], abs=0.05)
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("table", "code", "advice"),
    [
        (WAVE.rename(columns={"x": "volts"}), 2, "Unknown column 'x'"),
        (WAVE.assign(t=2 * T), 2, "trained on samples 0.05 apart"),
        (WAVE.assign(x=100 + WAVE["x"]), 3, "far outside"),
        (WAVE[["x"]], 0, ""),
    ],
    ids=["name", "interval", "range", "no time"],
)
def test_data_unlike_the_training_data(command, streamed, observer, table, code, advice):
    table.to_csv("new.csv", index=False)
    for done in command("apply", observer, "new.csv"), streamed(observer, "new.csv"):
        assert done.returncode == code
        assert advice in done.stdout + done.stderr
    assert Path("new-results").exists() == (code != 2)


def test_a_signal_under_another_name(command, observer):
    WAVE.rename(columns={"x": "volts"}).to_csv("new.csv", index=False)
    assert command("apply", observer, "new.csv", "--column", "x=volts").returncode == 0


def test_force_does_not_remove_the_model_that_is_applied(command):
    command("identify", "ring.csv", "--out", "fit")
    assert command("apply", "fit", "ring.csv", "--out", "fit", "--force").returncode == 2
    assert Path("fit/model.npz").exists()


def test_a_truncated_model_is_bad_input(command, observer):
    Path("cut.npz").write_bytes(observer.read_bytes()[:-200])
    done = command("apply", "cut.npz", "ring.csv")
    assert done.returncode == 2
    assert "cut short" in done.stderr


def test_a_linear_model_reads_new_inputs_as_it_read_the_old(command, streamed):
    rng = np.random.default_rng(0)
    old, new = rng.standard_normal((2, 500))
    heated = lambda u: lfilter([0, 0.2], [1, -0.8], u)  # noqa: E731
    pd.DataFrame({"CH1": old, "CH2": heated(old) + 1e-3 * rng.standard_normal(500)}).to_csv("old.csv", index=False)
    pd.DataFrame({"CH1": new}).to_csv("new.csv", index=False)
    Path("a.yaml").write_text("data: {file: old.csv, dt: 0.1, measured: {heat: CH2}, inputs: {power: CH1}}")
    assert command("run", "a.yaml", "--out", "fit").returncode == 0
    assert command("apply", "fit", "new.csv", "--out", "out").returncode == 0
    batch = pd.read_csv("out/simulated.csv")
    np.testing.assert_allclose(batch["heat"], heated(new), atol=0.01)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(streamed("fit", "new.csv").stdout)), batch, atol=1e-9)
    assert command("apply", "fit", "new.csv", "--dt", 100).returncode == 2


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_study_is_split_into_runs_as_the_fitted_one_was(command, layout):
    rng = np.random.default_rng(0)
    for file in "old.csv", "new.csv":
        u = rng.standard_normal((2, 200))
        y = lfilter([0, 0.2], [1, -0.8], u).ravel()
        columns = {"cell": np.repeat(["a", "b"], 200), "time": np.tile(T[:200], 2), "power": u.ravel()}
        study = pd.DataFrame(columns | {"CH2": y + 1e-3 * rng.standard_normal(400)})
        (study.melt(list(columns)) if layout == "long" else study).to_csv(file, index=False)
    long = "long: {names: variable, values: value}" * (layout == "long")
    Path("a.yaml").write_text(f"data: {{file: old.csv, run: cell, measured: {{heat: CH2}}, inputs: [power], {long}}}")
    assert command("run", "a.yaml", "--out", "fit").returncode == 0
    done = command("apply", "fit", "new.csv", "--out", "out")
    assert done.returncode == 0, done.stderr
    found = pd.read_csv("out/simulated.csv")
    np.testing.assert_allclose(found[["run", "heat"]], np.c_[np.arange(400) // 200, y], atol=0.01)


def test_the_filter_answers_unless_the_reservoir_is_asked_for(command, streamed):
    Path("ring.yaml").write_text(
        "system: {equations: {y: v, v: -k * y - 0.5 * v}, parameters: {k: {guess: 150}}}\n"
        "data: {file: ring.csv, measured: [y]}\nsteps: [{reconstruct: {}}]\n"
    )
    assert command("run", "ring.yaml", "--out", "fit").returncode == 0
    assert "filter" in command("apply", "fit", "ring.csv", "--out", "out").stdout
    stream = pd.read_csv(io.StringIO(streamed("fit", "ring.csv").stdout))
    assert list(stream) == ["t", "y", "v", "y_sd", "v_sd"]
    np.testing.assert_allclose(stream, pd.read_csv("out/observer.csv"), atol=1e-6)
    for flags, advice in (["--method", "best"], "filter, reservoir"), (["--horizon", "3"], "for a forecaster"):
        assert advice in command("apply", "fit", "ring.csv", *flags).stderr


def test_a_saved_forecaster_continues_another_file(command, streamed):
    Path("wave.yaml").write_text("data: {file: wave.csv}\nsteps: [{forecast: {horizon: 1, reservoir: {units: 50}}}]\n")
    WAVE.to_csv("wave.csv", index=False)
    WAVE[:-137].to_csv("other.csv", index=False)
    assert command("run", "wave.yaml", "--out", "fit").returncode == 0
    assert command("apply", "fit", "other.csv", "--horizon", "0.5", "--out", "out").returncode == 0
    ahead = pd.read_csv("out/forecast.csv")
    np.testing.assert_allclose(ahead[["t", "x"]], WAVE[-137:][: len(ahead)], atol=0.01)
    assert "Give it a file" in streamed("fit", "other.csv").stderr
