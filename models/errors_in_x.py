"""One predictor is measured with error, and its true values come from a Gaussian population."""

import math

import numpy as np
import pymc as pm
from pytensor.tensor import TensorLike as Tensor

from plumbfit.arrays import Array, column_lengths


def errors_in_x(
    phi: Tensor,
    y: Tensor,
    j: int,
    x_err: Tensor,
    z: Tensor,
    centre: Tensor,
    width: Tensor,
    x_sd: Tensor,
    w0: Tensor = None,
    V0: Tensor = None,
    *,
    err: Tensor = None,
    rho: Tensor = None,
    sigma: Tensor = 0.0,
    w: Tensor = None,
) -> pm.Model:
    """γ ~ N(0, width² I)      ξ_n ~ N(centre + γ·z_n, x_sd²)      x_n ~ N(ξ_n, x_err_n²)
    w ~ N(w0, V0)      y_n ~ N(w·φ_n + w_j (ξ_n - x_n), err_n² + σ²)

    x is column j of Φ, and the errors of x_n and y_n have the correlation ρ_n. The true values ξ
    are integrated out. That leaves x, and y given x, whose own noise holds -w_j times x's error.
    """
    with pm.Model() as model:
        gamma = pm.Normal("x_mean", 0, width, shape=z.shape[1])
        phi, z = pm.Data("phi", phi, dims=("obs", "term")), pm.Data("z", z, dims=("obs", "z_term"))
        y, x_err = pm.Data("y_data", y, dims="obs"), pm.Data("x_err", x_err, dims="obs")
        err = 0.0 if err is None else pm.Data("err", err, dims="obs")
        rho = 0.0 if rho is None else pm.Data("rho", rho, dims="obs")
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mean = centre + z @ gamma
        x, x_variance = phi[:, j], x_sd**2 + x_err**2
        pm.Normal("x", mean, x_variance**0.5, observed=x, shape=mean.shape, dims="obs")
        link = rho * err - w[j] * x_err  # What one sd of error in x adds to y - mu.
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        shift = link * x_err * (x - mean) / x_variance
        variance = sigma**2 + (1 - rho**2) * err**2 + link**2 * x_sd**2 / x_variance
        pm.Normal("y", mu + shift, variance**0.5, observed=y, shape=mu.shape, dims="obs")
    return model


def population_terms(phi: Array, j: int) -> Array:
    """z: orthogonal columns with an rms of 1, which span a constant and the terms other than j."""
    others = np.c_[np.ones(len(phi)), np.delete(phi, j, axis=1)]
    others = others[:, others.any(axis=0)]
    axes, lengths, _ = np.linalg.svd(others / column_lengths(others), full_matrices=False)
    return np.asarray(axes[:, lengths > 1e-11 * lengths[0]] * math.sqrt(len(phi)))
