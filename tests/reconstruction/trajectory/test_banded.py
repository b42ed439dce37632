import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from echolens.reconstruction.trajectory.banded import Cholesky


@given(st.integers(2, 9), st.integers(1, 5))
def test_agrees_with_dense_algebra(count, size):
    rng, block = np.random.default_rng(count * size), np.arange(count * size) // size
    dense = rng.normal(size=(count * size,) * 2) * (np.abs(block[:, None] - block) <= 1)
    dense += dense.T + 10 * size * np.eye(len(dense))
    padded = np.pad(dense, (0, 2 * size))
    band = np.array([padded[k : k + 2 * size, k] for k in range(len(dense))]).reshape(count, size, -1)

    cholesky, right = Cholesky.of(band), rng.normal(size=(count, size, 2))
    np.testing.assert_allclose(dense @ cholesky.solve(right).reshape(-1, 2), right.reshape(-1, 2), atol=1e-12)
    np.testing.assert_allclose(cholesky.log_determinant, np.linalg.slogdet(dense).logabsdet)
    inverse, k = np.linalg.inv(dense).reshape(count, size, count, size), np.arange(count)
    diagonal, beside = cholesky.inverse_blocks()
    np.testing.assert_allclose(diagonal, inverse[k, :, k], atol=1e-14)
    np.testing.assert_allclose(beside, inverse[k[:-1], :, k[1:]], atol=1e-14)
