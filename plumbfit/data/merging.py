"""Two sets of rows: joining them, and telling whether they are the same."""

import math
from dataclasses import replace

import numpy as np

from plumbfit.arrays import EPS, Array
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
    rows = Rows.joined([first, second])
    if rows.frame is not None and not rows.frame.index.is_unique:
        return replace(rows, frame=rows.frame.reset_index(drop=True))
    return rows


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
        and misfit <= 1e-6 * _residual(a) + _rounding(a, lengths)
    )


def _residual(summary: Summary) -> float:
    return math.sqrt(summary.least_squares.rss)


def _rounding(summary: Summary, lengths: Array) -> float:
    """How far rounding can move the residual's length: it is y less terms that may cancel."""
    factor, target, _ = summary.least_squares
    terms = np.linalg.lstsq(factor / np.where(lengths > 0, lengths, 1.0)[:-1], target)[0]
    return float(EPS * max(64, summary.n**0.5) * (lengths[-1] + np.abs(terms).sum()))


def _thinned(rows: Rows, count: float) -> Rows:
    picked = np.random.default_rng(0).permutation(len(rows))[: round(count)]
    return rows[np.sort(picked)]
