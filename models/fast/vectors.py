"""Guesses and coordinates for the two kinds of parameter that are vectors.

How a vector acts is found by differencing, so nothing here depends on the component that owns it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from plumbfit.arrays import Array, column_lengths
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.graphs import Transformed, shared, softplus
from plumbfit.models.fast.hyperpriors import LogDensity
from plumbfit.models.fast.quantiles import locate
from plumbfit.spec import Parameter, Prior, Unknown

type Function = Callable[[Array], Array]


def log_slopes(function: Function, x: Array, step: Array | float = 1e-4) -> Array:
    """d log function / dx, with a column for each element of x."""
    values = np.log(function(x + step * np.eye(len(x) + 1, len(x))))
    values = np.broadcast_to(values, (len(x) + 1, values.shape[-1]))
    return np.asarray((values[:-1] - values[-1]).T / step)


@dataclass(frozen=True, eq=False)
class FormulaWeights:
    """The working weights g of a second formula, with a Gaussian prior.

    Attributes:
        variance: σ_n² as a function of g.
        slopes: d log σ_n / dg.
    """

    prior: Prior
    variance: Function
    slopes: Array

    @classmethod
    def of(cls, prior: Prior, variance: Function, g: Array) -> Self:
        steps = 1e-4 / column_lengths(prior.stacked)  # In the units of each weight.
        return cls(prior, variance, log_slopes(variance, g, steps) / 2)

    @property
    def scale(self) -> Array:
        """A square root of the inverse of the Fisher information about g."""
        stack = np.vstack([2**0.5 * self.slopes, self.prior.stacked])
        return np.linalg.inv(np.linalg.qr(stack, mode="r"))

    def first(self, g: Array, squares: Array) -> Array:
        """The g that gives every row about the mean of the squared residuals as its variance."""
        return self._step(g, np.ones(len(squares)), np.log(squares.mean() / self.variance(g)) / 2)

    def improved(self, g: Array, squares: Array) -> Array:
        """A better guess, from the expected squared residuals: some damped Newton steps."""
        for _ in range(5):
            ratio = squares / self.variance(g)
            weight = np.sqrt(2 * np.maximum(ratio, 1.0))
            g = self._step(g, weight, (ratio - 1) / weight)
        return g

    def _step(self, g: Array, weight: Array, target: Array) -> Array:
        root = self.prior.stacked
        matrix = np.vstack([weight[:, None] * self.slopes, root])
        step = np.linalg.lstsq(matrix, np.r_[target, root @ (self.prior.mean - g)])[0]
        return np.asarray(g + step)


@dataclass(frozen=True, eq=False)
class Precisions:
    """Positive numbers α_k, each a factor on the precision of some of the normal variables z_r.

    Attributes:
        shape, rate: Those of the Gamma with the hyperprior's mode and curvature in log α.
        owner: For each z_r, the k that acts on it.
        unit: The precision of each z_r over that α_k; 0 where it is not proportional to any.
    """

    parameter: Parameter
    shape: float
    rate: float
    owner: np.ndarray
    unit: Array

    @classmethod
    def of(cls, parameter: Parameter, precision: Function, x: Array) -> Self:
        """`precision` gives that of each z_r from log α, and `x` is a guess at log α."""
        assert isinstance(parameter.prior, Unknown)
        density = LogDensity.of(parameter.prior)
        grid, log_p = locate(density, np.array(density.centre), 1025)
        mode, step = float(grid[log_p.argmax()]), 1e-3
        shape = -float(np.diff(density(mode + step * np.arange(-1, 2)), 2)[0]) / step**2
        slopes = log_slopes(precision, x)
        owner, is_proportional = slopes.argmax(axis=1), np.abs(slopes.max(axis=1) - 1) < 0.01
        unit = is_proportional * precision(x) * np.exp(-x[owner])
        return cls(parameter, shape, shape * float(np.exp(-mode)), owner, unit)

    @property
    def posterior_shape(self) -> Array:
        return self.shape + np.bincount(self.owner, self.unit > 0, self.parameter.size) / 2

    def improved(self, squares: Array) -> Array:
        """A better guess at each log α_k, from the expected z_r²."""
        sums = np.bincount(self.owner, self.unit * squares, self.parameter.size)
        return np.asarray(np.log(self.posterior_shape / (self.rate + sums / 2)))

    def given(self, z: Tensor) -> Transformed:
        """log α, from ξ_k = α_k (rate + Σ z_r² / 2).

        Under a Gamma hyperprior ξ is independent of z, so there is no funnel between them.
        """
        log_xi = self.around(np.log(self.posterior_shape))
        unit, owner = shared(self.unit / 2, "unit"), shared(self.owner, "owner", np.int64)
        rates = shared(np.full(self.parameter.size, self.rate), "xi_rate")
        rates = rates[owner].inc(unit * z[: unit.shape[0]] ** 2)
        return Transformed(log_xi.value - pt.log(rates), log_xi.log_jacobian)

    def around(self, centre: Array) -> Transformed:
        """log α near `centre`, bent so as to soften the steep upper tail of a Gamma's log."""
        t = pm.Flat(f"t_{self.parameter.name}", dims=self.parameter.dim)
        x = shared(centre + 1, "centre") + 0.4 * t - 1.5 * softplus(-t)
        return Transformed(x, pt.sum(pt.log(0.4 + 1.5 / (1 + pt.exp(t)))))
