"""What a study can determine: the Cramér-Rao bound at the truth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.scoreboard.reconstruct.studies import Study
from benchmarks.scoreboard.reconstruct.truth import Run, Signals

DETERMINED = 0.25  # the largest deviation, as a share of a parameter's value or of a state's spread
SPARE_SAMPLES = 3  # beyond the unknowns, to tell the noise
NUDGE = 1e-4
QUIETEST = 1e-4  # of a signal's spread: with less noise, the slopes' own error would pass for information
CHAOTIC_PACES = 5  # slopes along a chaotic path soon overflow, so a stretch this long stands for each of the others


class Bound(NamedTuple):
    parameters: dict[str, float]
    """Each unknown's least deviation, over its value."""
    determined: bool
    fault: float
    """By how many deviations the fault shows, once the unknowns have absorbed what they can of it."""


def cramer_rao(study: Study, sd: Signals, fault: Signals | None = None) -> Bound:
    """`fault` is a change in the signals, whose size counts as one more unknown."""
    stretches = 1.0
    if study.model.chaotic:
        t = study.run.t
        opening = t[t <= CHAOTIC_PACES * study.model.pace]
        study, stretches = study.changed(t=opening), len(t) / len(opening)
        sd = {name: values[: len(opening)] for name, values in sd.items()}
    keys, signals, states = _slopes(study)
    floored = [np.maximum(sd[name], QUIETEST * study.signals[name].std()) for name in study.measured]
    weights = np.sqrt(stretches) / np.concatenate(floored)
    if fault:
        signals = np.c_[signals, np.concatenate([fault[name] for name in study.measured])]
    if not signals.size:
        return Bound({}, True, 0)
    _, strengths, directions = np.linalg.svd(np.linalg.qr(signals * weights[:, None], "r"), full_matrices=False)
    root = directions.T / np.maximum(strengths, 1e-12)  # of the covariance
    least = np.linalg.norm(root, axis=1)
    parameters = {
        name: max(least[column] for column, key in enumerate(keys) if key[0] == name) for name in study.unknown
    }
    spreads = np.array([path.std() for path in study.states.values()])
    errors = np.sqrt(np.square(states @ root[: len(keys)]).sum(axis=2).mean(axis=1))
    determined = (
        np.count_nonzero(weights) * stretches >= len(least) + SPARE_SAMPLES
        and all(share <= DETERMINED for share in parameters.values())
        and (errors <= DETERMINED * spreads).all()
    )
    return Bound(parameters, bool(determined), float(1 / least[-1]) if fault else 0)


def _slopes(study: Study) -> tuple[list[tuple[str, int]], np.ndarray, np.ndarray]:
    """The unknowns as (name, run), and the slopes in each of the signals end to end and of every state."""
    starts = [state for state in study.model.equations if state not in study.told]
    own, numbers = [*study.per_run, *starts], range(len(study.runs))
    keys = [(name, -1) for name in study.unknown if name not in own] + [(name, k) for name in own for k in numbers]
    edges = np.cumsum([0, *(len(run.t) for run in study.runs)])
    slopes = np.zeros((len(study.measured) + len(study.states), edges[-1], len(keys)))
    for column, (name, only) in enumerate(keys):
        for number, run in enumerate(study.runs):
            if only in (-1, number):
                step = NUDGE * (study.states[name].std() if name in starts else run.values[name])
                up, down = (_nudged(run, name, change, study.measured) for change in (step, -step))
                slopes[:, edges[number] : edges[number + 1], column] = (up - down) / (2 * NUDGE)
    signals, states = np.split(slopes, [len(study.measured)])
    return keys, np.concatenate(signals), states


def _nudged(run: Run, name: str, change: float, measured: list[str]) -> np.ndarray:
    run = replace(run, values=run.values | {name: run.values[name] + change})
    return np.array([*run.read(measured, run.states).values(), *run.states.values()])
