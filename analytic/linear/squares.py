"""The rows as a sum of D squares, at each of K values of θ."""

from typing import NamedTuple, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.summary import Summary


class Squares(NamedTuple):
    """Σ (y_n - v·φ_n)² / σ_n² = (β / unit) (|factor @ v - target|² + rss), for every v.

    Attributes:
        factor, target, rss: As in `LeastSquares`, with a first axis of K.
        log_unit: The log of the unit, β σ_n² in a typical row. It keeps the rest from overflowing.
        log_errors: Σ log(β σ_n² / unit) / 2.
        rounding: The rss that rounding y to doubles could explain.
    """

    n: int
    factor: Array
    target: Array
    rss: Array
    log_unit: Array
    log_errors: Array
    rounding: Array

    @classmethod
    def of(cls, summary: Summary, count: int = 1) -> Self:
        """The same summary `count` times."""
        parts = (*summary.least_squares, 0.0, summary.log_errors, summary.rounding)
        stacks = (np.asarray(x)[None] for x in parts)
        return cls(summary.n, *(x if count == 1 else x.repeat(count, axis=0) for x in stacks))

    def log_likelihood(self, total: Array, log_beta: Array) -> Array:
        """From the `total` of the squares at some weights. It is infinite if β is."""
        log_beta = log_beta - self.log_unit
        misfit = np.exp(np.where(np.isfinite(log_beta), log_beta, 0.0)) * total
        return np.asarray((self.n * (log_beta - np.log(2 * np.pi)) - misfit) / 2 - self.log_errors)
