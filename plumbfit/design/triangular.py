"""The triangular factor of a tall matrix, as accurate as QR and about as fast as ΦᵀΦ.

A spread-out sample of the rows gives a change of basis in which the columns are nearly
orthonormal. There the Gram matrix loses no digits, which is checked afterwards. Short, collinear
or unevenly spread rows go through Householder reflections instead.
"""

import numpy as np
from scipy.linalg import lapack

from plumbfit.arrays import Array, blocks
from plumbfit.parallel import map_blocks

# The Gram matrix squares the condition number: at this one it keeps 13 digits.
_GRAM_CONDITION = 30.0
_SAMPLE_CONDITION = 1e7


def triangular(matrix: Array) -> Array:
    """R of matrix = QR, by Householder reflections. The argument may be overwritten."""
    rank = min(matrix.shape)
    packed: Array = lapack.dgeqrt(min(rank, 32), matrix, overwrite_a=True)[0]
    return np.triu(packed[:rank])


def triangular_factor(phi: Array, y: Array, err: Array | None) -> Array:
    """R of [Φ y] / err. It is not finite if the rows are not."""
    n, width = len(y), phi.shape[1] + 1
    sample_size = max(1000, 4 * width)
    with np.errstate(all="ignore"):
        if n > 4 * sample_size and width > 1:
            sample = np.sort(np.random.default_rng(0).integers(n, size=sample_size))
            r = _by_gram(phi, y, err, triangular(_weighted(phi, y, err, sample)))
            if r is not None:
                return r
        r = np.empty((0, width))
        for rows in blocks(n, width, max(1 << 15, 8 * width**2)):
            r = triangular(np.vstack([r, _weighted(phi, y, err, rows)]))
        return r


def _weighted(phi: Array, y: Array, err: Array | None, rows: slice | np.ndarray) -> Array:
    block = np.column_stack([phi[rows], y[rows]])
    return block if err is None else block / err[rows, None]


def _condition(r: Array) -> float:
    """An estimate of the spectral condition number of triangular `r` with unit columns."""
    unit = r / np.linalg.norm(r, axis=0)
    inverse, singular = lapack.dtrtri(unit)
    if singular or not np.isfinite(inverse).all():
        return np.inf
    return _spectral_norm(unit) * _spectral_norm(inverse)


def _spectral_norm(matrix: Array) -> float:
    vector = np.random.default_rng(0).standard_normal(len(matrix))
    for _ in range(6):
        vector = matrix.T @ (matrix @ (vector / np.linalg.norm(vector)))
    return float(np.linalg.norm(vector) ** 0.5)


def _by_gram(phi: Array, y: Array, err: Array | None, pilot: Array) -> Array | None:
    """R from the Gram matrix of [Φ B⁻¹, y - Φ w], with B and w from the pilot's factor."""
    d = phi.shape[1]
    condition = _condition(pilot[:d, :d])
    if not condition < _SAMPLE_CONDITION:
        return None
    inverse = lapack.dtrtri(pilot[:d, :d])[0]
    w = inverse @ pilot[:d, d]
    rotate = condition > _GRAM_CONDITION / 2

    def gram_of(rows: slice) -> Array:
        block, residual = phi[rows], y[rows] - phi[rows] @ w
        if rotate:
            block = block @ inverse
        if err is not None:
            block, residual = block / err[rows, None], residual / err[rows]
        gram = np.zeros((d + 1, d + 1))
        gram[:d, :d], gram[:d, d], gram[d, d] = (
            block.T @ block,
            residual @ block,
            residual @ residual,
        )
        return gram

    parts = map_blocks(gram_of, blocks(len(y), d, max(1 << 16, 8 * d * d)))
    r, failed = lapack.dpotrf(sum(parts))
    if failed or not _condition(r) < _GRAM_CONDITION:
        return None
    if rotate:
        r[:d, :d] = r[:d, :d] @ pilot[:d, :d]
    r[:d, d] += r[:d, :d] @ w
    return np.asarray(r)
