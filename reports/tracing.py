"""Curves drawn at random show where a figure needs more points, and how bands run between them."""

import numpy as np

from plumbfit.analytic.predict.bands import tails
from plumbfit.arrays import Array

# A line may miss a curve by this share of the curves' range.
_TOLERANCE = 0.002


def points_needed(x: Array, curves: Array, least: int) -> np.ndarray:
    """Positions in `x`, `least` of them evenly spread, whose straight lines trace every curve."""
    curves = np.nan_to_num(curves, posinf=0.0, neginf=0.0)
    kept = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], least)))
    while True:
        error = np.max([np.abs(np.interp(x, x[kept], y[kept]) - y) for y in curves], axis=0)
        missed = np.flatnonzero(error > _TOLERANCE * np.ptp(curves) + 1e-12 * np.abs(curves).max())
        if not len(missed):
            return kept
        missed = missed[np.argsort(-error[missed])]
        worst = np.unique(np.searchsorted(kept, missed), return_index=True)[1]
        kept = np.union1d(kept, missed[worst])


def rough_bands(curves: Array, noise: float, prob: float) -> dict[str, Array]:
    """The curve's sd and the edges of both bands, from curves (S, M) and the sd of the noise."""
    readings = curves + noise * np.random.default_rng(0).standard_normal((len(curves), 1))
    with np.errstate(all="ignore"):
        edges = (np.quantile(each, tails(prob).ravel(), axis=0) for each in (curves, readings))
        names = ("curve_lower", "curve_upper", "lower", "upper")
        found = dict(zip(names, np.vstack(list(edges)), strict=True))
        return found | {"curve_sd": curves.std(axis=0), "sd": readings.std(axis=0)}
