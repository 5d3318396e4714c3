"""Every prior on the weights, in one Gaussian form."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from plumbfit.arrays import Array, as_floats
from plumbfit.data.basis import Basis
from plumbfit.data.summary import Summary
from plumbfit.errors import InputError, listing, suggestion
from plumbfit.spec.distributions import Gamma, Hyperprior, LogNormal, Normal, Precision, Unknown
from plumbfit.spec.options import Options

# How many spreads of y a weak prior lets the curve stray from the constant fit.
WEAK_WIDTH = 10.0

# Beyond this, or its inverse, the variances in the tails of a posterior overflow.
_LARGEST_SPREAD = 1e120

# Marginally a Cauchy of scale 0.05 on each standardised weight: most are near 0, a few are large.
ARD_HYPERPRIOR = Gamma(0.5, 0.5 * 0.05**2)


@dataclass(frozen=True, eq=False)
class Prior:
    """root @ (v - mean) ~ N(0, I / α) and level @ (v - mean) ~ N(0, 1), on working weights v.

    Directions that neither constrains are flat.

    Attributes:
        kind: alpha, normal, flat, weak, shrink or ard. Under ard, each row of `root` has its own α.
        root: Of shape (K, D), with full row rank.
        alpha: 1 where the prior has no α.
        level: One more row, which α does not scale: the wide prior on the mean of the curve that
            shrink and ard give a model with an intercept.
        shrunk: Under shrink and ard, the term that each row of `root` stands for.
        log_det: log |det| of `root` and `level` stacked, where they leave nothing flat.
        reason: Why `prior="auto"` chose this kind.
    """

    kind: str
    mean: Array
    root: Array
    alpha: Precision = 1.0
    level: Array | None = None
    shrunk: tuple[str, ...] = ()
    log_det: float = 0.0
    reason: str = ""

    @property
    def flat_directions(self) -> int:
        return len(self.mean) - len(self.root) - (self.level is not None)

    @property
    def stacked(self) -> Array:
        """`root`, with `level` as one more row."""
        return self.root if self.level is None else np.vstack([self.root, self.level])

    def require_determined(self, summary: Summary) -> None:
        """Refuse to be flat where the rows say nothing."""
        factor, width = summary.least_squares.factor, summary.width
        if len(factor) == width or not self.flat_directions:
            return
        stack = np.vstack([factor, self.root])
        stack /= np.linalg.norm(stack, axis=1, keepdims=True)
        rank = np.linalg.matrix_rank(stack / np.maximum(np.linalg.norm(stack, axis=0), 1e-300))
        if rank < width:
            raise InputError(
                "The posterior is improper: the prior is flat where the rows say nothing. Together "
                f"they determine {rank} of {width} weights, as there are too few rows or collinear "
                "columns. Drop terms, or use a proper prior such as prior='shrink'."
            )


class Scale(NamedTuple):
    """The constant fit's working weights, and s, the spread of y about it."""

    constant: Array
    spread: float


def scale_of(summary: Summary, basis: Basis, known_variance: float = 0.0) -> Scale:
    """Weighted by precision. A constant y has no spread, so its size stands in, or else 1."""
    constant, y = np.zeros(len(basis)), summary.r[:, -1]
    if basis.intercept is not None:
        ones = summary.r[:, basis.intercept]
        constant[basis.intercept] = ones @ y / (ones @ ones)
    squares = float(np.sum((y - summary.r[:, :-1] @ constant) ** 2))
    if squares <= summary.rounding and not known_variance:
        squares = float(y @ y) or summary.precision
    spread = math.sqrt(squares / summary.precision + known_variance)
    if not 1 / _LARGEST_SPREAD < spread < _LARGEST_SPREAD:
        raise InputError(
            f"y and its noise vary by about {spread:.0e}, and must lie within "
            f"{1 / _LARGEST_SPREAD:g} to {_LARGEST_SPREAD:g}. Use other units."
        )
    return Scale(constant, spread)


def choose_prior(options: Options, basis: Basis, summary: Summary, scale: Scale) -> Prior:
    """The prior that the options ask for."""
    alpha, d = options.alpha, len(basis)
    precision = Unknown(alpha) if isinstance(alpha, Hyperprior) else alpha and float(alpha)
    if isinstance(options.prior, Normal):
        return _normal(options.prior, basis)
    if options.prior == "flat":
        return Prior("flat", np.zeros(d), np.zeros((0, d)))
    if options.prior == "weak":
        return _weak(summary, scale)
    if options.prior != "auto":
        return _shrink(options.prior, precision, basis, summary, scale)
    if precision is not None:
        return Prior(
            "alpha", np.zeros(d), basis.to_named, precision, log_det=_log_det(basis.to_named)
        )
    rank = summary.least_squares.rank
    if rank == d and summary.n > d:
        return replace(_weak(summary, scale), reason="the rows determine every weight")
    reason = (
        f"there are no more rows ({summary.n:,}) than weights ({d:,})"
        if summary.n <= d
        else f"the columns are collinear: the rows determine {rank} of {d} directions"
    )
    return replace(_shrink("shrink", None, basis, summary, scale), reason=reason)


def _weak(summary: Summary, scale: Scale) -> Prior:
    """V0 = N (10 s)² (ΦᵀΦ)⁻¹ about the constant fit."""
    factor = summary.least_squares.factor
    if len(factor) < summary.width:
        raise InputError(
            f"prior='weak' needs rows that determine all {summary.width} weights, and these "
            f"determine {len(factor)}. Drop collinear terms, or use prior='shrink'."
        )
    root = factor / (WEAK_WIDTH * scale.spread * math.sqrt(summary.precision))
    return Prior("weak", scale.constant, root, log_det=_log_det(root))


def _shrink(
    kind: str, alpha: Precision | None, basis: Basis, summary: Summary, scale: Scale
) -> Prior:
    """w_j sd(φ_j) / s ~ N(0, 1/α). By default α centres on the number of shrunk weights."""
    columns = basis.named_columns(summary.r[:, :-1]) / math.sqrt(summary.precision)
    sizes = np.linalg.norm(columns, axis=0)
    shrunk = [j for j in range(len(basis)) if j != basis.intercept]
    level, log_det = None, _log_det(basis.to_named)
    if basis.intercept is not None:
        ones = columns[:, basis.intercept] / sizes[basis.intercept]
        columns = columns - np.outer(ones, ones @ columns)
        level = (
            ones @ summary.r[:, :-1] / (math.sqrt(summary.precision) * WEAK_WIDTH * scale.spread)
        )
        log_det += math.log(abs(level[basis.intercept]))
    sds = np.linalg.norm(columns, axis=0)
    # A constant column has no sd: its size stands in, or else 1.
    units = (
        np.where(sds > 1e-13 * sizes, sds, np.where(sizes > 0, sizes, 1.0))[shrunk] / scale.spread
    )
    if not shrunk:
        kind, alpha = "shrink", 1.0
    elif alpha is None:
        alpha = Unknown(ARD_HYPERPRIOR if kind == "ard" else LogNormal(math.log(len(shrunk)), 4.0))
    return Prior(
        kind,
        scale.constant,
        units[:, None] * basis.to_named[shrunk],
        alpha,
        level,
        tuple(basis.terms[j] for j in shrunk),
        log_det + float(np.log(units).sum()),
    )


def _normal(normal: Normal, basis: Basis) -> Prior:
    mean = _by_term(normal.mean, "mean", basis.terms, default=0.0)
    if not np.isfinite(mean).all():
        raise InputError("The prior's mean must be finite.")
    if normal.cov is None:
        sd = _by_term(normal.sd, "sd", basis.terms, default=None)
        if not (sd > 0).all():
            bad = int(np.argmin(sd > 0))
            raise InputError(
                f"The prior's sd must be positive, but {basis.terms[bad]} has {sd[bad]:g}."
            )
        if sd.min() < 1e-150:
            raise InputError(f"The prior's sd={sd.min():g} is out of range: the least is 1e-150.")
        proper = np.isfinite(sd)
        root, log_det = basis.to_named[proper] / sd[proper, None], -float(np.log(sd[proper]).sum())
    else:
        lower = _cholesky(normal.cov, len(basis))
        root, log_det = linalg.solve_triangular(lower, basis.to_named, lower=True), -_log_det(lower)
    return Prior("normal", basis.working(mean), root, log_det=log_det + _log_det(basis.to_named))


def _cholesky(cov: Any, d: int) -> Array:
    matrix = as_floats(cov, "The prior's cov")
    if matrix.shape != (d, d):
        raise InputError(f"The prior's cov has shape {matrix.shape}, but there are {d} weights.")
    if not np.isfinite(matrix).all():
        raise InputError("The prior's cov must be finite. For a flat prior on a term, use sd=inf.")
    sd = np.sqrt(np.abs(np.diag(matrix)))
    if (np.abs(matrix - matrix.T) > 1e-8 * np.outer(sd, sd)).any():
        raise InputError("The prior's cov (V0) is not symmetric, so not positive definite.")
    try:
        return np.asarray(np.linalg.cholesky(matrix), dtype=np.float64)
    except np.linalg.LinAlgError:
        raise InputError("The prior's cov (V0) is not positive definite.") from None


def _by_term(values: Any, name: str, terms: tuple[str, ...], default: float | None) -> Array:
    if (
        isinstance(values, Mapping)
        or getattr(getattr(values, "index", None), "inferred_type", "") == "string"
    ):
        values = dict(values)
        for key in values.keys() - set(terms):
            raise InputError(
                f"The prior's {name} names {key!r}, which is not a term."
                f"{suggestion(str(key), terms)} The terms are {listing(terms)}."
            )
        if default is None and (absent := [term for term in terms if term not in values]):
            raise InputError(f"The prior's {name} leaves out {listing(absent)}. Use inf for flat.")
        values = [values.get(term, default) for term in terms]
    array = as_floats(values, f"The prior's {name}")
    if array.shape not in ((), (len(terms),), (len(terms), 1)):
        raise InputError(
            f"The prior's {name} has shape {array.shape}, but there are {len(terms)} weights: "
            f"{listing(terms)}."
        )
    return np.broadcast_to(array.ravel(), len(terms)).copy()


def _log_det(triangle: Array) -> float:
    return float(np.log(np.abs(np.diag(triangle))).sum())
