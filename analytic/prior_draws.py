"""Independent draws from the prior."""

import math

import numpy as np

from plumbfit.analytic.components import log_prior_precision
from plumbfit.analytic.draws import named_draws
from plumbfit.analytic.hyperpriors import bounded_exp, coordinate_prior
from plumbfit.analytic.nonlinear.reducer import CurveReducer, unknowns
from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.spec import Nonlinear, Parameter, Prior, Problem, Unknown


def draw_prior(problem: Problem, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of `v` and of each hyperparameter, from a proper prior."""
    if problem.prior.flat_directions:
        raise InputError("Cannot draw from an improper prior: the prior on the weights is flat.")
    theta = {key: _draw_parameter(p, count, rng) for key, p in problem.parameters.items()}
    if problem.design.curve:
        theta |= _draw_in_order(problem, count, rng)
    v = _draw_gaussian(problem.prior, theta["alpha"] + log_prior_precision(problem, theta), rng)
    if (curve := problem.component(Nonlinear)) and curve.width:
        root = CurveReducer(problem).weak_root(theta)
        v = problem.prior.mean + np.linalg.solve(root, rng.standard_normal((*v.shape, 1)))[..., 0]
    return {"v": v, **named_draws(problem, theta)}


def _draw_parameter(parameter: Parameter, count: int, rng: np.random.Generator) -> Array:
    prior = parameter.prior
    if isinstance(prior, Prior):
        return _draw_gaussian(prior, np.zeros((count, 1)), rng)
    if not isinstance(prior, Unknown):
        return np.full((count, 1), math.log(prior))
    if (draw := coordinate_prior(prior).draw) is None:
        raise InputError(f"Cannot draw from an improper prior: {prior.hyperprior}.")
    return draw(rng, count * parameter.size).reshape(count, -1)


def _draw_in_order(problem: Problem, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """A curve's unknowns. Draws in which exchangeable ones do not ascend are made again."""
    curve, keys = problem.component(Nonlinear), problem.curve_keys
    assert curve is not None
    theta, pending = {key: np.empty((count, 1)) for key in keys}, np.arange(count)
    while len(pending) and keys:
        for key in keys:
            theta[key][pending] = _draw_parameter(problem.parameters[key], len(pending), rng)
        values = unknowns(problem, theta | {"beta": np.empty((count, 1))})
        pending = np.flatnonzero(
            sum((values[:, a] > values[:, b] for a, b in curve.ascending), np.zeros(count))
        )
    return theta


def _draw_gaussian(prior: Prior, log_alpha: Array, rng: np.random.Generator) -> Array:
    root = prior.stacked
    z = rng.standard_normal((len(log_alpha), len(root)))
    z[:, : len(prior.root)] *= bounded_exp(-log_alpha / 2)
    return np.asarray(prior.mean + np.linalg.solve(root, z.T).T)
