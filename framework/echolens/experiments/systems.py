"""The `system` section: a registered name, a class in a local file, or equations."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from inspect import isabstract
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np

from echolens import registry
from echolens.dynamics.description import settings_of
from echolens.dynamics.equations import Equations
from echolens.errors import InputError, check_keys, unknown
from echolens.experiments.files import local_system
from echolens.interfaces.system import PhysicsResidual
from echolens.precision import float64


def build_system(
    section: Any, inputs: Sequence[str], locate: Callable[[str], Path], conditions: Sequence[str] = ()
) -> tuple[PhysicsResidual, dict[str, Any]]:
    """The system, and its section with every default filled in. `inputs` and `conditions` are those of the data."""
    settings = {key: value for key, value in registry.named(section).items() if value is not None}
    name = settings.pop("name", None)
    settings = {"conditions": list(conditions)} | settings
    if isinstance(tables := settings.get("tables"), dict):
        settings["tables"] = {name: _located(table, locate) for name, table in tables.items()}
    if name is None:
        check_keys(settings, Equations.Options.model_fields, "name")
        if "equations" not in settings:
            raise InputError("Give `equations`, or the `name` of a system that `echolens list` shows.")
        equations = Equations(Equations.Options.parse({"inputs": inputs} | settings))
        return equations, settings_of(equations)
    if "equations" in settings:
        raise InputError("Give `name` or `equations`, not both.", ("equations",))
    if local := local_system(name):
        system = _from_file(locate(local[0]), local[1], settings)
    else:
        system = registry.create("system", name, **settings)
    filled = settings_of(system)
    return system, {"name": name, **filled, "parameters": {**system.defaults, **filled["parameters"]}}


def _located(table: Any, locate: Callable[[str], Path]) -> Any:
    has_file = isinstance(table, dict) and isinstance(table.get("file"), str)
    return table | {"file": str(locate(table["file"]))} if has_file else table


@float64  # or a constant that the file makes with jax.numpy would be single precision
def _from_file(path: Path, class_name: str, settings: dict[str, Any]) -> PhysicsResidual:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.", ("name",)) from None
    with _blaming(path.name):
        classes = _systems_in(source, path.name)
        if class_name and class_name not in classes:
            raise InputError(unknown("system class", class_name, classes), ("name",))
        if not classes:
            fix = "Subclass echolens.OdeSystem there, with `states` and `rhs`."
            raise InputError(f"{path.name} defines no system. {fix}", ("name",))
        if not class_name and len(classes) > 1:
            choices = " or ".join(f"{path.name}:{name}" for name in classes)
            raise InputError(f"{path.name} defines several systems. Name one: {choices}.", ("name",))
        chosen = classes[class_name or next(iter(classes))]
        system = chosen(chosen.Options.parse(settings))
        y, u = np.zeros(len(system.states)), np.zeros(len(system.inputs))
        jax.eval_shape(
            system.residual, 0.0, y, y, u, system.values | dict.fromkeys(system.forcing_names[len(u) :], 1.0)
        )  # a slip in the code shows here
    return system


@cache  # the same class each time, so that a sweep's points share compiled code
def _systems_in(source: bytes, filename: str) -> dict[str, type[PhysicsResidual]]:
    """Run the user's file, as importing it would."""
    module = ModuleType(f"echolens_local_{sha256(source).hexdigest()}")
    sys.modules[module.__name__] = module
    exec(compile(source, filename, "exec"), vars(module))
    defined = {name: found for name, found in vars(module).items() if isinstance(found, type)}
    return {
        name: found
        for name, found in defined.items()
        if issubclass(found, PhysicsResidual) and found.__module__ == module.__name__ and not isabstract(found)
    }


@contextmanager
def _blaming(filename: str) -> Iterator[None]:
    """Word a failure of the user's code, with its line."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
        where = f"{filename}, line {frames[-1].lineno}" if frames else filename
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        fix = "Mend the code; equations use jax.numpy, and jnp.where in place of `if`."
        raise InputError(f"{where}: {cause}. {fix}", ("name",)) from error
