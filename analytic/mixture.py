"""Scalar mixtures of Gaussians: the exact distribution of a weight, a curve or a reading."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from plumbfit.arrays import Array, blocks

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Mixture:
    """M distributions, Σ_k weight_k N(mean + offsets[:, k], variances[:, k]).

    Attributes:
        sd: Given, and not summed here, because it can diverge where no finite sum does.
        nearer: Another origin and the offsets from it. A thin tail can take the mean so far from
            the bulk that `offsets` keep none of its digits.
    """

    weight: Array
    mean: Array
    sd: Array
    offsets: Array
    variances: Array
    nearer: tuple[Array, Array] | None = field(default=None, kw_only=True)

    @property
    def centres(self) -> tuple[Array, Array]:
        """An origin, and each term's offset from it."""
        return self.nearer or (self.mean, self.offsets)

    @cached_property
    def scales(self) -> Array:
        return np.sqrt(np.maximum(self.variances, 1e-300))

    def cdf(self, x: ArrayLike) -> Array:
        return self._each(lambda rows, x: ndtr(self._standardised(rows, x)) @ self.weight, x)

    def logpdf(self, x: ArrayLike) -> Array:
        def of(rows: np.ndarray, x: Array) -> Array:
            terms = np.log(self.weight / self.scales[rows]) - 0.5 * self._standardised(rows, x) ** 2
            top = np.maximum(terms.max(axis=1), -1e300)
            return np.asarray(top + np.log(np.exp(terms - top[:, None]).sum(axis=1)))

        with np.errstate(over="ignore", divide="ignore"):
            return np.asarray(self._each(of, x) - LOG_ROOT_2PI)

    def quantile(self, p: ArrayLike) -> Array:
        origin, offsets = self.centres
        if len(self.weight) == 1:
            return np.asarray(origin + offsets[:, 0] + self.scales[:, 0] * ndtri(p))

        def of(rows: np.ndarray, p: Array) -> Array:
            # An upper quantile is a lower one of the mirror image, whose CDF keeps its digits.
            side, z = np.where(p > 0.5, -1.0, 1.0), ndtri(np.minimum(p, 1 - p))
            centres = side[:, None] * offsets[rows]
            lower = _lower_quantile(self.weight, centres, self.scales[rows], z)
            return np.asarray(origin[rows] + side * lower)

        return self._each(of, p)

    def _each(self, function: Callable[[np.ndarray, Array], Array], x: ArrayLike) -> Array:
        """Apply to each value with its distribution's row, in blocks that bound the memory."""
        values, rows = np.broadcast_arrays(np.asarray(x, dtype=float), np.arange(len(self.mean)))
        shape, values, rows = values.shape, values.ravel(), rows.ravel()
        result = np.empty(len(values))
        for part in blocks(len(values), len(self.weight)):
            result[part] = function(rows[part], values[part])
        return result.reshape(shape)

    def _standardised(self, rows: np.ndarray, x: Array) -> Array:
        origin, offsets = self.centres
        return np.asarray(((x - origin[rows])[:, None] - offsets[rows]) / self.scales[rows])


def _lower_quantile(weight: Array, centres: Array, scales: Array, z: Array) -> Array:
    """Solve Φ⁻¹(F(x)) = z, which is nearly linear, by Newton's method inside a bracket."""
    each = centres + scales * z[:, None]
    low, high = each.min(axis=1), each.max(axis=1)
    narrow = 1 / ((1 / scales) @ weight)
    typical = np.hypot(narrow, np.minimum(np.abs(centres), 1e6 * narrow[:, None]) @ weight)
    x = np.clip(typical * z, low, high)
    active = np.flatnonzero(high > low)
    with np.errstate(all="ignore"):
        for _ in range(200):
            if not len(active):
                break
            at, scale, unit = x[active], scales[active], typical[active]
            u = (at[:, None] - centres[active]) / scale
            probit = ndtri(ndtr(u) @ weight)
            slope = (np.exp(-0.5 * u * u) / scale) @ weight * np.exp(0.5 * probit**2)
            miss = probit - z[active]
            lo = low[active] = np.where(miss < 0, at, low[active])
            hi = high[active] = np.where(miss < 0, high[active], at)
            newton = at - miss / slope
            close = np.abs(miss) < 1e-6
            middle = unit * np.sinh((np.arcsinh(lo / unit) + np.arcsinh(hi / unit)) / 2)
            x[active] = np.where(close | ((lo < newton) & (newton < hi)), newton, middle)
            active = active[~close & (hi - lo > 1e-14 * np.abs(at))]
    return np.asarray(x)
