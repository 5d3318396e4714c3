"""Automatic relevance determination: each standardised weight z_k has its own precision.

z_k ~ N(0, 1 / α_k)        α_k ~ the hyperprior
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.models import hyperpriors, weights
from plumbfit.models.symbolic import Part, Tensor, held, softplus
from plumbfit.models.warp import locate
from plumbfit.spec import Problem, Unknown


def textbook(problem: Problem) -> Tensor:
    """w."""
    return weights.textbook(problem, dims="shrunk")


def fast(problem: Problem, z: Tensor, log_alpha: Tensor) -> Part:
    """log α, and log p(w, log α). `log_alpha`, the guess that the frame was made for, is unused.

    Under a Gamma hyperprior, ξ_k = α_k (rate + z_k² / 2) is independent of z_k. Moving in ξ
    takes the funnel out, and bending log ξ softens its steep upper tail.
    """
    unknown = problem.prior.alpha
    assert isinstance(unknown, Unknown)
    shape, rate = _nearest_gamma(unknown)
    t = pm.Flat("t_alpha", dims="shrunk")
    log_xi = held(np.log(shape + 0.5), "xi_centre") + 0.4 * t - 1.5 * softplus(-t)
    a = log_xi - pt.log(held(rate, "xi_rate") + z[: t.shape[0]] ** 2 / 2)
    log_precision = a if problem.prior.level is None else pt.concatenate([a, [0.0]])
    return Part(
        a,
        weights.log_normal(z, log_precision, problem.prior, problem.basis)
        + hyperpriors.fast("alpha", unknown, a, "shrunk"),
        pt.sum(pt.log(0.4 + 1.5 / (1 + pt.exp(t)))),
    )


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
