"""Predictions with their intervals, for any number of points in bounded memory."""

import numpy as np

from plumbfit.analytic.posterior import Posterior
from plumbfit.arrays import Array, blocks
from plumbfit.data.rows import Points
from plumbfit.errors import InputError
from plumbfit.parallel import map_blocks

BANDS = ("mean", "sd", "curve_sd", "noise_sd", "lower", "upper", "curve_lower", "curve_upper")


def tails(prob: float) -> Array:
    """The ends of the equal-tailed interval, as a column of probabilities."""
    if not (isinstance(prob, int | float | np.floating) and 0 < prob < 1):
        raise InputError(f"prob= must lie between 0 and 1, such as 0.95, not {prob!r}.")
    return np.array([[(1 - prob) / 2], [(1 + prob) / 2]])


def bands(posterior: Posterior, points: Points, prob: float) -> dict[str, Array]:
    """y* ~ N(w_N·φ*, σ*² + φ*ᵀ V_N φ*), averaged over the posterior of the rest."""
    ends, table = tails(prob), np.empty((len(BANDS), len(points)))

    def fill(rows: slice) -> None:
        part = points[rows]
        curve, reading = posterior.curve(part.phi), posterior.reading(part)
        noise_sd = np.sqrt(posterior.noise_variance(part))
        edges = (*reading.quantile(ends), *curve.quantile(ends))
        table[:, rows] = (curve.mean, reading.sd, curve.sd, noise_sd, *edges)

    list(map_blocks(fill, blocks(len(points), posterior.size + points.phi.shape[1])))
    return dict(zip(BANDS, table, strict=True))
