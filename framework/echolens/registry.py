"""Finding components through the `echolens` entry-point group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from types import NoneType
from typing import Any, Literal, TypeAlias, get_args

import pluggy

from echolens.errors import InputError, check_keys, unknown

Kind: TypeAlias = Literal["reservoir", "system", "denoiser", "identifier", "step", "trainer", "reader", "model"]

INTERFACES: dict[str, str] = {
    "reservoir": "echolens.interfaces.reservoir:Reservoir",
    "system": "echolens.interfaces.system:PhysicsResidual",
    "denoiser": "echolens.interfaces.denoiser:Denoiser",
    "identifier": "echolens.interfaces.identifier:Identifier",
    "step": "echolens.interfaces.step:Step",
    "trainer": "echolens.interfaces.trainer:Trainer",
    "model": "echolens.storage:SavedModel",
    "reader": "echolens.interfaces.reader:Reader",
}

hookimpl = pluggy.HookimplMarker("echolens")


@dataclass(frozen=True)
class Component:
    """A plugin on offer. `target` is `"module:Class"`, imported when first used."""

    kind: Kind
    name: str
    target: str

    def __post_init__(self) -> None:
        if self.kind not in INTERFACES:
            raise InputError(unknown("kind", self.kind, INTERFACES))


class Hooks:
    @pluggy.HookspecMarker("echolens")
    def echolens_components(self) -> Iterable[Component]:
        """Return the components that this package offers."""
        return ()


@dataclass(frozen=True)
class Catalogue:
    offers: list[tuple[Component, str]]
    """Each component with the package that offers it."""
    broken: dict[str, str]
    """The error of each package that failed to load."""


@cache
def catalogue() -> Catalogue:
    """What the installed packages offer. Each is loaded on its own, so that a broken one stops no other."""
    found = Catalogue([], {})
    for entry in entry_points(group="echolens"):
        package = entry.dist.name if entry.dist else entry.name
        manager = pluggy.PluginManager("echolens")
        manager.add_hookspecs(Hooks)
        try:
            manager.register(entry.load())
            manager.check_pending()
            offered = [component for offer in manager.hook.echolens_components() for component in offer]
            if not offered or not all(isinstance(component, Component) for component in offered):
                raise TypeError("it needs a hook `echolens_components` that returns `Component` items")
        except (Exception, SystemExit) as error:
            found.broken[package] = f"{type(error).__name__}: {error}"
        else:
            found.offers.extend((component, package) for component in offered)
    return found


def names(kind: str) -> list[str]:
    """The installed components of one kind, none of which is imported."""
    return list(dict.fromkeys(component.name for component, _ in catalogue().offers if component.kind == kind))


def find(kind: str, name: str) -> Any:
    """The class registered as `name`."""
    if kind not in INTERFACES:
        raise InputError(unknown("kind", kind, INTERFACES))
    offers = [(component, package) for component, package in catalogue().offers if component.kind == kind]
    claims = [(component, package) for component, package in offers if component.name == name]
    if not claims:
        broken = "".join(f" {package} failed to load: {why}." for package, why in catalogue().broken.items())
        raise InputError(unknown(kind, name, (component.name for component, _ in offers)) + broken, ("name",))
    if len(claims) > 1:
        packages = " and ".join(sorted(package for _, package in claims))
        raise InputError(f"{packages} each offer the {kind} {name!r}. Uninstall all but one.", ("name",))
    [(component, package)] = claims
    try:
        found = resolve_name(component.target)
    except Exception as error:
        raise InputError(f"The {kind} {name!r} of {package} failed to load: {error}", ("name",)) from error
    if not (isinstance(found, type) and issubclass(found, resolve_name(INTERFACES[kind]))):
        interface = INTERFACES[kind].partition(":")[2]
        raise InputError(f"{component.target} of {package} must subclass echolens.{interface}.", ("name",))
    return found


@dataclass(frozen=True)
class Recipe:
    """A component yet to be built. A reservoir stays so until the data give its size of input."""

    name: str
    settings: Mapping[str, Any]
    """The options that the user gave. The rest may be tuned."""

    def written(self) -> dict[str, Any]:
        """As an experiment file has it."""
        return {"name": self.name, **self.settings}


@dataclass(frozen=True)
class OneOf:
    """Marks an option that chooses a component: `reservoir: Annotated[Recipe, OneOf("reservoir", "ngrc")]`.

    It is written as a name, or as a mapping of `name` and that component's options.
    """

    kind: Kind
    default: str

    def recipe(self, given: Any) -> Recipe:
        settings = given.written() if isinstance(given, Recipe) else named(given)
        name = settings.pop("name", self.default)
        options = find(self.kind, name).Options
        check_keys(settings, options.model_fields, "name")
        return Recipe(name, options.parse(settings).model_dump(exclude_unset=True))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        written = core_schema.plain_serializer_function_ser_schema(Recipe.written)
        schema = core_schema.no_info_plain_validator_function(self.recipe, serialization=written)
        return core_schema.nullable_schema(schema) if NoneType in get_args(source) else schema

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        """A mark, which the experiment's schema replaces with the installed components."""
        return {"component": [self.kind, self.default, schema["type"] == "nullable"]}


def named(settings: Any) -> dict[str, Any]:
    """A component's settings, which may be written as its name alone."""
    if isinstance(settings, str):
        return {"name": settings}
    if not isinstance(settings, dict | None):
        raise InputError(f"Give a name or a mapping of options, not {settings!r:.60}.")
    if not isinstance((settings or {}).get("name", ""), str):
        raise InputError("Give a name. `echolens list` shows them.", ("name",))
    return dict(settings or {})


DEFAULT_RECIPE = Recipe("sparse_esn", {})


def as_recipe(reservoir: Recipe | str | None) -> Recipe:
    """The recipe that a `reservoir` argument stands for."""
    if isinstance(reservoir, str):
        return Recipe(reservoir, {})
    if not isinstance(reservoir, Recipe | None):
        raise InputError('`reservoir` must be a name, or come from echolens.create("reservoir", name, ...).')
    return reservoir or DEFAULT_RECIPE


def create(kind: Kind, name: str, /, **settings: Any) -> Any:
    """The component `name` with these options: `create("system", "lorenz", parameters={"rho": 20})`."""
    component = find(kind, name)
    if kind == "step":
        return component.parse(settings)
    options = component.Options.parse(settings)
    if kind == "reservoir":
        return Recipe(name, options.model_dump(exclude_unset=True))
    return component(options)


def instance(kind: Kind, given: Any, default: str, settings: Mapping[str, Any]) -> Any:
    """`given` if it is a component already, and otherwise the one of that name with these `settings`."""
    if not isinstance(given, resolve_name(INTERFACES[kind])):
        return create(kind, given or default, **settings)
    if settings:
        raise TypeError(f"Give options with the {kind}'s name; an instance already has its own.")
    return given
