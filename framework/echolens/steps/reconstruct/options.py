"""The settings of `reconstruct`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_serializer

from echolens import registry
from echolens.errors import InputError, check_keys, under
from echolens.interfaces.step import Step
from echolens.interfaces.system import PhysicsResidual
from echolens.registry import DEFAULT_RECIPE, OneOf, Recipe

TRAINERS = OneOf("trainer", "trajectory")


def _offer_trainers(schema: dict[str, Any]) -> None:
    schema["properties"] |= {name: {"options": ["trainer", name]} for name in registry.names("trainer")}


class ReconstructOptions(Step.Options):
    """A trainer's options stand beside its `name`, or under a key of that name, which suits a sweep over trainers."""

    model_config = ConfigDict(json_schema_extra=_offer_trainers)

    trainer: Annotated[Recipe, TRAINERS] = Field(default_factory=lambda: Recipe(TRAINERS.default, {}))
    """`trajectory` solves for the states and then fits the reservoir to them. `adam` is the paper's trainer."""
    integrator: Literal["auto", "euler", "rk4", "radau"] = "auto"
    """The step that the equations are held to. `radau` is for stiff systems and residuals; `euler` is for data
    made by Euler's method. Substeps are always chosen from the data."""
    reservoir: Annotated[Recipe | None, OneOf("reservoir", DEFAULT_RECIPE.name)] = Field(
        default_factory=lambda: DEFAULT_RECIPE
    )
    """The observer's reservoir: a `name` and its options. `null` skips the observer."""
    observer: Literal["auto", "filter", "reservoir"] = "auto"
    """Which answers on new data. `auto` takes a reservoir that you chose, or else the better on held-out samples."""

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        check_keys(settings, [*cls.model_fields, *registry.names("trainer")])
        options = super().parse({key: value for key, value in settings.items() if key in cls.model_fields})
        for name in settings.keys() - cls.model_fields.keys():
            with under(name):
                given = TRAINERS.recipe(registry.named(settings[name]) | {"name": name})
            if name == options.trainer.name:
                trainer = Recipe(name, {**given.settings, **options.trainer.settings})
                options = options.model_copy(update={"trainer": trainer})
        return options

    @model_serializer(mode="wrap")
    def _with_the_trainers_defaults(self, dump: Any) -> Any:
        name = self.trainer.name
        filled = registry.create("trainer", name, **self.trainer.settings).options.model_dump()
        return dump(self) | {"trainer": name} | ({name: filled} if filled else {})

    def check(self, system: PhysicsResidual) -> None:
        """Raise an `InputError` unless these options suit `system` and each other."""
        system.check_integrator(self.integrator)
        if self.reservoir is None and registry.find("trainer", self.trainer.name).trains_reservoir:
            fix = f"Remove `reservoir: null`, or use the {TRAINERS.default} trainer."
            raise InputError(f"The {self.trainer.name} trainer trains a reservoir. {fix}", ("reservoir",))
