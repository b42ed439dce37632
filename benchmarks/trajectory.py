"""The trajectory solve on the paper's case, beside CasADi and dynamax, and as records and systems grow."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, UKFHyperParams, unscented_kalman_smoother
from scipy.signal import lfilter

import echolens
from benchmarks.harness import Row, timed

DT, SAMPLES, DRAWS = 0.01, 20_000, 10
CASADI_DRAWS, CASADI_MODEL_ERROR = 3, 1e-4
FILTER_VARIANCES = (1e-8, 1e-6, 1e-4, 1e-2)


def rows(seed: int) -> Iterator[Row]:
    draws = [lorenz(SAMPLES, seed + draw) for draw in range(DRAWS)]
    first = timed(partial(solve, draws[0]), repeats=0)
    ours = [timed(partial(solve, draw), repeats=1) for draw in draws]
    seconds = float(np.median([timing.warm for timing in ours]))
    errors = [rmse(timing.value, draw) for timing, draw in zip(ours, draws, strict=True)]

    for start, told in (flat_start, "a flat start, as ours is"), (driven_start, "z driven by the samples as its start"):
        peers = [timed(casadi_solver(draw, start(draw)), repeats=0) for draw in draws[:CASADI_DRAWS]]
        peer_errors = [rmse(peer.value, draw) for peer, draw in zip(peers, draws, strict=False)]
        yield Row(
            f"Lorenz, z from x and y at 20 dB, 20,000 samples, median of {CASADI_DRAWS} draws",
            float(np.median([timing.warm for timing in ours[:CASADI_DRAWS]])),
            first.cold,
            f"z RMSE {np.median(errors[:CASADI_DRAWS]):.4f}",
            f"CasADi with IPOPT on the same objective; given σ, q, the integrator and {told}; set-up not timed",
            float(np.median([peer.warm for peer in peers])),
            f"z RMSE {np.median(peer_errors):.4f}",
        )
    tuned = [timed(partial(best_smoother_error, draw), repeats=0 if k else 1) for k, draw in enumerate(draws)]
    yield Row(
        f"The same, median of {DRAWS} draws",
        seconds,
        accuracy=f"z RMSE {np.median(errors):.4f}",
        peer="dynamax's unscented smoother, four tunings; told σ and the integrator; best picked by the truth",
        peer_seconds=float(np.median([timing.warm for timing in tuned])),
        peer_accuracy=f"z RMSE {np.median([timing.value for timing in tuned]):.4f}",
    )
    for samples in (100, 10_000, 100_000, 1_000_000):
        draw = lorenz(samples, seed)
        timing = timed(partial(solve, draw), repeats=1 if samples < 1e6 else 0)
        yield Row(f"Lorenz, {samples:,} samples", timing.warm, accuracy=f"z RMSE {rmse(timing.value, draw):.4f}")
    yield lorenz96(40, 2, seed)
    for size in (10, 40, 100, 200):
        yield lorenz96(size, 1, seed)


def lorenz(samples: int, seed: int) -> echolens.Simulation:
    start = dict(zip("xyz", np.random.default_rng(seed).normal([0, 0, 25], 5), strict=True))
    settings = {"dt": DT, "integrator": "euler", "snr_db": 20, "initial": start, "discard": 500}
    return echolens.simulate(echolens.create("system", "lorenz"), measured="xy", samples=samples, seed=seed, **settings)


def solve(draw: echolens.Simulation) -> np.ndarray:
    return echolens.reconstruct(draw.recording, echolens.create("system", "lorenz"), reservoir=None).states["z"]


def rmse(z: np.ndarray, draw: echolens.Simulation) -> float:
    return float(np.sqrt(np.mean((z - draw.truth["z"]) ** 2)))


def lorenz96(size: int, every: int, seed: int) -> Row:
    system = echolens.create("system", "lorenz96", size=size)
    settings = {
        "samples": 2000,
        "dt": 0.02,
        "discard": 500 + 10 * size + seed % 1000,
        "snr_db": 20,
        "integrator": "rk4",
    }
    draw = echolens.simulate(system, measured=system.states[::every], seed=seed, **settings)
    timing = timed(lambda: echolens.reconstruct(draw.recording, system, reservoir=None), repeats=int(size < 100))
    worst = max(np.std(timing.value.states[name] - truth) / np.std(truth) for name, truth in draw.truth.items())
    job = f"Lorenz-96, {size} states, {size // every} measured, 2000 samples"
    return Row(job, timing.warm, timing.cold, f"worst nrmse {worst:.4f}, {timing.value.verdict}")


def euler_step(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    return x + DT * 10 * (y - x), y + DT * (x * (28 - z) - y), z + DT * (x * y - 8 / 3 * z)


def samples_and_noise(draw: echolens.Simulation) -> tuple[np.ndarray, np.ndarray]:
    samples = np.array([draw.recording.measured[name] for name in "xy"])
    return samples, np.array([draw.truth[name].std() / 10 for name in "xy"])


def flat_start(draw: echolens.Simulation) -> np.ndarray:
    return np.full(SAMPLES, draw.truth["z"].mean())


def driven_start(draw: echolens.Simulation) -> np.ndarray:
    """A trick that suits this one system: z's own equation is stable when x and y are given."""
    x, y = draw.recording.measured.values()
    return lfilter([0, DT], [1, DT * 8 / 3 - 1], x * y, zi=flat_start(draw)[:1])[0]


def casadi_solver(draw: echolens.Simulation, z: np.ndarray) -> Callable[[], np.ndarray]:
    import casadi

    samples, noise = samples_and_noise(draw)
    state, states = casadi.SX.sym("state", 3), casadi.MX.sym("states", 3, SAMPLES)
    step = casadi.Function("step", [state], [casadi.vertcat(*euler_step(*casadi.vertsplit(state)))])
    defects = (states[:, 1:] - step.map(SAMPLES - 1)(states[:, :-1])) / CASADI_MODEL_ERROR
    misses = casadi.diag(1 / noise) @ (states[:2, :] - samples)
    problem = {"x": casadi.vec(states), "f": casadi.sumsqr(defects) + casadi.sumsqr(misses)}
    solver = casadi.nlpsol("solver", "ipopt", problem, {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}})
    start = np.vstack([samples, z]).ravel(order="F")
    return lambda: np.array(solver(x0=start)["x"]).reshape(-1, 3)[:, 2]


def best_smoother_error(draw: echolens.Simulation) -> float:
    samples, noise = samples_and_noise(draw)
    with jax.enable_x64(True):
        errors = [rmse(np.asarray(smooth(samples.T, noise, variance)), draw) for variance in FILTER_VARIANCES]
    return float(np.nanmin(errors))


@jax.jit
def smooth(samples: jax.Array, noise: jax.Array, variance: jax.Array) -> jax.Array:
    model = ParamsNLGSSM(
        initial_mean=jnp.append(samples[0], 25.0),
        initial_covariance=jnp.diag(jnp.append(noise**2, 100.0)),
        dynamics_function=lambda state: jnp.array(euler_step(*state)),
        dynamics_covariance=variance * jnp.eye(3),
        emission_function=lambda state: state[:2],
        emission_covariance=jnp.diag(noise**2),
    )
    return unscented_kalman_smoother(model, samples, UKFHyperParams()).smoothed_means[:, 2]
