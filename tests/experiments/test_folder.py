import errno
import json
from pathlib import Path

import pytest

from echolens import InputError
from echolens.cli.arguments import output_folder
from echolens.experiments.folder import Folder

EARLIER = {"result.json": json.dumps({"files": ["states.csv", "forecast.csv", "notes.txt"]})}
EARLIER |= {"states.csv": "old", "forecast.csv": "old", "notes.txt": "mine", "sweep.csv": "mine too"}


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def write(folder, fault=None):
    with folder.writing() as new:
        (new / "states.csv").write_text("new")
        if fault:
            raise fault
        (new / "result.json").write_text("{}")


@pytest.fixture
def earlier(tmp_path):
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_nothing_shows_until_everything_is_written(tmp_path):
    out = tmp_path / "a" / "b"
    with Folder(out).writing() as new:
        (new / "result.json").write_text("{}")
        assert not out.parent.exists()
    assert contents(tmp_path) == {"a": False, "a/b": False, "a/b/result.json": "{}"}


def test_a_folder_with_files_is_refused_before_any_work(earlier):
    with pytest.raises(InputError, match="--force"):
        Folder(earlier)


def test_files_that_arrive_during_the_work_are_not_replaced(tmp_path):
    folder = Folder(tmp_path)
    (tmp_path / "states.csv").write_text("another run's")
    with pytest.raises(InputError, match="already holds files"):
        write(folder)
    assert contents(tmp_path) == {"states.csv": "another run's"}


def test_force_replaces_the_earlier_result_and_nothing_else(earlier):
    write(Folder(earlier, force=True))
    kept = {"notes.txt": "mine", "sweep.csv": "mine too"}
    assert contents(earlier) == {"result.json": "{}", "states.csv": "new", **kept}


def test_force_never_replaces_an_input(earlier):
    with pytest.raises(InputError, match="would replace the input"):
        Folder(earlier, force=True, inputs=[earlier / "states.csv"])


def test_a_file_is_not_a_folder(earlier):
    with pytest.raises(InputError, match="is a file"):
        Folder(earlier / "notes.txt" / "out", force=True)


@pytest.mark.parametrize("out", [".", "new/deeper"])
@pytest.mark.parametrize(
    ("fault", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), InputError)],
)
def test_an_interrupt_or_a_full_disk_changes_nothing(earlier, out, fault, seen):
    with pytest.raises(seen):
        write(Folder(earlier / out, force=True), fault)
    assert contents(earlier) == EARLIER


@pytest.mark.parametrize("moves", range(5))
def test_an_interrupt_while_files_are_moved_puts_them_back(earlier, monkeypatch, moves):
    rename, calls = Path.rename, iter(range(100))

    def interrupted(source, target):
        rename(source, target)
        if next(calls) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(Folder(earlier, force=True))
    assert contents(earlier) == EARLIER


def test_commands_that_start_together_each_get_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [output_folder(None, "ring.csv", force=False) for _ in range(3)]
    for folder in reversed(folders):
        write(folder)
    assert [folder.name for folder in folders] == ["ring-results-3", "ring-results-2", "ring-results"]
    assert sorted(path.parent.name for path in tmp_path.glob("*/states.csv")) == sorted(f.name for f in folders)
