"""Weighing models of the same rows against each other."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from plumbfit.arrays import Array
from plumbfit.spec import Problem


def standard_error(pointwise: Array) -> float:
    """Of a sum over rows, √(N var)."""
    defined = len(pointwise) > 1 and np.isfinite(pointwise).all()
    return math.sqrt(len(pointwise) * pointwise.var(ddof=1)) if defined else math.nan


def widened(problem: Problem, factor: float) -> Problem:
    """The problem with every prior sd of the weights multiplied by `factor`."""
    prior = problem.prior
    intercept = None if prior.intercept is None else prior.intercept / factor
    log_det = prior.log_det - len(prior.mean) * math.log(factor)
    wider = replace(prior, root=prior.root / factor, intercept=intercept, log_det=log_det)
    return replace(problem, prior=wider)


def probabilities(log_evidence: Array) -> Array:
    """p(model | y) from equal prior odds, among those with an evidence, if it has a rival."""
    known, result = ~np.isnan(log_evidence), np.full(len(log_evidence), np.nan)
    if known.sum() >= min(2, len(known)):
        result[known] = softmax(log_evidence[known])
    return result


def stacking_weights(log_density: Array) -> Array:
    """The mixture of the models (lines) that best predicts the left-out rows (columns).

    It maximises Σ_n log Σ_m weight_m p_m(y_n | the others), as in Yao et al. (2018).
    """
    from scipy.optimize import minimize

    count, top = len(log_density), log_density.max(axis=0)
    density = np.exp(log_density[:, np.isfinite(top)] - top[np.isfinite(top)])
    start = np.full(count, 1 / count)
    if not density.size:
        return start

    # The minimum has Σ weight = 1 without being told to.
    def loss(weight: Array) -> tuple[float, Array]:
        mixed = weight @ density
        return weight.sum() - np.log(mixed).mean(), 1 - density @ (1 / mixed) / len(mixed)

    least, options = 1e-12, {"ftol": 1e-15, "gtol": 1e-10}
    weight = minimize(loss, start, jac=True, bounds=[(least, 1)] * count, options=options).x
    weight[weight < 2 * least] = 0.0
    return np.asarray(weight / weight.sum())
