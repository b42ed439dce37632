"""A JSON Schema of experiment files, with the installed components, for completion in editors."""

from contextlib import suppress
from typing import Any

from echolens import registry
from echolens.dynamics.equations import Equations
from echolens.dynamics.simulation import SimulationOptions
from echolens.errors import InputError
from echolens.experiments.data import Data
from echolens.experiments.schema import STEPS, Experiment
from echolens.options import Options
from echolens.registry import DEFAULT_RECIPE
from echolens.steps.denoise import DEFAULT_DENOISER
from echolens.steps.forecast import ForecastOptions
from echolens.steps.identify import DEFAULT_IDENTIFIER
from echolens.steps.reconstruct.options import ReconstructOptions

Schema = dict[str, Any]

NULL: Schema = {"type": "null"}


def json_schema() -> Schema:
    definitions: Schema = {}

    def of(options: type[Options], **properties: Schema) -> Schema:
        """The schema of `options`, with these properties added or redefined."""
        schema = options.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        for name, definition in properties.items():
            described = schema["properties"].get(name, {})
            note = {key: described[key] for key in described.keys() & {"description"}}
            schema["properties"][name] = definition | note
        return schema

    def component(kind: str, default: str | None) -> list[Schema]:
        """A name alone, or a mapping with a name and that component's options."""
        installed = _installed(kind)
        choices = [{"enum": list(installed)}]
        for name, options in installed.items():
            schema = of(options, name={"const": name})
            choices.append(schema | {"required": [*schema.get("required", []), *["name"] * (name != default)]})
        return choices

    local = {"type": "string", "pattern": r"\.py(:\w+)?$", "description": "A file of Python code, which is run."}
    local_system = {"type": "object", "properties": {"name": local}, "required": ["name"]}
    reservoir = {"anyOf": [*component("reservoir", DEFAULT_RECIPE.name), NULL]}
    steps = {
        "denoise": {"anyOf": [*component("denoiser", DEFAULT_DENOISER), NULL]},
        "reconstruct": {"anyOf": [of(ReconstructOptions, reservoir=reservoir), NULL]},
        "identify": {"anyOf": [*component("identifier", DEFAULT_IDENTIFIER), NULL]},
        "forecast": {"anyOf": [of(ForecastOptions, reservoir=reservoir), NULL]},
    }
    step = {"type": "object", "properties": steps, "additionalProperties": False, "maxProperties": 1}
    data = of(Data, simulate={"anyOf": [of(SimulationOptions), NULL]})
    experiment = of(
        Experiment,
        system={"anyOf": [of(Equations.Options), *component("system", None), local, local_system]},
        data=data,
        validation={"anyOf": [data, NULL]},
        steps={"type": "array", "items": {"anyOf": [step, {"enum": list(STEPS)}]}, "minItems": 1},
    )
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | experiment | {"required": ["data"], "$defs": definitions}


def _installed(kind: str) -> dict[str, type[Options]]:
    found = {}
    for component, _ in registry.catalogue().offers:
        if component.kind == kind:
            with suppress(InputError):  # `echolens list NAME` says why it cannot be used
                found[component.name] = registry.find(kind, component.name).Options
    return found
