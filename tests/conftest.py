import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from echolens import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public recordings, with the acceptance experiments in `../acceptance`."""
    if not (folder := os.environ.get("ECHOLENS_REFERENCE_DATA")):
        pytest.skip("ECHOLENS_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, which is quick, and leaves the process's settings alone."""
    monkeypatch.setattr(cli, "prepare_process", lambda: None)
    monkeypatch.setattr(cli.commands, "cache_compilations", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["echolens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(returncode=stop.value.code or 0, stdout=out, stderr=err)

    return run
