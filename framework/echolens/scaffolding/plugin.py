"""An installable package with a working plugin and its tests."""

import re
from importlib.metadata import version

from echolens import registry
from echolens.errors import InputError, unknown
from echolens.scaffolding.filling import fill

NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")
OWN_PACKAGES = ("echolens_plugins", "echolens_systems", "echolens_experiments")


def plugin_files(kind: str, name: str) -> dict[str, str]:
    """The text of each file of the package, by its path within the package's folder."""
    if kind not in registry.INTERFACES:
        raise InputError(unknown("kind", kind, registry.INTERFACES))
    if not NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a plugin. Use letters, digits and underscores, as in my_{kind}.")
    words = re.split("[_-]", name.lower())
    package = "_".join(["echolens", *words])
    owners = [owner for offer, owner in registry.catalogue().offers if (offer.kind, offer.name) == (kind, name)]
    if owners or package in OWN_PACKAGES:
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
