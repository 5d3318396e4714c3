"""Fewer nodes for the band edges of many points.

Hundreds of nodes cover the posterior of α and β, but as functions of the node the CDFs of
predictions span few dimensions. So a few of the nodes, with new positive weights, give the same
CDFs (Carathéodory's theorem). The rule is fitted on some of the points and checked on others.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.arrays import Array
from plumbfit.design.rows import Points

_PROBES = 200
_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class _Thinned(ExactPosterior):
    """The nodes of `whole` that have a `new_weight`. Its means and variances stay as they are."""

    whole: ExactPosterior
    new_weight: Array

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        kept = self.new_weight > 0
        return self.whole.rule[0][:, kept], np.log(self.new_weight[kept])

    def curve(self, phi: Array) -> Mixture:
        u, mean = self.nodes.loadings(phi), phi @ self.whole.mean
        offsets = self._offsets @ phi.T
        variances = self.nodes.listed(self.nodes.gaussians.variance_of(u))
        return Mixture(self.weight, mean, self.whole.curve_sd(phi), offsets.T, variances)

    @cached_property
    def _offsets(self) -> Array:
        """Each node's w_N less the mean, as a row."""
        whole, moments = self.whole, self.whole.moments
        offsets = whole.nodes.listed(moments.offsets)[:, self.new_weight > 0]
        return (
            whole.nodes.gaussians.spectra.basis[moments.reference, :, : len(offsets)] @ offsets
        ).T

    def noise_variance(self, points: Points) -> Array:
        return self.whole.noise_variance(points)


def thinned(posterior: ExactPosterior, points: Points, ends: Array) -> ExactPosterior:
    """The posterior on fewer nodes, if that changes no probe's CDF at its edges; else as it is."""
    from scipy.optimize import nnls

    # Random points, and those where the curve's sd or the noise is most unusual.
    sd = np.nan_to_num(posterior.curve_sd(points.phi), posinf=0.0)
    ratio = sd if points.err is None else np.nan_to_num(sd / points.err)
    ranked = np.argpartition(ratio, (_PROBES // 4, -_PROBES // 4))
    random = np.random.default_rng(0).integers(len(points), size=_PROBES)
    probes = points[np.r_[ranked[: _PROBES // 4], ranked[-_PROBES // 4 :], random]]
    table = np.array([
        ndtr(((edge - m.mean)[:, None] - m.offsets) / m.scales)
        for m in (posterior.curve(probes.phi), posterior.reading(probes))
        for edge in m.quantile(ends)
    ])  # fmt: skip
    table = np.nan_to_num(table)
    fitted = np.vstack([*table[:, : -_PROBES // 2], np.ones(posterior.size)])
    # Damping the far nodes, which count for little, lowers the rank.
    damping = posterior.weight**0.25
    _, singular, directions = np.linalg.svd(fitted * damping, full_matrices=False)
    directions = directions[singular > _TOLERANCE / 100]
    try:
        weight = damping * nnls(directions, directions @ (posterior.weight / damping))[0]
    except RuntimeError:  # It did not converge.
        return posterior
    if np.abs(table @ (weight - posterior.weight)).max() > _TOLERANCE:
        return posterior
    return _Thinned(posterior.integrand, posterior.grid, posterior, weight)
