import json
from pathlib import Path

import numpy as np
import pytest

EXPERIMENT = """system:
  equations:
    y: v
    v: -k * y
  parameters:
    k: {guess: 150}
data:
  file: ring.csv
  measured: {y: y}
steps:
  - reconstruct:
      reservoir: {name: sparse_esn, units: 50}
"""


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


@pytest.mark.parametrize("verb", ["run", "validate"])
@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("steps", "stpes", 10, "Did you mean 'steps'"),
        ("guess", "gues", 6, "Did you mean 'guess'"),
        ("units", "unit", 12, "Did you mean 'units'"),
        ("name", "nmae", 12, "Did you mean 'name'"),
        ("reconstruct", "reconstrct", 11, "Did you mean 'reconstruct'"),
        ("sparse_esn", "sparse_ens", 12, "Did you mean 'sparse_esn'"),
        ("{y: y}", "{q: y}", 9, "Unknown state or sensor 'q'. Choose from: y, v"),
        ("{y: y}", "{y: Channel 1}", 9, "Unknown column 'Channel 1'. Choose from: t, y"),
        ("{y: y}", "{y: y}\n  truth: {vv: y}", 10, "Did you mean 'v'"),
        ("-k * y", "-kk * y", 4, "Declare a new constant"),
        ("-k * y", "y.__class__", 4, "not arithmetic"),
        ("ring.csv", "rang.csv", 8, "There is no file rang.csv"),
        ("ring.csv", "empty.csv", 8, "empty.csv is empty"),
        ("50", "10_000_000", 12, "less than or equal to"),
        ("  file: ring.csv\n", "", 7, "Name a data `file`"),
    ],
)
def test_bad_input_is_one_message_with_its_line(command, folder, verb, right, wrong, line, advice):
    Path("empty.csv").touch()
    Path("a.yaml").write_text(EXPERIMENT.replace(right, wrong))
    done = command(verb, "a.yaml")
    [message] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert f"a.yaml, line {line}:" in message
    assert advice in message
    assert {path.name for path in folder.iterdir()} == {"a.yaml", "empty.csv", "ring.csv"}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("run b.yaml", "There is no file b.yaml"),
        ("run lorenz_adma", "Did you mean 'lorenz_adam'"),
        ("run empty.yaml", "empty.yaml is empty"),
        ("run ring.csv", "echolens new experiment"),
        ("run a.yaml --set seed", "KEY=VALUE"),
        ("run a.yaml --set reconstruct.trainr=adam", "--set reconstruct.trainr: "),
        ("run a.yaml --set identify.rule=threshold", "Only a step listed"),
        ("run a.yaml --workers 0", "from 1 to"),
        ("run a.yaml --workers 2 --scheduler tcp://127.0.0.1:1", "not both"),
        ("run a.yaml --out .", "--force"),
        ("identify ring.csv --time t --dt 0.1", "not both"),
        ("identify ring.csv --input force", "Unknown column 'force'"),
        ("apply ring.csv ring.csv", "not an echolens model"),
        ("list sparse", "Did you mean 'sparse_esn'"),
        ("new plugin filter mine", "Choose from: reservoir"),
    ],
)
def test_bad_arguments(command, arguments, advice):
    Path("a.yaml").write_text(EXPERIMENT)
    Path("empty.yaml").write_text("# nothing yet\n")
    done = command(*arguments.split())
    assert done.returncode == 2
    assert advice in done.stderr


def test_validate_says_what_it_read_and_writes_nothing(command, folder):
    Path("a.yaml").write_text(EXPERIMENT)
    done = command("validate", "a.yaml", "--set", "data.window=[0, 4]")
    assert done.returncode == 0
    assert "Read 200 of 400 rows" in done.stdout
    assert len(list(folder.iterdir())) == 2


def test_identify_says_which_columns_it_took_and_shows_the_mode(command):
    done = command("identify", "ring.csv")
    assert (done.returncode, done.stderr) == (0, "")
    assert "time from 't'; measured 'y'" in done.stdout
    assert "mode 1 frequency" in done.stdout
    poles = np.array(result("ring-results")["identify"]["poles"])
    assert poles == pytest.approx(np.array([[-0.25, 4 * np.pi], [-0.25, -4 * np.pi]]), abs=0.01)


def test_a_second_run_takes_a_new_folder_unless_forced(command, folder):
    for extra in [], [], ["--force", "--dt", 0.04, "--measured", "y"]:
        assert command("identify", "ring.csv", *extra).returncode == 0
    modes = {path.name: result(path)["identify"]["modes"][0] for path in folder.glob("ring-results*")}
    hertz = {name: round(mode["frequency_hz"]["value"]) for name, mode in modes.items()}
    assert hertz == {"ring-results": 1, "ring-results-2": 2}


def test_a_verdict_that_is_not_ok_exits_3_with_its_results(command):
    np.savetxt("chirp.csv", np.sin(np.linspace(0, 15, 1000) ** 2), header="y", comments="")
    done = command("identify", "chirp.csv", "--dt", 1, "--set", "identify.max_order=4", "--out", "out")
    assert done.returncode == 3
    assert result("out")["verdict"] != "ok"
    assert result("out")["warnings"][0] in done.stdout


def test_a_name_like_a_formula_stays_text(command):
    Path("odd.csv").write_text(Path("ring.csv").read_text().replace("t,y", "t,=1+1"))
    assert command("identify", "odd.csv", "--set", "steps=[denoise, identify]", "--out", "out").returncode == 0
    assert Path("out/denoised.csv").read_text().startswith("t,'=1+1\n")
    assert list(result("out")["denoise"]["width"]) == ["=1+1"]


def test_a_new_experiment_runs_and_replaces_nothing(command):
    assert command("new", "experiment", "ring.csv").returncode == 0
    assert command("run", "ring.yaml").returncode == 0
    Path("ring.yaml").write_text("# edited")
    assert command("new", "experiment", "ring.csv").returncode == 2
    assert Path("ring.yaml").read_text() == "# edited"


def test_list_shows_components_and_their_options(command):
    assert {"lorenz", "sparse_esn", "pruned_rnn", "lorenz_adam"} <= set(command("list").stdout.split())
    assert "units: 600" in command("list", "sparse_esn").stdout
    assert "rho = 28" in command("list", "lorenz").stdout
    assert "trainer: adam" in command("list", "lorenz_adam").stdout


def test_the_schema_is_json(command):
    assert "sweep" in json.loads(command("schema").stdout)["properties"]
