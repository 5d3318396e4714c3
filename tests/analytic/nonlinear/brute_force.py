"""The posterior of a curve by a dense product grid and the textbook's formulas.

It shares no code with plumbfit: the columns are plain Python functions.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import interpolate, optimize, special

ENDS = (0.025, 0.975)


class Reference(NamedTuple):
    summary: pd.DataFrame
    log_evidence: float
    theta: np.ndarray
    mass: np.ndarray


def simpson(low, high, count, log=False):
    """Nodes and weights, evenly spaced in the value or in its log. `count` is odd."""
    x = np.linspace(*(np.log([low, high]) if log else (low, high)), count)
    weight = np.r_[1, np.tile([4, 2], count // 2)[:-1], 1] * (x[1] - x[0]) / 3
    return (np.exp(x), weight * np.exp(x)) if log else (x, weight)


def brute_force(
    columns, y, axes, log_prior, prior, sigma, *, weights=(), cov=None, at=None, keep=None
):
    """
    Args:
        columns: From the unknowns, each (G, 1), to a list of Φ's columns and then the offset.
        axes: Nodes and weights for each unknown, by name.
        log_prior: Of the unknowns.
        prior: From ΦᵀΦ to the prior's mean and precision.
        sigma: A number; or nodes, and weights times the prior's density.
        cov: The noise's covariance is σ² times this.
        at: As `columns`, for points at which the curve is summarised too.
    """
    grids = np.meshgrid(*(x for x, _ in axes.values()), indexing="ij")
    theta = np.column_stack([grid.ravel() for grid in grids])
    volume = np.prod(np.meshgrid(*(w for _, w in axes.values()), indexing="ij"), axis=0).ravel()
    inside = np.ones(len(theta), bool) if keep is None else keep(*theta.T)
    theta, volume = theta[inside], volume[inside]

    def evaluated(function):
        parts = function(*theta.T[..., None])
        shape = np.broadcast_shapes((len(theta), 1), *map(np.shape, parts))
        stack = np.stack([np.broadcast_to(part, shape) for part in parts], axis=-1)
        return stack[..., :-1], stack[..., -1]

    phi, offset = evaluated(columns)
    mean, precision = prior(phi.mT @ phi)
    residual, log_det = y - offset - phi @ mean, 0.0
    if cov is not None:
        white = np.linalg.inv(np.linalg.cholesky(cov))
        phi, residual, log_det = white @ phi, residual @ white.T, np.linalg.slogdet(cov)[1]
    gram, moment = phi.mT @ phi, np.vecmat(residual, phi)
    loadings, extra = np.broadcast_to(np.eye(len(mean)), gram.shape), np.zeros(moment.shape)
    if at is not None:
        more, shift = evaluated(at)
        loadings, extra = np.concatenate([loadings, more], axis=1), np.hstack([extra, shift])
    sigmas, sigma_weights = np.atleast_1d(*sigma) if isinstance(sigma, tuple) else ([sigma], [1.0])
    logs, means, variances = [], [], []
    for s, share in zip(sigmas, sigma_weights, strict=True):
        v_n = np.linalg.inv(precision + gram / s**2)
        shift = np.matvec(v_n, moment) / s**2
        squares = np.sum((residual - np.matvec(phi, shift)) ** 2, axis=1) / s**2
        squares += np.vecdot(shift, np.matvec(precision, shift))
        occam = np.linalg.slogdet(v_n)[1] + np.linalg.slogdet(precision)[1]
        logs.append(np.log(share) + (occam - squares - len(y) * np.log(2 * np.pi * s**2)) / 2)
        means.append(np.matvec(loadings, mean + shift) + extra)
        variances.append(np.vecdot(loadings @ v_n, loadings))
    logs = np.array(logs) + np.log(volume) + log_prior(*theta.T) - log_det / 2
    log_evidence = special.logsumexp(logs)
    mass, means, variances = np.exp(logs - log_evidence), np.array(means), np.array(variances)

    rows, live = {}, mass > 1e-14 * mass.max()
    names = [*weights, *(f"curve {m}" for m in range(means.shape[2] - len(weights)))]
    for j, name in enumerate(names):
        rows[name] = _of_mixture(mass[live], means[live, j], variances[live, j])
    whole = np.zeros(inside.shape)
    whole[inside] = mass.sum(axis=0)
    whole = whole.reshape(grids[0].shape)
    for k, (name, (x, w)) in enumerate(axes.items()):
        rows[name] = _of_nodes(x, w, np.moveaxis(whole, k, 0).reshape(len(x), -1).sum(axis=1))
    if len(sigmas) > 1:
        rows["sigma"] = _of_nodes(sigmas, np.gradient(np.log(sigmas)) * sigmas, mass.sum(axis=1))
    summary = pd.DataFrame(rows, ["mean", "sd", "lower", "upper"]).T
    return Reference(summary, log_evidence, theta, mass.sum(axis=0))


def log_normal_sigma(mu, sd, low, high, count=81):
    """For `sigma`: the trapezoid rule in log σ."""
    u = np.linspace(np.log(low), np.log(high), count)
    return np.exp(u), (u[1] - u[0]) * np.exp(-0.5 * ((u - mu) / sd) ** 2) / (
        sd * np.sqrt(2 * np.pi)
    )


def _of_mixture(mass, means, variances):
    mean = mass @ means
    sd, scales = np.sqrt(mass @ ((means - mean) ** 2 + variances)), np.sqrt(variances + 1e-300)

    def miss(x, p):
        return mass @ special.ndtr((x - means) / scales) - p

    ends = (optimize.brentq(miss, mean - 7 * sd, mean + 7 * sd, (p,), 1e-10 * sd) for p in ENDS)
    return mean, sd, *ends


def _of_nodes(x, weight, mass):
    mean, integral = mass @ x, interpolate.make_interp_spline(x, mass / weight, 5).antiderivative()

    def miss(at, p):
        return integral(at) / integral(x[-1]) - p

    ends = (optimize.brentq(miss, x[0], x[-1], (p,), 1e-14 * np.ptp(x)) for p in ENDS)
    return mean, np.sqrt(mass @ (x - mean) ** 2), *ends
