"""log p(y, v, a, b, u, g) and its gradient, for any model, at each draw of a `State`.

It is a density of the logs a, b and u of α, β and ν, with every constant that a proper prior has.
Student-t noise has its λ_n integrated out. Nothing here is shared with the PyMC models.
"""

import math
from dataclasses import fields

import numpy as np
from scipy.special import digamma

from plumbfit.analytic.hyperpriors import LogScale, log_precision, log_scale
from plumbfit.arrays import Array, blocks
from plumbfit.sampled.marginals import student_logpdf
from plumbfit.sampled.state import State
from plumbfit.spec import Hyperprior, Prior, Problem, Unknown

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_STEP = 1e-5


def hyperpriors(problem: Problem) -> dict[str, LogScale]:
    """The priors of those of a, b and u that are unknown."""
    precisions = {"a": problem.prior.alpha, "b": problem.noise.beta}
    found = {name: log_precision(p) for name, p in precisions.items() if isinstance(p, Unknown)}
    if isinstance(problem.noise.nu, Hyperprior):
        found["u"] = log_scale(problem.noise.nu)
    return found


def log_density(problem: Problem, state: State) -> Array:
    """Of shape (S,)."""
    total = _log_prior(problem.prior, state.v, state.a)
    if problem.noise.gamma:
        total += _log_prior(problem.noise.gamma, state.g, np.zeros((len(state), 1)))
    for name, hyperprior in hyperpriors(problem).items():
        total += hyperprior.log_density(getattr(state, name)).sum(axis=1)
    parts = [_log_likelihood(problem, state[part]) for part in _runs(problem, state)]
    return total + np.concatenate(parts)


def gradient(problem: Problem, state: State) -> State:
    """The derivative of `log_density` by each parameter, known ones too, in the same shapes."""
    parts = [_likelihood_gradient(problem, state[part]) for part in _runs(problem, state)]
    slope = {f.name: np.vstack([getattr(part, f.name) for part in parts]) for f in fields(State)}
    by_v, slope["a"] = _prior_gradient(problem.prior, state.v, state.a)
    slope["v"] += by_v
    if problem.noise.gamma:
        slope["g"] += _prior_gradient(problem.noise.gamma, state.g, np.zeros((len(state), 1)))[0]
    for name, hyperprior in hyperpriors(problem).items():
        x = getattr(state, name)
        rise = hyperprior.log_density(x + _STEP) - hyperprior.log_density(x - _STEP)
        slope[name] += rise / (2 * _STEP)
    return State(**slope)


def prior_squares(prior: Prior, v: Array) -> tuple[int, Array]:
    """How many weights each α scales, and the sum of their squares: a column for each α."""
    squares = ((v - prior.mean) @ prior.root.T) ** 2
    if prior.kind == "ard":
        return 1, squares
    return len(prior.root), squares.sum(axis=1, keepdims=True)


def residual_squares(problem: Problem, v: Array) -> Array:
    """Σ ((y_n - v·φ_n) / err_n)², as a column."""
    factor, target, rss = problem.summary.least_squares
    return np.asarray(np.sum((v @ factor.T - target) ** 2, axis=1, keepdims=True) + rss)


def log_gaussians(log_precision: Array, count: int, squares: Array) -> Array:
    """The log density of `count` Gaussians of one precision, from the sum of their squares."""
    return count * (log_precision / 2 - _LOG_ROOT_2PI) - np.exp(log_precision) * squares / 2


def _runs(problem: Problem, state: State) -> list[slice]:
    return blocks(len(state), problem.summary.n if problem.needs_rows else problem.summary.width)


def _log_prior(prior: Prior, v: Array, a: Array) -> Array:
    total = prior.log_det + log_gaussians(a, *prior_squares(prior, v)).sum(axis=1)
    if prior.level is not None:
        total -= ((v - prior.mean) @ prior.level) ** 2 / 2 + _LOG_ROOT_2PI
    return np.asarray(total)


def _prior_gradient(prior: Prior, v: Array, a: Array) -> tuple[Array, Array]:
    alpha, (count, squares) = np.exp(a), prior_squares(prior, v)
    by_v = -(alpha * ((v - prior.mean) @ prior.root.T)) @ prior.root
    if prior.level is not None:
        by_v -= np.outer((v - prior.mean) @ prior.level, prior.level)
    return by_v, (count - alpha * squares) / 2


def _log_likelihood(problem: Problem, state: State) -> Array:
    summary = problem.summary
    if not problem.needs_rows:
        squares = residual_squares(problem, state.v)
        return log_gaussians(state.b, summary.n, squares)[:, 0] - summary.log_errors
    log_s, z = state.standardised(problem, problem.all_rows("The likelihood"))
    gaussian = problem.noise.nu is None
    each = -(z**2) / 2 - _LOG_ROOT_2PI if gaussian else student_logpdf(z, np.exp(state.u))
    return np.asarray(np.sum(each - log_s, axis=1))


def _likelihood_gradient(problem: Problem, state: State) -> State:
    if not problem.needs_rows:
        beta, (factor, target, _) = np.exp(state.b), problem.summary.least_squares
        by_v = beta * (target - state.v @ factor.T) @ factor
        by_b = (problem.summary.n - beta * residual_squares(problem, state.v)) / 2
        return State(by_v, 0 * state.a, by_b, state.u, state.g)
    rows, nu = problem.all_rows("The likelihood"), np.exp(state.u)
    log_s, z = state.standardised(problem, rows)
    weight, by_u = 1.0, nu
    if problem.noise.nu is not None:
        weight = (nu + 1) / (nu + z**2)
        each = nu * (digamma((nu + 1) / 2) - digamma(nu / 2) - np.log1p(z**2 / nu))
        by_u = np.sum(each + weight * z**2 - 1, axis=1, keepdims=True) / 2
    by_log_s = weight * z**2 - 1
    share = np.exp(-state.b - 2 * log_s) if problem.noise.kind == "scatter" else 1.0
    return State(
        v=(weight * z * np.exp(-log_s)) @ rows.phi,
        a=0 * state.a,
        b=-np.sum(share * by_log_s, axis=1, keepdims=True) / 2,
        u=by_u,
        g=state.g if rows.psi is None else by_log_s @ rows.psi,
    )
