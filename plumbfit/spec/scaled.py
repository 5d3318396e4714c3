"""The priors that take their scale from the data, so that they are free of units.

They count every row alike, whatever its error bar: weighted, one precise row would narrow them.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rounding import is_ill_conditioned
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError, listing
from plumbfit.spec.distributions import LogNormal, Precision, Unknown
from plumbfit.spec.prior import Prior, log_det

# How many spreads of y a weak prior lets the curve stray from the constant fit.
WEAK_WIDTH = 10.0
# The same for one sd of a combination of terms that the rows do not determine.
ALIASED_WIDTH = 100.0

# Beyond this, or its inverse, the variances in the tails of a posterior overflow.
_LARGEST_SPREAD = 1e120


class Scale(NamedTuple):
    """The unweighted rows; the constant fit's working weights; and s, the spread of y about it."""

    rows: Summary
    constant: Array
    spread: float


class NoiseSize(NamedTuple):
    """What is known of the size of the noise before the fit.

    Attributes:
        known_variance: The part of the rows' mean noise variance that is given.
        is_unknown: Whether any part is to be learnt.
        is_bounded: Whether anything but the residuals limits it: error bars, or the user's prior.
    """

    known_variance: float
    is_unknown: bool
    is_bounded: bool


def scale_of(summary: Summary, intercept: Array | None, known_variance: float) -> Scale:
    """A constant y has no spread, so its size stands in, or else 1.

    `intercept` holds weights that make the curve a constant, if the model has one.
    """
    rows, constant = summary.unweighted, np.zeros(summary.width)
    y = rows.r[:, -1]
    if intercept is not None:
        ones = rows.r[:, :-1] @ intercept
        constant = intercept * (ones @ y / (ones @ ones))
    squares = float(np.sum((y - rows.r[:, :-1] @ constant) ** 2))
    if squares <= rows.rounding and not known_variance:
        squares = float(y @ y) or rows.n
    spread = math.sqrt(squares / rows.n + known_variance)
    if not 1 / _LARGEST_SPREAD < spread < _LARGEST_SPREAD:
        raise InputError(
            f"y and its noise vary by about {spread:.0e}, and must lie within "
            f"{1 / _LARGEST_SPREAD:g} to {_LARGEST_SPREAD:g}. Use other units."
        )
    return Scale(rows, constant, spread)


def scaled_prior(
    kind: str, alpha: Precision | None, basis: Basis, scale: Scale, noise: NoiseSize
) -> Prior:
    """The prior "auto", "weak", "shrink" or "ard"."""
    n, d, rank = scale.rows.n, len(basis), scale.rows.least_squares.rank
    if not d:
        return Prior(
            "weak", np.zeros(0), np.zeros((0, 0)), reason="there are no weights" * (kind == "auto")
        )
    if kind in ("shrink", "ard"):
        return _shrink(kind, alpha, basis, scale)
    if kind == "weak":
        if rank < d:
            raise InputError(
                f"prior='weak' needs rows that determine all {d} weights, and these determine "
                f"{rank}. Drop collinear terms, or use prior='auto' or 'shrink'."
            )
        return _weak(scale, np.zeros((0, d)))
    # With a weight for most rows, levels are an analysis of variance, and not a flexible curve.
    levels = _level_count(basis)
    is_tabular = rank < d <= 3 * levels
    if rank == n and is_tabular and not noise.is_bounded:
        raise InputError(
            f"The {n:,} rows determine neither the noise nor all {d:,} weights, as the terms are "
            "aliased. Drop terms or give sigma=; or, to have them shrunk, use prior='shrink'."
        )
    if (n < d and not is_tabular) or (n == d == rank and not noise.is_bounded):
        reason = f"there are no more rows ({n:,}) than weights ({d:,})"
        return replace(_shrink("shrink", None, basis, scale), reason=reason)
    if rank < d and not levels and is_ill_conditioned(scale.rows):
        reason = f"the columns overlap: the rows determine {rank} of {d} directions, some barely"
        return replace(_shrink("shrink", None, basis, scale), reason=reason)
    widened = ""
    if n <= rank + 1 and noise.is_unknown:
        scale = scale._replace(spread=10 * scale.spread)
        widened = ". As they say little of the noise, s is taken to be ten times their spread"
    if rank == d:
        reason = f"the rows determine every weight{widened}"
        return replace(_weak(scale, np.zeros((0, d))), reason=reason)
    aliased, directions = _aliased(basis, scale)
    moved = np.abs(basis.named(directions))
    moved = (moved > 1e-8 * (np.abs(directions) @ np.abs(basis.to_named).T)).any(axis=0)
    reason = (
        f"it keeps to least squares. But the columns are collinear: the rows do not determine "
        f"{listing(np.array(basis.terms)[moved], 8)}, whose wide intervals are only the prior's"
        + widened
    )
    return replace(_weak(scale, aliased / (ALIASED_WIDTH * scale.spread)), reason=reason)


def _level_count(basis: Basis) -> int:
    """How many weights belong to categories alone, or to their interactions."""
    starts = tuple(f"{name}[" for name in basis.side.levels) if basis.side else ()
    return sum(
        term.endswith("]") and all(part.startswith(starts) for part in term.split("]:"))
        for term in basis.terms
    )


def _weak(scale: Scale, aliased: Array) -> Prior:
    """V0 = N (10 s)² (ΦᵀΦ)⁻¹ about the constant fit. `aliased` fills the rest of the root."""
    root = scale.rows.least_squares.factor / (WEAK_WIDTH * scale.spread * math.sqrt(scale.rows.n))
    if not len(aliased):
        return Prior("weak", scale.constant, root, log_det=log_det(root))
    root = np.vstack([root, aliased])
    return Prior("weak", scale.constant, root, log_det=float(np.linalg.slogdet(root)[1]))


def _aliased(basis: Basis, scale: Scale) -> tuple[Array, Array]:
    """The combinations of standardised weights that leave the curve as it is at every row.

    Returns:
        The rows that read each combination from v, and the direction in v that each one is.
    """
    least_squares = scale.rows.least_squares
    factor = least_squares.factor / math.sqrt(scale.rows.n)
    centred, sds = _standardised(factor, Basis(basis.terms, basis.intercept))
    others = [j for j in range(len(basis)) if j != basis.intercept]
    null = np.zeros((len(basis) - least_squares.rank, len(basis)))
    null[:, others] = np.linalg.svd((centred / sds)[:, others])[2][-len(null) :]
    directions = np.where(np.abs(null) > 1e-8, null, 0.0) / sds
    if basis.intercept is not None:
        ones = factor[:, basis.intercept]
        parts = directions * (ones @ factor) / (ones @ ones)
        total = parts.sum(axis=1)
        directions[:, basis.intercept] = -total * (np.abs(total) > 1e-8 * np.abs(parts).sum(axis=1))
    return null * sds, directions


def _standardised(working: Array, basis: Basis) -> tuple[Array, Array]:
    """The named columns less their means, and their sds. For a constant one, its size or else 1."""
    sizes = np.linalg.norm(basis.named_columns(working), axis=0)
    rounding = 1e-13 * np.linalg.norm(working, axis=0)
    if (j := basis.intercept) is not None:  # Centred first, a column far from zero keeps its sd.
        ones = working[:, j] / np.linalg.norm(working[:, j])
        working = working - np.outer(ones, ones @ working)
        working[:, j], rounding[j] = 0.0, 0.0
    if basis.polynomials:
        rounding = rounding @ np.abs(basis.named_columns(np.eye(len(basis))))
    columns = basis.named_columns(working)
    sds = np.linalg.norm(columns, axis=0)
    return columns, np.where(sds > rounding, sds, np.where(sizes > 0, sizes, 1.0))


def _shrink(kind: str, alpha: Precision | None, basis: Basis, scale: Scale) -> Prior:
    """w_j sd(φ_j) / s ~ N(0, 1/α). By default α centres on the number of shrunk weights."""
    working = scale.rows.r[:, :-1] / math.sqrt(scale.rows.n)
    shrunk = [j for j in range(len(basis)) if j != basis.intercept]
    units = _standardised(working, basis)[1][shrunk] / scale.spread
    intercept, log_volume = None, log_det(basis.to_named) + float(np.log(units).sum())
    if basis.intercept is not None:
        ones = working[:, basis.intercept] / np.linalg.norm(working[:, basis.intercept])
        intercept = ones @ working / (WEAK_WIDTH * scale.spread)
        log_volume += math.log(abs(intercept[basis.intercept]))
    if not shrunk:
        kind, alpha = "shrink", 1.0
    elif kind == "ard":
        alpha = 1.0  # The component `Relevance` gives each weight its own.
    elif alpha is None:
        alpha = Unknown(LogNormal(math.log(len(shrunk)), 4.0))
    root = units[:, None] * basis.to_named[shrunk]
    return Prior(kind, scale.constant, root, alpha, intercept, log_volume)
