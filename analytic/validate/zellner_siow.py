"""The evidence under the prior of Zellner and Siow (1980), which is made for comparing models.

With σ the noise of the median row,

    w ~ N(0, g σ² (ΦᵀΦ)⁻¹)        g ~ InverseGamma(1/2, N/2)

so w is Cauchy, and the data choose its scale. ΦᵀΦ counts every row alike: weighted, a few precise
rows would set g. The constant is left out of this, lest an offset in y set g, and is
N(the mean of y, the mean of y²). In a model without one, the curve nearest to a constant takes its
place, if that is more constant than not. The noise keeps its own prior.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from plumbfit.analytic.hyperpriors import log_precision
from plumbfit.analytic.integrate import integrate
from plumbfit.analytic.surface import Surface
from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.design import Design
from plumbfit.design.rows import Points, Rows
from plumbfit.design.summary import Summary
from plumbfit.design.triangular import triangular
from plumbfit.spec import Gamma, LogNormal, Prior, Problem, Unknown
from plumbfit.spec.noise import known_variance, scaled_noise
from plumbfit.spec.scaled import scale_of


def log_evidences(problem: Problem, widths: Sequence[float] = (1.0,)) -> list[float]:
    """log p(y), with the Cauchy's scale multiplied by each of `widths`."""
    rows = problem.all_rows("Comparing")
    surface = Surface(_orthonormal(problem, rows))
    median = None if rows.err is None else np.median(rows.err, keepdims=True)
    known, factor = problem.noise.terms(Points(phi=rows.phi[:1], err=median))
    of_alpha, of_beta = surface.hyperpriors

    def log_evidence(width: float) -> float:
        # The prior's α is 1 / (g σ²), and 1/g is Gamma.
        inverse_g = log_precision(Unknown(Gamma(0.5, len(rows) * width**2 / 2)))

        def log_density(a: Array, b: Array) -> Array:
            with np.errstate(divide="ignore"):
                log_variance = np.logaddexp(np.log(known), np.log(factor) - b)
            log_prior = inverse_g.log_density(a[:, None] + log_variance) if of_alpha else 0.0
            log_prior = log_prior + (of_beta.log_density(b) if of_beta else 0.0)
            return np.asarray(surface.log_evidence(a, b) + log_prior)

        return integrate(log_density, *surface.spans()).log_integral + surface.constant

    return [log_evidence(width) for width in widths]


def _orthonormal(problem: Problem, rows: Rows) -> Problem:
    """The same curves from orthonormal columns, the constant first, under this prior but for g."""
    summary, n = problem.summary, len(rows)
    to_working, length = _orthonormal_basis(rows)
    rank, has_constant = to_working.shape[1], int(length > 0)
    about_mean = Summary.of(np.ones((n, 1)), rows.y)
    _, (mean,), spread = scale_of(about_mean, np.ones(1), known_variance(problem.noise, summary))
    # This α only marks where the search for modes starts.
    alpha = Unknown(LogNormal(-math.log(n * spread**2), 1.0)) if rank > has_constant else 1.0
    prior = Prior("alpha", np.zeros(rank), np.eye(rank)[has_constant:], alpha)
    if has_constant:
        first = np.eye(rank)[0]
        level = first / (math.sqrt(n) * math.hypot(mean, spread))
        prior = replace(prior, mean=mean * length * first, level=level, log_det=math.log(level[0]))
    r = triangular(np.column_stack([summary.r[:, :-1] @ to_working, summary.r[:, -1]]))
    turned = Rows(phi=rows.phi @ to_working, y=rows.y, err=rows.err) if problem.needs_rows else None
    return Problem(
        Design(Basis(tuple(map(str, range(rank))), None)),
        prior,
        scaled_noise(problem.noise, summary, spread),
        Summary(r, n, summary.log_errors, summary.precision),
        turned,
    )


def _orthonormal_basis(rows: Rows) -> tuple[Array, float]:
    """M such that Φ M is orthonormal; and the length of a column of ones along its first, or 0."""
    fitted = Summary.of(rows.phi, np.ones(len(rows))).least_squares
    ones, turn = fitted.target, np.eye(fitted.rank)
    length = float(np.linalg.norm(ones)) if fitted.rss < len(rows) / 2 else 0.0
    if length:
        turn = linalg.qr(ones[:, None])[0]
        turn *= np.sign(turn[:, 0] @ ones)
    return fitted.solve(turn), length
