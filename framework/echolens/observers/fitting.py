"""Fitting an observer to known targets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.errors import MOST_NAMES_LISTED, InputError
from echolens.observers.network import ReservoirNetwork, draw
from echolens.observers.observer import Observer
from echolens.observers.readout import regress
from echolens.observers.sampling import Sampling
from echolens.observers.training_data import TickedRun, excerpts, scalings, split, training_washout
from echolens.observers.tuning import shared_options, tune
from echolens.observers.washout import measure_washout
from echolens.precision import float64
from echolens.recording import Recording
from echolens.registry import Recipe, as_recipe

FEWEST_SAMPLES = 10
TRIALS = 24
# Errors are in standard deviations of the target.
MISLEADING_ERROR = 0.5  # on held-out samples
NEGLIGIBLE_ERROR = 2e-4  # a smaller one is not worth the longer washout that it costs
RESTARTS = 6  # places at which the washout is measured


@float64
def fit_observer(
    recording: Recording | Sequence[Recording],
    targets: Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]],
    reservoir: Recipe | str | None = None,
    seed: int = 0,
) -> Observer:
    """Teach a reservoir to give `targets` from the recording's measured signals and inputs.

    Several runs come as a list of recordings and a list of targets. A NaN target is not fitted.
    The reservoir's options that were left out are chosen on a held-out fifth of the samples.
    """
    recordings = [recording] if isinstance(recording, Recording) else list(recording)
    names, tables = _target_tables(recordings, targets)
    tables = [values[_last_rows(run)] for run, values in zip(recordings, tables, strict=True)]
    recordings = [run.distinct() for run in recordings]
    recipe = as_recipe(reservoir)
    options = shared_options(recipe.settings)
    sampling = Sampling.of(recordings)
    runs = [TickedRun.of(*pair, sampling) for pair in zip(recordings, tables, strict=True)]
    washout = training_washout(runs, options.washout)
    inputs, outputs = scalings(runs, options.standardise)
    longest = max((run.u for run in runs), key=len)

    def fit(
        settings: dict[str, Any], part: Sequence[TickedRun], task: str | None = None
    ) -> tuple[ReservoirNetwork, Floats]:
        drawn = draw(recipe.name, settings, len(sampling.names), seed)
        regression = regress(drawn, split(part, inputs, outputs, washout), task)
        ridges, errors = regression.validate(options.ridge)
        return ReservoirNetwork(drawn, regression.readout(ridges), inputs, outputs), errors

    sample, least = excerpts(runs, washout), np.inf

    def error(settings: dict[str, Any]) -> float:
        nonlocal least
        network, errors = fit(settings, sample)
        errors = np.maximum(errors, NEGLIGIBLE_ERROR)
        total = float(np.linalg.norm(errors))
        if total < least and options.washout is None and not measure_washout(network, longest, errors, 2).enough:
            return 1 + total  # behind every reservoir that can forget its start
        least = min(least, total)
        return total

    settings = tune(recipe, error, TRIALS)
    network, errors = fit(settings, runs, "fitting the observer")
    missed = [f"{name} by {error:.0%}" for name, error in zip(names, errors, strict=True) if error > MISLEADING_ERROR]
    warnings = [
        f"The observer misses {', '.join(missed[:MOST_NAMES_LISTED])} of its standard deviation on held-out samples. "
        "It needs a longer record, or signals that say more about it."
    ] * bool(missed)
    if options.washout is None:
        washout, enough = measure_washout(network, longest, np.maximum(errors, NEGLIGIBLE_ERROR), RESTARTS)
        if not enough:
            warnings.append(
                f"The observer still depends on its start after {washout} samples. "
                "Train on a longer record, or give the reservoir a shorter memory."
            )
    return Observer(
        network=network,
        recipe=Recipe(recipe.name, settings),
        sampling=sampling,
        targets=names,
        washout=washout,
        held_out=dict(zip(names, errors.tolist(), strict=True)),
        verdict="poor_fit" if warnings else "ok",
        warnings=tuple(warnings),
    ).calibrated(max(recordings, key=len), tables)


def _target_tables(recordings: Sequence[Recording], targets: Any) -> tuple[tuple[str, ...], list[Floats]]:
    """The targets' names, and their columns for each run."""
    each = list(targets) if isinstance(targets, Sequence) else [targets]
    if not recordings or len(each) != len(recordings) or not all(hasattr(run, "keys") and len(run) for run in each):
        raise InputError('Give a mapping of targets for each recording: {"z": values}.', ("targets",))
    if (count := min(len(run.distinct()) for run in recordings)) < FEWEST_SAMPLES:
        raise InputError(f"A reservoir needs runs of {FEWEST_SAMPLES} samples or more, not {count}.")
    names, runs = tuple(each[0].keys()), zip(each, map(len, recordings), strict=True)
    return names, [np.column_stack([_target(run, name, length) for name in names]) for run, length in runs]


def _last_rows(recording: Recording) -> Any:
    """Of each time."""
    return np.append(np.diff(recording.t) > 0, True) if recording.repeats else slice(None)


def _target(targets: Mapping[str, ArrayLike], name: str, length: int) -> Floats:
    with suppress(KeyError, TypeError, ValueError):
        values = np.asarray(targets[name], float).reshape(length)
        if np.isfinite(values).any():
            return np.where(np.isfinite(values), values, np.nan)
    raise InputError(
        f"The target {name!r} needs a value for each of the {length} samples, with NaN for those unknown.",
        ("targets", name),
    )
