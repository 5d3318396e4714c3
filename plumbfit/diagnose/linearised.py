"""A curve with unknowns as the checks see it: its mean, and the linear model that touches it."""

import numpy as np

from plumbfit.analytic import Posterior
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.sampled.state import drawn
from plumbfit.spec import Problem
from plumbfit.spec.tangent import tangent

# Past this many points times terms of the posterior, a curve's mean is that of some draws.
_MOST_TERMS, _DRAWS = 1e8, 200


def linearised(problem: Problem, posterior: Posterior) -> Problem:
    """The problem itself; or for a curve, its tangent, whose columns are Φ and then ∂f/∂θ.

    It touches at the best fit, unless a prior or the noise model moves the posterior away from it.
    """
    if (curve := problem.design.curve) is None:
        return problem
    names = (problem.parameters[key].name for key in problem.curve_keys)
    marginals = [posterior.hyperparameters[name].marginals for name in names]
    below = np.ravel([m.cdf([x]) for m, x in zip(marginals, curve.reference or (), strict=True)])
    if (np.abs(below - 0.5) > 0.499).any():
        minima = problem.minima
        problem = problem.referred_to(np.ravel([m.quantile(0.5) for m in marginals]))
        vars(problem)["minima"] = minima  # Fills the cached property.
    return tangent(problem)


def mean_curve(problem: Problem, posterior: Posterior, points: Points) -> Array:
    """`posterior.mean_at`; or where that is slow, the same to a small share of the curve's sd."""
    if problem.design.curve is None or len(points) * posterior.size <= _MOST_TERMS:
        return posterior.mean_at(points)
    state = drawn(problem, posterior, _DRAWS, np.random.default_rng(0))
    total = sum(state[k : k + 1].curve(problem, points)[0] for k in range(_DRAWS))
    return np.asarray(total / _DRAWS)
