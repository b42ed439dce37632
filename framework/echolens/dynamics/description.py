"""A system as plain data, with no code in it: formulas as text, and a plugin by its name."""

from collections.abc import Mapping
from typing import Any

from echolens import registry
from echolens.dynamics.equations import Equations
from echolens.errors import InputError
from echolens.interfaces.system import PhysicsResidual


def settings_of(system: PhysicsResidual) -> dict[str, Any]:
    """Every option, with each table's points in place of its file."""
    tables = {
        name: dict(zip("xy", table.knots.tolist(), strict=True)) for name, table in system.vocabulary.tables.items()
    }
    return {**system.options.model_dump(), "tables": tables}


def describe(system: PhysicsResidual) -> dict[str, Any] | None:
    """What `described` takes. None for a class that no installed package offers."""
    kind = type(system)
    names: list[str | None] = [None] if kind is Equations else []
    for component, _ in registry.catalogue().offers:
        if component.kind == "system" and component.target.endswith(f":{kind.__name__}"):
            names += [component.name] * (registry.find("system", component.name) is kind)
    return {"name": names[0], "settings": settings_of(system)} if names else None


def described(description: Mapping[str, Any]) -> PhysicsResidual:
    name, settings = description["name"], description["settings"]
    if any(table.get("file") for table in settings["tables"].values()):
        raise ValueError("a table is described by its points")
    if name is None:
        return Equations(**settings)
    if name not in registry.names("system"):
        raise InputError(f"The filter needs the system plugin {name!r}. Install the package that offers it.")
    system: PhysicsResidual = registry.create("system", name, **settings)
    return system
