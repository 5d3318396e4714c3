"""Leave-one-out for a sampled posterior, estimated by Pareto-smoothed importance sampling."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, stdtr

from plumbfit.analytic.mixture import LOG_ROOT_2PI
from plumbfit.analytic.validate.held_out import in_blocks
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows
from plumbfit.sampled.marginals import student_logpdf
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
    rows = replace(problem.all_rows("Leave-one-out"), frame=None)
    nu = np.exp(state.u[:, 0]) if state.u.size else None

    def score(part: Rows) -> Array:
        log_scale, residual = (
            state.log_scale(problem, part).T,
            part.y[:, None] - part.phi @ state.v.T,
        )
        z = residual * np.exp(-log_scale)
        log_standard = -0.5 * z * z - LOG_ROOT_2PI if nu is None else student_logpdf(z, nu)
        log_likelihood = log_standard - log_scale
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
