"""Distributions of scalars, made from draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, logsumexp, ndtri, stdtr, stdtrit

from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array

_BATCHES = 40


def monte_carlo_error(values: Array) -> Array:
    """The standard error of the mean along the last axis, from the means of runs of draws."""
    count = min(_BATCHES, values.shape[-1])
    length = values.shape[-1] // count
    runs = values[..., : count * length].reshape(*values.shape[:-1], count, length)
    return np.asarray(runs.mean(axis=-1).std(axis=-1, ddof=1) / math.sqrt(count))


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


@dataclass(frozen=True, eq=False)
class Readings(Mixture):
    """New observations: each draw's curve plus Gaussian noise, which is integrated, not drawn."""

    @cached_property
    def mcse(self) -> Array:
        return monte_carlo_error(self.offsets)


@dataclass(frozen=True, eq=False)
class StudentReadings(Readings):
    """The same under Student-t noise. `variances` holds the squared scales.

    Attributes:
        nu: The degrees of freedom in each draw.
    """

    nu: Array

    def cdf(self, x: ArrayLike) -> Array:
        return self._each(
            lambda rows, x: stdtr(self.nu, self._standardised(rows, x)) @ self.weight, x
        )

    def logpdf(self, x: ArrayLike) -> Array:
        def of(rows: np.ndarray, x: Array) -> Array:
            terms = student_logpdf(self._standardised(rows, x), self.nu) - np.log(self.scales[rows])
            return np.asarray(logsumexp(terms, axis=1) - math.log(len(self.nu)))

        return self._each(of, x)

    def quantile(self, p: ArrayLike) -> Array:
        def of(rows: np.ndarray, p: Array) -> Array:
            side, tail = np.where(p > 0.5, -1.0, 1.0), np.minimum(p, 1 - p)
            centres = side[:, None] * self.offsets[rows]
            lower = self._lower_quantile(centres, self.scales[rows], tail)
            return np.asarray(self.mean[rows] + side * lower)

        return self._each(of, p)

    def _lower_quantile(self, centres: Array, scales: Array, p: Array) -> Array:
        """Newton's method on log F against asinh x, in which a power-law tail is a line.

        It leaves p within a relative 1e-3 at worst, which is far below the Monte Carlo error.
        """
        scale, spread = scales.mean(axis=1), np.abs(centres).mean(axis=1)
        unit = np.hypot(scale, spread)
        guess = np.hypot(scale * stdtrit(np.median(self.nu), p), spread * ndtri(p))
        t = np.arcsinh(-guess / unit)
        low, high = np.full(len(p), -300.0), np.full(len(p), 300.0)
        active = np.flatnonzero(np.isfinite(t))
        with np.errstate(all="ignore"):
            for step in range(200):
                if not len(active):
                    break
                at, width = t[active], scales[active] / unit[active, None]
                z = (np.sinh(at)[:, None] - centres[active] / unit[active, None]) / width
                below = stdtr(self.nu, z) @ self.weight
                density = (np.exp(student_logpdf(z, self.nu)) / width) @ self.weight
                miss = np.log(below / p[active])
                lo = low[active] = np.where(miss < 0, at, low[active])
                hi = high[active] = np.where(miss < 0, high[active], at)
                newton = at - miss * below / (density * np.cosh(at))
                close = np.abs(miss) < 1e-3
                # Newton's steps can cycle inside the bracket, so later every other one bisects.
                inside = (lo < newton) & (newton < hi) & (step < 8 or step % 2 == 0)
                safe = np.where(close, np.abs(newton - at) < 1e-3, inside)
                t[active] = np.where(safe, newton, np.where(close, at, (lo + hi) / 2))
                active = active[~close]
        return np.asarray(unit * np.sinh(t))


def student_logpdf(z: Array, nu: Array) -> Array:
    """The log density of Student's t, of unit scale."""
    constant = -betaln(nu / 2, 0.5) - np.log(nu) / 2
    return np.asarray(constant - (nu + 1) / 2 * np.log1p(z**2 / nu))
