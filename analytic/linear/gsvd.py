"""The generalised SVD of pairs of matrices, accurate when rows and columns differ in scale."""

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
    Each has a first axis, with an entry for each pair of matrices.
    """

    basis: Array
    left: Array
    c: Array
    s: Array
    log_det: Array


def diagonalise(top: Array, bottom: Array) -> Diagonal:
    """For K pairs. Each matrix must have full row rank, and each pair stacked full column rank."""
    (_, rank, width), height = top.shape, bottom.shape[1]
    if height > 2 * rank > 0 and np.count_nonzero(bottom[0]) == height:
        return _diagonalise_wide(top, bottom)
    q, r, order = _stable_qr(np.concatenate([top, bottom], axis=1), "economic")
    pivots = np.abs(np.linalg.diagonal(r))
    if not pivots.all():
        raise InputError(BEYOND_PRECISION)
    rotation = _cosine_sine(q[:, :rank], q[:, rank:])
    basis = np.empty_like(r)
    basis[_each(r), order] = np.linalg.inv(r) if rotation is None else np.linalg.solve(r, rotation)
    q = q if rotation is None else q @ rotation
    c, s = np.linalg.norm(q[:, :rank], axis=1), np.linalg.norm(q[:, rank:], axis=1)
    c[:, rank:], s[:, : width - height] = 0.0, 0.0
    # Where c is tiny, these columns are orthogonal only to within rounding / c.
    left, triangle = np.linalg.qr(q[:, :rank, :rank])
    left *= np.copysign(1.0, np.linalg.diagonal(triangle))[:, None]
    return Diagonal(basis, left, c, s, -np.log(pivots).sum(axis=1))


def _diagonalise_wide(top: Array, bottom: Array) -> Diagonal:
    """For few rows under independent priors: set aside the directions that no row touches."""
    count, rank, width = top.shape
    rows, columns = np.nonzero(bottom[0])
    scales, flat = bottom[:, rows, columns, None], np.setdiff1d(np.arange(width), columns)
    kept = len(flat) + rank
    basis = np.zeros((count, width, width))
    basis[:, flat, np.arange(len(flat))] = 1.0
    basis[:, columns, len(flat) :] = _stable_qr(top[..., columns].mT / scales, "full")[0] / scales
    prior = np.broadcast_to(np.eye(rank, kept, len(flat)), (count, rank, kept))
    small = diagonalise(top @ basis[..., :kept], prior)
    basis[..., :kept] = basis[..., :kept] @ small.basis
    c, s = np.zeros((count, width)), np.ones((count, width))
    c[:, :kept], s[:, :kept] = small.c, small.s
    log_det = small.log_det - np.log(np.abs(scales)).sum(axis=(1, 2))
    return Diagonal(basis, small.left, c, s, log_det)


def _stable_qr(matrices: Array, mode: str) -> tuple[Array, Array, np.ndarray]:
    """matrix[:, order] = q r. Sorted rows and pivoted columns keep the digits of small rows."""
    rows = np.argsort(-np.abs(matrices).max(axis=2), kind="stable")
    each = _each(matrices)
    q, r, order = linalg.qr(matrices[each, rows], mode=mode, pivoting=True, check_finite=False)
    return q[each, np.argsort(rows)], r, order


def _each(matrices: Array) -> np.ndarray:
    """The first index, when each matrix has its own order of rows as the second."""
    return np.arange(len(matrices))[:, None]


def _cosine_sine(top: Array, bottom: Array) -> Array | None:
    """V such that top @ V and bottom @ V have orthogonal columns, or None if they have already.

    The two stacked are orthonormal, so c² + s² = 1. An SVD finds small singular values well and
    those near 1 badly, so each half supplies the directions in which it is the smaller.
    """
    gram, height = top.mT @ top, bottom.shape[1]
    share = gram[:, :1, :1]
    if np.abs(gram - share * np.eye(top.shape[2])).max() < 1e-13 and (
        height == 0 or np.abs(share - 0.5).max() < 0.4
    ):
        return None  # A flat prior, or one proportional to the likelihood.
    _, cosines, transposed = np.linalg.svd(top)
    rotation, counts = transposed.mT, np.sum(cosines > math.sqrt(0.5), axis=1)
    for large in np.unique(counts):
        alike = counts == large
        part = rotation[alike, :, :large]
        turn = np.linalg.svd(bottom[alike] @ part, full_matrices=height < large)[2]
        rotation[alike, :, :large] = part @ turn[:, ::-1].mT
    return np.asarray(rotation)
