import numpy as np
import pytest
from scipy import signal

from echolens import Autoregression

WHITE = np.random.default_rng(0).standard_normal(20_000)


@pytest.mark.parametrize("polynomial", [[1], [1, -0.9], [1, -1.5, 0.7]])
def test_the_order_the_coefficients_and_the_innovations_are_recovered(polynomial):
    colour = Autoregression.fit(signal.lfilter([1], polynomial, WHITE))
    np.testing.assert_allclose(colour.polynomial, polynomial, atol=0.015)
    assert np.corrcoef(colour.innovations, WHITE)[0, 1] > 0.999


def test_a_residual_of_zeros_is_white():
    assert Autoregression.fit(np.zeros(100)).order == 0
