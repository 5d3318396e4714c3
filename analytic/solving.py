"""From a problem to its exact posterior."""

from collections.abc import Mapping

import numpy as np

from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.linear.gsvd import BEYOND_PRECISION
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.analytic.posterior import ExactPosterior, improper_hyperpriors
from plumbfit.arrays import EPS
from plumbfit.errors import Improper, InputError
from plumbfit.spec import Precision, Problem


def solve(problem: Problem, priors: Mapping[str, Precision] | None = None) -> ExactPosterior:
    """Integrate out the weights in closed form, then unknown α, β and θ by quadrature.

    `priors` replaces the values or the hyperpriors of those parameters, by key.
    """
    if reason := problem.sampled_because:
        raise InputError(f"A model with {reason} has no exact posterior.")
    if problem.design.curve:
        return CurvePosterior.of(_proper(CurveIntegrand(problem, priors)))
    posterior = _integrated(Integrand(problem, priors))
    if posterior.integrand.log_ratio is None and not posterior.integrand.typical_spectrum.resolved:
        mode = posterior.integrand.unsheared(posterior.mode)
        posterior = _integrated(Integrand(problem, priors, log_ratio=float(mode[-2] - mode[-1])))
    if weights_can_cancel(problem):
        to_named = problem.basis.to_named
        terms = np.abs(to_named) @ posterior.curve_sd(np.eye(len(to_named)))
        if np.any(np.isfinite(terms) & (EPS * terms > 1e-6 * posterior.curve_sd(to_named))):
            raise InputError(BEYOND_PRECISION)
    return posterior


def weights_can_cancel(problem: Problem) -> bool:
    """Whether the prior can pin w down far more tightly than the terms of w = T v are known."""
    return bool(problem.basis.polynomials) and problem.prior.kind not in ("flat", "weak")


def integrand_of(problem: Problem, priors: Mapping[str, Precision] | None = None) -> Integrand:
    return (CurveIntegrand if problem.design.curve else Integrand)(problem, priors)


def _integrated(integrand: Integrand) -> ExactPosterior:
    grid = _proper(integrand).integrate(integrand.log_density, integrand.variances)
    return ExactPosterior(integrand, grid)


def _proper[I: Integrand](integrand: I) -> I:
    if not integrand.tails.has_mean():
        summary = integrand.problem.summary
        raise Improper(
            "The posterior is improper: the data do not bound the noise under its improper prior, "
            f"{improper_hyperpriors(integrand)} ({summary.n:,} rows, {summary.width:,} weights). "
            "Use a proper hyperprior, such as HalfNormal on sigma or Gamma on beta."
        )
    return integrand
