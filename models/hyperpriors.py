"""Linear regression that learns the precision of the prior and that of the noise."""

import pymc as pm
from pytensor.tensor import TensorLike as Tensor


def hyperpriors(phi: Tensor, y: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> pm.Model:
    """α ~ Gamma(a, b)      w ~ N(0, I/α)
    β ~ Gamma(c, d)      y_n ~ N(w·φ_n, 1/β)

    Each Gamma has a shape, then a rate.
    """
    with pm.Model() as model:
        alpha = pm.Gamma("alpha", a, b)
        beta = pm.Gamma("beta", c, d)
        w = pm.Normal("w", 0, alpha**-0.5, shape=phi.shape[1], dims="term")
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y = pm.Data("y_data", y, dims="obs")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.Normal("y", mu, beta**-0.5, observed=y, shape=mu.shape, dims="obs")
    return model
