"""`reconstruct`: check the input, hand it to a trainer, and fit the observer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from echolens.errors import InputError
from echolens.interfaces.system import PhysicsResidual
from echolens.precision import float64
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, ReservoirRecipe, as_recipe
from echolens.results import worst
from echolens.steps.reconstruct.adam import AdamOptions, train_adam
from echolens.steps.reconstruct.options import ReconstructOptions
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.trajectory.training import train_trajectory


@float64
def reconstruct(
    recording: Recording | Sequence[Recording],
    system: PhysicsResidual,
    *,
    trainer: str = "trajectory",
    integrator: str = "auto",
    reservoir: ReservoirRecipe | str | None = DEFAULT_RECIPE,
    adam: AdamOptions | Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Reconstruction:
    """Every state of `system` and its unknown parameters, from a recording or several runs that share them.

    `reservoir=None` skips the observer.
    """
    options = ReconstructOptions.parse({"trainer": trainer, "integrator": integrator, "adam": adam})
    recordings = [recording] if isinstance(recording, Recording) else list(recording)
    if not recordings or not all(isinstance(run, Recording) for run in recordings):
        raise InputError("Give a Recording, or a list of them: echolens.Recording(t, measured={name: values}).")
    if not isinstance(system, PhysicsResidual):
        raise InputError('Give a system, from echolens.create("system", name) or echolens.Equations(...).')
    for run in recordings:
        system.check_signals(list(run.measured), list(run.inputs))
    recipe = None if reservoir is None else as_recipe(reservoir)
    options.check(system, recipe)
    system.check_equations()
    method = None if options.integrator == "auto" else options.integrator
    if recipe and options.trainer == "adam":
        return train_adam(recordings, system, recipe, options.adam, seed, method)
    fit = train_trajectory(recordings, system, method, seed)
    return _with_observer(fit, recordings, recipe, seed) if recipe else fit


def _with_observer(
    fit: Reconstruction, recordings: list[Recording], recipe: ReservoirRecipe, seed: int
) -> Reconstruction:
    """Fit the observer to the runs that can teach it. Its faults do not change the states' verdict."""
    from echolens.observers.fitting import FEWEST_SAMPLES, fit_observer  # Equinox loads only for a reservoir

    longest = max(recordings, key=len)
    runs = [
        index
        for index, run in enumerate(recordings)
        if len(run) >= FEWEST_SAMPLES and run.measured.keys() == longest.measured.keys()
    ]
    if not runs:
        return fit
    targets = [{name: state[fit.run == index] for name, state in fit.states.items()} for index in runs]
    try:
        observer = fit_observer([recordings[index] for index in runs], targets, recipe, seed)
    except InputError as error:
        return replace(fit, warnings=(*fit.warnings, f"There is no observer. {error}"))
    warnings = fit.warnings + observer.warnings
    if fit.verdict != "ok":  # it has learned those states, so whoever applies it later must hear of that
        observer = replace(observer, verdict=worst([fit.verdict, observer.verdict]), warnings=warnings)
    return replace(fit, observer=observer, warnings=warnings)
