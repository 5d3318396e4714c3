"""Bayesian linear regression as the book writes it (Bishop 2006, sections 3.3 and 3.5).

    y_n ~ N(w·φ_n, σ_n²)        w ~ N(w0, V0)

`phi` is Φ, with a row φ_n for each y_n. `sigma` is one sd, or one for each row. Bishop's simplest
case has w0 = 0, V0 = I / α and σ = β^(-1/2), and he writes m_N and S_N for w_N and V_N.

These formulas are for reading, and the solver is tested against them. They invert matrices, so they
lose digits when the columns of Φ are nearly collinear. `plumbfit.fit` does not.
"""

import numpy as np
from numpy.linalg import inv

from plumbfit.arrays import Array


def posterior(
    phi: Array, y: Array, sigma: Array | float, w0: Array, V0: Array
) -> tuple[Array, Array]:
    """w_N and V_N, the mean and the covariance of w given y, with Σ = diag(σ_n²):

    V_N⁻¹ = V0⁻¹ + Φᵀ Σ⁻¹ Φ
    w_N = V_N (V0⁻¹ w0 + Φᵀ Σ⁻¹ y)
    """
    weighted = phi.T / sigma**2
    V_N = inv(inv(V0) + weighted @ phi)
    w_N = V_N @ (inv(V0) @ w0 + weighted @ y)
    return w_N, V_N


def log_evidence(phi: Array, y: Array, sigma: Array | float, w0: Array, V0: Array) -> float:
    """log p(y), with w integrated out: y ~ N(Φ w0, Σ + Φ V0 Φᵀ)."""
    covariance = sigma**2 * np.eye(len(y)) + phi @ V0 @ phi.T
    residual = y - phi @ w0
    log_det = np.linalg.slogdet(2 * np.pi * covariance)[1]
    return float(-(log_det + residual @ inv(covariance) @ residual) / 2)


def predictive(phi: Array, sigma: Array | float, w_N: Array, V_N: Array) -> tuple[Array, Array]:
    """The mean and the variance of a new y at each row of `phi`: N(w_N·φ, σ² + φᵀ V_N φ)."""
    return phi @ w_N, sigma**2 + np.sum(phi @ V_N * phi, axis=1)
