"""Which integrals of the posterior are finite. A grid cannot tell, as its sums always are.

Far out, the log density of (θ, log α, log β) is linear between the axes and the diagonals. So an
integral is finite if its log integrand falls along each of those directions.
"""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.components import effects
from plumbfit.analytic.hyperpriors import LogScale
from plumbfit.arrays import Array
from plumbfit.spec import Problem


class FiniteVariances(NamedTuple):
    """Whether the weights have a variance, by what constrains them in a direction.

    Those variances go as 1/β, 1/(α + β) and 1/α. The first is also the noise's.
    """

    data_only: bool
    both: bool
    prior_only: bool


class Tails:
    """The tails of one posterior, whose unknowns have these `hyperpriors`, by key.

    Attributes:
        directions: The rate at which each parameter's coordinate grows, along each direction.
        noise: The rate for the log precision of the rows.
        slope: The rate for the log density.
    """

    def __init__(self, problem: Problem, hyperpriors: Mapping[str, LogScale]) -> None:
        keys, prior, n = problem.parameters, problem.prior, problem.summary.n
        rates = np.array(list(product(*[(0, -1, 1) if k in hyperpriors else (0,) for k in keys])))
        self.directions = dict(zip(keys, rates[1:].T.astype(np.float64), strict=True))
        alpha, noise = self.directions["alpha"], self.directions["beta"]
        noise = noise + sum(effect.noise_growth(self.directions) for effect in effects(problem))
        flat, rank = len(prior.mean) - len(prior.root), problem.summary.least_squares.rank
        slope = (n - flat) * noise / 2 + (rank - flat) * np.minimum(alpha - noise, 0) / 2
        if prior.intercept is not None:
            slope += np.minimum(noise, 0) / 2
        # As the noise vanishes, any part of y that the weights may not fit rules the model out.
        slope[(noise > 0) & ((n > rank) | ((alpha > 0) & (rank > flat)))] = -math.inf
        for key, hyperprior in hyperpriors.items():
            below, above = hyperprior.decay
            slope -= np.array([below, 0.0, above])[self.directions[key].astype(int) + 1]
        self.noise, self.slope = noise, slope

    def has_mean(self, growth: Array | float = 0.0) -> bool:
        """Whether a function whose log grows at these rates has a finite mean."""
        return bool((self.slope + growth < 0).all())

    def moments(self, key: str, power: float) -> int:
        """How many of the first two moments of a power of a parameter are finite."""
        return sum(self.has_mean(order * power * self.directions[key]) for order in (1, 2))

    @property
    def finite_variances(self) -> FiniteVariances:
        alpha = self.directions["alpha"]
        rates = self.noise, np.maximum(alpha, self.noise), alpha
        return FiniteVariances(*(self.has_mean(-rate) for rate in rates))
