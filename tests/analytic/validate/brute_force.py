"""Predictive densities by dense algebra on a plain grid, sharing no code with `analytic`."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import plumbfit as pf
from plumbfit.spec import Unknown


def log_precisions(precision, low, high, step):
    """Values of the log precision, and the log prior density of each."""
    if not isinstance(precision, Unknown):
        return np.log([precision]), np.zeros(1)
    u = np.arange(low, high, step)
    x = np.exp(u if precision.on == "precision" else -u / 2)
    match precision.hyperprior:
        case pf.Gamma(shape, rate):
            density = stats.gamma.logpdf(x, shape, scale=1 / rate)
        case pf.LogNormal(mu, sigma):
            density = stats.lognorm.logpdf(x, sigma, scale=np.exp(mu))
        case pf.HalfNormal(scale):
            density = stats.halfnorm.logpdf(x, scale=scale)
        case pf.Jeffreys():
            density = -np.log(x)
    return u, density + np.log(x)


def refit(fit, train, test, a=(-22, 24, 0.4), b=(-22, 22, 0.1)):
    """Log density, PIT and residual of each `test` row, given `train` and the fit's prior."""
    prior, rows, scatter = (
        fit.problem.prior,
        fit.problem.rows,
        fit.problem.parameters.get("scatter"),
    )
    a, log_a = log_precisions(prior.alpha, *a)
    b, log_b = log_precisions(scatter.prior if scatter else fit.problem.noise.beta, *b)
    errors = np.ones(len(rows)) if rows.err is None else rows.err**2
    unknown = np.exp(-b)[:, None]
    variance = errors + unknown if scatter else errors * unknown
    y, phi, weight = rows.y - rows.phi @ prior.mean, rows.phi[train], 1 / variance[:, train]

    prior_precision = np.exp(a)[:, None, None, None] * (prior.root.T @ prior.root)
    if prior.intercept is not None:
        prior_precision += np.outer(prior.intercept, prior.intercept)
    precision = prior_precision + (phi.T * weight[:, None]) @ phi
    cov = np.linalg.inv(precision)
    mean = np.einsum("abij,bj->abi", cov, (weight * y[train]) @ phi)
    error = np.sum((y[train] - mean @ phi.T) ** 2 * weight, axis=-1)
    error += np.exp(a)[:, None] * np.sum((mean @ prior.root.T) ** 2, axis=-1)
    if prior.intercept is not None:
        error += (mean @ prior.intercept) ** 2
    log_det = len(prior.root) * a[:, None] + np.log(weight).sum(1) - np.linalg.slogdet(precision)[1]
    log_mass = log_a[:, None] + log_b + (log_det - error) / 2
    log_mass = (log_mass - logsumexp(log_mass))[..., None]

    new = rows.phi[test]
    residual = y[test] - mean @ new.T
    sd = np.sqrt(variance[:, test] + np.sum((cov @ new.T) * new.T, axis=-2))
    return (
        logsumexp(log_mass + stats.norm.logpdf(residual, scale=sd), axis=(0, 1)),
        np.sum(np.exp(log_mass) * stats.norm.cdf(residual, scale=sd), axis=(0, 1)),
        np.sum(np.exp(log_mass) * residual, axis=(0, 1)),
    )


def cross_validate(fit, fold, only=None, **grid):
    """The same three lines, for each row given the other folds."""
    table = np.full((3, fit.n), np.nan)
    for label in np.unique(fold) if only is None else only:
        table[:, fold == label] = refit(fit, fold != label, fold == label, **grid)
    return table
