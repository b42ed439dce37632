import numpy as np
import pytest

import echolens


@pytest.fixture(scope="session")
def lorenz():
    """Makes the paper's case, from a start that depends on the seed."""

    def make(samples=4000, snr_db=None, seed=0):
        return echolens.simulate(
            echolens.create("system", "lorenz"),
            measured=["x", "y"],
            samples=samples,
            dt=0.01,
            integrator="euler",
            snr_db=snr_db,
            initial={"x": np.random.default_rng(seed).uniform(-15, 15)},
            discard=500,
            seed=seed,
        )

    return make


@pytest.fixture(scope="session")
def small():
    return echolens.create("reservoir", "sparse_esn", units=160)


@pytest.fixture(scope="session")
def observer(lorenz, small):
    run = lorenz()
    return echolens.fit_observer(run.recording, run.truth, small)


@pytest.fixture(scope="session")
def later(lorenz):
    return lorenz(2500, seed=1)


@pytest.fixture(scope="session")
def rmse():
    return lambda estimate, truth: np.sqrt(np.nanmean((estimate - truth) ** 2))
