"""The observer beside reservoirpy's echo state network."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from reservoirpy.nodes import Reservoir, Ridge

import echolens
from benchmarks.harness import Row, timed
from benchmarks.records import lorenz, rmse
from echolens import Floats, Recording, Simulation

DEGREE, WASHOUT, RIDGE = 20, 300, 1e-4
STREAMED_UNITS = 600
SETTINGS = {"spectral_radius": 0.8, "leak_rate": 0.1, "input_scaling": 0.4, "bias_scaling": 1.0}


def rows(seed: int) -> Iterator[Row]:
    train, later = lorenz(20_000, seed), lorenz(20_000, seed + 1)
    for units in (100, 600, 2000):
        yield from beside_reservoirpy(train, later, units, seed)


def beside_reservoirpy(train: Simulation, later: Simulation, units: int, seed: int) -> Iterator[Row]:
    """Both get the same settings and connectivity, and draw their reservoir within the time of the fit."""
    recipe = echolens.create(
        "reservoir", "sparse_esn", units=units, degree=DEGREE, washout=WASHOUT, ridge=RIDGE, **SETTINGS
    )
    seeds = iter(range(seed, seed + 100))  # a new one for each fit, so that no drawn matrix is reused
    fit = timed(lambda: echolens.fit_observer(train.recording, {"z": train.truth["z"]}, recipe, next(seeds)))
    applied = timed(lambda: fit.value.apply(later.recording)["z"])

    u, u_later = (np.column_stack(list(run.recording.measured.values())) for run in (train, later))
    u, u_later = ((values - u.mean(axis=0)) / u.std(axis=0) for values in (u, u_later))

    def peer_fit() -> tuple[Reservoir, Ridge]:
        # Node by node, which is faster than a reservoirpy Model.
        reservoir = Reservoir(
            units,
            lr=SETTINGS["leak_rate"],
            sr=SETTINGS["spectral_radius"],
            input_scaling=SETTINGS["input_scaling"] / 6**0.5,  # its weights are ±1; this matches their RMS
            input_connectivity=1.0,
            rc_connectivity=DEGREE / units,
            bias=np.random.default_rng(seed).uniform(-1, 1, units),
            seed=seed,
        )
        return reservoir, Ridge(RIDGE).fit(reservoir.run(u), train.truth["z"][:, None], warmup=WASHOUT)

    peer = timed(peer_fit, 2)
    reservoir, readout = peer.value
    peer_applied = timed(lambda: readout.run(reservoir.run(u_later))[:, 0], 2)
    ours, theirs = z_error(applied.value, later), z_error(peer_applied.value, later)
    job = f"{units} units, 20,000 samples at 20 dB"
    yield Row(f"fit_observer, {job}", fit.warm, fit.cold, ours, "reservoirpy", peer.warm, theirs)
    yield Row(f"Observer.apply, {job}", applied.warm, applied.cold, ours, "reservoirpy", peer_applied.warm, theirs)
    if units == STREAMED_UNITS:
        streamed = timed(partial(stream, fit.value, later.recording))
        stepped = timed(lambda: [readout.step(reservoir.step(sample)) for sample in u_later])
        peer_name = "reservoirpy's `step`, with no check of times, gaps or ranges"
        accuracy = z_error(streamed.value, later)
        yield Row(f"Observer.stream, {job}", streamed.warm, streamed.cold, accuracy, peer_name, stepped.warm, theirs)


def stream(observer: echolens.Observer, recording: Recording) -> Floats:
    steps = observer.stream()
    samples = zip(*(values.tolist() for values in recording.measured.values()), strict=True)
    return np.array([steps.step({"x": x, "y": y})["z"] for x, y in samples])


def z_error(z: Floats, run: Simulation) -> str:
    return f"z RMSE {rmse(z[WASHOUT:], run.truth['z'][WASHOUT:]):.3g}"
