import json

import pandas as pd
import pytest

import echolens
from echolens import limits
from echolens.experiments import jobs

HERTZ = {"a.csv": 2.0, "b/a.csv": 3.0, "c.csv": 4.0}
FREQUENCY = "identify.modes.0.frequency_hz.value"


@pytest.fixture
def experiment(ring_down, tmp_path):
    for name, hertz in HERTZ.items():
        ring_down(name, hertz)
    sweep = {"data.file": list(HERTZ), "identify.max_order": [2, 4]}
    (tmp_path / "sweep.yaml").write_text(json.dumps({"data": {}, "sweep": sweep}))
    return tmp_path / "sweep.yaml"


@pytest.fixture
def evaluated(monkeypatch):
    """The jobs that were run. The fourth is interrupted."""
    seen, evaluate = [], jobs.evaluate

    def counted(job):
        seen.append(job)
        if len(seen) == 4:
            raise KeyboardInterrupt
        return evaluate(job)

    monkeypatch.setattr(jobs, "evaluate", counted)
    return seen


def test_a_row_for_each_combination_in_order(experiment, tmp_path):
    outcome = echolens.run(experiment, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "sweep.csv")
    assert table.iloc[:, :2].to_numpy().tolist() == [[name, order] for name in HERTZ for order in (2, 4)]
    assert table[FREQUENCY].tolist() == pytest.approx([2, 2, 3, 3, 4, 4], rel=0.01)
    assert outcome.verdict == "ok"
    assert list(outcome.to_frame()) == list(table)
    assert outcome.plot().axes


def test_a_row_holds_the_figures_of_the_same_run_alone(experiment):
    alone = echolens.run(experiment, overrides={"data.file": "c.csv", "identify.max_order": 4})
    assert echolens.run(experiment).rows[-1][FREQUENCY] == pytest.approx(alone[FREQUENCY], rel=1e-9)


def test_the_written_experiment_repeats_the_sweep_from_anywhere(experiment, tmp_path):
    first = echolens.run(experiment, tmp_path / "out")
    again = echolens.run(tmp_path / "out" / "experiment.yaml")
    assert first.experiment["steps"][0]["identify"]["rule"] == "evidence"
    assert again.to_frame()[FREQUENCY].tolist() == first.to_frame()[FREQUENCY].tolist()


def test_plugins_with_different_options_can_be_swept(experiment, tmp_path):
    names = ["autocorr_wavelet", "autocorr_gaussian"]
    changes = {"data.file": "a.csv", "steps": ["denoise"], "sweep": {"denoise.name": names}}
    echolens.run(experiment, tmp_path / "out", overrides=changes)
    assert [row["verdict"] for row in echolens.run(tmp_path / "out" / "experiment.yaml").rows] == ["ok"] * 2


def test_a_failed_point_is_a_row_with_its_error(experiment, tmp_path):
    (tmp_path / "a.csv").unlink()
    (tmp_path / "c.csv").write_text("")
    outcome = echolens.run(experiment, overrides={"sweep.identify.max_order": [-1, 2]})
    assert [row["verdict"] for row in outcome.rows] == ["failed"] * 3 + ["ok"] + ["failed"] * 2
    assert "a.csv cannot be read" in outcome.rows[1]["error"]
    assert "identify.max_order" in outcome.rows[2]["error"]
    assert "c.csv is empty" in outcome.rows[5]["error"]
    assert outcome.verdict == "not_converged"


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"identify.max_ordr": [1, 2]}, "Did you mean 'max_order'"),
        ({"data.file": ["x.csv", "y.csv"]}, "Every point of the sweep failed"),
        ({"seed": []}, "no values"),
        ({"seed": [1] * 1000, "data.dt": [1] * 1000}, f"limit of {limits.SWEEP_POINTS}"),
    ],
)
def test_a_sweep_that_cannot_work_is_bad_input(experiment, tmp_path, sweep, message):
    before = set(tmp_path.iterdir())
    with pytest.raises(echolens.InputError, match=message):
        echolens.run(experiment, tmp_path / "out", overrides={"data.file": "a.csv", "sweep": sweep})
    assert set(tmp_path.iterdir()) == before


def test_finished_points_are_not_run_again(experiment, tmp_path, evaluated):
    with pytest.raises(KeyboardInterrupt):
        echolens.run(experiment, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    [journal] = tmp_path.glob(".echolens-*")
    journal.write_text(journal.read_text() + '\n{"cut short": {"verd')
    resumed = echolens.run(experiment, tmp_path / "out")
    assert len(evaluated) == 4 + 3
    assert resumed.rows == echolens.run(experiment).rows
    assert not journal.exists()


def test_a_point_whose_file_has_changed_is_run_again(experiment, tmp_path, evaluated, ring_down):
    with pytest.raises(KeyboardInterrupt):
        echolens.run(experiment, tmp_path / "out")
    ring_down("a.csv", hertz=5)
    assert echolens.run(experiment, tmp_path / "out").rows[0][FREQUENCY] == pytest.approx(5, rel=0.01)
