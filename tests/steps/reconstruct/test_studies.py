"""A whole study from its files to its output folder. Three subjects swallow a dose, and the gut is never sampled."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.linalg import expm

import echolens

TRUTH = {"ka": 1.5, "ke": 0.3}
SYSTEM = {
    "equations": {"gut": "-ka * gut", "blood": "ka * gut - ke * blood", "urine": "ke * blood"},
    "parameters": {"ka": {"min": 0.1, "max": 10}, "ke": {"guess": 0.1, "min": 0}},
    "start_time": 0,
    "initial": {"gut": "dose", "blood": 0, "urine": 0},
    "events": [{"at": [6, 12], "add": {"gut": "dose"}}],
    "bounds": {"gut": {"min": 0}},
    "derived": {"half_life": "log(2) / ke"},
}
WIDE = {"file": "wide.csv", "run": "Subject", "conditions": {"dose": "Dose"}, "measured": ["blood", "urine"]}
LONG = WIDE | {"file": "long.csv", "long": {"names": "name", "values": "value"}}
DOSES = {"A": 4, "B": 8, "C": 6}
FILES = {
    "file": [{"file": f"{name}.csv", "conditions": {"dose": dose}} for name, dose in DOSES.items()],
    "measured": ["blood", "urine"],
}
FIT = [{"reconstruct": {"reservoir": None}}]


def exact(t, dose):
    ka, ke = TRUTH.values()
    rates = np.array([[-ka, 0, 0], [ka, -ke, 0], [0, ke, 0]])
    states = [sum(expm(rates * (now - at))[:, 0] * dose for at in (0, 6, 12) if at < now or not at) for now in t]
    return pd.DataFrame(states, columns=list(SYSTEM["equations"]))


def subject(name, dose, t):
    samples = exact(t, dose)[["blood", "urine"]] + 0.1 * np.random.default_rng(dose).normal(size=(len(t), 2))
    return pd.concat([pd.DataFrame({"Subject": name, "Dose": dose, "Time": t}), samples], axis=1)


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """A has replicates and no urine, B one row, and C both signals. D is kept back."""
    monkeypatch.chdir(tmp_path)
    times = np.array([0.5, 1, 2, 4, 6, 7, 8, 10])
    runs = [subject("A", 4, times.repeat(2)).drop(columns="urine"), subject("B", 8, [3.0]), subject("C", 6, times)]
    for name, run in zip(DOSES, runs, strict=True):
        run.drop(columns=["Subject", "Dose"]).to_csv(f"{name}.csv", index=False)
    wide = pd.concat(runs)
    wide.to_csv("wide.csv", index=False)
    long = wide.melt(["Subject", "Dose", "Time"], var_name="name").dropna().sample(frac=1, random_state=0)
    long.to_csv("long.csv", index=False)
    subject("D", 10, np.arange(1.0, 17)).to_csv("D.csv", index=False)


@pytest.fixture
def run(command):
    def run(**keys):
        Path("study.yaml").write_text(yaml.safe_dump({"system": SYSTEM, "data": WIDE} | keys, sort_keys=False))
        return command("run", "study.yaml", "--out", "out")

    return run


def written():
    return json.loads(Path("out/result.json").read_text())


def assert_true(found):
    estimates = found["parameters"] | found["derived"]
    for name, truth in (TRUTH | {"half_life": np.log(2) / TRUTH["ke"]}).items():
        assert abs(estimates[name]["value"] - truth) < estimates[name]["high"] - estimates[name]["low"] < 0.25 * truth


def test_a_study_is_fitted_validated_and_forecast(run):
    done = run(validation={"file": "D.csv"}, steps=["reconstruct", {"forecast": {"horizon": 8}}])
    assert done.returncode == 0, done.stdout + done.stderr
    result = written()
    assert_true(result["reconstruct"])
    assert not [warning for warning in result["warnings"] if "observer" in warning]
    assert any("t = 12 is outside the record" in warning for warning in result["warnings"])

    states = pd.read_csv("out/states.csv")
    for (_, rows), dose in zip(states.groupby("run"), DOSES.values(), strict=True):
        assert rows["gut"].to_numpy() == pytest.approx(exact(rows["t"], dose)["gut"], abs=0.1)
    ahead, further = pd.read_csv("out/forecast.csv"), pd.read_csv("out/validation.csv")
    assert ahead["blood"].to_numpy() == pytest.approx(exact(ahead["t"], 6)["blood"], abs=0.15)
    assert ahead["gut_low"].min() >= 0
    assert further["blood_free_run"].to_numpy() == pytest.approx(exact(further["t"], 10)["blood"], abs=0.2)


def test_a_long_table_a_wide_table_and_several_files_give_one_answer():
    wide, *others = (echolens.run({"system": SYSTEM, "data": data, "steps": FIT}) for data in (WIDE, LONG, FILES))
    assert [other["reconstruct.log_evidence"] for other in others] == pytest.approx(
        [wide["reconstruct.log_evidence"]] * 2, abs=0.05
    )
    for key in ["parameters.ka.value", "parameters.ke.low", "derived.half_life.high"]:
        assert [other[f"reconstruct.{key}"] for other in others] == pytest.approx(
            [wide[f"reconstruct.{key}"]] * 2, 1e-3
        )


def test_a_simulated_study_has_its_doses_and_is_recovered(run):
    simulated = {"samples": 60, "dt": 0.25, "noise": 0.1, "parameters": TRUTH, "integrator": "radau"}
    data = {"simulate": simulated, "conditions": {"dose": 5}, "measured": ["blood", "urine"]}
    done = run(data=data, validation={"conditions": {"dose": 9}}, steps=[*FIT, {"forecast": {"horizon": 4}}])
    assert done.returncode == 0, done.stdout + done.stderr
    assert_true(written()["reconstruct"])
    further = pd.read_csv("out/validation.csv")
    assert further["blood_truth"].to_numpy() == pytest.approx(exact(further["t"], 9)["blood"], abs=1e-6)
    assert written()["validation"]["free_run"]["rmse"]["blood"] < 0.15


@pytest.mark.parametrize("noise", ["poisson", "lognormal"])
def test_a_simulation_draws_the_noise_that_the_data_state(noise):
    simulated = {"samples": 60, "dt": 0.25, "discard": 1, "snr_db": 40, "parameters": TRUTH}
    data = {"simulate": simulated, "conditions": {"dose": 500}, "measured": ["blood"], "noise": {"blood": noise}}
    assert_true(echolens.run({"system": SYSTEM, "data": data, "steps": FIT}).summary()["reconstruct"])


@pytest.mark.parametrize("start", [{"start_time": 0}, {"start_time": None}], ids=["known start", "first sample"])
def test_a_later_window_validates_each_run_with_its_own_value_and_does_not_start_afresh(start):
    t = np.arange(40) / 4
    runs = [subject("A", 4, t), subject("B", 8, t)]
    pd.concat(runs).assign(Dose=1).to_csv("wide.csv", index=False)
    amounts = {"parameters": SYSTEM["parameters"] | {"n": {"guess": 5, "per_run": True}}}
    doses = {"initial": SYSTEM["initial"] | {"gut": "n * dose"}, "events": [{"at": 6, "add": {"gut": "n * dose"}}]}
    experiment = {"system": SYSTEM | start | amounts | doses, "data": WIDE, "validation": {"window": [5, None]}}
    outcome = echolens.run(experiment)
    assert outcome.verdict == "ok"
    assert max(outcome.summary()["validation"]["free_run"]["rmse"].values()) < 0.15


@pytest.mark.slow
def test_a_sweep_ranks_the_true_system_first(run):
    candidates = ["ka * gut - ke * blood ** 2", "ka * gut - ke * blood", "ka * gut - ke * blood - 0.2"]
    run(steps=FIT, sweep={"system.equations.blood": candidates})
    table = pd.read_csv("out/sweep.csv")
    assert (table["reconstruct.log_evidence"].idxmax(), table["rank"][1]) == (1, 1)
    assert "log_evidence" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("file", ["wide.csv", "long.csv"])
def test_a_new_experiment_needs_only_its_equations(command, file):
    assert command("new", "experiment", file).returncode == 0
    path = Path(file).with_suffix(".yaml")
    equations = yaml.safe_dump({"system": SYSTEM, "steps": FIT}, sort_keys=False).replace("dose", "Dose")
    path.write_text(path.read_text().replace("    # blood:", "    blood:") + equations)
    assert_true(echolens.run(path).summary()["reconstruct"])


@pytest.mark.parametrize(
    ("row", "system", "noise", "place", "fix"),
    [
        ("A,5,2,7", {}, {}, "line 4", "input"),
        ("A,4,2,7", {"events": [{"at": 6, "add": {"gutt": 1}}]}, {}, "study.yaml, line", "'gut'"),
        ("A,4,2,7", {"tables": {"f": {"x": [0, 2, 1], "y": [0, 1, 2]}}}, {}, "study.yaml, line", "Sort"),
        ("A,4,2,7.5", {}, {"blood": "poisson"}, "line 4", "whole"),
        ("A,4,2,-7", {}, {"blood": "poisson"}, "line 4", "whole"),
        ("A,4,2,0", {}, {"blood": "lognormal"}, "line 4", "Leave the sample out"),
    ],
    ids=["varying condition", "unknown state", "unsorted table", "fractional count", "negative count", "zero"],
)
def test_a_fault_is_refused_with_its_line_and_the_fix(run, row, system, noise, place, fix):
    rows = ["Subject,Dose,Time,blood", "A,4,0.5,3", "A,4,1,5", row, *(f"A,4,{t},2" for t in range(3, 9))]
    Path("wide.csv").write_text("\n".join(rows))
    done = run(system=SYSTEM | system, data=WIDE | {"measured": ["blood"], "noise": noise})
    assert done.returncode == 2
    assert place in done.stderr
    assert fix in done.stderr
    assert not Path("out").exists()
