"""The generalised SVD of two matrices, accurate when their rows and columns differ in scale."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from plumbfit.arrays import Array
from plumbfit.errors import InputError

BEYOND_PRECISION = (
    "This prior and these terms differ in scale by more than double precision can hold, as with a "
    "prior on each weight of high powers of a large x. Centre and scale x, as in "
    "powers(scale(x), M), or use a lower degree."
)


class Diagonal(NamedTuple):
    """top @ basis = left @ diag(c), and bottom @ basis has orthogonal columns of lengths s.

    `left` is orthogonal, c² + s² = 1, and c falls from first to last. `log_det` is of `basis`.
    """

    basis: Array
    left: Array
    c: Array
    s: Array
    log_det: float


def diagonalise(top: Array, bottom: Array) -> Diagonal:
    """Each matrix must have full row rank, and the two stacked full column rank."""
    rank, width = top.shape
    if len(bottom) > 2 * rank > 0 and np.count_nonzero(bottom) == len(bottom):
        return _diagonalise_wide(top, bottom)
    q, r, order = _stable_qr(np.vstack([top, bottom]), "economic")
    if not np.diag(r).all():
        raise InputError(BEYOND_PRECISION)
    rotation = _cosine_sine(q[:rank], q[rank:])
    basis = np.empty_like(r)
    basis[order] = linalg.solve_triangular(
        r, np.eye(width) if rotation is None else rotation, check_finite=False
    )
    q = q if rotation is None else q @ rotation
    c, s = np.linalg.norm(q[:rank], axis=0), np.linalg.norm(q[rank:], axis=0)
    c[rank:], s[: width - len(bottom)] = 0.0, 0.0
    # Where c is tiny, these columns are orthogonal only to within rounding / c.
    left, signs = np.linalg.qr(q[:rank, :rank])
    log_det = -float(np.log(np.abs(np.diag(r))).sum())
    return Diagonal(basis, left * np.copysign(1.0, np.diag(signs)), c, s, log_det)


def _diagonalise_wide(top: Array, bottom: Array) -> Diagonal:
    """For few rows under independent priors: set aside the directions that no row touches."""
    rank, width = top.shape
    rows, columns = np.nonzero(bottom)
    scales, flat = bottom[rows, columns], np.setdiff1d(np.arange(width), columns)
    kept = len(flat) + rank
    basis = np.zeros((width, width))
    basis[flat, np.arange(len(flat))] = 1.0
    basis[columns, len(flat) :] = (
        _stable_qr((top[:, columns] / scales).T, "full")[0] / scales[:, None]
    )
    small = diagonalise(top @ basis[:, :kept], np.eye(rank, kept, len(flat)))
    basis[:, :kept] = basis[:, :kept] @ small.basis
    c, s = np.r_[small.c, np.zeros(width - kept)], np.r_[small.s, np.ones(width - kept)]
    return Diagonal(basis, small.left, c, s, small.log_det - float(np.log(np.abs(scales)).sum()))


def _stable_qr(matrix: Array, mode: str) -> tuple[Array, Array, np.ndarray]:
    """matrix[:, order] = q r. Sorted rows and pivoted columns keep the digits of small rows."""
    rows = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    q, r, order = linalg.qr(matrix[rows], mode=mode, pivoting=True, check_finite=False)
    return q[np.argsort(rows)], r, order


def _cosine_sine(top: Array, bottom: Array) -> Array | None:
    """V such that top @ V and bottom @ V have orthogonal columns, or None if they have already.

    The stacked matrix is orthonormal, so c² + s² = 1. An SVD finds small singular values well and
    those near 1 badly, so each half supplies the directions in which it is the smaller.
    """
    width = top.shape[1]
    gram = top.T @ top
    if np.abs(gram - gram[0, 0] * np.eye(width)).max() < 1e-13 and (
        len(bottom) == 0 or 0.1 < gram[0, 0] < 0.9
    ):
        return None  # A flat prior, or one proportional to the likelihood.
    _, cosines, transposed = np.linalg.svd(top)
    rotation, large = transposed.T, int(np.sum(cosines > math.sqrt(0.5)))
    part = bottom @ rotation[:, :large]
    turn = np.linalg.svd(part, full_matrices=len(part) < large)[2]
    rotation[:, :large] = rotation[:, :large] @ turn[::-1].T
    return np.asarray(rotation)
