"""What the solver asks of noise that is not independent from row to row."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points, Rows
from plumbfit.spec import Problem

# The key in θ of a `Pinned` weight.
PINNED = "pinned"


class Conditional(NamedTuple):
    """The noise at M points, given that of the rows, at each of K values of θ.

    If the rows' residuals are `columns @ c`, with the last element of c being 1, then the noise has
    the mean `mean @ c`, and the variance `variance` / β. The shapes are (K, M, C) and (K, M).
    """

    mean: Array
    variance: Array


class Pinned(NamedTuple):
    """A weight on which the noise depends, so that it is part of θ too.

    Its coordinate is u, with row·v = centre + unit sinh u. Modes are sought out to ±`reach`.
    """

    row: Array
    centre: float
    unit: float
    reach: float

    def value(self, u: Array) -> Array:
        return self.centre + self.unit * np.sinh(u.clip(-100, 100))

    def coordinate(self, v: Array) -> Array:
        return np.asarray(np.arcsinh((v @ self.row - self.centre) / self.unit))

    def log_slope(self, u: Array) -> Array:
        return np.asarray(np.log(self.unit / 2) + np.logaddexp(u, -u))


@dataclass(eq=False)
class CoupledNoise:
    """The noise of one problem's rows, with a covariance Σ(θ) / β that is not diagonal.

    Attributes:
        columns: Of shape (N, C): orthonormal columns that span Φ, then residuals of y. For a
            curve they differ with θ, and have the shape (K, N, C).
    """

    problem: Problem
    columns: Array
    pinned: Pinned | None = None

    @property
    def rows(self) -> Rows:
        return self.problem.all_rows("This model")

    def with_columns(self, columns: Array) -> Self:
        """The same noise for other columns, with nothing factorised again."""
        other = copy(self)
        other.columns = columns
        vars(other).pop("prepared", None)
        return other

    @cached_property
    def prepared(self) -> Array:
        """The columns in the form that a subclass works with."""
        return self._prepared()

    def _prepared(self) -> Array:
        return self.columns

    def reduce(self, theta: Theta, unit: Array) -> tuple[Array, Array]:
        """Triangles R with RᵀR = columnsᵀ (Σ / unit)⁻¹ columns, and ½ log |Σ / unit|."""
        raise NotImplementedError

    def left_out(self, theta: Theta, positions: np.ndarray) -> Conditional:
        """The noise of each of these rows, given that of all the others."""
        raise NotImplementedError

    def at(self, theta: Theta, points: Points, variance: Array) -> Conditional:
        """That of new readings, whose `variance` (K, M) is as it would be with no rows at all."""
        raise NotImplementedError

    def whiten(self, theta: Theta, matrix: Array) -> Array:
        """L⁻¹ matrix at one θ, for Σ = L Lᵀ. Row n is what the rows before it do not predict."""
        raise NotImplementedError

    def mean(self, theta: Theta) -> Array:
        """The mean of the rows' noise at one θ."""
        return np.zeros(len(self.rows))

    def log_normaliser(self) -> float:
        """The log density of any data beside y, which the evidence is conditional on."""
        return 0.0


def scatter_variance(theta: Theta) -> Array:
    """σ² of any scatter, as (K, 1)."""
    return bounded_exp(-theta["scatter"]) if "scatter" in theta else 0 * theta["beta"]


def triangles(gram: Array) -> Array:
    """R with RᵀR = gram, where a column may be zero, or lie in the span of those before it."""
    floor = 1e-14 * np.linalg.diagonal(gram) + 1e-300
    return np.asarray(
        np.linalg.cholesky(gram + floor[..., None] * np.eye(gram.shape[-1]), upper=True)
    )
