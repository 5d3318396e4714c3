"""What every posterior offers, whether it is exact or made from draws."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.spec import Problem


class Marginals(Protocol):
    """The distributions of M scalars, each on its own. A moment that diverges is `inf`.

    Arguments broadcast against shape (M,): `cdf` of an array (S, M) has shape (S, M).
    Those made from draws also have `mcse`, the Monte Carlo error of `mean`.
    """

    @property
    def mean(self) -> Array: ...

    @property
    def sd(self) -> Array: ...

    def cdf(self, x: ArrayLike) -> Array: ...

    def logpdf(self, x: ArrayLike) -> Array: ...

    def quantile(self, p: ArrayLike) -> Array: ...


class Hyperparameter(NamedTuple):
    """The marginals of one variable in the draws, and a label for each of its M elements."""

    labels: tuple[str, ...]
    marginals: Marginals


class Posterior(Protocol):
    """p(v, hyperparameters | y), where v are the working weights."""

    @property
    def problem(self) -> Problem: ...

    @property
    def exact(self) -> bool: ...

    @property
    def size(self) -> int:
        """The number of nodes or draws. Marginals of M points take M × size numbers."""

    @property
    def mean(self) -> Array:
        """The mean of v."""

    @property
    def hyperparameters(self) -> Mapping[str, Hyperparameter]:
        """By the names in `Problem.hyperparameters`."""

    def curve(self, phi: Array) -> Marginals:
        """v·φ for each row of `phi`. The rows of `basis.to_named` give the weights w."""

    def curve_at(self, points: Points) -> Marginals:
        """The curve at each point. For a linear model it is `curve(points.phi)`."""

    def mean_at(self, points: Points) -> Array:
        """`curve_at(points).mean`, more quickly."""

    def covariance(self, phi: Array) -> Array:
        """The covariance matrix of the same quantities."""

    def reading(self, points: Points) -> Marginals:
        """The predictive distribution of a new reading, y*, at each point.

        `points.err` is its error bar, which a model with error bars needs; in any other model it
        replaces the fitted noise.
        """

    def conditional_reading(self, points: Points) -> tuple[Marginals, Array]:
        """Under coupled noise: a `reading` given the rows' noise, and its noise's mean variance."""

    def noise_variance(self, points: Points) -> Array:
        """The noise's. With the curve's, it is the variance of a `reading` that has no `extras`."""

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Joint draws of `v` and of each hyperparameter, along the first axis."""
