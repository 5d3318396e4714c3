"""Automatic relevance determination: each standardised weight z_k has its own precision.

z_k ~ N(0, 1 / α_k)        α_k ~ the hyperprior
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.models import hyperpriors, weights
from plumbfit.models.frame import is_affordable
from plumbfit.models.symbolic import Part, Tensor, held, softplus
from plumbfit.models.warp import locate
from plumbfit.spec import Exponential, Gamma, Problem, Unknown


def textbook(problem: Problem) -> Tensor:
    """w."""
    return weights.textbook(problem, dims="shrunk")


def fast(problem: Problem, z: Tensor, log_alpha: Tensor) -> Part:
    """log α, and log p(w, log α). `log_alpha` is used only if it `is_loose`.

    Under a Gamma hyperprior, ξ_k = α_k (rate + z_k² / 2) is independent of z_k, so moving in ξ
    takes the funnel out at no cost.
    """
    prior, log_jacobian = problem.prior, 0.0
    assert isinstance(prior.alpha, Unknown)
    if not is_loose(problem):
        shape, rate = _nearest_gamma(prior.alpha)
        log_xi = declare(np.full(len(prior.root), np.log(shape + 0.5)))
        squares = z[: log_xi.value.shape[0]] ** 2
        log_alpha = log_xi.value - pt.log(held(rate, "xi_rate") + squares / 2)
        log_jacobian = log_xi.log_jacobian
    log_precision = log_alpha if prior.intercept is None else pt.concatenate([log_alpha, [0.0]])
    log_p = weights.log_normal(z, log_precision, prior, problem.basis)
    log_p += hyperpriors.fast("alpha", prior.alpha, log_alpha, "shrunk")
    return Part(log_alpha, log_p, log_jacobian)


def declare(centre: Array) -> Part:
    """The log of a precision for each weight, bent so as to soften its steep upper tail."""
    t = pm.Flat("t_alpha", dims="shrunk")
    x = held(centre + 1, "alpha_guess") + 0.4 * t - 1.5 * softplus(-t)
    return Part(x, log_jacobian=pt.sum(pt.log(0.4 + 1.5 / (1 + pt.exp(t)))))


def is_loose(problem: Problem) -> bool:
    """Whether an α_k can grow so large that L must follow it, and the problem is small enough."""
    alpha = problem.prior.alpha
    if problem.prior.kind != "ard" or not isinstance(alpha, Unknown):
        return False
    is_bounded = isinstance(alpha.hyperprior, Gamma | Exponential) and alpha.hyperprior.rate >= 1e-3
    return not is_bounded and is_affordable(problem)


def improve(unknown: Unknown, squares: Array) -> Array:
    """A better guess at each log α_k, from the expected z_k²."""
    shape, rate = _nearest_gamma(unknown)
    return np.log((shape + 0.5) / (rate + squares / 2))


def _nearest_gamma(unknown: Unknown) -> tuple[float, float]:
    """The shape and rate of the Gamma with the hyperprior's mode and curvature in log α."""
    density = hyperpriors.LogDensity.of(unknown)
    x, log_p = locate(lambda x: density(np, x), np.array(density.centre), 1025)
    mode, step = float(x[log_p.argmax()]), 1e-3
    shape = -float(np.diff(density(np, mode + step * np.arange(-1, 2)), 2)[0]) / step**2
    return shape, shape * float(np.exp(-mode))
