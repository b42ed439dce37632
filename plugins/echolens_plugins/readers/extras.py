"""Libraries that only some users need."""

from importlib import import_module
from pathlib import Path
from typing import Any

from echolens import InputError


def library(name: str, extra: str, path: Path) -> Any:
    """The module `name`, which the `extra` of echolens installs and `path` needs."""
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f'Reading {path.name} needs {name}. Install it: pip install "echolens[{extra}]"') from None
