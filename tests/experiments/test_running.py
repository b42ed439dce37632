import json

import numpy as np
import pandas as pd
import pytest
import yaml

import echolens

SPRING = {
    "equations": {"y": "v", "v": "-k * y - c * v"},
    "parameters": {"k": {"guess": 120, "min": 0}, "c": {"guess": 1, "min": 0}},
}
SMALL = {"reservoir": {"units": 50}}
PIPELINE = {
    "system": SPRING,
    "data": {
        "simulate": {"samples": 600, "dt": 0.02, "integrator": "rk4", "noise": 0.02, "initial": {"y": 2}},
        "measured": ["y"],
    },
    "validation": {"window": [10, 12]},
    "steps": ["denoise", {"reconstruct": SMALL}, "identify", {"forecast": {"horizon": 5}}],
}
PIPELINE["data"]["simulate"]["parameters"] = {"k": 150, "c": 0.3}


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    out = tmp_path_factory.mktemp("pipeline") / "out"
    return echolens.run(PIPELINE, out), out


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_the_folder_holds_every_step(pipeline):
    _, out = pipeline
    headers = {path.name: list(pd.read_csv(path)) for path in out.glob("*.csv")}
    assert headers["states.csv"] == ["t", "y", "v", "y_sd", "v_sd"]
    assert headers["observer.csv"] == ["t", "y", "v", "y_sd", "v_sd"]
    assert headers["denoised.csv"] == ["t", "y"]
    assert headers["forecast.csv"][:3] == ["t", "y", "v"]
    assert strict_json(out / "result.json")["files"] == sorted(path.name for path in out.iterdir())
    assert pd.read_csv(out / "observer.csv")["v"].isna()[0]
    assert echolens.load(out / "model.npz").targets == ("y", "v")
    assert echolens.load(out / "model.npz", "linear").order == 2


def test_the_figures_are_those_of_the_simulated_system(pipeline):
    result = strict_json(pipeline[1] / "result.json")
    assert (result["verdict"], result["seed"]) == ("ok", 0)
    assert result["reconstruct"]["parameters"]["k"]["value"] == pytest.approx(150, rel=0.01)
    assert result["reconstruct"]["nrmse"]["v"] < 0.02
    assert result["reconstruct"]["observer"]["nrmse"]["v"] < 0.2
    assert result["identify"]["modes"][0]["frequency_hz"]["value"] == pytest.approx(1.949, rel=0.01)
    assert result["validation"]["rmse"]["y"] < 0.02
    assert result["validation"]["free_run"]["rmse"]["y"] < 0.02


def test_a_forecast_past_the_end_of_a_simulation_has_a_truth(pipeline):
    assert pipeline[0]["forecast.valid_time"] >= 1.9


def test_validation_samples_are_not_fitted(pipeline):
    assert pipeline[0].to_frame()["t"].max() < 10


def test_the_written_experiment_gives_the_same_files(pipeline, tmp_path):
    _, out = pipeline
    written = yaml.safe_load((out / "experiment.yaml").read_text())
    assert written["steps"][1]["reconstruct"]["trainer"] == "trajectory"
    echolens.run(out / "experiment.yaml", tmp_path)
    for name in "result.json", "states.csv", "observer.csv", "forecast.csv", "experiment.yaml":
        assert (tmp_path / name).read_bytes() == (out / name).read_bytes(), name


def test_the_outcome_reads_well(pipeline):
    outcome, _ = pipeline
    assert repr(outcome).startswith("Outcome: ok")
    assert "reconstruct: k" in repr(outcome)
    assert outcome["reconstruct"].parameters["k"].value == outcome["reconstruct.parameters.k.value"]
    assert outcome.plot().axes
    with pytest.raises(KeyError, match=r"Did you mean 'identify\.order'"):
        outcome["identify.ordr"]


def test_changing_the_truth_changes_the_scores_and_no_estimate(ring_down):
    path = ring_down()
    data = {"file": str(path), "measured": ["y"], "truth": ["v"]}
    experiment = {"system": SPRING, "data": data, "steps": [{"reconstruct": SMALL}]}
    right = echolens.run(experiment)
    pd.read_csv(path, dtype=str).assign(v=np.arange(400)).to_csv(path, index=False)
    wrong = echolens.run(experiment)
    assert right["reconstruct.nrmse.v"] < 0.02 < 1 < wrong["reconstruct.nrmse.v"]
    pd.testing.assert_frame_equal(right.to_frame(), wrong.to_frame(), check_exact=True)
    np.testing.assert_array_equal(*(run.contents.tables["observer.csv"]["v"] for run in (right, wrong)))


@pytest.mark.slow
def test_an_angle_is_scored_modulo_a_turn_only_where_the_equations_are_periodic_in_it(tmp_path):
    for force, error in ("sin(y)", 0), ("y", 2 * np.pi):
        system = {"equations": {"y": "v", "v": f"-4 * {force}"}}
        settings = {"samples": 400, "dt": 0.02, "integrator": "rk4", "initial": {"y": 1}, "snr_db": 60}
        swing = echolens.simulate(echolens.Equations(**system), measured=["v"], **settings)
        swing.recording.to_frame().assign(y=swing.truth["y"] + 2 * np.pi).to_csv(tmp_path / "a.csv", index=False)
        data = {"file": tmp_path / "a.csv", "measured": ["v"], "truth": ["y"]}
        outcome = echolens.run({"system": system, "data": data, "steps": [{"reconstruct": {"reservoir": None}}]})
        assert outcome["reconstruct.rmse.y"] == pytest.approx(error, abs=0.01)


def test_several_files_share_their_parameters(ring_down, tmp_path):
    files = [str(ring_down("a.csv")), str(ring_down("b.csv", samples=300))]
    data = {"file": files, "measured": ["y"], "truth": ["v"]}
    outcome = echolens.run({"system": SPRING, "data": data, "steps": ["denoise", {"reconstruct": SMALL}]})
    assert outcome["reconstruct.parameters.k.value"] == pytest.approx((4 * np.pi) ** 2 + 0.25**2, rel=0.01)
    assert outcome["reconstruct.nrmse.v"] < 0.02
    outcome.save(tmp_path / "out")
    for name in "states.csv", "observer.csv", "denoised.csv":
        assert pd.read_csv(tmp_path / "out" / name)["run"].value_counts().to_dict() == {0: 400, 1: 300}


def test_a_signal_named_run_does_not_replace_the_runs_numbers(ring_down, tmp_path):
    files = [str(ring_down("a.csv")), str(ring_down("b.csv", samples=300))]
    echolens.run({"data": {"file": files, "measured": {"run": "y"}}, "steps": ["denoise"]}).save(tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "denoised.csv")
    assert list(table) == ["t", "run", "run.1"]
    assert table["run"].value_counts().to_dict() == {0: 400, 1: 300}


def test_a_forecast_is_scored_on_the_rest_of_the_file(ring_down):
    data = {"file": ring_down(), "window": (0, 5)}
    outcome = echolens.run({"data": data, "steps": ["identify", {"forecast": {"horizon": 2}}]})
    assert outcome["forecast.valid_time"] == pytest.approx(2)


def test_another_recording_of_the_same_times_is_no_truth_for_a_forecast(ring_down):
    other = {"file": str(ring_down("other.csv", hertz=3, samples=800))}
    steps = ["identify", {"forecast": {"horizon": 2}}]
    outcome = echolens.run({"data": {"file": str(ring_down())}, "validation": other, "steps": steps})
    assert "valid_time" not in outcome.summary()["forecast"]


def test_validation_on_fitted_samples_is_refused(ring_down):
    experiment = {"data": {"file": str(ring_down()), "window": [0, 5]}, "validation": {"window": [4, 8]}}
    with pytest.raises(echolens.InputError, match="among those that are fitted"):
        echolens.run(experiment)


@pytest.mark.parametrize(("stiffness", "verdict"), [(150, "ok"), (120, "poor_fit")])
def test_validation_data_of_another_system_lower_the_verdicts_and_change_no_estimate(pipeline, stiffness, verdict):
    other = {"simulate": {"parameters": {"k": stiffness, "c": 0.3}, "initial": {"y": 1}}, "window": None}
    data = PIPELINE["data"] | {"window": [None, 10]}
    steps = [{"reconstruct": {"reservoir": None}}, "forecast"]
    outcome = echolens.run(PIPELINE | {"data": data, "validation": other, "steps": steps})
    assert outcome.verdict == outcome["reconstruct"].verdict == outcome["forecast"].verdict == verdict
    assert outcome["reconstruct.parameters.k.value"] == pipeline[0]["reconstruct.parameters.k.value"]


def test_a_chart_that_fails_costs_no_result(ring_down, tmp_path, monkeypatch):
    monkeypatch.setattr(echolens.Denoised, "charts", lambda self: 1 / 0)
    echolens.run({"data": {"file": ring_down()}, "steps": ["denoise"]}, tmp_path / "out")
    assert "could not be drawn. ZeroDivisionError" in (tmp_path / "out" / "report.html").read_text()
    assert len(pd.read_csv(tmp_path / "out" / "denoised.csv")) == 400
