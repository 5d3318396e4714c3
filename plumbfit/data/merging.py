"""Two sets of rows: joining them, and telling whether they are the same."""

import math

import numpy as np

from plumbfit.data.rows import Rows
from plumbfit.data.summary import Summary


def merge_rows(first: Rows, of_first: int, second: Rows, of_second: int) -> Rows:
    """All the rows of two tables; or, where either is a sample of so many, a fair sample."""
    total = of_first + of_second
    if len(first) + len(second) < total:
        rate = min(
            len(first) / of_first, len(second) / of_second, max(len(first), len(second)) / total
        )
        first, second = _thinned(first, rate * of_first), _thinned(second, rate * of_second)
    frame = None
    if first.frame is not None and second.frame is not None:
        import pandas as pd

        clash = not first.frame.index.intersection(second.frame.index).empty
        frame = pd.concat([first.frame, second.frame], ignore_index=clash)
    arrays = {
        name: np.concatenate([getattr(first, name), getattr(second, name)])
        for name in ("phi", "y", "err", "psi")
        if getattr(first, name) is not None
    }
    return Rows(**arrays, frame=frame)


def same_rows(a: Summary, b: Summary) -> bool:
    """Whether two summaries could be of the same rows, in any order, but for rounding."""
    gram_a, gram_b = a.r.T @ a.r, b.r.T @ b.r
    lengths = np.sqrt(np.diag(gram_a))
    # A large offset in y would hide a changed value from the Gram matrix, but not from this.
    misfit = abs(_residual(a) - _residual(b))
    return (
        a.n == b.n
        and math.isclose(a.log_errors, b.log_errors, rel_tol=1e-10, abs_tol=1e-10 * a.n)
        and bool((np.abs(gram_a - gram_b) <= 1e-10 * np.outer(lengths, lengths)).all())
        and misfit <= 1e-6 * _residual(a) + 1e-12 * lengths[-1]
    )


def _residual(summary: Summary) -> float:
    return math.sqrt(summary.least_squares.rss)


def _thinned(rows: Rows, count: float) -> Rows:
    picked = np.random.default_rng(0).permutation(len(rows))[: round(count)]
    return rows[np.sort(picked)]
