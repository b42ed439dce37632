"""A JSON Schema of experiment files, with the installed components, for completion in editors."""

from contextlib import suppress
from typing import Any

from echolens import registry
from echolens.dynamics.equations import Equations
from echolens.dynamics.simulation import SimulationOptions
from echolens.errors import InputError
from echolens.experiments.data import Data
from echolens.experiments.schema import Experiment
from echolens.experiments.step_list import ID
from echolens.interfaces.step import PluginStep
from echolens.options import Options

Schema = dict[str, Any]

NULL: Schema = {"type": "null"}
STEP_ID: Schema = {"type": "string", "pattern": f"^{ID.pattern}$", "description": "Lets a step repeat."}


def json_schema() -> Schema:
    definitions: Schema = {}

    def of(options: type[Options], **properties: Schema) -> Schema:
        """The schema of `options`, with these properties added or redefined."""
        schema = options.model_json_schema()
        definitions.update({name: expanded(part) for name, part in schema.pop("$defs", {}).items()})
        for name, definition in properties.items():
            described = schema["properties"].get(name, {})
            note = {key: described[key] for key in described.keys() & {"description"}}
            schema["properties"][name] = definition | note
        return expanded(schema)

    def expanded(schema: Schema) -> Schema:
        """With the installed components in place of the marks that `OneOf` and a key of a plugin's options leave."""
        for field in schema.get("properties", {}).values():
            if mark := field.pop("component", None):
                kind, default, nullable = mark
                field["anyOf"] = [*component(kind, default), *[NULL] * nullable]
            if mark := field.pop("options", None):
                field["anyOf"] = [
                    *(of(found.Options) for name, found in _installed(mark[0]).items() if name == mark[1]),
                    NULL,
                ]
        return schema

    def component(kind: str, default: str | None, **properties: Schema) -> list[Schema]:
        """A name alone, or a mapping with a name and that component's options."""
        installed = _installed(kind)
        choices = [{"enum": list(installed)}]
        for name, found in installed.items():
            schema = of(found.Options, name={"const": name}, **properties)
            choices.append(schema | {"required": [*schema.get("required", []), *["name"] * (name != default)]})
        return choices

    def step_options(step: Any) -> list[Schema]:
        if issubclass(step, PluginStep):
            return component(step.plugins.kind, step.plugins.default, id=STEP_ID)
        return [of(step.Options, id=STEP_ID)]

    local = {"type": "string", "pattern": r"\.py(:\w+)?$", "description": "A file of Python code, which is run."}
    local_system = {"type": "object", "properties": {"name": local}, "required": ["name"]}
    steps = {name: {"anyOf": [*step_options(step), NULL]} for name, step in _installed("step").items()}
    step = {"type": "object", "properties": steps, "additionalProperties": False, "maxProperties": 1}
    data = of(Data, simulate={"anyOf": [of(SimulationOptions), NULL]})
    experiment = of(
        Experiment,
        system={"anyOf": [of(Equations.Options), *component("system", None), local, local_system]},
        data=data,
        validation={"anyOf": [data, NULL]},
        steps={"type": "array", "items": {"anyOf": [step, {"enum": list(steps)}]}, "minItems": 1},
    )
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | experiment | {"required": ["data"], "$defs": definitions}


def _installed(kind: str) -> dict[str, Any]:
    found = {}
    for name in registry.names(kind):
        with suppress(InputError):  # `echolens list NAME` says why it cannot be used
            found[name] = registry.find(kind, name)
    return found
