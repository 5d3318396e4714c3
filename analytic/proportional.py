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

from plumbfit.analytic.exact import ExactPosterior
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array
from plumbfit.data.rows import Points

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class ProportionalBands:
    """The interpolant for one posterior and one pair of tails.

    Attributes:
        loadings: Φ @ loadings has the columns: the mean, δ / |d|, then a root of h.
        series: For each edge, the Chebyshev coefficients in z / |d| and in 2ρ - 1.
        variances: The curve's variance is their product with (h, δ² / |d|²).
    """

    loadings: Array
    series: list[Array]
    variances: tuple[float, float]

    @classmethod
    def of(cls, posterior: ExactPosterior, points: Points, ends: Array) -> Self | None:
        """The interpolant, or None where the model does not have this form."""
        spectrum, (_, gaussians) = posterior.surface.spectrum, posterior.components[0]
        ratio = spectrum.s / spectrum.c.clip(1e-100)
        if (
            posterior.problem.noise.kind != ("constant" if points.err is None else "relative")
            or spectrum.level is not None
            or np.ptp(ratio) > 1e-10 * ratio.max()
            or np.isinf(posterior.curve_sd(spectrum.summary.r[:1, :-1])[0])
        ):
            return None
        c, weight, length = spectrum.c[0], posterior.weight, np.linalg.norm(spectrum.d) or 1.0
        variance = c**2 * gaussians.variance_of(np.eye(1, len(ratio)))[0]
        noise = bounded_exp(-posterior.nodes[1])
        # κ = 1 - shrinkage, and the shrinkage keeps its digits.
        shrinkage = ratio[0] ** 2 * np.exp(posterior.nodes[0]) * variance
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
                root = spectrum.basis / spectrum.c
                loadings = np.column_stack([posterior.mean, root @ spectrum.d / length, root])
                moments = (float(weight @ variance), float(weight @ offset**2))
                return cls(loadings, list(series[:, :rows, :columns]), moments)
        return None

    def __call__(self, points: Points) -> tuple[Array, ...]:
        """The mean, the curve's variance, the reading's edges and the curve's edges."""
        projected = self.loadings.T @ points.phi.T
        mean, delta, root = projected[0], projected[1], projected[2:]
        leverage = np.einsum("ij,ij->j", root, root) + 1e-300
        total = leverage + (1.0 if points.err is None else points.err**2)
        edges = []
        for scale, rho in ((np.sqrt(total), 2 * leverage / total - 1), (np.sqrt(leverage), 1.0)):
            z = delta / scale
            edges += [
                mean + scale * _evaluate([_evaluate(row, rho) for row in s], z) for s in self.series
            ]
        return mean, self.variances[0] * leverage + self.variances[1] * delta**2, *edges


def _evaluate(coefficients: "list[Array | float] | Array", x: Array | float) -> Array | float:
    """Σ c_k T_k(x) by Clenshaw's recurrence, which for a constant touches no array."""
    if len(coefficients) == 1:
        return coefficients[0]
    ahead = coefficients[-1]
    further: Array | float = 0.0
    for coefficient in coefficients[-2:0:-1]:
        ahead, further = coefficient + 2 * x * ahead - further, ahead
    return coefficients[0] + x * ahead - further
