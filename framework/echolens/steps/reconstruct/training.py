"""`reconstruct`: check the input, hand it to a trainer, and fit the observer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from echolens import registry
from echolens.errors import InputError
from echolens.interfaces.system import PhysicsResidual
from echolens.interfaces.trainer import Trainer, Training
from echolens.precision import float64
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, Recipe, as_recipe
from echolens.steps.reconstruct.observing import with_bounded_observer, with_observer
from echolens.steps.reconstruct.options import TRAINERS, ReconstructOptions
from echolens.steps.reconstruct.result import Reconstruction


def reconstruct(
    recording: Recording | Sequence[Recording],
    system: PhysicsResidual,
    *,
    trainer: str | Trainer = TRAINERS.default,
    integrator: str = "auto",
    reservoir: Recipe | str | None = DEFAULT_RECIPE,
    observer: str = "auto",
    seed: int = 0,
    **trainers: Mapping[str, Any] | None,
) -> Reconstruction:
    """Every state of `system` and its unknown parameters, from a recording or several runs that share them.

    `reservoir=None` skips the observer. A trainer's options go under its name: `adam={"steps": 2000}`.
    """
    recordings = [recording] if isinstance(recording, Recording) else list(recording)
    if not recordings or not all(isinstance(run, Recording) for run in recordings):
        raise InputError("Give a Recording, or a list of them: echolens.Recording(t, measured={name: values}).")
    if not isinstance(system, PhysicsResidual):
        raise InputError('Give a system, from echolens.create("system", name) or echolens.Equations(...).')
    settings: dict[str, Any] = {
        "integrator": integrator,
        "reservoir": None if reservoir is None else as_recipe(reservoir),
        **trainers,
    }
    settings["observer"] = observer
    if isinstance(trainer, Trainer):
        return train(recordings, system, ReconstructOptions.parse(settings), seed, trainer)
    return train(recordings, system, ReconstructOptions.parse(settings | {"trainer": trainer}), seed)


@float64
def train(
    recordings: Sequence[Recording],
    system: PhysicsResidual,
    options: ReconstructOptions,
    seed: int,
    trainer: Trainer | None = None,
) -> Reconstruction:
    """With the trainer of `options`, unless another is given."""
    for run in recordings:
        system.check_signals(list(run.measured), list(run.inputs))
    options.check(system)
    system.check_equations()
    trainer = trainer or registry.create("trainer", options.trainer.name, **options.trainer.settings)
    integrator = None if options.integrator == "auto" else options.integrator
    fit = trainer.train(Training(recordings, system, integrator, options.reservoir, seed))
    if not isinstance(fit, Reconstruction):
        raise TypeError(f"{type(trainer).__name__}.train must return an echolens.Reconstruction.")
    fit = replace(fit, recordings=tuple(recordings), time_unit=recordings[0].time_unit)
    if options.reservoir is not None and not trainer.trains_reservoir:
        return with_observer(fit, options.reservoir, options.observer, seed)
    return with_bounded_observer(fit)
