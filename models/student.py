"""Noise in which every row has a precision of its own, so that outliers lose their pull.

y_n ~ N(w·φ_n, σ_n² / λ_n)        λ_n ~ Gamma(ν/2, ν/2)

Both forms integrate the λ_n out, which leaves y_n ~ Student-t(ν, w·φ_n, σ_n).
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from plumbfit.arrays import Array, blocks
from plumbfit.models import hyperpriors
from plumbfit.models.symbolic import Part, Tensor, held
from plumbfit.models.warp import Warp
from plumbfit.spec import Hyperprior, Problem, Unknown


def textbook(problem: Problem, y: Tensor, curve: Tensor, sigma: Tensor) -> None:
    """The observed y."""
    assert problem.noise.nu is not None
    nu = hyperpriors.textbook("nu", problem.noise.nu)
    pm.StudentT("y", nu, mu=curve, sigma=sigma, observed=y, shape=curve.shape, dims="obs")


def fast(nu: float | Hyperprior, warp: Warp | None) -> Part:
    """ν. If it is unknown, `warp` follows the posterior of its log."""
    if not isinstance(nu, Hyperprior):
        return Part(held(nu, "nu"))
    assert warp is not None
    x = warp(pm.Flat("t_nu"), "nu")
    return Part(pt.exp(x.value), hyperpriors.fast("nu", Unknown(nu), x.value), x.log_jacobian)


def log_likelihood(xp: Any, squares: Tensor, variance: Tensor, nu: Tensor) -> Tensor:
    """Of each row, from its squared residual."""
    log_gamma = special.gammaln if xp is np else xp.gammaln
    # The difference of two log-gammas is all rounding at large ν, where its series is exact.
    half = xp.minimum(nu, 1e5) / 2
    ratio = log_gamma(half + 0.5) - log_gamma(half) - 0.5 * xp.log(half) + 1 / (8 * half)
    constant = ratio - 1 / (4 * nu) - 0.5 * math.log(2 * math.pi)
    return constant - 0.5 * (xp.log(variance) + (nu + 1) * xp.log1p(squares / (nu * variance)))


def draw(rng: np.random.Generator, shape: tuple[int, ...], nu: Array | float) -> Array:
    """Noise in units of σ_n."""
    return rng.standard_t(nu, shape)


def improve(nu: float | Hyperprior, z2: Array) -> tuple[Array, Warp | None]:
    """The mean of each λ_n, and the posterior of log ν, from squared residuals in units of σ_n."""
    if not isinstance(nu, Hyperprior):
        return (nu + 1) / (nu + z2), None
    density = hyperpriors.LogDensity.of(Unknown(nu))

    def log_p(x: Array) -> Array:
        parts = blocks(len(z2), len(x))
        each = (log_likelihood(np, z2[part, None], 1.0, np.exp(x)).sum(axis=0) for part in parts)
        return np.asarray(density(np, x) + sum(each))

    warp = Warp.fitted(log_p, density.centre)
    return improve(math.exp(warp.median), z2)[0], warp
