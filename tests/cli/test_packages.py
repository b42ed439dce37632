"""Other people's packages, built and installed by pip into a folder of their own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PYPROJECT = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "{name}"
version = "1"
[project.entry-points.echolens]
{name} = "{name}"
"""
HOOK = """import echolens

@echolens.hookimpl
def echolens_components():
    return [echolens.Component("system", "{}", "springs.system:Spring")]
"""
SYSTEM = """from echolens import OdeSystem

class Spring(OdeSystem):
    states = ("y", "v")
    defaults = {"k": 100.0, "c": 0.5}

    def rhs(self, t, y, u, params):
        return [y[1], -params["k"] * y[0] - params["c"] * y[1]]
"""
PACKAGES = {
    "springs": {"__init__.py": HOOK.format("spring"), "system.py": SYSTEM},
    "rival": {"__init__.py": HOOK.format("lorenz")},
    "broken": {"__init__.py": "import a_missing_driver"},
    "misspelt": {"__init__.py": HOOK.format("other").replace("components", "component")},
}
INSTALL = "pip install --quiet --no-index --no-deps --no-build-isolation --disable-pip-version-check --target"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("packages")
    for name, modules in PACKAGES.items():
        (root / name / name).mkdir(parents=True)
        (root / name / "pyproject.toml").write_text(PYPROJECT.format(name=name))
        for file, code in modules.items():
            (root / name / name / file).write_text(code)
    sources = [root / name for name in PACKAGES]
    subprocess.run([sys.executable, "-m", *INSTALL.split(), root / "site", *sources], check=True)
    return str(root / "site")


def test_an_experiment_uses_an_installed_system_despite_the_other_packages(process, site):
    system = {"name": "spring", "parameters": {"k": {"guess": 150}}}
    steps = [{"reconstruct": {"reservoir": None}}]
    Path("a.yaml").write_text(json.dumps({"system": system, "data": {"file": "ring.csv"}, "steps": steps}))
    done = process("run", "a.yaml", "--out", "out", PYTHONPATH=site)
    assert done.returncode == 0, done.stderr
    found = json.loads(Path("out/result.json").read_text())["reconstruct"]["parameters"]["k"]["value"]
    assert found == pytest.approx(157.98, rel=0.01)  # (4π)² + 0.25²


def test_list_shows_each_package_and_the_errors_of_broken_ones(process, site):
    done = process("list", PYTHONPATH=site)
    lines = {line.split()[0]: line for line in done.stdout.splitlines() if line}
    assert done.returncode == 0
    assert "from springs" in lines["spring"]
    assert "a_missing_driver" in lines["broken"]
    assert "unknown hook 'echolens_component'" in lines["misspelt"]
    assert "clash" in lines["lorenz"]


def test_a_name_that_two_packages_claim_is_an_error_that_names_both(process, site):
    done = process("validate", "lorenz_adam", PYTHONPATH=site)
    assert done.returncode == 2
    assert "echolens and rival each offer the system 'lorenz'" in done.stderr
