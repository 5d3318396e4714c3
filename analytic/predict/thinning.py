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
        return Mixture(self.weight, mean, self.curve_sd(phi), offsets.T, variances)

    @cached_property
    def _offsets(self) -> Array:
        """Each node's w_N less the mean, as a row."""
        whole, moments = self.whole, self.whole.moments
        offsets = whole.nodes.listed(moments.offsets)[:, self.new_weight > 0]
        return (
            whole.nodes.gaussians.spectra.basis[moments.reference, :, : len(offsets)] @ offsets
        ).T

    def curve_sd(self, phi: Array) -> Array:
        return self.whole.curve_sd(phi)

    def noise_variance(self, points: Points) -> Array:
        return self.whole.noise_variance(points)


def thinned(posterior: ExactPosterior, points: Points, ends: Array) -> ExactPosterior:
    """The posterior on fewer nodes, if that changes no probe's CDF at its edges; else as it is."""
    # The terms of a pinned weight, or of a curve, are smoothed, which takes their neighbours.
    is_smoothed = posterior.integrand.reducer.pinned or posterior.problem.design.curve
    weight = None if is_smoothed else few_weights(posterior, points, ends)
    return (
        posterior
        if weight is None
        else _Thinned(posterior.integrand, posterior.grid, posterior, weight)
    )


def few_weights(posterior: ExactPosterior, points: Points, ends: Array) -> Array | None:
    """New weights for the nodes, most of them 0; None if they fail the check."""
    from scipy.optimize import nnls

    # A coarse grid needs less accuracy, and so fewer probes.
    is_fine = posterior.grid.accuracy.is_fine
    tolerance, count = (1e-9, 200) if is_fine else (1e-5, 40)
    # Random points, and those where the curve's sd or the noise is most unusual.
    ratio = np.nan_to_num(posterior.curve_sd(points.phi), posinf=0.0)
    if points.err is not None:
        ratio = np.nan_to_num(ratio / np.maximum(points.err, 1e-150))
    if posterior.is_conditional(points):
        mode = posterior.integrand.nodes(posterior.mode[:, None])
        ratio = np.nan_to_num(mode.reading(points)[2][:, 0])
    ranked = np.argpartition(ratio, (count // 4, -count // 4))
    random = np.random.default_rng(0).integers(len(points), size=count)
    probes = points[np.r_[ranked[: count // 4], ranked[-count // 4 :], random]]
    curve, reading = posterior.curve(probes.phi), posterior.reading(probes)
    lines = [
        ndtr(((edge - m.mean)[:, None] - m.offsets) / m.scales)
        for m in ((reading,) if posterior.integrand.reducer.pinned else (curve, reading))
        for edge in m.quantile(ends)
    ]
    if posterior.problem.coupling:  # The readings' moments are summed over the nodes too.
        sd, noise = reading.sd[:, None], posterior.nodes.reading(probes)[2]
        lines += [
            reading.offsets / sd,
            (reading.offsets**2 + reading.variances) / sd**2,
            noise / sd**2,
        ]
    table = np.nan_to_num(lines)
    fitted = np.vstack([*table[:, : -count // 2], np.ones(posterior.size)])
    # Damping the far nodes, which count for little, lowers the rank.
    damping = posterior.weight**0.25
    directions, singular, _ = np.linalg.svd((fitted * damping).T, full_matrices=False)
    directions = directions.T[singular > tolerance / 100]
    try:
        weight = damping * nnls(directions, directions @ (posterior.weight / damping))[0]
    except RuntimeError:  # It did not converge.
        return None
    return None if np.abs(table @ (weight - posterior.weight)).max() > tolerance else weight
