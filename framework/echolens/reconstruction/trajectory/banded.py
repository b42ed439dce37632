"""A symmetric block-tridiagonal matrix, factored in time linear in its length."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import lapack

from echolens.arrays import Floats


@dataclass(frozen=True)
class Cholesky:
    """L of the matrix L Lᵀ. `band[k, c]` is column c of block k, from the diagonal downwards."""

    band: Floats

    @classmethod
    def of(cls, band: Floats) -> "Cholesky | None":
        """Factor `band` in place. None if rounding has left it without a positive pivot."""
        _, failed = lapack.dpbtrf(band.reshape(-1, band.shape[2]).T, lower=1, overwrite_ab=1)
        return None if failed else cls(band)

    def solve(self, right: Floats) -> Floats:
        """`right` has the shape (blocks, block size, columns)."""
        band = self.band.reshape(-1, self.band.shape[2]).T
        solution, _ = lapack.dpbtrs(band, right.reshape(-1, right.shape[2]), lower=1)
        return np.reshape(solution, right.shape)

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.band[:, :, 0]).sum())

    def inverse_blocks(self) -> tuple[Floats, Floats]:
        """Blocks (k, k) and (k, k + 1) of the inverse, by the recursion Σₖ = Cₖ + Gₖ Σₖ₊₁ Gₖᵀ."""
        size = self.band.shape[1]
        block, row, item = self.band.strides
        rows = as_strided(self.band, self.band.shape, (block, row - item, item), writeable=False)  # of Lᵀ
        inverse = _invert_upper(rows[:, :, :size])
        gain = -inverse @ rows[:, :, size:]
        gain[-1] = 0
        diagonal = _backward(inverse @ _transposed(inverse), gain)
        return diagonal, gain[:-1] @ diagonal[1:]


def _invert_upper(triangles: Floats) -> Floats:
    """By halves, which for small blocks is far quicker than a LAPACK call for each."""
    half = triangles.shape[1] // 2
    if not half:
        return 1 / triangles
    inverse = np.zeros(triangles.shape)
    inverse[:, :half, :half] = top = _invert_upper(triangles[:, :half, :half])
    inverse[:, half:, half:] = bottom = _invert_upper(triangles[:, half:, half:])
    inverse[:, :half, half:] = -top @ triangles[:, :half, half:] @ bottom
    return inverse


def _backward(own: Floats, gain: Floats) -> Floats:
    """Solve the recursion in place: merge neighbouring steps, solve the half as long, then fill in."""
    if len(own) > 1:
        pairs, even = len(own) // 2, gain[::2].copy()
        own[: 2 * pairs : 2] += even[:pairs] @ own[1::2] @ _transposed(even[:pairs])
        even[:pairs] = even[:pairs] @ gain[1::2]
        _backward(own[::2], even)
        own[1:-1:2] += gain[1:-1:2] @ own[2::2] @ _transposed(gain[1:-1:2])
    return own


def _transposed(blocks: Floats) -> Floats:
    return np.ascontiguousarray(blocks.mT)
