"""Each kind of plugin is generated, built, installed and used, as its author would."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from jsonschema import Draft202012Validator

from echolens import InputError
from echolens.scaffolding import plugin_files
from echolens.scaffolding.plugin import KINDS

INSTALL = "pip install --no-index --no-deps --no-build-isolation --disable-pip-version-check --target site"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("plugins")


@pytest.fixture(scope="module")
def python(folder):
    """Run `python -m …` in `folder`, where one plugin of each kind is installed."""

    def run(command):
        path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
        arguments = [sys.executable, "-m", *command.split()]
        done = subprocess.run(
            arguments, cwd=folder, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for kind in KINDS:
        run(f"echolens new plugin {kind} my_{kind}")
    run(" ".join([INSTALL, *(f"./my_{kind}" for kind in KINDS)]))
    return run


def test_each_kind_passes_its_own_tests_which_use_it_from_yaml(python):
    assert f"{2 * len(KINDS)} passed" in python(
        " ".join(["pytest -p no:cacheprovider", *(f"my_{kind}" for kind in KINDS)])
    )
    assert {f"my_{kind}" for kind in KINDS} <= set(python("echolens list").split())


def test_one_experiment_uses_an_installed_reader_trainer_and_step(python, folder):
    experiment = {
        "system": {
            "equations": {"x": "v", "v": "-k * x - c * v"},
            "parameters": {"k": {"guess": 21}, "c": {"guess": 1}},
        },
        "data": {"file": "my_reader/example.json"},
        "steps": [
            {"reconstruct": {"trainer": "my_trainer", "my_trainer": {"substeps": 3}, "reservoir": None}},
            "my_step",
            {"my_step": {"id": "curved", "degree": 3}},
        ],
    }
    (folder / "all.yaml").write_text(json.dumps(experiment))
    python("echolens run all.yaml --set curved.degree=2 --out all")
    out = folder / "all"
    assert json.loads((out / "result.json").read_text())["reconstruct"]["parameters"]["c"]["value"] == pytest.approx(
        0.6, rel=0.1
    )
    x = np.array(json.loads((folder / "my_reader" / "example.json").read_text())["channels"]["x"])
    t = np.arange(len(x)) / 10
    for file, degree in ("my_step.csv", 1), ("curved_my_step.csv", 2):
        np.testing.assert_allclose(pd.read_csv(out / file)["x"], np.polyval(np.polyfit(t, x, degree), t), atol=1e-9)
    assert (out / "report.html").read_text().count("<h3>Trends</h3>") == 2
    (folder / "opens.py").write_text(
        "import echolens; print(echolens.load('all/model.npz', 'curved').curves['x'].degree())"
    )
    assert python("opens") == "2\n"
    Draft202012Validator(json.loads(python("echolens schema"))).validate(experiment)


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["trajectory", "adam"])
def test_the_reservoir_is_trained_saved_and_loaded(python, folder, trainer):
    clean = "--set data.simulate.snr_db=null --set data.simulate.integrator=euler"
    python(f"echolens run my_reservoir/example.yaml --set reconstruct.trainer={trainer} {clean} --out {trainer}")
    result = json.loads((folder / trainer / "result.json").read_text())["reconstruct"]
    assert result["observer"]["nrmse"]["z"] < 0.1
    python(f"echolens apply {trainer}/model.npz {trainer}/states.csv --out {trainer}-again")
    fitted, loaded = (
        np.genfromtxt(folder / name / "observer.csv", delimiter=",", names=True)["z"][-1000:]
        for name in (trainer, f"{trainer}-again")
    )
    assert np.std(loaded - fitted) < 0.05 * np.std(fitted)


@pytest.mark.slow
def test_the_reservoir_runs_on_dask_workers(python, folder):
    pytest.importorskip("distributed")
    example = (folder / "my_reservoir" / "example.yaml").read_text()
    (folder / "sweep.yaml").write_text(f"{example}sweep:\n  reconstruct.reservoir.units: [30, 60]\n")
    python("echolens run sweep.yaml --workers 2 --out workers")
    python("echolens run sweep.yaml --out alone")
    assert (folder / "workers" / "sweep.csv").read_text() == (folder / "alone" / "sweep.csv").read_text()


@pytest.mark.parametrize("name", ["class", "My-ESN", "x2"])
def test_an_awkward_name_gives_valid_python(name):
    sources = {path: text for path, text in plugin_files("reservoir", name).items() if path.endswith(".py")}
    assert len([compile(text, path, "exec") for path, text in sources.items()]) == 3


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("sytem", "spring", "Did you mean 'system'"),
        ("system", "../spring", "cannot name a plugin"),
        ("system", 'a"b', "cannot name a plugin"),
        ("system", "lorenz", "taken by echolens"),
        ("step", "data", "taken by echolens"),
        ("system", "systems", "taken by echolens"),
    ],
)
def test_a_bad_request_is_refused(kind, name, message):
    with pytest.raises(InputError, match=message):
        plugin_files(kind, name)
