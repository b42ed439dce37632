import pytest

from echolens import InputError, limits
from echolens.experiments.document import Document

TEXT = "# Größe in µm\ndata:\n  file: a.csv\n  measured: {y: Weg µm}\nsteps:\n  - identify: {max_order: 4}\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_any_editor_saves_it(tmp_path, encoding, line_end):
    (path := tmp_path / "a.YAML").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    document = Document.load(path)
    assert document.settings["data"]["measured"] == {"y": "Weg µm"}
    assert document.place(("steps", "identify", "max_order")) == f"{path}, line 6"


def test_a_step_is_addressed_by_its_name_and_missing_levels_are_made():
    document = Document.load({"data": {}, "steps": ["denoise", {"reconstruct": {"reservoir": "ngrc"}}]})
    changed = document.override({"reconstruct.reservoir.ridge": 0.1, "system.parameters.rho.guess": 3})
    assert changed.settings["steps"]["reconstruct"] == {"reservoir": {"name": "ngrc", "ridge": 0.1}}
    assert changed.settings["system"] == {"parameters": {"rho": {"guess": 3}}}
    assert document.settings["steps"]["reconstruct"] == {"reservoir": "ngrc"}


def test_setting_a_swept_key_takes_it_out_of_the_sweep():
    document = Document.load({"data": {}, "sweep": {"seed": [1, 2], "data.dt": [1, 2]}})
    changed = document.override({"seed": 5, "sweep.data.dt": [3]})
    assert (changed.settings["seed"], changed.settings["sweep"]) == (5, {"data.dt": [3]})


def test_the_usual_step_follows_from_whether_there_is_a_system():
    assert list(Document.load({"data": {}}).settings["steps"]) == ["identify"]
    assert list(Document.load({"data": {}, "system": "lorenz"}).settings["steps"]) == ["reconstruct"]


def test_a_windows_path_is_found_beside_the_experiment(tmp_path):
    (tmp_path / "a.yaml").write_text(TEXT)
    assert Document.load(tmp_path / "a.yaml").locate("runs\\a.csv") == tmp_path / "runs" / "a.csv"


def test_an_oversized_file_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("#" * (limits.EXPERIMENT_BYTES + 1))
    with pytest.raises(InputError, match="the limit for an experiment"):
        Document.load(tmp_path / "a.yaml")
