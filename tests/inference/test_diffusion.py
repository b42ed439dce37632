import numpy as np
import pytest
from scipy.linalg import expm

from echolens.inference.diffusion import Propagator, matern


@pytest.mark.parametrize("dt", [1e-3, 0.3, 8.0])
def test_the_covariance_of_a_link_is_van_loans(dt):
    rates, variances = np.array([[0, 1, 0], [-4, -0.3, 1], [0, 0, -1.0]]), np.array([0, 0.5, 2.0])
    blocks = expm(dt * np.block([[-rates, np.diag(variances)], [np.zeros((3, 3)), rates.T]]))
    [found] = Propagator.of(dt * rates[None], np.array([dt]), np.ones(3)).integral(variances)
    assert found == pytest.approx(blocks[3:, 3:].T @ blocks[:3, 3:], rel=1e-4, abs=1e-12)


@pytest.mark.parametrize(("order", "correlation"), [(1, np.exp(-0.7)), (2, 1.7 * np.exp(-0.7))])
def test_slow_noise_has_materns_correlation(order, correlation):
    kept, fresh = matern(np.array([0, 0.3, 0.4]), np.array([True, False, False]), order)
    assert fresh[0, 0, 0] == 1
    assert (kept[2] @ kept[1] @ fresh[0])[0, 0] == pytest.approx(correlation)
    assert np.linalg.eigvalsh(fresh).min() > 0
