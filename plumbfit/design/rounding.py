"""Tell columns that really are collinear from those that only look so after rounding."""

import re
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from plumbfit.arrays import EPS, Array, column_lengths
from plumbfit.design.design import Design
from plumbfit.design.polynomial import FAR
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError


def is_ill_conditioned(summary: Summary) -> bool:
    """Whether some directions are barely determined, as for overlapping bumps or high powers.

    Exactly collinear terms leave a gap instead: each direction is well determined or not at all.
    """
    return bool(linalg.svdvals(_unit_columns(summary)).min(initial=1.0) < FAR)


def require_resolved(summary: Summary, design: Design, rows: Rows) -> None:
    """Refuse a fit whose rank is short only because of rounding, and name the cause."""
    if summary.least_squares.rank == summary.width:
        return
    unweighted, rank = summary.unweighted, summary.unweighted.least_squares.rank
    if summary.least_squares.rank < rank and not is_ill_conditioned(unweighted):
        raise InputError(
            "The error bars differ too much for double precision: beside the smallest, the other "
            "rows count for nothing. Keep them within a factor of 1e10 of each other."
        )
    # Among the collinear terms, look for one whose range is a tiny share of its size. With no more
    # rows than the rank, every term is collinear, so only an extreme case is evidence.
    involved, limit = np.arange(summary.width), 1e-12
    if rank < summary.n:
        determined = np.linalg.svd(_unit_columns(unweighted), full_matrices=False)[2]
        involved = np.flatnonzero(np.sum(determined**2, axis=0) < 1 - 1e-12)
        limit = 0.1 if is_ill_conditioned(unweighted) else FAR
    for name, values in _suspects(design, rows, involved):
        if len(values) and 2 * EPS < np.ptp(values) / np.abs(values).max() < limit:
            raise InputError(
                f"{name} lies too far from zero for how little it varies (about {values[0]:.6g}, "
                f"over a range of {np.ptp(values):.3g}), so rounding hides its effect. Subtract a "
                "typical value from the column first, as center(x) does; for a polynomial, write "
                "powers(x, M)."
            )


def _suspects(design: Design, rows: Rows, terms: np.ndarray) -> Iterator[tuple[str, Array]]:
    """The non-zero values of each of these terms, then those of the columns in their products."""
    names = [design.basis.terms[j] for j in terms]
    for j, name in zip(terms[::-1], names[::-1], strict=True):
        yield name, rows.phi[:, j][rows.phi[:, j] != 0]
    products = [name for name in names if ":" in name or name.startswith("I(")]
    factors = {part.strip() for name in products for part in re.split(r"^I\(|[:*]|\)$", name)}
    for name in sorted(factors & set(design.predictors) - design.categorical):
        assert rows.frame is not None
        yield name, rows.frame[name].to_numpy()


def _unit_columns(summary: Summary) -> Array:
    factor = summary.least_squares.factor
    return factor / column_lengths(factor)
