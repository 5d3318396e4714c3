"""Noise that is correlated in time: an exponential kernel, and a white remainder."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorLike as Tensor


def correlated(
    phi: Tensor,
    y: Tensor,
    time: Tensor,
    sigma: Tensor,
    length: Tensor,
    share: Tensor = 1.0,
    w0: Tensor = None,
    V0: Tensor = None,
    *,
    err: Tensor = None,
    series: Tensor = None,
    w: Tensor = None,
) -> pm.Model:
    """w ~ N(w0, V0)      y ~ N(Φ w, diag(err²) + σ² [share exp(-|Δt| / length) + (1 - share) I])

    `series` has a number for each row. Rows whose numbers differ are independent.
    """
    with pm.Model() as model:
        phi = pm.Data("phi", phi, dims=("obs", "term"))
        y, time = pm.Data("y_data", y, dims="obs"), pm.Data("time", time, dims="obs")
        err = 0.0 if err is None else pm.Data("err", err, dims="obs")
        kernel = pt.exp(-abs(time[:, None] - time) / length)
        if series is not None:
            series = pm.Data("series", series, dims="obs")
            kernel *= pt.eq(series[:, None], series)
        cov = sigma**2 * share * kernel + pt.eye(time.size) * (sigma**2 * (1 - share) + err**2)
        if w is None:
            w = pm.MvNormal("w", w0, V0, dims="term")
        mu = pm.Deterministic("mu", phi @ w, dims="obs")
        pm.MvNormal("y", mu, cov, observed=y, shape=mu.shape, dims="obs")
    return model
