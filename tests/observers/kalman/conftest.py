import numpy as np
import pytest
from scipy.integrate import odeint

import echolens


@pytest.fixture(scope="session")
def convection():
    """Makes x and y of the Lorenz system by SciPy, at 20 dB unless `noise` says otherwise, with the true states."""

    def make(samples, seed, noise=0.1, dt=0.01, rho=28.0, beta=8 / 3):
        def slopes(y, _):
            return [10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - beta * y[2]]

        random, t = np.random.default_rng(seed), np.arange(samples) * dt
        x, y, z = odeint(slopes, random.normal([0, 0, 25], 5), [-5, *t], rtol=1e-10, mxstep=10**5)[1:].T
        measured = {"x": random.normal(x, 7.9 * noise), "y": random.normal(y, 9 * noise)}
        return echolens.Recording(t, measured), z

    return make


@pytest.fixture(scope="session")
def fit(convection):
    return echolens.reconstruct(convection(1000, 0)[0], echolens.create("system", "lorenz"))
