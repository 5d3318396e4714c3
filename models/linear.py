"""Linear regression with a Gaussian prior and Gaussian noise of known size."""

import pymc as pm
from pytensor.tensor import TensorLike as Tensor


def known_precisions(phi: Tensor, y: Tensor, alpha: Tensor, beta: Tensor) -> pm.Model:
    """w ~ N(0, I/α)        y_n ~ N(w·φ_n, 1/β)"""
    with pm.Model() as model:
        w = pm.Normal("w", 0, alpha**-0.5, shape=phi.shape[1], dims="term")
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y = pm.Data("y_data", y, dims="obs")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.Normal("y", mu, beta**-0.5, observed=y, shape=mu.shape, dims="obs")
    return model


def linear(
    phi: Tensor, y: Tensor, sigma: Tensor, w0: Tensor = None, V0: Tensor = None, *, w: Tensor = None
) -> pm.Model:
    """w ~ N(w0, V0)        y_n ~ N(w·φ_n, σ_n²)

    `sigma` is one sd, or one for each row. Give `w0` and `V0`, or a variable of your own as `w`.
    """
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y = pm.Data("y_data", y, dims="obs")
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.Normal("y", mu, sigma, observed=y, shape=mu.shape, dims="obs")
    return model
