"""A curve that is linear in its weights w, and not in its unknowns θ."""

from collections.abc import Callable, Mapping, Sequence

import pymc as pm
from pytensor.tensor import TensorLike as Tensor

from plumbfit.models.effects import register
from plumbfit.spec import Nonlinear


def decay(
    t: Tensor, y: Tensor, sigma: Tensor, lower: Tensor, upper: Tensor, w0: Tensor, V0: Tensor
) -> pm.Model:
    """τ ~ Uniform(lower, upper)      (a, c) ~ N(w0, V0)      y_n ~ N(a exp(-t_n / τ) + c, σ_n²)"""
    with pm.Model() as model:
        t, y = pm.Data("t", t, dims="obs"), pm.Data("y_data", y, dims="obs")
        tau = pm.Uniform("tau", lower, upper)
        w = pm.MvNormal("w", w0, V0, shape=2, dims="term")
        curve = pm.Deterministic("curve", w[0] * pm.math.exp(-t / tau) + w[1], dims="obs")
        pm.Normal("y", curve, sigma, observed=y, shape=curve.shape, dims="obs")
    return model


def nonlinear(
    equation: Callable[..., Tensor],
    x: Mapping[str, Tensor],
    y: Tensor,
    w: Tensor,
    theta: Sequence[Tensor],
    likelihood: Callable[..., Tensor] = pm.Normal,
    **noise: Tensor,
) -> pm.Model:
    """y ~ likelihood(equation(w, *θ, *x), **noise)

    `w` and each θ are variables of an enclosing model, and `x` has the columns of data by name.
    A column that the enclosing model already has is not declared again.
    """
    with pm.Model() as model:
        columns = [model.root[k] if k in model.root else pm.Data(k, x[k], dims="obs") for k in x]
        y = pm.Data("y_data", y, dims="obs")
        curve = pm.Deterministic("curve", equation(w, *theta, *columns), dims="obs")
        likelihood("y", mu=curve, **noise, observed=y, shape=curve.shape, dims="obs")
    return model


# The rest tells plumbfit how this combines with other models. A copy does not need it.

register(Nonlinear)  # It changes neither the noise nor α.
