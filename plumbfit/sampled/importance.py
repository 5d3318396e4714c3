"""Leave-one-out for a sampled posterior, estimated by Pareto-smoothed importance sampling."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, stdtr

from plumbfit.analytic.validate.held_out import in_blocks
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.sampled.density import log_likelihoods
from plumbfit.sampled.posterior import SampledPosterior


class Reweighted(NamedTuple):
    """As `LeftOut`, with ArviZ's Pareto k for each row in place of its leverage."""

    log_density: Array
    pit: Array
    residual: Array
    pareto_k: Array
    fitted_log_density: Array


def good_k(draws: int) -> float:
    """The Pareto k above which ArviZ calls an estimate unreliable."""
    return min(1 - 1 / math.log10(draws), 0.7)


def importance_loo(posterior: SampledPosterior) -> Reweighted:
    """Weight each draw by 1 / p(y_n | draw), with ArviZ smoothing the largest weights."""
    from arviz_stats.base import array_stats

    problem, state = posterior.problem, posterior.state
    rows = replace(
        problem.all_rows("Leave-one-out"), frame=None, index=np.arange(problem.summary.n)
    )
    nu = None if state.nu is None else state.nu.T

    def score(part: Rows) -> Array:
        if problem.coupling:  # Each row is given the others, whose noise says something of its own.
            mean, variance = posterior.given_the_rows(part, np.asarray(part.index))
            residual = part.y[:, None] - mean
            z = residual / np.sqrt(variance)
            log_likelihood = -(z * z + np.log(2 * np.pi * variance)) / 2
        else:
            log_likelihood, z = (x.T for x in log_likelihoods(problem, state, part))
            residual = part.y[:, None] - state.curve(problem, part).T
        log_weight, k = array_stats.psislw(log_likelihood)
        weight = np.exp(log_weight)
        return np.array([
            logsumexp(log_weight + log_likelihood, axis=1),
            np.sum(weight * (ndtr(z) if nu is None else stdtr(nu, z)), axis=1),
            np.sum(weight * residual, axis=1),
            k,
            logsumexp(log_likelihood, axis=1) - math.log(len(state)),
        ])  # fmt: skip

    return Reweighted(*in_blocks(score, rows, np.arange(len(rows)), len(state)))
