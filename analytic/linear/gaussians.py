"""N(w_N, V_N) and the evidence, in the coordinates u of `Spectra`, at many values of α and β.

There V_N⁻¹ = α s² + β c² is diagonal, and w_N = V_N β c d. A prior on the intercept acts as one
more observation, 0 = g·u + N(0, 1). It changes V_N by a term of rank one (Sherman-Morrison):

    V_N → V_N - h hᵀ        w_N → w_N - h (g·w_N) / √S        S = 1 + gᵀ V_N g,  h = V_N g / √S

That term is worked out here and nowhere else.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.arrays import Array


class _Intercept(NamedTuple):
    """log S; log S without the first coordinate's part; and g·w_N. Each has shape (K, P)."""

    log_spread: Array
    log_rest: Array
    predicted: Array


@dataclass(frozen=True, eq=False)
class Gaussians:
    """P posteriors for each of K spectra. Arrays of coordinates have shape (K, D, P).

    Attributes:
        log_alpha, log_beta: They broadcast to (K, P). Here β is in each spectrum's unit.
    """

    spectra: Spectra
    log_alpha: Array
    log_beta: Array

    @classmethod
    def at(cls, spectra: Spectra, log_alpha: Array, log_beta: Array) -> "Gaussians":
        """From values of log α and log β, of shape (K, P) or (1, P)."""
        return cls(spectra, log_alpha, log_beta - spectra.log_unit[:, None])

    @property
    def log_evidence_without_rss(self) -> Array:
        """Less `misfit`, it is log p(y | α, β, θ); up to a constant, if the prior is improper."""
        spectra, a, b = self.spectra, self.log_alpha, self.log_beta
        both, (top, _, variance) = spectra.both, self._in_common_unit
        log_det = (both.stop - both.start) * (top - a) + both.start * b - np.log(variance).sum(1)
        conflict = np.vecmat(spectra.d_squared * spectra.squares[..., 1], variance)
        error = bounded_exp(a + b - top + np.log(conflict + 1e-300))
        if self._intercept:
            log_det += self._intercept.log_spread
            error += self.innovation**2
        return np.asarray(spectra.constant[:, None] + 0.5 * (spectra.n * b - log_det - error))

    @property
    def misfit(self) -> Array:
        """β rss / 2: what the part of y that no weights can fit takes off the log evidence."""
        if self.spectra.n == self.spectra.both.stop:
            return np.zeros_like(self.log_beta)
        return bounded_exp(self.log_beta + np.log(self.spectra.rss / 2)[:, None])

    @cached_property
    def mean(self) -> Array:
        """w_N, for the coordinates that the data move. The rest have mean 0."""
        c, d, both = self.spectra.c[..., None], self.spectra.d[..., None], self.spectra.both
        _, beta, variance = self._in_common_unit
        mean = np.zeros((len(c), self.spectra.moved, beta.shape[1]))
        mean[:, : both.start] = d[:, : both.start] / c[:, : both.start]
        mean[:, both] = beta[:, None] * variance * (c * d)[:, both]
        return (
            mean
            if self.intercept_update is None
            else mean - self.intercept_update * self.innovation[:, None]
        )

    @cached_property
    def intercept_update(self) -> Array | None:
        """h, for the coordinates that the data move; None without a prior on the intercept."""
        if self._intercept is None or self.spectra.intercept is None:
            return None
        m, log_spread = self.spectra.moved, self._intercept.log_spread[:, None]
        return self.spectra.intercept[:, :m, None] * bounded_exp(
            self._log_diagonal[:, :m] - log_spread / 2
        )

    @property
    def innovation(self) -> Array:
        """(g·w_N) / √S, for a prior on the intercept."""
        assert self._intercept
        return self._intercept.predicted * np.exp(-self._intercept.log_spread / 2)

    def mean_of(self, u: Array) -> Array:
        """u·w_N for loadings of shape (K, M, D), as (K, M, P)."""
        return u[..., : self.spectra.moved] @ self.mean

    def variance_of(self, u: Array) -> Array:
        """uᵀ V_N u for loadings of shape (K, M, D), as (K, M, P)."""
        m, squares = self.spectra.moved, u**2
        if m < u.shape[2]:
            rest = squares[..., m:] @ self._unmoved_ratios[..., None]
            squares = np.concatenate([squares[..., :m], rest], axis=2)
        variance = squares @ self._variance
        if self.intercept_update is None:
            return variance
        first, others = (
            u[..., :1] * self.intercept_update[:, :1],
            u[..., 1:m] @ self.intercept_update[:, 1:],
        )
        return np.maximum(variance - others * (others + 2 * first), 0.0)

    def covariance(self, log_weight: Array, size: int) -> tuple[Array, Array]:
        """Σ_p weight V_N: its block for the first `size` coordinates, and the rest of its diagonal.

        It is summed in logs, as a heavy tail pairs tiny weights with huge variances.
        """
        m = self.spectra.moved
        sums = bounded_exp(log_weight[:, None] + self._log_variance).sum(axis=2)
        diagonal = np.hstack([sums[:, :m], sums[:, m:] * self._unmoved_ratios])
        block = diagonal[:, :size, None] * np.eye(size)
        if self.intercept_update is not None:
            update = (
                self.intercept_update * np.exp(log_weight)[:, None]
            ) @ self.intercept_update.mT
            update[:, 0, 0] = 0.0
            block[:, :m, :m] -= update
        return block, diagonal[:, size:]

    def whiten(self, offsets: Array) -> Array:
        """V_N^(-1/2) times offsets from w_N, which broadcast against (K, D, P)."""
        sd, slope, k = self._root
        z = offsets / sd
        if k is not None:
            z[:, :1] += _dot(slope, offsets) / sd[:, :1]
            z += k * _dot(k, z) / (1 + np.sqrt(1 + _dot(k, k)))
        return z

    def unwhiten(self, z: Array) -> Array:
        """The inverse of `whiten`, which turns standard normals into offsets from w_N."""
        sd, slope, k = self._root
        if k is None:
            return np.asarray(sd * z)
        length = np.sqrt(1 + _dot(k, k))
        offsets = sd * (z - k * _dot(k, z) / (length * (1 + length)))
        offsets[:, :1] -= _dot(slope, offsets)
        return np.asarray(offsets)

    @cached_property
    def _in_common_unit(self) -> tuple[Array, Array, Array]:
        """log max(α, β); and in that unit, so that no tail overflows, β and 1 / (β c² + α s²)."""
        spectra, top = self.spectra, np.maximum(self.log_alpha, self.log_beta)
        relative = np.empty((len(top), 2, top.shape[1]))
        np.subtract(self.log_beta, top, out=relative[:, 0])
        np.subtract(self.log_alpha, top, out=relative[:, 1])
        return top, np.exp(relative, out=relative)[:, 0], 1 / (spectra.squares @ relative)

    @cached_property
    def _intercept(self) -> _Intercept | None:
        spectra, g, both = self.spectra, self.spectra.intercept, self.spectra.both
        if g is None:
            return None
        c, d, (top, beta, variance) = spectra.c, spectra.d, self._in_common_unit
        predicted = (g * d)[:, :1] / c[:, :1] + beta * np.vecmat((g * c * d)[:, both], variance)
        unseen = np.sum((g[:, both.stop :] / spectra.s[:, both.stop :]) ** 2, axis=1, keepdims=True)
        rest = bounded_exp(-top) * np.vecmat(g[:, both] ** 2, variance)
        log_rest = np.log1p(rest + bounded_exp(-self.log_alpha) * unseen)
        first = 2 * np.log(np.abs(g[:, :1]) / c[:, :1]) - self.log_beta
        return _Intercept(np.logaddexp(log_rest, first), log_rest, predicted)

    @cached_property
    def _log_diagonal(self) -> Array:
        """Of V_N without the intercept's term. One coordinate stands for all the unmoved ones."""
        spectra, (top, _, variance) = self.spectra, self._in_common_unit
        flat, unseen = slice(spectra.both.start), slice(spectra.both.stop, spectra.moved + 1)
        parts = [
            -2 * np.log(spectra.c[:, flat, None]) - self.log_beta[:, None],
            np.log(variance) - top[:, None],
            -2 * np.log(spectra.s[:, unseen, None]) - self.log_alpha[:, None],
        ]
        return np.concatenate(parts, axis=1)

    @cached_property
    def _log_variance(self) -> Array:
        """The same, with h² taken off the first variance in a way that does not cancel."""
        if self._intercept is None:
            return self._log_diagonal
        log_variance = self._log_diagonal.copy()
        log_variance[:, 0] += self._intercept.log_rest - self._intercept.log_spread
        return log_variance

    @cached_property
    def _variance(self) -> Array:
        return bounded_exp(self._log_variance)

    @property
    def _unmoved_ratios(self) -> Array:
        """The variance of each unmoved coordinate over that of the first of them."""
        m, s = self.spectra.moved, self.spectra.s
        return (s[:, m : m + 1] / s[:, m:]) ** 2

    @cached_property
    def _root(self) -> tuple[Array, Array, Array | None]:
        """A square root of V_N, as sds and, for a prior on the intercept, a slope and a vector k.

        In units of their sds, the coordinates after the first have the precision I + k kᵀ. Given
        them, the first has the mean -slope·offsets and its sd.
        """
        m, g = self.spectra.moved, self.spectra.intercept
        sd = bounded_exp(self._log_diagonal / 2)
        sd = np.concatenate([sd[:, :m], sd[:, m:] * np.sqrt(self._unmoved_ratios)[..., None]], 1)
        if g is None:
            return sd, sd[:, :0], None
        first, others = g[:, :1, None], (g * (np.arange(g.shape[1]) > 0))[..., None]
        spread = np.hypot(1, first * sd[:, :1])
        sd[:, :1] /= spread
        return sd, first * sd[:, :1] ** 2 * others, others * sd / spread


def _dot(a: Array, b: Array) -> Array:
    """Along the axis of coordinates."""
    return np.asarray(np.sum(a * b, axis=1, keepdims=True))
