"""The trajectory solve on the paper's case, beside CasADi and dynamax, and as the system grows."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

import echolens
from benchmarks.harness import Row, timed
from benchmarks.peers import ipopt, unscented
from benchmarks.records import lorenz, rmse

SAMPLES, DRAWS = 20_000, 10
GUESSES = {"sigma": {"guess": 5}, "rho": {"guess": 15}, "beta": {"guess": 1}}


def rows(seed: int) -> Iterator[Row]:
    draws = [lorenz(SAMPLES, seed + draw) for draw in range(DRAWS)]
    ours = [timed(partial(solve, draw), repeats=2) for draw in draws]
    job = f"Lorenz, z from x and y at 20 dB, {SAMPLES:,} samples, median of {DRAWS} draws"

    def accuracy(answers: list[np.ndarray]) -> str:
        """Of several answers to a draw, the best counts."""
        pairs = zip(map(np.atleast_2d, answers), draws, strict=True)
        return f"z RMSE {median(np.nanmin([rmse(z, draw.truth['z']) for z in zs]) for zs, draw in pairs):.2g}"

    ran = median(t.warm for t in ours), ours[0].cold, accuracy([t.value.states["z"] for t in ours])
    told = [
        (np.array([d.recording.measured[k] for k in "xy"]), np.std([d.truth[k] for k in "xy"], 1) / 10) for d in draws
    ]
    for start, whence in (ipopt.flat_start, "a flat start, as ours is"), (ipopt.driven_start, "z driven by x and y"):
        peers = [timed(ipopt.solver(samples, noise, start(samples)), repeats=0) for samples, noise in told]
        times = [timing.warm for timing in peers]
        peer = (
            f"CasADi with IPOPT from {whence}; told σ, q and the integrator; set-up not timed; "
            f"{min(times):.2g} to {max(times):.3g} s by draw"
        )
        yield Row(job, *ran, peer, median(times), accuracy([timing.value for timing in peers]))
        job = "The same"
    peers = [timed(partial(unscented.tunings, *given), repeats=1) for given in told]
    peer = "dynamax's unscented smoother, four tunings; told σ and the integrator; best picked by the truth"
    yield Row(job, *ran, peer, median(t.warm for t in peers), accuracy([timing.value for timing in peers]))

    for job, parameters in ("σ, ρ and β unknown", GUESSES), ("ρ given wrongly as 26", {"rho": 26}):
        timing = timed(partial(solve, draws[0], parameters=parameters), repeats=1)
        error = rmse(timing.value.states["z"], draws[0].truth["z"])
        yield Row(f"One draw, with {job}", timing.warm, timing.cold, f"z RMSE {error:.2g}, {timing.value.verdict}")
    yield lorenz96(40, 2, seed)
    for size in (10, 20, 40, 100, 200):
        yield lorenz96(size, 1, seed)


def solve(draw: echolens.Simulation, **options: object) -> echolens.Reconstruction:
    return echolens.reconstruct(draw.recording, echolens.create("system", "lorenz", **options), reservoir=None)


def lorenz96(size: int, every: int, seed: int) -> Row:
    system = echolens.create("system", "lorenz96", size=size)
    settings = {"samples": 2000, "dt": 0.02, "discard": 500 + 10 * size + seed % 1000, "integrator": "rk4"}
    draw = echolens.simulate(system, measured=system.states[::every], snr_db=20, seed=seed, **settings)
    timing = timed(lambda: echolens.reconstruct(draw.recording, system, reservoir=None), repeats=1)
    worst = max(rmse(timing.value.states[name], truth) / np.std(truth) for name, truth in draw.truth.items())
    job = f"Lorenz-96, {size} states, {size // every} measured, 2000 samples"
    return Row(job, timing.warm, timing.cold, f"worst nrmse {worst:.4f}, {timing.value.verdict}")
