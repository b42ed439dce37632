import os
import re

import numpy as np
import pandas as pd
import pytest
import yaml

import echolens
from echolens.scaffolding import experiment_text

T = np.arange(400) / 50
Y = 0.3 + 2 * np.exp(-0.25 * T) * np.cos(4 * np.pi * T) + 0.02 * np.random.default_rng(0).normal(size=400)


def write(folder, header, *columns):
    """The experiment for a file of these columns, saved in a folder beside it."""
    data, experiment = folder / "run: 1.csv", folder / "plans" / "run.yaml"
    np.savetxt(data, np.column_stack(columns), delimiter=";", header=header, comments="", encoding="utf-8")
    experiment.parent.mkdir()
    experiment.write_text(experiment_text(data, folder=experiment.parent), "utf-8")
    return experiment


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("Déplacement (µm)", "Deplacement"),
        ("no", "signal"),
        ("=1+1 # {a}: 'b'", "signal"),
        ("rate", "rate_2"),
        ("x", "x"),
    ],
)
def test_it_runs_as_written_whatever_the_columns_are_called(tmp_path, heading, name):
    experiment = write(tmp_path, f"Time (ms);x;{heading}", 1000 * T, T**2, Y)
    assert list(yaml.safe_load(experiment.read_text("utf-8"))["data"]["measured"]) == [name]
    assert echolens.run(experiment)["identify.modes.0.frequency_hz.value"] == pytest.approx(2, rel=1e-3)


def test_a_file_name_that_is_not_utf_8(tmp_path):
    data = tmp_path / os.fsdecode(b"caf\xe9.csv")
    np.savetxt(data, np.c_[T, Y])
    (tmp_path / "run.yaml").write_text(experiment_text(data, folder=tmp_path), "utf-8")
    echolens.run(tmp_path / "run.yaml", out=tmp_path / "out")
    assert echolens.run(tmp_path / "out" / "experiment.yaml")["identify.order"] == 2


def test_its_commented_equations_run_too(tmp_path):
    experiment = write(tmp_path, "t;y", T, Y)
    before, system = experiment.read_text("utf-8").split("# system:")
    system = re.sub("(?m)^# ", "", system.partition("\n\n")[0])
    experiment.write_text(f"{before}system:{system}\nsteps: [{{reconstruct: {{reservoir: null}}}}]", "utf-8")
    stiffness = echolens.run(experiment)["reconstruct.parameters.stiffness.value"]
    assert stiffness == pytest.approx((4 * np.pi) ** 2, rel=2e-3)


def test_a_file_without_time_is_given_an_interval_to_correct(tmp_path):
    text = write(tmp_path, "u;y", np.sin(T**2), Y).read_text("utf-8")
    assert yaml.safe_load(text)["data"]["dt"] == 1
    assert "No column is time" in text


def test_a_record_in_hours_stays_in_hours(tmp_path):
    assert yaml.safe_load(write(tmp_path, "t (h);y", T, Y).read_text("utf-8"))["data"]["time_unit"] == "hour"


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (
            "name,time,value",
            "{name},{t},{y}",
            {"long": {"names": "name", "values": "value"}, "measured": {"a": "a", "b": "b"}},
        ),
        (
            "Subject,Time,conc,Dose",
            "{n},{t},{y},{n}.5",
            {"run": "Subject", "conditions": {"Dose": "Dose"}, "measured": {"conc": "conc"}},
        ),
        ("flask,day,y", "{name},{t},{y}", {"run": "flask", "time": "day"}),
        ("rep,t,y", "{n},{t},{y}", {"replicates": True, "run": None}),
        ("ID,species,t,level", "{half},{name},{t},{y}", {"run": "ID", "long": {"names": "species", "values": "level"}}),
    ],
)
def test_it_recognises_a_long_table_and_a_column_of_runs(tmp_path, header, row, expected):
    rows = [
        row.format(n=n, name="ab"[n % 2], half=n // 2, t=t, y=np.exp(-t / (n + 2)).round(3))
        for n in range(4 if "half" in row else 2)
        for t in (0, 1, 3, 7)
    ]
    (tmp_path / "study.csv").write_text("\n".join([header, *rows]))
    data = yaml.safe_load(experiment_text(tmp_path / "study.csv"))["data"]
    assert {key: data.get(key) for key in expected} == expected
    assert echolens.Recording.read(data.pop("file"), **data)


def test_a_study_of_few_samples_is_offered_equations_that_run(tmp_path):
    t = np.tile([0.5, 1, 2, 4, 8], 2)
    dose = np.repeat([4, 8], 5)
    y = dose * np.exp(-0.4 * t) + np.random.default_rng(0).normal(0, 0.02, 10)
    pd.DataFrame({"Subject": dose // 4, "Dose": dose, "Time": t, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    text = experiment_text(tmp_path / "a.csv", folder=tmp_path)
    data, system = text.split("# Left out")[0].split("# system:")
    assert "they need equations" in data
    (tmp_path / "a.yaml").write_text(data + "system:" + system.replace("\n# ", "\n").replace("\n  # ", "\n  "))
    assert echolens.run(tmp_path / "a.yaml")["reconstruct.parameters.rate.value"] == pytest.approx(0.4, rel=0.03)
