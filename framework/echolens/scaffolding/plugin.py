"""An installable package with a working plugin and its tests."""

import re
from importlib.metadata import version

from echolens import registry
from echolens.errors import InputError, unknown
from echolens.experiments.schema import Experiment
from echolens.experiments.step_list import FIGURES
from echolens.scaffolding.filling import fill

NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")
KINDS = [kind for kind in registry.INTERFACES if kind != "model"]  # the example of a step has a model
TRAINER_NEIGHBOURS = ("trainer", "integrator", "reservoir", "id")  # the keys beside which its options stand
OWN_PACKAGES = ("echolens_plugins", "echolens_systems", "echolens_experiments")


def plugin_files(kind: str, name: str) -> dict[str, str]:
    """The text of each file of the package, by its path within the package's folder."""
    if kind not in KINDS:
        raise InputError(unknown("kind", kind, KINDS))
    if not NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a plugin. Use letters, digits and underscores, as in my_{kind}.")
    words = re.split("[_-]", name.lower())
    package = "_".join(["echolens", *words])
    kinds = (kind, "model") if kind == "step" else (kind,)
    owners = [owner for offer, owner in registry.catalogue().offers if offer.kind in kinds and offer.name == name]
    keys = {"step": [*Experiment.model_fields, *FIGURES], "trainer": TRAINER_NEIGHBOURS}.get(kind, ())
    if owners or package in OWN_PACKAGES or name in keys:
        raise InputError(f"The name {name!r} is taken by {(owners or ['echolens'])[0]}. Choose another.")
    values = {
        "kind": kind,
        "name": name,
        "package": package,
        "cls": "".join(map(str.capitalize, words if words[-1] == kind and words[1:] else [*words, kind])),
        "version": version("echolens"),
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "example.yaml": "example.yaml",
        f"src/{package}/__init__.py": "hook.py",
        f"src/{package}/{kind}.py": f"{kind}.py",
        f"tests/test_{package}.py": "tests.py",
    } | ({"example.json": "example.json"} if kind == "reader" else {})
    return {path: fill(f"plugin/{template}", **values) for path, template in templates.items()}
