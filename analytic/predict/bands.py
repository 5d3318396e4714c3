"""Predictions with their intervals, for any number of points in bounded memory."""

from collections.abc import Callable
from functools import partial

import numpy as np

from plumbfit.analytic.interface import Posterior
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.predict.along import interpolated
from plumbfit.analytic.predict.proportional import ProportionalBands
from plumbfit.analytic.predict.thinning import thinned
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.parallel import map_blocks

BANDS = ("mean", "sd", "curve_sd", "noise_sd", "lower", "upper", "curve_lower", "curve_upper")

# With fewer points than this, a shortcut costs more to set up than it saves.
_MANY = 1000


def tails(prob: float) -> Array:
    """The ends of the equal-tailed interval, as a column of probabilities."""
    if not (isinstance(prob, int | float | np.floating) and 0 < prob < 1):
        raise InputError(f"prob= must lie between 0 and 1, such as 0.95, not {prob!r}.")
    return np.array([[(1 - prob) / 2], [(1 + prob) / 2]])


def bands(posterior: Posterior, points: Points, prob: float) -> dict[str, Array]:
    """y* ~ N(w_N·φ*, σ*² + φ*ᵀ V_N φ*), averaged over the posterior of the rest.

    A sampled posterior also gives `mcse`, the Monte Carlo error of the mean. Under coupled noise a
    reading's `mean` is not the curve's, which is then given as `curve_mean`.
    """
    points = Points(
        phi=points.phi, err=points.err, psi=points.psi, inputs=points.inputs, extras=points.extras
    )
    if posterior.problem.coupling:
        return _under_coupled_noise(posterior, points, tails(prob))
    names = BANDS if posterior.exact else (*BANDS, "mcse")
    direct, table = partial(_table, posterior, tails(prob)), None
    if isinstance(posterior, CurvePosterior) and len(points) > 50 + 1e6 / posterior.size:
        table = interpolated(posterior, points, direct)
    return dict(zip(names, direct(points) if table is None else table, strict=True))


def _table(posterior: Posterior, ends: Array, points: Points) -> Array:
    table = np.empty((len(BANDS) + (not posterior.exact), len(points)))
    curves, cost = _route(posterior, points, ends)

    def fill(rows: slice) -> None:
        part = points[rows]
        table[0, rows], variance = curves(part, table[4:, rows])
        noise = posterior.noise_variance(part)
        for row, value in enumerate((variance + noise, variance, noise), start=1):
            np.sqrt(value, out=table[row, rows])

    list(map_blocks(fill, blocks(len(points), cost + points.phi.shape[1], 1 << 18)))
    return table


def _under_coupled_noise(posterior: Posterior, points: Points, ends: Array) -> dict[str, Array]:
    names = (*BANDS, "curve_mean", *(() if posterior.exact else ("mcse",)))
    table, width = np.empty((len(names), len(points))), posterior.size
    if isinstance(posterior, ExactPosterior):
        if len(points) * posterior.size > 200 * _MANY and len(points) > _MANY // 4:
            posterior = thinned(posterior, points, ends)
        width = posterior.nodes.width
    for rows in blocks(len(points), width):
        part = points[rows]
        curve, (reading, noise) = posterior.curve_at(part), posterior.conditional_reading(part)
        sds, edges = (
            (reading.sd, curve.sd, np.sqrt(noise)),
            (reading.quantile(ends), curve.quantile(ends)),
        )
        error = [] if posterior.exact else [curve.mcse]  # type: ignore[attr-defined]
        table[:, rows] = reading.mean, *sds, *np.vstack(edges), curve.mean, *error
    return dict(zip(names, table, strict=True))


def _route(
    posterior: Posterior, points: Points, ends: Array
) -> tuple[Callable[[Points, Array], tuple[Array, Array]], int]:
    """The quickest way to the bands, and its cost a point.

    It returns the curve's mean and variance, and writes the rows from `lower` on into its argument.
    """
    if isinstance(posterior, ExactPosterior) and len(points) >= _MANY and posterior.size > 1:
        if shortcut := ProportionalBands.of(posterior, points, ends):
            return shortcut, 4
        posterior = thinned(posterior, points, ends)

    def from_marginals(part: Points, rest: Array) -> tuple[Array, Array]:
        curve, reading = posterior.curve_at(part), posterior.reading(part)
        error = [] if posterior.exact else [curve.mcse]  # type: ignore[attr-defined]
        rest[:] = *reading.quantile(ends), *curve.quantile(ends), *error
        return curve.mean, curve.sd**2

    return from_marginals, 4 * posterior.size
