"""`echolens list`: what is installed, and a component's options."""

import json
import re
from itertools import takewhile
from typing import Literal, get_args, get_origin

from echolens import registry
from echolens.cli.display import say, show_table
from echolens.errors import InputError, unknown
from echolens.experiments.shipped import shipped

OWN_PACKAGE = "echolens"


def show_catalogue() -> None:
    found = registry.catalogue()
    for kind in registry.INTERFACES:
        offers = sorted((component.name, package) for component, package in found.offers if component.kind == kind)
        names = [name for name, _ in offers]
        print(f"{kind.capitalize()}s")
        for name, package in offers:
            origin = "" if package == OWN_PACKAGE else f"  from {package}"
            clash = "  (clash: uninstall all but one package with this name)" if names.count(name) > 1 else ""
            print(f"  {name}{origin}{clash}")
    print("Experiments")
    show_table({name: _purpose(path.read_text("utf-8")) for name, path in shipped().items()})
    if found.broken:
        print("Packages that failed to load")
        show_table(found.broken)
    print("\n`echolens list NAME` shows a component's options, or an experiment's file.")


def show_named(name: str) -> None:
    offers = [component for component, _ in registry.catalogue().offers]
    kinds = dict.fromkeys(component.kind for component in offers if component.name == name)
    for kind in kinds:
        _show_component(kind, name)
    if kinds:
        return
    if name in shipped():
        print(shipped()[name].read_text("utf-8"), end="")
    elif name in registry.catalogue().broken:
        raise InputError(f"{name} failed to load: {registry.catalogue().broken[name]}. Mend or uninstall it.")
    else:
        raise InputError(unknown("name", name, [*(component.name for component in offers), *shipped()]))


def _show_component(kind: str, name: str) -> None:
    component = registry.find(kind, name)
    say(f"{name}, {'an' if kind == 'identifier' else 'a'} {kind}. {_one_line(component.__doc__)}")
    fields = component.Options.model_fields if hasattr(component, "Options") else {}  # a saved model has none
    if plugins := getattr(component, "plugins", None):
        say(f"`name` is one of: {', '.join(registry.names(plugins.kind))}. By default {plugins.default}.")
        return
    if kind == "system" and not any(field.is_required() for field in fields.values()):
        system = registry.create("system", name)
        parameters = [f"{parameter} = {value:g}" for parameter, value in system.defaults.items()]
        facts = {"states": system.states, "inputs": system.inputs, "parameters": parameters}
        print()
        show_table({label: ", ".join(names) for label, names in facts.items() if names})
    print("\nOptions, with their defaults" if fields else "\nIt has no options.")
    rows = {}
    for option, field in fields.items():
        default = field.get_default(call_default_factory=True)
        default = default.name if isinstance(default, registry.Recipe) else default
        shown = "(required)" if field.is_required() else json.dumps(default, default=dict).strip('"')
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        among = f" One of: {', '.join(map(str, choices))}." if choices else ""
        rows[f"{option}: {shown}"] = _one_line(field.description) + among
    show_table(rows)


def _purpose(text: str) -> str:
    """The first sentence of an experiment's opening comment."""
    comment = " ".join(line.lstrip("# ") for line in takewhile(lambda line: line[:1] == "#", text.splitlines()))
    return re.split(r"(?<=\.) (?=[A-Z])", comment)[0]


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
