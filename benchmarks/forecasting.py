"""Forecasts of the Lorenz system, and of the Santa Fe laser beside reservoirpy."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from reservoirpy.nodes import Reservoir, Ridge

import echolens
from benchmarks.harness import Row, timed
from benchmarks.records import lorenz
from echolens import Floats, Recording

LYAPUNOV_EXPONENT = 0.934  # Doan et al.
TRAIN, AHEAD, STARTS = 1000, 100, range(1400, 9001, 400)  # the Santa Fe protocol


def rows(seed: int) -> Iterator[Row]:
    run = lorenz(24_000, seed, snr_db=None)
    past = {name: values[:20_000] for name, values in run.recording.measured.items()}
    truth = {name: values[20_000:] for name, values in run.truth.items()}
    recording = Recording(run.recording.t[:20_000], past)
    fit = echolens.reconstruct(recording, echolens.create("system", "lorenz"), reservoir=None)
    for method in ("equations", "reservoir"):
        made = timed(partial(echolens.forecast, fit, 40, method, seed=seed), 1)
        accuracy = f"valid for {made.value.valid_time(truth) * LYAPUNOV_EXPONENT:.1f} Lyapunov times"
        yield Row(f"forecast of clean Lorenz by {method}, 4000 steps", made.warm, made.cold, accuracy)
    if folder := os.environ.get("ECHOLENS_REFERENCE_DATA"):
        yield laser(np.load(Path(folder, "santafe_laser.npy")).ravel().astype(float), seed)


def laser(intensity: Floats, seed: int) -> Row:
    seconds, ours, theirs, random = [], [], [], np.random.default_rng(seed)
    for start in STARTS:
        past, truth = intensity[start - TRAIN : start], intensity[start : start + AHEAD]
        made = timed(partial(echolens.forecast, Recording(np.arange(TRAIN), {"y": past}), AHEAD, seed=seed), 0)
        seconds.append(made.cold)
        ours.append(nmse(made.value["y"], truth))
        theirs.append(nmse(tuned_reservoirpy(past, made.cold, random), truth))
    return Row(
        f"forecast of the Santa Fe laser, {AHEAD} steps from {TRAIN} samples, median of {len(STARTS)} starts",
        float(np.median(seconds)),
        seconds[0],
        f"NMSE {np.median(ours):.2g}",
        "reservoirpy, given the same time for a random search",
        None,
        f"NMSE {np.median(theirs):.2g}",
    )


def tuned_reservoirpy(past: Floats, seconds: float, random: np.random.Generator) -> Floats:
    """The best of a random search, each draw judged by its forecast of the last samples."""
    scaled, trials, deadline = ((past - past.mean()) / past.std())[:, None], [], perf_counter() + seconds
    while not trials or perf_counter() < deadline:
        settings = {
            "sr": random.uniform(0.5, 1.2),
            "lr": random.uniform(0.3, 1),
            "input_scaling": 10 ** random.uniform(-1, 0.3),
            "bias": random.uniform(0, 1) * random.uniform(-1, 1, 300),
            "seed": int(random.integers(2**31)),
        }
        run = partial(closed_loop, settings, 10 ** random.uniform(-7, -1))
        trials.append((nmse(run(scaled[:-AHEAD]), scaled[-AHEAD:, 0]), run))
    return min(trials, key=lambda trial: trial[0])[1](scaled) * past.std() + past.mean()


def closed_loop(settings: dict[str, object], ridge: float, past: Floats) -> Floats:
    """reservoirpy's forecast, held within the record's range, without which it often diverges."""
    reservoir = Reservoir(300, input_connectivity=1.0, **settings)
    readout, ahead = Ridge(ridge).fit(reservoir.run(past[:-1]), past[1:], warmup=50), [past[-1]]
    for _ in range(AHEAD):
        ahead.append(readout.step(reservoir.step(ahead[-1])).clip(past.min(), past.max()))
    return np.ravel(ahead[1:])


def nmse(forecast: Floats, truth: Floats) -> float:
    return float(np.mean((forecast - truth) ** 2) / truth.var())
