"""The marginal posterior of α, β, σ or one θ, read off one axis of the grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.integrate import log_sum
from plumbfit.arrays import Array

_UPSAMPLING = 128


@dataclass(frozen=True, eq=False)
class AxisMarginal:
    """The distribution of exp(power × x), where x has the masses exp(log_mass) on `axis`.

    Attributes:
        moments: How many of the first two moments exist.
    """

    axis: Axis
    log_mass: Array
    power: float
    moments: int

    @cached_property
    def mean(self) -> Array:
        with np.errstate(over="ignore"):
            return np.exp([self._log_mean if self.moments > 0 else np.inf])

    @cached_property
    def sd(self) -> Array:
        if self.moments < 2:
            return np.array([np.inf])
        # log |value / mean - 1|, which neither cancels nor overflows.
        ratio = self.power * self.axis.x - self._log_mean
        with np.errstate(over="ignore", divide="ignore"):
            gap = np.maximum(ratio, 0) + np.log(-np.expm1(-np.abs(ratio)))
            return np.exp([self._log_mean + log_sum(self.log_mass + 2 * gap) / 2])

    def cdf(self, x: ArrayLike) -> Array:
        t, _, cumulative = self._table
        below = np.interp(self.axis.to_t(self._log(x)), t, cumulative)
        return np.atleast_1d(below if self.power > 0 else 1 - below)

    def logpdf(self, x: ArrayLike) -> Array:
        t, density, _ = self._table
        at = self._log(x)
        per_x = np.interp(self.axis.to_t(at), t, density, left=0, right=0) * self.axis.density(at)
        with np.errstate(divide="ignore"):
            return np.atleast_1d(np.log(per_x / abs(self.power)) - self.power * at)

    def quantile(self, p: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            p = np.atleast_1d(np.asarray(p, dtype=np.float64))
            t, _, cumulative = self._table
            at = np.interp(p if self.power > 0 else 1 - p, cumulative, t)
            return np.exp(self.power * self.axis.to_x(at))

    @property
    def _log_mean(self) -> float:
        return log_sum(self.log_mass + self.power * self.axis.x)

    def _log(self, x: ArrayLike) -> Array:
        return np.asarray(np.log(np.maximum(np.asarray(x, dtype=np.float64), 1e-320)) / self.power)

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """t, density and CDF between the nodes, by Fourier series: the grid is band-limited."""
        mass = np.exp(self.log_mass)
        n, fine = len(mass), len(mass) * _UPSAMPLING
        waves = np.fft.rfft(mass) * _UPSAMPLING
        integrals = np.r_[0, waves[1:] / (2j * np.pi * np.arange(1, len(waves)) / n)]
        ripple = np.fft.irfft(integrals, fine)
        cumulative = np.maximum.accumulate(ripple - ripple[0] + np.arange(fine) / fine)
        t = self.axis.t[0] + self.axis.step / _UPSAMPLING * np.arange(fine)
        return (
            t,
            np.maximum(np.fft.irfft(waves, fine), 0) / self.axis.step,
            np.minimum(cumulative, 1.0),
        )
