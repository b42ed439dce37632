"""Choosing the options that the user left out. The work is bounded by a count, so the choice repeats."""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import numpy as np

from echolens import registry
from echolens.errors import InputError
from echolens.interfaces.reservoir import Reservoir
from echolens.progress import track
from echolens.registry import Recipe
from echolens.threads import one_blas_thread

# Each rung away from the defaults must lower the error by this factor. Less is the held-out samples' luck.
LEAST_GAIN = 1.04


@one_blas_thread()
def tune(recipe: Recipe, error: Callable[[dict[str, Any]], float], trials: int) -> dict[str, Any]:
    """Every option of the recipe's reservoir, with those left out chosen to lower `error`."""
    plugin = registry.find("reservoir", recipe.name)
    settings = complete(recipe)
    ladders = {name: values for name, values in plugin.tunable.items() if name not in recipe.settings}
    if not ladders:
        return settings
    cheap = {name: min(settings[name], most) for name, most in plugin.pilot.items() if name not in ladders}

    errors: dict[tuple[int, ...], float] = {}
    start = [_rung(values, settings[name]) for name, values in ladders.items()]
    search = _descend(start, ladders, errors)

    def chosen(rungs: tuple[int, ...]) -> dict[str, Any]:
        return {name: values[rung] for (name, values), rung in zip(ladders.items(), rungs, strict=True)}

    for _, rungs in zip(track(range(trials), "tuning the reservoir"), search, strict=False):
        try:
            distance = np.abs(np.subtract(rungs, start)).sum()
            errors[rungs] = error(settings | cheap | chosen(rungs)) * LEAST_GAIN**distance
        except InputError:  # a combination that the plugin refuses
            errors[rungs] = np.inf
    return settings | chosen(min(errors, key=errors.__getitem__))


def complete(recipe: Recipe) -> dict[str, Any]:
    """Every option of the recipe's reservoir, with defaults for those left out."""
    return dict(registry.find("reservoir", recipe.name).Options.parse(recipe.settings).model_dump())


def shared_options(settings: Mapping[str, Any]) -> Reservoir.Options:
    """Those of a reservoir's options that the framework acts on."""
    names = Reservoir.Options.model_fields
    return Reservoir.Options.parse({name: value for name, value in settings.items() if name in names})


def _rung(values: Sequence[Any], default: Any) -> int:
    return values.index(default) if default in values else len(values) // 2


def _descend(
    start: list[int], ladders: Mapping[str, Sequence[Any]], errors: Mapping[tuple[int, ...], float]
) -> Generator[tuple[int, ...], None, None]:
    """Coordinate descent. Yields each point whose error it needs, and then finds it in `errors`."""
    yield tuple(start)
    # Errors are flat far from the data's time scale, so the first ladder is tried whole.
    yield from ((rung, *start[1:]) for rung in range(len(next(iter(ladders.values())))) if rung != start[0])
    best, previous = min(errors, key=errors.__getitem__), None
    while best != previous:
        previous = best
        for axis, values in enumerate(ladders.values()):
            for direction in (-1, 1):
                while 0 <= (rung := best[axis] + direction) < len(values):
                    point = (*best[:axis], rung, *best[axis + 1 :])
                    if point not in errors:
                        yield point
                    if not errors[point] < errors[best]:
                        break
                    best = point
