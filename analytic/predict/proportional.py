"""Bands at a few operations a point, under the default prior and the flat one.

There the prior's precision is a multiple of the data's, so every direction shrinks alike. At node
k, a reading is N(φ·v0 + κ_k δ, g_k h + f/β_k), where only δ = φ·(w_ML - v0), the leverage h and
the noise factor f belong to the point. In units of √(h + f), a band's edge is then one smooth
function of z = δ/√(h + f) and ρ = h/(h + f). It is interpolated to 1e-9 sd; the curve is ρ = 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev

from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.arrays import Array
from plumbfit.design.rows import Points

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class ProportionalBands:
    """The interpolant for one posterior and one pair of tails.

    Attributes:
        loadings: Φ @ loadings has the columns: the mean, δ / |d|, then a root of h.
        series: For each edge, the coefficients of the powers of z / |d| and of ρ.
        variances: The curve's variance is their product with (h, δ² / |d|²).
    """

    loadings: Array
    series: Array
    variances: tuple[float, float]

    @classmethod
    def of(cls, posterior: ExactPosterior, points: Points, ends: Array) -> Self | None:
        """The interpolant, or None where the model does not have this form."""
        problem, gaussians = posterior.problem, posterior.nodes.gaussians
        spectra = gaussians.spectra
        ratio = spectra.s[0] / spectra.c[0].clip(1e-100)
        if (
            problem.components
            or problem.noise.has_error_bars != (points.err is not None)
            or spectra.intercept is not None
            or np.ptp(ratio) > 1e-10 * ratio.max()
            or np.isinf(posterior.curve_sd(problem.summary.r[:1, :-1])[0])
        ):
            return None
        c, d, weight = spectra.c[0], spectra.d[0], posterior.weight
        variance = c[0] ** 2 * gaussians.variance_of(np.eye(1, len(ratio))[None])[0, 0]
        noise, length = bounded_exp(-gaussians.log_beta[0]), np.linalg.norm(d) or 1.0
        # κ = 1 - shrinkage, and the shrinkage keeps its digits.
        shrinkage = ratio[0] ** 2 * np.exp(gaussians.log_alpha[0]) * variance
        offset = (weight @ shrinkage - shrinkage) * length
        for count in (4, 8, 16):
            x = chebyshev.chebpts1(count)
            z, rho = np.repeat(x, count), np.tile((x + 1) / 2, count)
            spread = np.outer(rho, variance) + np.outer(1 - rho, noise)
            edges = Mixture(weight, 0 * z, 0 * z, np.outer(z, offset), spread).quantile(ends)
            inverse = np.linalg.inv(chebyshev.chebvander(x, count - 1))
            series = inverse @ edges.reshape(-1, count, count) @ inverse.T
            matters = (np.abs(series) > _TOLERANCE * np.abs(edges).min()).any(axis=0)
            if not matters[-2:].any() and not matters[:, -2:].any():
                rows, columns = np.argwhere(matters).max(axis=0, initial=0) + 1
                root = spectra.basis[0] / c
                loadings = np.column_stack([posterior.mean, root @ d / length, root])
                moments = (float(weight @ variance), float(weight @ offset**2))
                series = (
                    _to_powers(rows, -1) @ series[:, :rows, :columns] @ _to_powers(columns, 0).T
                )
                return cls(loadings, series, moments)
        return None

    def __call__(self, points: Points, edges: Array) -> tuple[Array, Array]:
        """The curve's mean and variance. The reading's edges, then the curve's, go into `edges`."""
        projected = self.loadings.T @ points.phi.T
        mean, delta, root = projected[0], projected[1], projected[2:]
        leverage = np.einsum("ij,ij->j", root, root)
        leverage += 1e-300
        total = leverage + (1.0 if points.err is None else points.err**2)
        _offsets(self.series, np.sqrt(total), delta, leverage / total, edges[:2])
        _offsets(self.series.sum(axis=2, keepdims=True), np.sqrt(leverage), delta, 1.0, edges[2:])
        edges += mean
        return mean, self.variances[0] * leverage + self.variances[1] * delta**2


def _to_powers(count: int, low: float) -> Array:
    """Column k has the coefficients of 1, x, x², … in the k-th Chebyshev polynomial on [low, 1]."""
    return np.linalg.solve(
        np.vander(low + (1 - low) * (chebyshev.chebpts1(count) + 1) / 2, increasing=True),
        chebyshev.chebvander(chebyshev.chebpts1(count), count - 1),
    )


def _offsets(series: Array, scale: Array, delta: Array, rho: Array | float, out: Array) -> None:
    """scale Σ series[edge, i, j] z^i ρ^j at z = δ / scale, as one matrix product."""
    _, rows, columns = series.shape
    terms = np.empty((rows, columns, len(scale)))
    terms[0, 0] = scale
    for j in range(1, columns):
        np.multiply(terms[0, j - 1], rho, out=terms[0, j])
    for i in range(1, rows):
        np.multiply(terms[i - 1], delta / scale, out=terms[i])
    np.matmul(series.reshape(len(series), -1), terms.reshape(rows * columns, -1), out=out)
