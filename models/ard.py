"""Automatic relevance determination: each weight has a precision of its own."""

from collections.abc import Callable

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor

from plumbfit.models.effects import Tensors, register
from plumbfit.spec import Relevance


def ard(
    phi: Tensor,
    y: Tensor,
    sigma: Tensor,
    w0: Tensor,
    sd: Tensor,
    shrunk: Tensor,
    a: Tensor = 0.5,
    b: Tensor = 0.00125,
    *,
    normal: Callable[..., Tensor] = pm.Normal,
) -> pm.Model:
    """α_j ~ Gamma(a, b)      w_j ~ N(w0_j, sd_j² / α_j)      y_n ~ N(w·φ_n, σ_n²)

    `shrunk` lists the positions j that have an α_j: usually all but the intercept's. A fit with an
    intercept passes a `normal` that puts the intercept's prior on the mean of the curve.
    """
    with pm.Model() as model:
        alpha = pm.Gamma("alpha", a, b, shape=len(shrunk), dims="shrunk")
        precision = pt.ones_like(sd)[shrunk].set(alpha)
        w = normal("w", w0, sd * precision**-0.5, shape=phi.shape[1], dims="term")
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y = pm.Data("y_data", y, dims="obs")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.Normal("y", mu, sigma, observed=y, shape=mu.shape, dims="obs")
    return model


# The rest tells plumbfit how this combines with other models. A copy does not need it.


def relevance(theta: Tensors, data: Tensors, precision: Tensor) -> Tensor:
    return precision * theta["relevance"]


register(Relevance, prior_precision=relevance)
