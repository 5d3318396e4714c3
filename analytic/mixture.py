"""Scalar mixtures of Gaussians: the exact distribution of a weight, a curve or a reading."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from plumbfit.arrays import Array

_LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Mixture:
    """M distributions, Σ_k weight_k N(mean + offsets[:, k], variances[:, k]).

    Attributes:
        sd: Given, and not summed here, because it can diverge where no finite sum does.
    """

    weight: Array
    mean: Array
    sd: Array
    offsets: Array
    variances: Array

    @cached_property
    def scales(self) -> Array:
        return np.sqrt(np.maximum(self.variances, 1e-300))

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(ndtr(self._standardised(x)) @ self.weight)

    def logpdf(self, x: ArrayLike) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            terms = np.log(self.weight / self.scales) - 0.5 * self._standardised(x) ** 2
            top = np.maximum(terms.max(axis=-1), -1e300)
            total = np.exp(terms - top[..., None]).sum(axis=-1)
            return np.asarray(top + np.log(total) - _LOG_ROOT_2PI)

    def quantile(self, p: ArrayLike) -> Array:
        p, mean = np.broadcast_arrays(np.asarray(p, dtype=np.float64), self.mean)
        rows = np.broadcast_to(np.arange(len(self.mean)), p.shape).ravel()
        # An upper quantile is a lower one of the mirror image, where the CDF keeps its digits.
        side = np.where(p > 0.5, -1.0, 1.0).ravel()
        z = ndtri(np.minimum(p, 1 - p)).ravel()
        lower = _lower_quantile(
            self.weight, side[:, None] * self.offsets[rows], self.scales[rows], z
        )
        return np.asarray(mean + (side * lower).reshape(p.shape))

    def _standardised(self, x: ArrayLike) -> Array:
        centred = np.asarray(x, dtype=np.float64) - self.mean
        return np.asarray((centred[..., None] - self.offsets) / self.scales)


def _lower_quantile(weight: Array, centres: Array, scales: Array, z: Array) -> Array:
    """Solve Φ⁻¹(F(x)) = z, which is nearly linear, by Newton's method inside a bracket."""
    each = centres + scales * z[:, None]
    low, high = each.min(axis=1), each.max(axis=1)
    typical = np.hypot(1 / ((1 / scales) @ weight), np.abs(centres) @ weight)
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
