import numpy as np
import pytest

import echolens


@pytest.fixture
def solve():
    return lambda recording, system, **options: echolens.reconstruct(recording, system, reservoir=None, **options)


@pytest.fixture
def lorenz():
    return echolens.create("system", "lorenz")


@pytest.fixture(scope="session")
def noisy():
    """x and y of the Lorenz system at 20 dB."""
    system = echolens.create("system", "lorenz")
    return echolens.simulate(system, measured=["x", "y"], samples=4000, snr_db=20, integrator="rk4")


@pytest.fixture
def score():
    def worst(fit, truth):
        """The largest error of any state: in its spread, and in its own stated deviations."""
        errors = {name: np.sqrt(np.mean((fit.states[name] - truth[name]) ** 2)) for name in fit.states}
        return (
            max(error / truth[name].std() for name, error in errors.items()),
            max(error / np.sqrt(np.mean(fit.sd[name] ** 2)) for name, error in errors.items()),
        )

    return worst
