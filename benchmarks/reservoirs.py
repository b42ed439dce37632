"""The observer beside reservoirpy's echo state network."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np
from reservoirpy.nodes import Reservoir, Ridge

import echolens
from benchmarks.harness import Row, timed
from benchmarks.records import lorenz, rmse
from echolens import Floats, Recording, Simulation

DEGREE, WASHOUT, RIDGE = 20, 300, 1e-4
DRAWS, STREAMED_UNITS = 9, 600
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
    targets, seeds = {"z": train.truth["z"]}, range(seed, seed + DRAWS)
    fits = [timed(partial(echolens.fit_observer, train.recording, targets, recipe, each), 0) for each in seeds]
    applied = [timed(partial(fit.value.apply, later.recording), 0) for fit in fits]

    u, u_later = (np.column_stack(list(run.recording.measured.values())) for run in (train, later))
    u, u_later = ((values - u.mean(axis=0)) / u.std(axis=0) for values in (u, u_later))

    def peer_fit(seed: int) -> tuple[Reservoir, Ridge]:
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

    def peer_apply(reservoir: Reservoir, readout: Ridge) -> Floats:
        return readout.run(reservoir.run(u_later))[:, 0]

    peer_fits = [timed(partial(peer_fit, each), 0) for each in seeds]
    peer_applied = [timed(partial(peer_apply, *fit.value), 0) for fit in peer_fits]
    ours = z_error([timing.value["z"] for timing in applied], later)
    theirs = z_error([timing.value for timing in peer_applied], later)
    job = f"{units} units, 20,000 samples at 20 dB, median of {DRAWS} reservoirs"
    for name, own, peer in ("fit_observer", fits, peer_fits), ("Observer.apply", applied, peer_applied):
        seconds, peer_seconds = (median(timing.cold for timing in timings) for timings in (own, peer))
        yield Row(f"`{name}`, {job}", seconds, own[0].cold, ours, "reservoirpy", peer_seconds, theirs)
    if units == STREAMED_UNITS:
        reservoir, readout = peer_fits[0].value
        streamed = timed(partial(stream, fits[0].value, later.recording))
        stepped = timed(lambda: np.ravel([readout.step(reservoir.step(sample)) for sample in u_later]))
        ours, theirs = (z_error([timing.value], later) for timing in (streamed, stepped))
        peer_name = "reservoirpy's `step`, with no check of times, gaps or ranges"
        yield Row("`Observer.stream`, one of them", streamed.warm, streamed.cold, ours, peer_name, stepped.warm, theirs)


def stream(observer: echolens.Observer, recording: Recording) -> Floats:
    steps = observer.stream()
    samples = zip(*(values.tolist() for values in recording.measured.values()), strict=True)
    return np.array([steps.step({"x": x, "y": y})["z"] for x, y in samples])


def z_error(answers: list[Floats], run: Simulation) -> str:
    return f"z RMSE {median(rmse(z[WASHOUT:], run.truth['z'][WASHOUT:]) for z in answers):.3g}"
