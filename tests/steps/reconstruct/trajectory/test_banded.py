import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from echolens.steps.reconstruct.trajectory.banded import Cholesky, banded


@given(st.integers(2, 12), st.integers(1, 9))
@example(11, 21)  # blocks that are taken one at a time
@example(20, 90)  # and in several stretches
def test_agrees_with_dense_algebra(blocks, count, size):
    rng, block = np.random.default_rng(count * size), np.arange(count * size) // size
    dense = rng.normal(size=(count * size,) * 2) * (np.abs(block[:, None] - block) <= 1)
    dense += dense.T + 10 * size * np.eye(len(dense))

    cholesky = Cholesky.of(banded(count, size, lambda span: [part[span] for part in blocks(dense, size)]))
    right = rng.normal(size=(count, size, 2))
    np.testing.assert_allclose(dense @ cholesky.solve(right.copy()).reshape(-1, 2), right.reshape(-1, 2), atol=1e-12)
    np.testing.assert_allclose(cholesky.log_determinant, np.linalg.slogdet(dense).logabsdet)
    np.testing.assert_allclose(cholesky.inverse_blocks(), blocks(np.linalg.inv(dense), size), atol=1e-14)
