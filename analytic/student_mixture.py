"""Scalar mixtures of Student-t distributions: a new reading under Student-t noise."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtri, stdtr, stdtrit

from plumbfit.analytic.components.student import student_logpdf
from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array


@dataclass(frozen=True, eq=False)
class StudentMixture(Mixture):
    """Its terms have equal weights, and `variances` holds their squared scales.

    Attributes:
        nu: The degrees of freedom of each term.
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
