"""An observer from labels, with no equations."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.observers.fitting import fit_reservoir
from echolens.observers.labelled import Labelled
from echolens.observers.observer import Observer
from echolens.recording import Recording
from echolens.registry import Recipe, as_recipe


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
    own = [Labelled(*pair) for pair in zip(recordings, tables, strict=True)]
    return Observer(reservoir=fit_reservoir(own, names, as_recipe(reservoir), seed)).judged()


def _target_tables(recordings: Sequence[Recording], targets: Any) -> tuple[tuple[str, ...], list[Floats]]:
    """The targets' names, and their columns for each run."""
    each = list(targets) if isinstance(targets, Sequence) else [targets]
    if not recordings or len(each) != len(recordings) or not all(hasattr(run, "keys") and len(run) for run in each):
        raise InputError('Give a mapping of targets for each recording: {"z": values}.', ("targets",))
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
