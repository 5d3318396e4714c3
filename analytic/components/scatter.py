"""Intrinsic scatter: σ_n² = err_n² + σ². Its coordinate is log(1/σ²)."""

from collections.abc import Mapping

import numpy as np

from plumbfit.analytic.components.effect import Effect, effect_of
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.spec import Problem, Scatter


@effect_of(Scatter)
class ScatterEffect(Effect[Scatter]):
    def variance(self, theta: Theta, points: Points, variance: Array) -> Array:
        return (0.0 if points.err is None else variance) + bounded_exp(-theta["scatter"])

    def search_marks(self, problem: Problem, key: str) -> list[float]:
        """From scatter that explains all of y, down to the smallest error bar."""
        rows, rank = problem.all_rows("Scatter"), problem.summary.least_squares.rank
        free = max(len(rows) - rank, 1)
        squares = np.sum((rows.y - rows.phi @ problem.prior.mean) ** 2) / free
        least = max(problem.summary.least_squares.rss / free, problem.summary.rounding)
        bars = np.array([least]) if rows.err is None else rows.err**2
        return list(-np.log([max(squares, bars.max()), bars.min()]))

    def noise_growth(self, direction: Mapping[str, Array]) -> Array | float:
        """Large scatter is all of the noise. As it vanishes, the error bars remain."""
        return np.minimum(direction["scatter"], 0.0)
