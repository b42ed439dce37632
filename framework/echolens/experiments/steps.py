"""The `steps` section: each step's options, checked, and the function that runs it.

A step's module is imported when the step is named, so that identification starts without JAX.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from echolens import registry
from echolens.errors import InputError
from echolens.experiments.schema import check_keys, named, under
from echolens.options import Options
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, ReservoirRecipe

if TYPE_CHECKING:
    from echolens.interfaces.system import PhysicsResidual


@dataclass(frozen=True)
class Context:
    system: "PhysicsResidual | None"
    seed: int
    runs: int
    earlier: tuple[str, ...]
    """The steps before this one."""


@dataclass(frozen=True)
class Step:
    settings: dict[str, Any]
    """With every default filled in."""
    run: Callable[[list[Recording], Mapping[str, Any]], Any]
    """From the recordings and the earlier steps' results to a result, or to a list with one for each run."""


def prepare(name: str, settings: Any, context: Context) -> Step:
    return _PREPARE[name](named(settings), context)


def _denoise(settings: dict[str, Any], _: Context) -> Step:
    from echolens.steps.denoise import DEFAULT_DENOISER, denoise

    name, denoiser = _component("denoiser", settings, DEFAULT_DENOISER)
    return Step(
        {"name": name, **denoiser.options.model_dump()},
        lambda recordings, _: [denoise(recording, denoiser) for recording in recordings],
    )


def _identify(settings: dict[str, Any], context: Context) -> Step:
    from echolens.steps.identify import DEFAULT_IDENTIFIER, identify

    if context.runs > 1:
        raise InputError("This step takes one file. To identify each of several, sweep `data.file`.")
    name, identifier = _component("identifier", settings, DEFAULT_IDENTIFIER)
    return Step(
        {"name": name, **identifier.options.model_dump()}, lambda recordings, _: identify(recordings[0], identifier)
    )


def _reconstruct(settings: dict[str, Any], context: Context) -> Step:
    from echolens.steps.reconstruct import reconstruct
    from echolens.steps.reconstruct.options import ReconstructOptions

    if (system := context.system) is None:
        raise InputError("This step needs equations. Add a `system` section, or use `identify`.")
    options, recipe = _with_reservoir(ReconstructOptions, {"reservoir": {}} | settings)
    options.check(system, recipe)
    return Step(
        options.model_dump() | {"reservoir": recipe_settings(recipe)},
        lambda recordings, _: reconstruct(recordings, system, **dict(options), reservoir=recipe, seed=context.seed),
    )


def _forecast(settings: dict[str, Any], context: Context) -> Step:
    from echolens.steps.forecast import ForecastOptions, forecast

    options, recipe = _with_reservoir(ForecastOptions, settings)
    needed = {"equations": "reconstruct", "linear": "identify"}.get(options.method)
    if needed and needed not in context.earlier:
        raise InputError(f"This method needs `{needed}` before it. Add that, or use `auto`.", ("method",))

    def run(recordings: Sequence[Recording], earlier: Mapping[str, Any]) -> Any:
        models = [earlier[step] for step in ("reconstruct", "identify") if step in earlier]
        return forecast([*models, *recordings], **dict(options), reservoir=recipe, seed=context.seed)

    return Step(options.model_dump() | {"reservoir": recipe_settings(recipe)}, run)


def _with_reservoir(kind: type[Options], settings: dict[str, Any]) -> tuple[Any, ReservoirRecipe | None]:
    """A step's own options, and the reservoir among them."""
    check_keys(settings, kind, "reservoir")
    section = settings.pop("reservoir", None)
    options = kind.parse(settings)
    if section is None:
        return options, None
    with under("reservoir"):
        return options, _component("reservoir", named(section), DEFAULT_RECIPE.name)[1]


def _component(kind: registry.Kind, settings: dict[str, Any], default: str) -> tuple[str, Any]:
    name = settings.pop("name", default)
    check_keys(settings, registry.find(kind, name).Options, "name")
    return name, registry.create(kind, name, **settings)


def recipe_settings(recipe: ReservoirRecipe | None) -> dict[str, Any] | None:
    """A reservoir as an experiment file writes it."""
    return {"name": recipe.name, **recipe.settings} if recipe else None


_PREPARE = {"denoise": _denoise, "reconstruct": _reconstruct, "identify": _identify, "forecast": _forecast}
