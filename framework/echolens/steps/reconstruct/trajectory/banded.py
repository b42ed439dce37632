"""A symmetric block-tridiagonal matrix, factored in time linear in its length."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import lapack

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.stacks import each_span, fill, layout, product, spans

LARGE_BLOCK = 20  # from here a call for each block costs less than the extra products that spare it


def banded(count: int, size: int, blocks: Callable[[slice], tuple[Floats, Floats]]) -> Floats:
    """LAPACK's form of the matrix with these `blocks` (k, k) and (k, k + 1).

    Entry [k, c] is row c of block k, from the diagonal onwards.
    """

    def part(span: slice) -> Floats:
        wide = np.zeros((span.stop - span.start, size, 3 * size), order=layout(size))
        wide[..., :size], wide[..., size : 2 * size] = blocks(span)
        rows = _sheared(wide, 1)[..., : 2 * size]
        # Gathered first, the nodes turn into LAPACK's order in one copy of long rows.
        return np.moveaxis(np.moveaxis(rows, 0, -1).copy(), -1, 0) if layout(size) == "F" else rows

    return fill(np.empty((count, size, 2 * size)), size, part)


@dataclass(frozen=True)
class Cholesky:
    """Lᵀ of the matrix L Lᵀ, in the same form."""

    band: Floats

    @classmethod
    def of(cls, band: Floats) -> "Cholesky | None":
        """Factor `band` in place. None if rounding has left it without a positive pivot."""
        _, failed = lapack.dpbtrf(band.reshape(-1, band.shape[2]).T, lower=1, overwrite_ab=1)
        return None if failed else cls(band)

    def solve(self, right: Floats) -> Floats:
        """`right` has the shape (blocks, block size, columns), and may be overwritten."""
        band = self.band.reshape(-1, self.band.shape[2]).T
        solution, _ = lapack.dpbtrs(band, right.reshape(-1, right.shape[2]), lower=1, overwrite_b=1)
        return np.reshape(solution, right.shape)

    @property
    def log_determinant(self) -> float:
        pivots = self.band.reshape(-1, self.band.shape[2])[:, 0]
        return 2 * float(np.log(pivots).sum())

    def inverse_blocks(self) -> tuple[Floats, Floats]:
        """Blocks (k, k) and (k, k + 1) of the inverse, by the recursion Σₖ = Cₖ + Gₖ Σₖ₊₁ Gₖᵀ."""
        count, size, _ = self.band.shape
        diagonal, beside = (np.empty((count, size, size), order=layout(size)) for _ in range(2))

        def prepare(span: slice) -> None:
            rows = np.asarray(_sheared(self.band[span], -1), order=layout(size))
            inverse = _invert_upper(rows[..., :size])
            diagonal[span], beside[span] = product(inverse, inverse.mT), -product(inverse, rows[..., size:])

        each_span(count, size, prepare)
        beside[-1] = 0
        for span in reversed(spans(count - 1, size)):
            covariance, gain = diagonal[span.start : span.stop + 1], beside[span]
            if size < LARGE_BLOCK:
                _backward(covariance, gain)
                gain[:] = product(gain, covariance[1:])
                continue
            for k in reversed(range(len(gain))):
                across = gain[k] @ covariance[k + 1]
                covariance[k] += across @ gain[k].T
                gain[k] = across
        return diagonal, beside


def _sheared(blocks: Floats, by: int) -> Floats:
    """A view in which each row of a block starts `by` entries later than the one above."""
    block, row, item = blocks.strides
    return as_strided(blocks, blocks.shape, (block, row + by * item, item), writeable=False)


def _invert_upper(triangles: Floats) -> Floats:
    """By halves, which for small blocks is far quicker than a LAPACK call for each."""
    half = triangles.shape[1] // 2
    if not half:
        return 1 / triangles
    inverse = np.zeros_like(triangles)
    inverse[:, :half, :half] = top = _invert_upper(triangles[:, :half, :half])
    inverse[:, half:, half:] = bottom = _invert_upper(triangles[:, half:, half:])
    inverse[:, :half, half:] = -product(product(top, triangles[:, :half, half:]), bottom)
    return inverse


def _backward(own: Floats, gain: Floats) -> None:
    """Solve the recursion in place, from the last of `own`: merge neighbouring steps, solve those, then fill in."""
    if len(gain) % 2:
        own[-2:-1] += _carried(gain[-1:], own[-1:])
        own, gain = own[:-1], gain[:-1]
    if len(gain):
        even, odd = gain[::2].copy("K"), gain[1::2].copy("K")
        merged = own[::2].copy("K")
        merged[:-1] += _carried(even, own[1::2])
        _backward(merged, product(even, odd))
        own[::2] = merged
        own[1::2] += _carried(odd, merged[1:])


def _carried(gain: Floats, covariance: Floats) -> Floats:
    return product(product(gain, covariance), gain.mT)
