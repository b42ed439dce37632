import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "echolens"]


@pytest.mark.parametrize("arguments", [("identify", "odd.csv"), ("identify", "odd.csv", "--measured", "other")])
def test_a_control_character_in_a_name_is_shown_as_its_escape(command, arguments):
    Path("odd.csv").write_text(Path("ring.csv").read_text().replace("t,y", "t,y\x1b[2J\x9b\u202e"), "utf-8")
    done = command(*arguments)
    shown = done.stdout + done.stderr
    assert "y\\x1b[2J" in shown
    assert not set(shown) & set("\x1b\x9b\u202e")


def test_closed_streams_lose_only_what_was_printed(environment):
    line = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *COMMAND, "identify", "ring.csv", "--out", "out"]
    assert subprocess.run(line, env=environment).returncode == 0
    assert Path("out/result.json").exists()


@pytest.mark.parametrize(("arguments", "code"), [(["--version"], 0), (["identify", "absent.csv"], 2)])
def test_a_reader_that_has_left_does_not_change_the_exit_code(environment, arguments, code):
    reading, writing = os.pipe()
    os.close(reading)
    environment.pop("PYTHONUNBUFFERED", None)
    assert subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=writing, env=environment).returncode == code
    os.close(writing)
