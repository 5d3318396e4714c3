"""Noise with a known covariance matrix: at face value, up to a factor, or with scatter."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor


def covariance(
    phi: Tensor,
    y: Tensor,
    C: Tensor,
    w0: Tensor = None,
    V0: Tensor = None,
    *,
    factor: Tensor = 1.0,
    scatter: Tensor = 0.0,
    w: Tensor = None,
) -> pm.Model:
    """w ~ N(w0, V0)        y ~ N(Φ w, factor² C + scatter² I)"""
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y, C = pm.Data("y_data", y, dims="obs"), pm.Data("C", C)
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        cov = factor**2 * C + scatter**2 * pt.eye(C.shape[0])
        pm.MvNormal("y", mu, cov, observed=y, shape=mu.shape, dims="obs")
    return model
