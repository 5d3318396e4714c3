"""Noise whose size follows a second design matrix, Ψ."""

import pymc as pm
from pytensor.tensor import TensorLike as Tensor

from plumbfit.models.effects import Tensors, register
from plumbfit.spec import LogSigma


def log_sigma(
    phi: Tensor,
    y: Tensor,
    psi: Tensor,
    gamma0: Tensor,
    G0: Tensor,
    w0: Tensor = None,
    V0: Tensor = None,
    *,
    w: Tensor = None,
) -> pm.Model:
    """γ ~ N(γ0, G0)      log σ_n = γ·ψ_n      w ~ N(w0, V0)      y_n ~ N(w·φ_n, σ_n²)"""
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        psi = pm.Data("psi", psi, dims=("obs", "noise_term"))
        y = pm.Data("y_data", y, dims="obs")
        gamma = pm.MvNormal("gamma", gamma0, G0, dims="noise_term")
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.Normal("y", mu, pm.math.exp(psi @ gamma), observed=y, shape=mu.shape, dims="obs")
    return model


# The rest tells plumbfit how this combines with other models. A copy does not need it.


def log_linear_variance(theta: Tensors, data: Tensors, variance: Tensor) -> Tensor:
    return variance * pm.math.exp(2 * (data["psi"] @ theta["gamma"]))


register(LogSigma, variance=log_linear_variance, data=lambda component, rows: {"psi": rows.psi})
