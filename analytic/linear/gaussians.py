"""The Gaussian posterior of the weights, for each of K pairs of α and β."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.linear.spectrum import Spectrum
from plumbfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Gaussians:
    """N(w_N, V_N) for K pairs, in the coordinates u of one spectrum: a row for each pair.

    Attributes:
        mean: Of the coordinates that the data move. The rest have mean 0.
        log_variance: Without a `level` in the prior, V_N is diagonal, with these logs. They stop
            at the first coordinate that is not moved, as the rest differ only by their s.
        coupling: With one, V_N has h hᵀ taken off it (Sherman-Morrison), where h is this, over
            the coordinates that the data move. The first variance has had its share taken off
            already, as the difference could cancel.
    """

    spectrum: Spectrum
    mean: Array
    log_variance: Array
    coupling: Array | None = None

    @classmethod
    def at(cls, spectrum: Spectrum, a: Array, b: Array) -> Self:
        """V_N⁻¹ = α s² + β c² and w_N = V_N β c d, at α = exp(a) and β = exp(b)."""
        c, s, d, g, m = spectrum.c, spectrum.s, spectrum.d, spectrum.level, spectrum.moved
        s, both = s[: m + 1], spectrum.both
        flat, unseen = slice(both.start), slice(both.stop, None)
        top, beta, precision = spectrum.precisions(a, b)
        mean, log_variance = np.zeros((len(a), m)), np.empty((len(a), len(s)))
        mean[:, flat], mean[:, both] = d[flat] / c[flat], (beta / precision).T * (c * d)[both]
        log_variance[:, flat] = -2 * np.log(c[flat]) - b[:, None]
        log_variance[:, both] = -(top + np.log(precision)).T
        log_variance[:, unseen] = -2 * np.log(s[unseen]) - a[:, None]
        if g is None:
            return cls(spectrum, mean, log_variance)
        g = g[:m]
        gain = bounded_exp(log_variance[:, :m]) * g
        rest = 1 + gain[:, 1:] @ g[1:]
        spread = rest + gain[:, 0] * g[0]
        mean -= gain * (mean @ g / spread)[:, None]
        log_variance[:, 0] = -np.logaddexp(-log_variance[:, 0], np.log(g[0] ** 2 / rest))
        return cls(spectrum, mean, log_variance, gain / np.sqrt(spread)[:, None])

    def mean_of(self, u: Array) -> Array:
        """u·w_N for M rows of loadings, of shape (M, K)."""
        return u[:, : self.spectrum.moved] @ self.mean.T

    def variance_of(self, u: Array) -> Array:
        """uᵀ V_N u for M rows of loadings, of shape (M, K)."""
        m, s, squares = self.spectrum.moved, self.spectrum.s, u**2
        if m < len(s):  # The rest all scale as 1/α, so they count as one.
            squares = np.column_stack([squares[:, :m], squares[:, m:] @ (s[m] / s[m:]) ** 2])
        variance = squares @ self._variance.T
        if self.coupling is None:
            return variance
        rest = u[:, 1:m] @ self.coupling[:, 1:].T
        return np.maximum(variance - rest * (rest + 2 * u[:, :1] * self.coupling[:, 0]), 0.0)

    def covariance(self, log_weight: Array, size: int) -> tuple[Array, Array]:
        """Σ weight V_N: its block for the first `size` coordinates, and the rest of its diagonal.

        It is summed in logs, as a heavy tail pairs tiny weights with huge variances.
        """
        m, s = self.spectrum.moved, self.spectrum.s
        diagonal = bounded_exp(log_weight[:, None] + self.log_variance).sum(axis=0)
        diagonal = np.r_[diagonal[:m], diagonal[m:] * (s[m : m + 1] / s[m:]) ** 2]
        block = np.diag(diagonal[:size])
        if self.coupling is not None:
            coupled = (self.coupling.T * np.exp(log_weight)) @ self.coupling
            coupled[0, 0] = 0.0
            block[:m, :m] -= coupled
        return block, diagonal[size:]

    @cached_property
    def _variance(self) -> Array:
        return bounded_exp(self.log_variance)

    def draw(self, which: np.ndarray, rng: np.random.Generator) -> Array:
        """Working weights v: one draw from each of the Gaussians picked by `which`."""
        m, s = self.spectrum.moved, self.spectrum.s
        sd = bounded_exp(self.log_variance[which] / 2)
        sd = np.hstack([sd[:, :m], sd[:, m:] * (s[m : m + 1] / s[m:])])
        z = rng.standard_normal(sd.shape)
        if self.coupling is not None:
            # In these units the rest have covariance I - k kᵀ, and the first has correlations r.
            h = self.coupling[which] / np.maximum(sd[:, :m], 1e-300)
            k, r = h[:, 1:], -h[:, :1] * h[:, 1:]
            left = 1 - np.sum(k**2, axis=1, keepdims=True)
            z[:, 1:m] -= k * np.sum(k * z[:, 1:m], axis=1, keepdims=True) / (1 + np.sqrt(left))
            slope = r / left
            own = np.sqrt(np.maximum(1 - np.sum(slope * r, axis=1), 0.0))
            z[:, 0] = own * z[:, 0] + np.sum(slope * z[:, 1:m], axis=1)
        u = sd * z
        u[:, :m] += self.mean[which]
        return np.asarray(self.spectrum.origin + u @ self.spectrum.basis.T)
