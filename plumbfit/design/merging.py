"""Two sets of rows: joining them, and telling whether they are the same."""

import math
from dataclasses import replace

import numpy as np

from plumbfit.arrays import EPS, Array
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary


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


def constant_columns(phi: Array) -> dict[int, float]:
    """The columns that hold one value other than zero, with that value."""
    likely = np.flatnonzero((phi[:32] == phi[0]).all(axis=0) & (phi[0] != 0))
    return {int(j): float(phi[0, j]) for j in likely if (phi[:, j] == phi[0, j]).all()}


def intercept_of(summary: Summary, phi: Array) -> int | None:
    """The first column that is constant in `phi`, and of that size in all of the summary's rows."""
    sizes = np.linalg.norm(summary.unweighted.r[:, :-1], axis=0) / math.sqrt(summary.n)
    found = constant_columns(phi).items()
    return next((j for j, value in found if np.isclose(sizes[j], abs(value), 1e-10, 0)), None)


def same_rows(a: Summary, b: Summary) -> bool:
    """Whether two summaries could be of the same rows, in any order, but for rounding."""
    gram_a, gram_b = a.r.T @ a.r, b.r.T @ b.r
    lengths = np.sqrt(np.diag(gram_a))
    return (
        a.n == b.n
        and math.isclose(a.log_errors, b.log_errors, rel_tol=1e-10, abs_tol=1e-10 * a.n)
        and bool((np.abs(gram_a - gram_b) <= 1e-10 * np.outer(lengths, lengths)).all())
        and _same_least_squares(a, b, np.where(lengths > 0, lengths, 1.0))
    )


def _same_least_squares(a: Summary, b: Summary, lengths: Array) -> bool:
    """A large offset in y hides a changed value from the Gram matrix, but not from the fit."""
    ours, theirs = a.least_squares, b.least_squares
    terms, _, _, singular = np.linalg.lstsq(ours.factor / lengths[:-1], ours.target, rcond=0)
    moved = np.linalg.norm(theirs.factor / lengths[:-1] @ terms - theirs.target)
    residual, condition = math.sqrt(ours.rss), singular.max(initial=0) / singular.min(initial=1)
    # What perturbing each column by rounding can do to the fitted values and the residual.
    rounding = EPS * max(64, a.n**0.5) * (lengths[-1] + np.abs(terms).sum() + condition * residual)
    return bool(moved + abs(residual - math.sqrt(theirs.rss)) <= 1e-8 * residual + rounding)


def _thinned(rows: Rows, count: float) -> Rows:
    picked = np.random.default_rng(0).permutation(len(rows))[: round(count)]
    return rows[np.sort(picked)]
