"""A hyperprior on each σ_n, so that outliers count for little."""

import math

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor

from plumbfit.models.effects import Tensors, register
from plumbfit.spec import StudentT


def student(
    phi: Tensor,
    y: Tensor,
    sigma: Tensor,
    nu: Tensor,
    w0: Tensor = None,
    V0: Tensor = None,
    *,
    w: Tensor = None,
) -> pm.Model:
    """λ_n ~ Gamma(ν/2, ν/2)      w ~ N(w0, V0)      y_n ~ N(w·φ_n, σ_n² / λ_n)

    The λ_n are integrated out, which leaves y_n ~ Student-t(ν, w·φ_n, σ_n).
    """
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y = pm.Data("y_data", y, dims="obs")
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.StudentT("y", nu, mu=mu, sigma=sigma, observed=y, shape=mu.shape, dims="obs")
    return model


# The rest tells plumbfit how this combines with other models. A copy does not need it.


def student_noise(theta: Tensors, data: Tensors, mu: Tensor, sigma: Tensor) -> Tensor:
    return pm.StudentT.dist(theta["nu"], mu=mu, sigma=sigma)


def log_density(theta: Tensors, data: Tensors, squares: Tensor, variance: Tensor) -> Tensor:
    """As PyMC's, but for its difference of two log-gammas, which is all rounding at large ν.

    Beyond ν = 1e5 that difference is continued by its series, -1/(4ν).
    """
    nu = theta["nu"]
    half = pt.minimum(nu, 1e5) / 2
    ratio = pt.gammaln(half + 0.5) - pt.gammaln(half) - 0.5 * pt.log(half) + 1 / (8 * half)
    constant = ratio - 1 / (4 * nu) - 0.5 * math.log(2 * math.pi)
    return constant - 0.5 * (pt.log(variance) + (nu + 1) * pt.log1p(squares / (nu * variance)))


register(StudentT, likelihood=student_noise, log_density=log_density)
