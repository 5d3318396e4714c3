"""Least squares at many values of θ at once."""

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.curve.curve import LARGEST

# What is left of a column is only rounding once it is under this share of the column's length.
ROUNDING = 1e-13


def zeroed(stack: Array) -> np.ndarray:
    """Which of K stacks of columns are not finite. They are set to 0, in place."""
    flat = stack.reshape(len(stack), -1)
    with np.errstate(all="ignore"):
        undefined = ~(np.vecdot(flat, flat) < LARGEST**2)
    if undefined.any():
        stack[undefined] = 0.0
    return np.asarray(undefined)


def orthonormalised(stack: Array, count: int, least: float = ROUNDING) -> Array:
    """The first `count` rows of R, for columns (K, C, N) = Rᵀ Q, by modified Gram-Schmidt.

    In place, the first `count` columns become Q, and the others their residuals. A column of which
    less than the share `least` is new becomes 0. For many small matrices this is several times as
    quick as LAPACK, and R is as accurate.
    """
    r = np.zeros((len(stack), count, stack.shape[1]))
    for j in range(count):
        column, rest = stack[:, j], stack[:, j + 1 :]
        squares = np.vecdot(column, column)
        is_new = squares > least**2 * np.vecdot(r[:, :j, j], r[:, :j, j]) + LARGEST**-2
        r[:, j, j] = np.sqrt(squares) * is_new
        column *= (is_new / np.where(is_new, r[:, j, j], 1.0))[:, None]
        r[:, j, j + 1 :] = along = np.vecdot(rest, column[:, None])
        rest -= along[..., None] * column[:, None]
    return r


def solved(r: Array, target: Array) -> Array:
    """v with r @ v = target, for K triangles. It is 0 where a column added nothing."""
    empty = np.linalg.diagonal(r) == 0
    return np.asarray(
        np.linalg.solve(r + empty[..., None] * np.eye(r.shape[-1]), target[..., None])[..., 0]
    )
