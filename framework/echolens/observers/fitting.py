"""Fitting an observer to known targets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.observers.lessons import Run, allowance, excerpts, lessons, scalings
from echolens.observers.network import CHUNK, Network, draw
from echolens.observers.observer import Observer
from echolens.observers.readout import regress
from echolens.observers.sampling import Sampling
from echolens.observers.tuning import shared_options, tune
from echolens.precision import float64
from echolens.recording import Recording
from echolens.registry import ReservoirRecipe

DEFAULT_RECIPE = ReservoirRecipe("sparse_esn", {})
FEWEST_SAMPLES = 10
TRIALS = 20
# Errors are in standard deviations of the target.
MISLEADING_ERROR = 0.5  # on held-out samples
MISLEADING_START = 0.05  # left by the start at the end of the washout
NEGLIGIBLE_ERROR = 2e-4  # a smaller one is not worth the longer washout that it costs
RESTARTS = 6  # places at which the washout is measured
WASHOUT_MARGIN = 1.25  # a start elsewhere may take longer than the slowest of those


@float64
def fit_observer(
    recording: Recording | Sequence[Recording],
    targets: Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]],
    reservoir: ReservoirRecipe | str | None = None,
    seed: int = 0,
) -> Observer:
    """Teach a reservoir to give `targets` from the recording's measured signals and inputs.

    Several runs come as a list of recordings and a list of targets. A NaN target is not fitted.
    The reservoir's options that were left out are chosen on a held-out fifth of the samples.
    """
    recordings = [recording] if isinstance(recording, Recording) else list(recording)
    names, tables = _target_tables(recordings, targets)
    recipe = as_recipe(reservoir)
    options = shared_options(recipe.settings)
    sampling = Sampling.of(recordings)
    runs = [Run.of(*pair, sampling) for pair in zip(recordings, tables, strict=True)]
    washout = allowance(runs, options.washout)
    inputs, outputs = scalings(runs, options.standardise)
    everything = lessons(runs, inputs, outputs, washout)
    sample = lessons(excerpts(runs, washout), inputs, outputs, washout)

    def error(settings: dict[str, Any]) -> float:
        _, errors = regress(draw(recipe.name, settings, len(sampling.names), seed), sample).validate(
            options.ridge
        )
        return float(np.linalg.norm(np.maximum(errors, NEGLIGIBLE_ERROR)))

    settings = tune(recipe, error, TRIALS)
    drawn = draw(recipe.name, settings, len(sampling.names), seed)
    regression = regress(drawn, everything, "fitting the observer")
    ridges, errors = regression.validate(options.ridge)
    network = Network(drawn, regression.readout(ridges), inputs, outputs)

    warnings = [
        f"The observer misses {name} by {error:.0%} of its standard deviation on held-out samples. "
        "It needs a longer record, or signals that say more about it."
        for name, error in zip(names, errors, strict=True)
        if error > MISLEADING_ERROR
    ]
    if options.washout is None:
        start_errors = _start_errors(network, max((run.u for run in runs), key=len))
        unsettled = np.flatnonzero((start_errors > np.maximum(errors, NEGLIGIBLE_ERROR)).any(axis=1))
        washout = min(int(WASHOUT_MARGIN * unsettled.max(initial=0)) + 1, len(start_errors))
        if (start_errors[-1:] > np.maximum(2 * errors, MISLEADING_START)).any():
            warnings.append(
                f"The observer still depends on its start after {washout} samples. "
                "Train on a longer record, or give the reservoir a shorter memory."
            )
    return Observer(
        network=network,
        recipe=ReservoirRecipe(recipe.name, settings),
        sampling=sampling,
        targets=names,
        washout=washout,
        held_out=dict(zip(names, errors.tolist(), strict=True)),
        verdict="poor_fit" if warnings else "ok",
        warnings=tuple(warnings),
    )


def as_recipe(reservoir: ReservoirRecipe | str | None) -> ReservoirRecipe:
    """The recipe that a `reservoir` argument stands for."""
    if isinstance(reservoir, str):
        return ReservoirRecipe(reservoir, {})
    if not isinstance(reservoir, ReservoirRecipe | None):
        raise InputError('`reservoir` must be a name, or come from echolens.create("reservoir", name, ...).')
    return reservoir or DEFAULT_RECIPE


def _target_tables(recordings: Sequence[Recording], targets: Any) -> tuple[tuple[str, ...], list[Floats]]:
    """The targets' names, and their columns for each run."""
    each = list(targets) if isinstance(targets, Sequence) else [targets]
    if (
        not recordings
        or len(each) != len(recordings)
        or not all(hasattr(run, "keys") and len(run) for run in each)
    ):
        raise InputError('Give a mapping of targets for each recording: {"z": values}.', ("targets",))
    if (count := min(map(len, recordings))) < FEWEST_SAMPLES:
        raise InputError(f"A reservoir needs runs of {FEWEST_SAMPLES} samples or more, not {count}.")
    names, runs = tuple(each[0].keys()), zip(each, map(len, recordings), strict=True)
    return names, [np.column_stack([_target(run, name, length) for name in names]) for run, length in runs]


def _target(targets: Mapping[str, ArrayLike], name: str, length: int) -> Floats:
    with suppress(KeyError, TypeError, ValueError):
        values = np.asarray(targets[name], float).reshape(length)
        if np.isfinite(values).any():
            return np.where(np.isfinite(values), values, np.nan)
    raise InputError(
        f"The target {name!r} needs a value for each of the {length} samples, with NaN for those unknown.",
        ("targets", name),
    )


def _start_errors(network: Network, u: Floats) -> Floats:
    """At each tick after a restart, the most that each scaled output differs from a running network's."""
    length = min(len(u) // 3, CHUNK)
    running = network.run(u[: RESTARTS * CHUNK // 2])
    starts = np.linspace(length, len(running) - length, RESTARTS, dtype=int)
    errors = [network.run(u[start : start + length]) - running[start : start + length] for start in starts]
    return np.asarray(np.abs(errors).max(axis=0) / network.outputs.spread)
