"""log p(y, v, α, β, θ) for any model, at each draw of a `State`.

It is a density of the coordinates, with every constant that a proper prior has. Student-t noise has
its λ_n integrated out. Nothing here is shared with the PyMC models.
"""

import numpy as np

from plumbfit.analytic.components import log_prior_precision
from plumbfit.analytic.components.student import student_logpdf
from plumbfit.analytic.hyperpriors import coordinate_prior
from plumbfit.analytic.mixture import LOG_ROOT_2PI
from plumbfit.analytic.nonlinear.reducer import CurveReducer, reducer_of, unknowns
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.sampled.state import State
from plumbfit.spec import Nonlinear, Prior, Problem, Unknown


def log_density(problem: Problem, state: State) -> Array:
    """Of shape (S,)."""
    if component := problem.component(Nonlinear):
        total = _log_prior_of_curve(problem, component, state)
    else:
        total = _log_prior(problem.prior, state.v, log_alphas(problem, state))
    for key, parameter in problem.parameters.items():
        if isinstance(parameter.prior, Prior):
            total += _log_prior(parameter.prior, state.theta[key], np.zeros(()))
        elif isinstance(parameter.prior, Unknown):
            total += coordinate_prior(parameter.prior).log_density(state.theta[key]).sum(axis=1)
    summary = problem.summary
    if not problem.needs_rows:
        squares = residual_squares(problem, state.v)
        log_likelihood = log_gaussians(state.theta["beta"], summary.n, squares)[:, 0]
        return total + log_likelihood - summary.log_errors
    if problem.coupling:
        return total + reducer_of(problem).log_likelihood(state.theta, state.v)
    rows = problem.all_rows("The likelihood")
    for part in blocks(len(state), summary.n):
        total[part] += log_likelihoods(problem, state[part], rows)[0].sum(axis=1)
    # Where a curve is not finite, the likelihood is 0.
    return np.where(np.isnan(total), -np.inf, total) if component else total


def log_likelihoods(problem: Problem, state: State, rows: Rows) -> tuple[Array, Array]:
    """log p(y_n | draw) and the standardised residual z_n, each of shape (S, N)."""
    scale, z = state.standardised(problem, rows)
    standard = -z * z / 2 - LOG_ROOT_2PI if state.nu is None else student_logpdf(z, state.nu)
    return standard - np.log(scale), z


def log_alphas(problem: Problem, state: State) -> Array:
    """The log precision of each row of the prior's root, of shape (S, R)."""
    return state.theta["alpha"] + log_prior_precision(problem, state.theta)


def prior_squares(prior: Prior, v: Array) -> Array:
    """The square of each row of root @ (v - mean), of shape (S, R)."""
    return ((v - prior.mean) @ prior.root.T) ** 2


def residual_squares(problem: Problem, v: Array) -> Array:
    """Σ ((y_n - v·φ_n) / err_n)², as a column."""
    factor, target, rss = problem.summary.least_squares
    return np.asarray(np.sum((v @ factor.T - target) ** 2, axis=1, keepdims=True) + rss)


def log_gaussians(log_precision: Array, count: int, squares: Array) -> Array:
    """The log density of `count` Gaussians of one precision, from the sum of their squares."""
    return np.asarray(
        count * (log_precision / 2 - LOG_ROOT_2PI) - np.exp(log_precision) * squares / 2
    )


def prior_roots(problem: Problem, state: State) -> Array:
    """The prior's `stacked` root; as (S, D, D) if it follows each draw of a curve's unknowns."""
    if (component := problem.component(Nonlinear)) and component.width:
        return CurveReducer(problem).weak_root(state.theta)
    return problem.prior.stacked


def _log_prior_of_curve(problem: Problem, component: Nonlinear, state: State) -> Array:
    """That of v given θ, and the factor by which ordering changes that of θ."""
    prior, log_alpha = problem.prior, log_alphas(problem, state)
    if component.width:
        roots = prior_roots(problem, state)
        squares = np.matvec(roots, state.v - prior.mean) ** 2
        total = np.linalg.slogdet(roots)[1] + log_gaussians(log_alpha, 1, squares).sum(axis=1)
    else:
        total = _log_prior(prior, state.v, log_alpha)
    theta = unknowns(problem, state.theta)
    for a, b in component.ascending:
        total[theta[:, a] > theta[:, b]] = -np.inf
    return np.asarray(total - component.log_ordered)


def _log_prior(prior: Prior, v: Array, log_alpha: Array) -> Array:
    total = prior.log_det + log_gaussians(log_alpha, 1, prior_squares(prior, v)).sum(axis=1)
    if prior.intercept is not None:
        total -= ((v - prior.mean) @ prior.intercept) ** 2 / 2 + LOG_ROOT_2PI
    return np.asarray(total)
