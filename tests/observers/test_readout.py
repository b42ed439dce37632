import numpy as np
import pytest

from echolens.observers.network import draw, drive
from echolens.observers.readout import Split, regress
from echolens.precision import float64


@pytest.mark.parametrize("units", [20, 700])
@float64
def test_the_readout_is_the_ridge_regression_of_equation_5(units):
    random, ticks = np.random.default_rng(0), 2500
    u, targets, part = random.normal(size=(ticks, 2)), random.normal(size=(ticks, 3)), random.integers(3, size=ticks)
    targets[part == 0] = np.nan
    reservoir = draw("sparse_esn", {"units": units}, 2, seed=0)
    x = np.concatenate([features for _, features in drive(reservoir, u)])[:ticks].astype(float)

    def ridge(rows):
        return np.linalg.solve(x[rows].T @ x[rows] + 0.1 * np.eye(units + 3), x[rows].T @ targets[rows])

    regression = regress(reservoir, [Split(u, targets, part == 1, part == 2)])
    ridges, errors = regression.validate(0.1)
    np.testing.assert_allclose(regression.readout(ridges), ridge(part > 0), atol=1e-8)
    np.testing.assert_allclose(errors, np.sqrt(np.mean((x @ ridge(part == 1) - targets)[part == 2] ** 2, axis=0)))
