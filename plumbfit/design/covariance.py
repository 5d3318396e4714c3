"""A covariance matrix of y as the user gives it: an array, a labelled frame or a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.linalg import lapack

from plumbfit.arrays import Array, WrongLength, as_floats
from plumbfit.errors import InputError, listing

# A larger matrix takes over 800 MB, and its factors several times that.
MOST_ROWS = 10_000


def read_covariance(cov: Any, data: Any) -> Array:
    """A symmetric, positive definite matrix, in the order of the rows of `data`."""
    if isinstance(cov, str | os.PathLike):
        from plumbfit.io.matrix import read_matrix

        cov = read_matrix(cov)
    elif hasattr(cov, "columns") and hasattr(cov, "iloc"):
        cov = _aligned(cov, data.index if hasattr(data, "iloc") else None)
    shape = np.shape(cov)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        hint = " Give error bars as sigma=." * (len(shape) < 2)
        raise InputError(f"cov= must be a square matrix, but has shape {shape}.{hint}")
    if shape[0] > MOST_ROWS:
        raise InputError(
            f"cov= has {shape[0]:,} rows, and the most is {MOST_ROWS:,}. For noise that is "
            "correlated in time, correlated= takes any number."
        )
    return _checked(as_floats(cov.toarray() if hasattr(cov, "toarray") else cov, "cov="))


@contextmanager
def blaming_cov(cov: Array | None) -> Iterator[None]:
    """The error bars come from its diagonal, so if they are too few or too many, it is at fault."""
    try:
        yield
    except WrongLength as error:
        if cov is None or error.args[0] != "sigma":
            raise
        raise WrongLength("cov=", cov.shape, error.args[2]) from None


def _aligned(cov: Any, index: Any) -> Any:
    """Its columns are matched to its index, and both to the index of the data, by their labels."""
    import pandas as pd

    if cov.shape[0] != cov.shape[1] or not cov.index.is_unique:
        return cov
    columns = pd.Index(map(str, cov.columns))
    if columns.is_unique and (order := columns.get_indexer(cov.index.map(str))).min() >= 0:
        cov = cov.iloc[:, order]
    if index is None or cov.index.equals(index):
        return cov
    positions = cov.index.get_indexer(index)
    is_plain = cov.index.equals(pd.RangeIndex(len(cov)))
    if is_plain and positions.min() >= 0 and len(index) == len(cov):
        raise InputError(
            "The rows of the data are in another order than 0, 1, 2, …, and cov= has no labels of "
            "its own, so it is unclear which belong together. Give it the data's index, or pass "
            ".to_numpy() to pair them by position."
        )
    if positions.min() < 0:
        raise InputError(
            f"cov= lacks the labels {listing(index[positions < 0], 4)} of the data's index. Set "
            "the same index on both, or pass .to_numpy() to pair the rows by position."
        )
    return cov.iloc[positions, positions]


def _checked(matrix: Array) -> Array:
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"cov= must be finite, but is {matrix[row, column]} at ({row}, {column}).")
    if (variance := np.diag(matrix)).min() <= 0:
        row = int(variance.argmin())
        raise InputError(
            f"cov= is not positive definite: row {row} has variance {variance[row]:g}."
        )
    sd = np.sqrt(variance)
    correlation = matrix / sd / sd[:, None]
    # A matrix that was written out to a few digits can differ from its transpose in the last one.
    asymmetry = np.abs(correlation - correlation.T)
    if asymmetry.max() > 1e-4:
        row, column = np.unravel_index(asymmetry.argmax(), matrix.shape)
        raise InputError(
            f"cov= is not symmetric: it is {matrix[row, column]:g} at ({row}, {column}), and "
            f"{matrix[column, row]:g} at ({column}, {row})."
        )
    factor, failed = lapack.dpotrf((correlation + correlation.T) / 2)
    if failed or np.diag(factor).min() < 1e-6:
        row = failed - 1 if failed else np.diag(factor).argmin()
        raise InputError(
            f"cov= is not positive definite: the rows before row {row} leave it no variance of its "
            "own. If the matrix holds only systematic errors, add the statistical ones to its "
            "diagonal."
        )
    return (matrix + matrix.T) / 2
