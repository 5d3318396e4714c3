"""Tell from two summaries whether they are of the same rows."""

import math

import numpy as np

from plumbfit.arrays import EPS, Array
from plumbfit.design.summary import Summary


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
