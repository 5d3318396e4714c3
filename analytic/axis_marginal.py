"""The marginal posterior of α, β, σ or one θ, read off one axis of the grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.grid import log_sum
from plumbfit.analytic.hyperpriors import Link
from plumbfit.arrays import Array

_UPSAMPLING = 128


@dataclass(frozen=True, eq=False)
class AxisMarginal:
    """The distribution of `link.value(x)`, where x has the masses exp(log_mass) on `axis`.

    Attributes:
        moments: How many of the first two moments exist.
        nodes: The values of x and their log weights, from which the moments are summed.
    """

    axis: Axis
    log_mass: Array
    link: Link
    moments: int
    nodes: tuple[Array, Array]

    @cached_property
    def mean(self) -> Array:
        x, log_weight = self.nodes
        if self.link.support:
            return np.array([np.exp(log_weight) @ self.link.value(x)])
        with np.errstate(over="ignore"):
            return np.exp([self._log_mean if self.moments > 0 else np.inf])

    @cached_property
    def sd(self) -> Array:
        x, log_weight = self.nodes
        if self.link.support:
            return np.sqrt([np.exp(log_weight) @ (self.link.value(x) - self.mean) ** 2])
        if self.moments < 2:
            return np.array([np.inf])
        # log |value / mean - 1|, which neither cancels nor overflows.
        ratio = self.link.power * x - self._log_mean
        with np.errstate(over="ignore", divide="ignore"):
            gap = np.maximum(ratio, 0) + np.log(-np.expm1(-np.abs(ratio)))
            return np.exp([self._log_mean + log_sum(log_weight + 2 * gap) / 2])

    def cdf(self, x: ArrayLike) -> Array:
        t, _, cumulative = self._table
        below = np.interp(self.axis.to_t(self._coordinate(x)), t, cumulative)
        return np.atleast_1d(below if self.link.power > 0 else 1 - below)

    def logpdf(self, x: ArrayLike) -> Array:
        t, density, _ = self._table
        at = self._coordinate(x)
        per_x = np.interp(self.axis.to_t(at), t, density, left=0, right=0) * self.axis.density(at)
        with np.errstate(divide="ignore"):
            return np.atleast_1d(np.log(per_x) - self.link.log_slope(at))

    def quantile(self, p: ArrayLike) -> Array:
        p, (t, _, cumulative) = np.atleast_1d(np.asarray(p, dtype=np.float64)), self._table
        at = self.axis.to_x(np.interp(p if self.link.power > 0 else 1 - p, cumulative, t))
        with np.errstate(over="ignore"):
            return self.link.value(at) if self.link.support else np.exp(self.link.power * at)

    @property
    def _log_mean(self) -> float:
        return log_sum(self.nodes[1] + self.link.power * self.nodes[0])

    def _coordinate(self, x: ArrayLike) -> Array:
        return self.link.coordinate(np.asarray(x, dtype=np.float64))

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
