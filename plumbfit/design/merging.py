"""What an update keeps of the old rows and the new: the rows or a sample, and the intercept."""

import math
from dataclasses import replace

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary


def merge_rows(first: Rows, of_first: int, second: Rows, of_second: int) -> Rows:
    """Join `first` and `second`, which are all or a sample of `of_first` and `of_second` rows.

    If either is a sample, both are thinned to one rate, so that the result is a uniform sample.
    """
    total = of_first + of_second
    if len(first) + len(second) < total:
        rate = min(
            len(first) / of_first, len(second) / of_second, max(len(first), len(second)) / total
        )
        first, second = _thinned(first, rate * of_first), _thinned(second, rate * of_second)
    rows = Rows.joined([first, second])
    if rows.frame is not None and not rows.frame.index.is_unique:
        return replace(rows, frame=rows.frame.reset_index(drop=True))
    return rows


def constant_columns(phi: Array) -> dict[int, float]:
    """The columns that hold one value other than zero, with that value."""
    likely = np.flatnonzero((phi[:32] == phi[0]).all(axis=0) & (phi[0] != 0))
    return {int(j): float(phi[0, j]) for j in likely if (phi[:, j] == phi[0, j]).all()}


def intercept_of(summary: Summary, phi: Array) -> int | None:
    """The first column that is constant in `phi`, which holds some of the summary's rows.

    That the other rows share the constant shows in the column's root mean square.
    """
    sizes = np.linalg.norm(summary.unweighted.r[:, :-1], axis=0) / math.sqrt(summary.n)
    found = constant_columns(phi).items()
    return next((j for j, value in found if np.isclose(sizes[j], abs(value), 1e-10, 0)), None)


def _thinned(rows: Rows, count: float) -> Rows:
    picked = np.random.default_rng(0).permutation(len(rows))[: round(count)]
    return rows[np.sort(picked)]
