"""Tell columns that are collinear from those that rounding only makes so."""

import numpy as np
from scipy import linalg

from plumbfit.arrays import EPS
from plumbfit.data.basis import Basis
from plumbfit.data.rows import Rows
from plumbfit.data.summary import Summary
from plumbfit.errors import InputError

# A column whose range is under this share of its size is far from zero.
FAR = 1e-6


def require_resolved(summary: Summary, basis: Basis, rows: Rows) -> None:
    """Refuse rows that determine a direction which the summary has lost to rounding."""
    if (rank := summary.least_squares.rank) == len(basis):
        return
    factor = summary.unweighted.least_squares.factor
    lengths = np.linalg.norm(factor, axis=0)
    unit = factor / np.where(lengths > 0, lengths, 1.0)
    if rank < len(factor) and linalg.svdvals(unit)[-1] > FAR:
        raise InputError(
            "The error bars differ too much for double precision: beside the smallest, the other "
            "rows count for nothing. Keep them within a factor of 1e10 of each other."
        )
    if len(factor) == len(basis):
        return
    involved, limit = np.arange(len(basis)), 1e-12
    if len(factor) < summary.n:
        _, singular, determined = np.linalg.svd(unit, full_matrices=False)
        involved = np.flatnonzero(np.sum(determined**2, axis=0) < 1 - 1e-12)
        # Aliased terms are collinear at once; powers of a year, to more digits with each degree.
        limit = 0.1 if singular.min(initial=1.0) < FAR else FAR
    for j in involved[::-1]:
        values = rows.phi[:, j][rows.phi[:, j] != 0]
        if len(values) and 2 * EPS < np.ptp(values) / np.abs(values).max() < limit:
            raise InputError(
                f"{basis.terms[j]} lies too far from zero for how little it varies (about "
                f"{values[0]:.6g}, over a range of {np.ptp(values):.3g}), so rounding hides its "
                "effect. Subtract a typical value from the column first, as center(x) does; for a "
                "polynomial, write powers(x, M)."
            )
