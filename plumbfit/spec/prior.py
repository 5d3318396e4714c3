"""Every prior on the weights, in one Gaussian form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from plumbfit.arrays import Array, as_floats
from plumbfit.design.basis import Basis
from plumbfit.design.summary import Summary
from plumbfit.errors import Improper, InputError, listing, suggestion
from plumbfit.spec.distributions import Normal, Precision


@dataclass(frozen=True, eq=False)
class Prior:
    """root @ (v - mean) ~ N(0, I / α) and intercept @ (v - mean) ~ N(0, 1), on working weights v.

    So rootᵀ root is V0⁻¹. Directions that neither constrains are flat.

    Attributes:
        kind: alpha, normal, flat, weak, shrink or ard.
        root: Of shape (K, D), with full row rank.
        alpha: 1 where the prior has no α.
        intercept: One more row, which α does not scale: the wide prior on the mean of the curve
            that shrink and ard give a model with an intercept.
        log_det: log |det| of `root` and `intercept` stacked, where they leave nothing flat.
        reason: Why `prior="auto"` chose this kind.
    """

    kind: str
    mean: Array
    root: Array
    alpha: Precision = 1.0
    intercept: Array | None = None
    log_det: float = 0.0
    reason: str = ""

    @property
    def flat_directions(self) -> int:
        return len(self.mean) - len(self.root) - (self.intercept is not None)

    @property
    def stacked(self) -> Array:
        """`root`, with `intercept` as one more row."""
        return self.root if self.intercept is None else np.vstack([self.root, self.intercept])

    def require_determined(self, summary: Summary) -> None:
        """Refuse to be flat where the rows say nothing."""
        factor, width = summary.least_squares.factor, summary.width
        if len(factor) == width or not self.flat_directions:
            return
        stack = np.vstack([factor, self.root])
        stack /= np.linalg.norm(stack, axis=1, keepdims=True)
        rank = np.linalg.matrix_rank(stack / np.maximum(np.linalg.norm(stack, axis=0), 1e-300))
        if rank < width:
            raise Improper(
                "The posterior is improper: the prior is flat where the rows say nothing. Together "
                f"they determine {rank} of {width} weights, as there are too few rows or collinear "
                "columns. Drop terms, or use a proper prior such as prior='shrink'."
            )


def given_prior(prior: str | Normal, alpha: Precision | None, basis: Basis) -> Prior | None:
    """The prior that these keywords state in full; None if it is to be scaled from the data."""
    d = len(basis)
    if isinstance(prior, Normal):
        return _normal(prior, basis)
    if prior == "flat":
        return Prior("flat", np.zeros(d), np.zeros((0, d)))
    if prior == "auto" and alpha is not None:
        return Prior("alpha", np.zeros(d), basis.to_named, alpha, log_det=log_det(basis.to_named))
    return None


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
        root, log_volume = (
            basis.to_named[proper] / sd[proper, None],
            -float(np.log(sd[proper]).sum()),
        )
    else:
        lower = _cholesky(normal.cov, len(basis))
        root, log_volume = (
            linalg.solve_triangular(lower, basis.to_named, lower=True),
            -log_det(lower),
        )
    return Prior("normal", basis.working(mean), root, log_det=log_volume + log_det(basis.to_named))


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


def log_det(triangle: Array) -> float:
    """log |det| of a triangular matrix."""
    return float(np.log(np.abs(np.diag(triangle))).sum())
