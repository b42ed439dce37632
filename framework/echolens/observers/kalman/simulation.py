"""Records like the fitted ones, made from the equations with their noise and their uncertain parameters."""

from collections.abc import Iterator, Sequence

import numpy as np

from echolens.arrays import Floats
from echolens.observers.kalman.kernels import simulated
from echolens.observers.kalman.model import StochasticModel
from echolens.observers.kalman.rows import Feeder
from echolens.observers.labelled import Labelled
from echolens.recording import Recording

LONGEST = 2048  # samples of one simulation; each has parameters of its own
SCATTER = 0.1  # of each state's standard deviation, by which a start lies off the fitted path
INPUT_BLOCKS = 8  # stretches of the logged inputs that are joined in a new order
FARTHEST = 3.0  # times the largest size of each state in the record; a simulation that goes further has run away
ONWARD = 0.85  # the chance that a simulation goes on from the last, to reach what the record never showed
QUIET = 0.5  # of the record's standard deviations; from a simulation that ends with less, none goes on


def simulations(model: StochasticModel, runs: Sequence[Labelled], samples: int, seed: int) -> Iterator[Labelled]:
    """Up to about so many `samples`. Each simulation has the times, gaps and conditions of a stretch of some run."""
    random, numbers, size = np.random.default_rng(seed), model.numbers, len(model.system.states)
    spread = np.sqrt(numbers.covariance.diagonal()[:size])
    path = np.vstack([run.states for run in runs])
    farthest, end = FARTHEST * (np.nanmax(np.abs(path), axis=0) + spread), None
    first_nuisance = len(numbers.mean) - len(model.structure.nuisances)
    powers, directions = np.linalg.eigh(numbers.covariance[first_nuisance:, first_nuisance:])
    while samples > 0:
        recording, states = runs[int(random.integers(len(runs)))]
        first = int(random.integers(max(len(recording) - LONGEST, 0) + 1))
        t, values = recording.t[first : first + LONGEST], _signals(model, recording, first, random)
        samples -= len(t)
        start = numbers.mean.copy()
        origin = random.choice([first, int(random.integers(len(recording)))])
        start[:size] = states[origin] + SCATTER * spread * random.standard_normal(size)
        if end is not None and random.random() < ONWARD:
            start[:size] = end
        start[first_nuisance:] = directions @ (np.sqrt(powers.clip(0)) * random.standard_normal(len(powers)))
        rows, last = Feeder(model, recording.conditions).push(t, values)
        true, drawn = (part[last] for part in simulated(model, start, rows, random))
        end = None
        if (np.abs(true) <= farthest).all() and np.isfinite(drawn).all():
            end = true[-1] if (true[len(true) // 2 :].std(axis=0) > QUIET * np.nanstd(path, axis=0)).all() else None
            yield Labelled(_as_logged(model, recording, t, values, drawn), true)


def _signals(model: StochasticModel, recording: Recording, first: int, random: np.random.Generator) -> Floats:
    """A stretch of the recording, with other inputs: a reservoir must not learn one sequence of them by heart."""
    sensors, logged = len(model.structure.sensors), model.table(recording)
    values = logged[first : first + LONGEST].copy()
    for rows in np.array_split(np.arange(len(values)), random.integers(1, INPUT_BLOCKS + 1)):
        values[rows, sensors:] = logged[random.integers(len(logged) - len(rows) + 1) + np.arange(len(rows)), sensors:]
    return values


def _as_logged(model: StochasticModel, like: Recording, t: Floats, values: Floats, drawn: Floats) -> Recording:
    """Missing, clipped and repeated where the recording's own samples are."""
    sensors, measured = model.structure.sensors, {}
    for name, own, samples in zip(sensors, values.T, drawn.T, strict=False):
        if name in model.repeating:
            samples = samples[np.maximum.accumulate(np.arange(len(t)) * np.append(True, np.diff(own) != 0))]
        measured[name] = np.where(np.isnan(own), np.nan, samples.clip(*model.clipping.get(name, [-np.inf, np.inf])))
    inputs = dict(zip(model.inputs, values[:, len(sensors) :].T, strict=True))
    return Recording(
        t, *({name: each[name] for name in own} for each, own in ((measured, like.measured), (inputs, like.inputs)))
    )
