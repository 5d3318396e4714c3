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
from functools import cached_property

import numpy as np
from scipy import linalg

from plumbfit.analytic.components import noise_terms
from plumbfit.analytic.hyperpriors import LogScale, coordinate_prior
from plumbfit.analytic.integrand import Integrand, combinations
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand
from plumbfit.analytic.nonlinear.integrate import integrate_curve
from plumbfit.analytic.nonlinear.reducer import CurveReducer, Reduced
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.basis import Basis
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.design.triangular import triangular
from plumbfit.spec import Gamma, LogNormal, Prior, Problem, Unknown
from plumbfit.spec.components import Data
from plumbfit.spec.problem import noise_size
from plumbfit.spec.scaled import scale_of


def log_evidences(problem: Problem, widths: Sequence[float] = (1.0,)) -> list[float]:
    """log p(y), with the Cauchy's scale multiplied by each of `widths`."""
    rows = problem.all_rows("Comparing")
    linear = _orthonormal(problem, rows)
    median = replace(rows[:1], err=None if rows.err is None else np.median(rows.err, keepdims=True))
    if problem.design.curve:
        return [_of_curve(problem, linear, median, width) for width in widths]
    integrand = Integrand(linear)

    def log_evidence(width: float) -> float:
        inverse_g = _inverse_g(len(rows), width)

        def log_density(*axes: Array, where: np.ndarray | None = None) -> Array:
            table = integrand.relative_log_evidence(*axes, where=where)
            table = table + integrand.log_hyperprior(*axes, but="alpha")
            if "alpha" not in integrand.hyperpriors:
                return table
            outer, (*_, log_alpha, log_beta) = axes[:-2], integrand.mesh(*axes)
            theta = integrand.theta(integrand.unsheared_theta(combinations(outer))[0])
            variance = noise_terms(integrand.problem, theta, median)[0]
            log_variance = np.log(variance).reshape([*map(len, outer), 1, 1]) - log_beta
            return table + inverse_g.log_density(log_alpha + log_variance)

        return integrand.integrate(log_density).log_integral + integrand.constant

    return [log_evidence(width) for width in widths]


def _inverse_g(n: int, width: float) -> LogScale:
    """The prior's α is 1 / (g σ²), and 1/g is Gamma."""
    return coordinate_prior(Unknown(Gamma(0.5, n * width**2 / 2)))


def _of_curve(problem: Problem, linear: Problem, median: Rows, width: float) -> float:
    """The columns are made orthonormal at each θ, and then have the prior of `linear`."""
    whole = replace(problem, prior=linear.prior, noise=linear.noise, components=linear.components)
    vars(whole)["minima"], inverse_g = problem.minima, _inverse_g(problem.summary.n, width)

    class Compared(CurveIntegrand):
        """Here α stands for α β σ², so that its hyperprior is free of θ."""

        @cached_property
        def reducer(self) -> CurveReducer:
            return _OrthonormalReducer(whole)

        def diagonalise(self, outer: Array, reduced: Reduced | None = None) -> Spectra:
            theta = self.theta(outer)
            factors = -np.log(noise_terms(whole, theta, median)[0]) * np.ones(len(whole.prior.root))
            return Spectra.of(
                (reduced or self.reducer.reduced(theta)).squares, whole.prior, factors
            )

        def log_precisions_prior(self, log_alpha: Array, log_beta: Array) -> Array:
            of_alpha = inverse_g.log_density(log_alpha - log_beta) * ("alpha" in self.hyperpriors)
            of_beta = self.hyperpriors.get("beta")
            return np.asarray(of_alpha + (of_beta.log_density(log_beta) if of_beta else 0.0))

    integrand = Compared(whole) if len(problem.basis) else CurveIntegrand(whole)
    return integrate_curve(integrand, for_quantiles=False).lattice.log_integral


class _OrthonormalReducer(CurveReducer):
    """Its weights are those of orthonormal columns, the one nearest to a constant first."""

    def _orthonormal(self, theta: Theta) -> tuple[Array, Array, np.ndarray]:
        stack, r, undefined = super()._orthonormal(theta)
        ones = stack[:, :-1].sum(axis=2)
        turn = np.linalg.qr(ones[..., None], mode="complete")[0].mT
        turn *= np.where(np.vecdot(turn[:, 0], ones) < 0, -1.0, 1.0)[:, None, None]
        stack[:, :-1], r[..., -1], r[..., :-1] = (
            turn @ stack[:, :-1],
            np.matvec(turn, r[..., -1]),
            np.eye(len(ones[0])),
        )
        return stack, r, undefined


def _orthonormal(problem: Problem, rows: Rows) -> Problem:
    """The same curves from orthonormal columns, the constant first, under this prior but for g."""
    summary, n = problem.summary, len(rows)
    to_working, length = _orthonormal_basis(rows)
    rank, has_constant = to_working.shape[1], int(length > 0)
    components = tuple(component for component in problem.components if component.needs_rows)
    about_mean = Summary.of(np.ones((n, 1)), rows.y)
    known = noise_size(problem.noise, components, summary).known_variance
    _, (mean,), spread = scale_of(about_mean, np.ones(1), known)
    # This α only marks where the search for modes starts.
    alpha = Unknown(LogNormal(-math.log(n * spread**2), 1.0)) if rank > has_constant else 1.0
    prior = Prior("alpha", np.zeros(rank), np.eye(rank)[has_constant:], alpha)
    if has_constant:
        moves = 0.0  # How far the constant must go to cancel the offset, at any θ that fits well.
        if (curve := problem.design.curve) and rows.inputs is not None:
            mean -= (level := curve.at_reference(rows.inputs)[1].mean())
            levels = [
                curve.columns(rows.inputs, x[None])[0, -1].mean() for x in problem.minima.plausible
            ]
            moves = np.nan_to_num(np.abs(np.subtract(levels, level)), posinf=0.0).max()
        first, precision = np.eye(rank)[0], 1 / (math.sqrt(n) * math.hypot(mean, spread, moves))
        prior = replace(prior, mean=mean * length * first, intercept=precision * first)
        prior = replace(prior, log_det=math.log(precision))
    r = triangular(np.column_stack([summary.r[:, :-1] @ to_working, summary.r[:, -1]]))
    # Default priors on the noise are scaled from y alone, so that they are alike in every model.
    data = Data(problem.design, about_mean, replace(rows, err=None), spread)
    return Problem(
        replace(problem.design, basis=Basis(tuple(map(str, range(rank))), None)),
        prior,
        problem.noise.scaled(summary, spread),
        Summary(r, n, summary.log_errors, summary.precision),
        replace(rows, phi=rows.phi @ to_working) if components else None,
        tuple(c if c.couples_rows else c.scaled(data) for c in components),
    )


def _orthonormal_basis(rows: Rows) -> tuple[Array, float]:
    """M such that Φ M is orthonormal; and the length of a column of ones along its first, or 0."""
    if not rows.phi.shape[1]:
        return np.empty((0, 0)), 0.0
    fitted = Summary.of(rows.phi, np.ones(len(rows))).least_squares
    ones, turn = fitted.target, np.eye(fitted.rank)
    length = float(np.linalg.norm(ones)) if fitted.rss < len(rows) / 2 else 0.0
    if length:
        turn = linalg.qr(ones[:, None])[0]
        turn *= np.sign(turn[:, 0] @ ones)
    return fitted.solve(turn), length
