"""Lorenz's z by CasADi and IPOPT, on the trajectory solve's own objective."""

from collections.abc import Callable

import casadi
import numpy as np
from scipy.signal import lfilter

from benchmarks.peers.lorenz import DT, euler_step

MODEL_ERROR, USUAL_Z = 1e-4, 23.5


def flat_start(samples: np.ndarray) -> np.ndarray:
    return np.full(samples.shape[1], USUAL_Z)


def driven_start(samples: np.ndarray) -> np.ndarray:
    """A trick that suits this one system: z's own equation is stable when x and y are given."""
    return lfilter([0, DT], [1, DT * 8 / 3 - 1], samples.prod(axis=0), zi=[USUAL_Z])[0]


def solver(samples: np.ndarray, noise: np.ndarray, z: np.ndarray) -> Callable[[], np.ndarray]:
    """Set up, and ready to be timed."""
    count = samples.shape[1]
    state, states = casadi.SX.sym("state", 3), casadi.MX.sym("states", 3, count)
    step = casadi.Function("step", [state], [casadi.vertcat(*euler_step(*casadi.vertsplit(state)))])
    defects = (states[:, 1:] - step.map(count - 1)(states[:, :-1])) / MODEL_ERROR
    misses = casadi.diag(1 / noise) @ (states[:2, :] - samples)
    problem = {"x": casadi.vec(states), "f": casadi.sumsqr(defects) + casadi.sumsqr(misses)}
    solve = casadi.nlpsol("solver", "ipopt", problem, {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}})
    start = np.vstack([samples, z]).ravel(order="F")
    return lambda: np.array(solve(x0=start)["x"]).reshape(-1, 3)[:, 2]
