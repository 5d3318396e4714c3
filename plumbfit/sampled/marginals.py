"""Distributions of scalars, made from draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array
from plumbfit.sampled.chains import monte_carlo_error


@dataclass(frozen=True, eq=False)
class Sample:
    """M distributions, each given by a row of S draws.

    Attributes:
        heavy: Where the variance diverges, though that of any draws is finite.
        positive: Whether the values are precisions or the like, and so are smoothed in logs.
        has_mean: False if the mean diverges to +∞.
    """

    values: Array
    heavy: np.ndarray | bool = False
    positive: bool = False
    has_mean: bool = True

    @cached_property
    def mean(self) -> Array:
        return np.where(self.has_mean, self.values.mean(axis=1), np.inf)

    @cached_property
    def sd(self) -> Array:
        return np.where(self.heavy, np.inf, self.values.std(axis=1, ddof=1))

    @cached_property
    def mcse(self) -> Array:
        return np.where(self.heavy, np.inf, monte_carlo_error(self.values))

    def cdf(self, x: ArrayLike) -> Array:
        at = np.asarray(x, dtype=np.float64) + np.zeros(len(self.values))
        below = np.empty_like(at)
        for m, row in enumerate(self._sorted):
            below[..., m] = np.searchsorted(row, at[..., m], side="right") / len(row)
        return np.where(np.isnan(at + self._sorted[:, 0]), np.nan, below)

    def logpdf(self, x: ArrayLike) -> Array:
        """A kernel density estimate, with Silverman's bandwidth."""
        at, values = np.asarray(x, dtype=np.float64), self.values
        if self.positive:
            at, values = np.log(np.maximum(at, 1e-320)), np.log(values)
        count = values.shape[1]
        spread = np.ptp(np.quantile(values, [0.25, 0.75], axis=1), axis=0) / 1.34
        variances = np.broadcast_to((0.9 * spread[:, None] * count**-0.2) ** 2, values.shape)
        zero = np.zeros(len(values))
        kernels = Mixture(np.full(count, 1 / count), zero, spread, values, variances)
        return kernels.logpdf(at) - (at if self.positive else 0.0)

    def quantile(self, p: ArrayLike) -> Array:
        rows, count = self.values.shape
        at = np.asarray(p, dtype=np.float64) * (count - 1) + np.zeros(rows)
        below = np.clip(at.astype(int), 0, count - 2)
        low, high = (self._sorted[np.arange(rows), below + k] for k in (0, 1))
        return np.asarray(low + (at - below) * (high - low))

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.values, axis=1)
