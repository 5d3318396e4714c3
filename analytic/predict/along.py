"""The bands of a curve at many values of its one predictor, from those at a few of them.

Each point costs a sum over thousands of nodes. A few nodes give a rough curve and spread, which
are cheap and have all the detail. In units of those, the bands are smooth and can be interpolated.
"""

from collections.abc import Callable

import numpy as np

from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.arrays import Array
from plumbfit.design.rows import Points

_FIRST_KNOTS, _FEW_NODES = 17, 16
# Which of the bands' rows are sds. The others are values of y.
_IS_SD = np.array([False, True, True, True, False, False, False, False])[:, None]


def interpolated(
    posterior: CurvePosterior, points: Points, direct: Callable[[Points], Array]
) -> Array | None:
    """The table that `direct` gives, within the posterior's own error; or None if it cannot."""
    from scipy.interpolate import CubicSpline

    assert points.inputs is not None
    varying = points.inputs[:, np.ptp(points.inputs, axis=0) != 0]
    # The inputs have one predictor as often as it is spelt, as x and -x.
    unit = (varying - varying[0]) / np.ptp(varying, axis=0)
    is_one = varying.size and np.allclose(unit * np.sign(unit[:, 0] @ unit), unit[:, :1], 0, 1e-12)
    has_one_noise = points.err is None or not np.ptp(points.err)
    if not (is_one and has_one_noise) or posterior.lattice.layout.space.places:
        return None
    x, first, place = np.unique(varying[:, 0], return_index=True, return_inverse=True)
    distinct = points[first]
    centre, spread = posterior.roughly_at(distinct, _FEW_NODES)
    if not (np.isfinite(x + centre + spread) & (spread > 0)).all():
        return None
    table, is_knot = np.empty((len(_IS_SD), len(x))), np.zeros(len(x), dtype=bool)
    new, guess = np.unique(np.linspace(0, len(x) - 1, _FIRST_KNOTS).astype(int)), None
    # Each row is scaled by the sd that it goes with, roughly.
    noise = posterior.noise_variance(distinct[:1])
    scale = np.sqrt(spread**2 + np.outer([0, 1, 0, 1, 1, 1, 0, 0], noise))
    is_unsure = np.ones(len(x), dtype=bool)
    while len(new):
        table[:, new], is_knot[new] = direct(distinct[new]), True
        if not np.isfinite(table[:, new]).all():
            return None
        if guess is not None:  # Each new knot cuts the error that it finds about 16 times.
            is_unsure[:] = False
            miss = np.abs(table[:, new] - guess[:, new]) / scale[:, new]
            is_unsure[new] = miss.max(axis=0) > posterior.error
        knots = np.flatnonzero(is_knot)
        standard = (table[:, knots] - centre[knots] * ~_IS_SD) / scale[:, knots]
        found = CubicSpline(x[knots], np.vstack([standard, np.log(spread[knots])]), axis=1)(x)
        guess = found[:-1] * scale + centre * ~_IS_SD
        # The spread is known everywhere, so it shows any narrow feature between two knots.
        is_split = np.maximum.reduceat(np.abs(found[-1] - np.log(spread)), knots[:-1]) > 0.01
        is_split |= is_unsure[knots[:-1]] | is_unsure[knots[1:]]
        new = ((knots[:-1] + knots[1:]) // 2)[is_split & (np.diff(knots) > 1)]
    assert guess is not None
    return np.where(is_knot, table, guess)[:, place]
