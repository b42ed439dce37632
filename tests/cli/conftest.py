import os
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, with ring.csv: a decay at 2 Hz."""
    monkeypatch.chdir(tmp_path)
    t = np.arange(400) * 0.02
    y = 2 * np.exp(-0.25 * t) * np.cos(4 * np.pi * t) + 0.02 * np.random.default_rng(0).standard_normal(400)
    np.savetxt("ring.csv", np.column_stack([t, y]), delimiter=",", header="t,y", comments="")
    return tmp_path


@pytest.fixture
def environment(tmp_path_factory):
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    return inherited | {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture
def process(environment):
    """Runs the command line as a process of its own."""

    def run(*arguments, before="", **variables):
        code = f"{before}\nfrom echolens.cli import main\nmain()"
        line = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.run(line, env=environment | variables, capture_output=True, text=True)

    return run
