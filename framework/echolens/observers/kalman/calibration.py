"""What a filter takes from the fitted record and from simulations: where to start, and how far to trust itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.flow import angles
from echolens.observers.envelope import usual_range
from echolens.observers.kalman.filter import KalmanFilter, answers
from echolens.observers.kalman.model import StochasticModel
from echolens.observers.kalman.recursion import LASTING_DRIFT, Answer
from echolens.observers.kalman.simulation import simulations
from echolens.observers.labelled import Labelled
from echolens.recording import Recording
from echolens.turns import whole_turns

MANY_STARTS, FEW_STARTS = 127, 31
SMALL = 12  # entries of the vector; beyond, each filter is dear, and no number of starts covers the states
POINTS_A_START, ITERATIONS = 30, 6
OVERLAP = 1.5  # on each cluster's covariance
NARROWEST = 0.003  # of each state's variance, added to each cluster's
EXPLORED, SIMULATED_A_SAMPLE = 40_000, 15  # samples that show where the system goes
SAMPLES = 5000  # of the record, on which the filter is tried
HELD_OUT_TENTHS = (4, 9)  # those of the reservoir
STRAINED = 0.5  # of an alarm; a filter that stays below it on the fitted record needs no more process noise
SLACKS = (1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100, 1e4)  # variances added in an interval, relative to the sensors' noise
SIGNIFICANT = 10.0  # the fall in deviance that more process noise must bring
EPISODE = 100  # samples over which the worst misfit of the fitted record is averaged


def untried_filter(model: StochasticModel, runs: Sequence[Recording]) -> KalmanFilter:
    """It has seen too little to know a training range, or an error on held-out samples."""
    reads, ends = _reads(runs), np.full(len(model.signals), np.finfo(float).max)
    return KalmanFilter(model=model, reads=reads, low=(-ends).tolist(), high=ends.tolist(), held_out={})


def calibrated_filter(model: StochasticModel, recorded: Sequence[Labelled], seed: int) -> KalmanFilter:
    """What the fitted record shows of misfit is allowed for, so that only more is an alarm."""
    samples = sum(len(run.states) for run in recorded)
    simulated = list(simulations(model, recorded, min(SIMULATED_A_SAMPLE * samples, EXPLORED - samples), seed))
    low, high = usual_range(np.concatenate([model.table(run.recording) for run in (*recorded, *simulated)]))
    model = _with_starts(model, np.concatenate([run.states for run in (*recorded, *simulated)]), seed)
    lengths = np.cumsum([0, *(len(run.states) for run in recorded)])
    runs = [run.head(SAMPLES) for run, before in zip(recorded, lengths, strict=False) if before < SAMPLES]
    tried = _tried(model, runs)
    if not (consistent := bool(tried.strain.max() < STRAINED)):
        for looser in [_with_slack(model, slack, runs) for slack in SLACKS]:
            if (trial := _tried(looser, runs)).deviance.sum() < tried.deviance.sum() - SIGNIFICANT:
                model, tried = looser, trial
            elif trial.deviance.sum() > tried.deviance.sum() + SIGNIFICANT and not trial.lost.any():
                break
    squares = np.asarray(tried.average) ** 2
    worst = np.max([part.mean(axis=0) for part in np.array_split(squares, len(squares) // EPISODE + 1)], axis=0)
    allowance = np.maximum(np.maximum(squares.mean(axis=0), worst / LASTING_DRIFT), 1)
    model = replace(model, numbers=model.numbers._replace(allowance=allowance))

    solved = np.concatenate([run.states for run in runs])
    errors = np.asarray(tried.states) - solved
    errors -= whole_turns(np.nan_to_num(errors)) * np.isin(model.system.states, angles(model.system))
    held_out = np.isin(10 * np.arange(len(solved)) // len(solved), HELD_OUT_TENTHS)
    spread = np.nanstd(np.concatenate([run.states for run in recorded]), axis=0)
    nrmse = np.sqrt(np.nanmean(errors[held_out] ** 2, axis=0)) / np.where(spread > 0, spread, 1)
    by_name = dict(zip(model.system.states, nrmse.tolist(), strict=True))
    return KalmanFilter(
        model=model,
        reads=_reads([run.recording for run in recorded]),
        low=low,
        high=high,
        held_out=by_name,
        consistent=consistent,
    )


def _reads(runs: Sequence[Recording]) -> list[str]:
    """The signals of the longest run."""
    longest = max(runs, key=len)
    return [*longest.measured, *longest.inputs]


def _tried(model: StochasticModel, runs: Sequence[Labelled]) -> Answer:
    blocks = [block for run in runs for block in answers(model, run.recording)]
    return Answer(*map(np.concatenate, zip(*blocks, strict=True)))


def _with_slack(model: StochasticModel, slack: float, recorded: Sequence[Labelled]) -> StochasticModel:
    """With the same process noise in every state, for its size."""
    numbers, size = model.numbers, len(model.system.states)
    samples = np.concatenate([model.table(run.recording) for run in recorded])[:, : len(model.structure.sensors)]
    powers = np.array([np.ones(samples.shape[1]), np.nanmean(np.abs(samples), axis=0), np.nanmean(samples**2, axis=0)])
    relative = np.nanmin(np.sum(numbers.noise * powers, axis=0) / np.nanvar(samples, axis=0))
    added = slack * min(relative, 1) * numbers.covariance.diagonal() * (np.arange(len(numbers.mean)) < size)
    looser = numbers._replace(diffusion=numbers.diffusion + added / model.dt, saturation=numbers.saturation + added)
    return replace(model, numbers=looser)


def _with_starts(model: StochasticModel, states: Floats, seed: int) -> StochasticModel:
    """With a prior wide enough for these `states`, and a narrow Gaussian for each cluster of them."""
    numbers, size, random = model.numbers, states.shape[1], np.random.default_rng(seed)
    states, covariance = states[np.isfinite(states).all(axis=1)], numbers.covariance.copy()
    variances = np.maximum(covariance.diagonal()[:size], np.mean((states - numbers.mean[:size]) ** 2, axis=0))
    covariance[np.diag_indices(size)] = variances
    count = MANY_STARTS if len(numbers.mean) <= SMALL else FEW_STARTS
    points = states[random.integers(len(states), size=count * POINTS_A_START)]
    labels = _clusters((points - points.mean(axis=0)) / np.sqrt(variances), count)
    centres, spreads = np.tile(numbers.mean, (count, 1)), np.tile(numbers.covariance, (count, 1, 1))
    for k in np.unique(labels):
        own = points[labels == k]
        centres[k, :size], spreads[k, :size], spreads[k, :, :size] = own.mean(axis=0), 0, 0
        spreads[k, :size, :size] = OVERLAP * np.cov(own.T, bias=True) + np.diag(NARROWEST * variances)
    return replace(model, numbers=numbers._replace(covariance=covariance, centres=centres, spreads=spreads))


def _clusters(points: Floats, count: int) -> NDArray[np.intp]:
    """Lloyd's k-means, from the first few points. SciPy's takes longer to import than a small fit takes."""
    centres = points[:count]
    for _ in range(ITERATIONS):
        labels = np.argmin(np.sum(centres**2, axis=1) - 2 * points @ centres.T, axis=1)
        members = labels == np.unique(labels)[:, None]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return np.asarray(labels)
