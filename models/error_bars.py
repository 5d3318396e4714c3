"""Error bars that are not the whole of the noise. At face value, they are `sigma` in `linear`."""

import pymc as pm
from pytensor.tensor import TensorLike as Tensor

from plumbfit.models.effects import Tensors, register
from plumbfit.spec import Scatter


def relative_errors(
    phi: Tensor,
    y: Tensor,
    err: Tensor,
    w0: Tensor = None,
    V0: Tensor = None,
    m: Tensor = 0.0,
    s: Tensor = 1.0,
    *,
    w: Tensor = None,
) -> pm.Model:
    """log σ ~ N(m, s²)      w ~ N(w0, V0)      y_n ~ N(w·φ_n, σ² err_n²)"""
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y, err = pm.Data("y_data", y, dims="obs"), pm.Data("err", err, dims="obs")
        # PyMC would start at the mean, which is huge under a wide prior.
        sigma = pm.LogNormal("sigma", m, s, initval=1.0)
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.Normal("y", mu, sigma * err, observed=y, shape=mu.shape, dims="obs")
    return model


def scatter(
    phi: Tensor,
    y: Tensor,
    err: Tensor,
    w0: Tensor = None,
    V0: Tensor = None,
    scale: Tensor = 1.0,
    *,
    w: Tensor = None,
) -> pm.Model:
    """σ ~ HalfNormal(scale)      w ~ N(w0, V0)      y_n ~ N(w·φ_n, err_n² + σ²)"""
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y, err = pm.Data("y_data", y, dims="obs"), pm.Data("err", err, dims="obs")
        sigma = pm.HalfNormal("sigma", scale)
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        sd = pm.math.sqrt(err**2 + sigma**2)
        pm.Normal("y", mu, sd, observed=y, shape=mu.shape, dims="obs")
    return model


# The rest tells plumbfit how this combines with other models. A copy does not need it.


def add_scatter(theta: Tensors, data: Tensors, variance: Tensor) -> Tensor:
    """The parameter is the precision 1/σ²."""
    return variance + 1 / theta["scatter"]


register(Scatter, variance=add_scatter)
