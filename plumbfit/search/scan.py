"""Places to try: along one unknown, as finely as the curve changes, and through all the ranges."""

from typing import NamedTuple

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import InputError
from plumbfit.search.profile import Profile

# Neighbours on a line have curves at most this far apart, in radians. Between two, the share of y
# that the curve explains can be only some 6% higher.
_ANGLE = 0.5
_FIRST, _ROUNDS = 33, 16
# The most points on a line, and the most points times rows.
_MOST_POINTS, _MOST_CELLS = 300_000, 3e9
# Of the gaps between a step's places, at least this many are tried, and more while that is quick.
_FEWEST_GAPS, _QUICK_CELLS = 100, 4_000_000


class Line(NamedTuple):
    """Points (M, d) in order along one unknown, and the rss at each."""

    x: Array
    rss: Array


def scan_line(profile: Profile, through: Array, k: int) -> Line:
    """Split each interval until the curves at its two ends are alike."""
    ranges = profile.ranges
    low, high = ranges.ends[:, k]
    even = np.linspace(0, 1, _FIRST)  # Slightly uneven, so as not to fall in step with a period.
    first = np.r_[low + (high - low) * (even + 0.07 * even * (1 - even)), _marks(profile, k)]
    at = np.unique(first.clip(low, high))
    table = profile.sketch(_placed(through, k, at))
    for _ in range(_ROUNDS):
        with np.errstate(invalid="ignore"):
            angle = np.linalg.norm(np.diff(table[:, 1:], axis=0), axis=1)
        wide = np.flatnonzero((angle > _ANGLE) & (np.diff(at) > 1e-9 * (high - low)))
        if not len(wide):
            break
        pieces = min(max(32 // len(wide), 2), 8)
        more = (at[wide, None] + np.diff(at)[wide, None] * np.arange(1, pieces) / pieces).ravel()
        if len(at) + len(more) > min(_MOST_POINTS, _MOST_CELLS / len(profile)):
            name, fastest = (
                profile.curve.unknowns[k],
                ranges.theta(_placed(through, k, more))[len(more) // 2, k],
            )
            raise InputError(
                f"The curve changes so fast with {name}, near {fastest:.3g}, that over {len(at):,} "
                f"values of it would have to be tried. Give {name} a narrower range."
            )
        order = np.argsort(np.r_[at, more])
        at, table = (
            np.r_[at, more][order],
            np.vstack([table, profile.sketch(_placed(through, k, more))])[order],
        )
    return Line(_placed(through, k, at), table[:, 0])


def scan_gaps(profile: Profile, through: Array, k: int, places: Array) -> Line:
    """The middle of each gap between a step's places; or of some, and all those near the best."""
    x = _placed(profile.ranges.theta(through), k, (places[1:] + places[:-1]) / 2)
    x, count = profile.ranges.x(x), max(_FEWEST_GAPS, _QUICK_CELLS // len(profile))
    tried = np.unique(np.linspace(0, len(x) - 1, min(count, len(x))).astype(int))
    rss = profile.rss(x[tried])
    while True:
        near = (np.argsort(rss)[:3, None] + [-1, 1]).clip(0, len(tried) - 1)
        more = np.setdiff1d(
            np.linspace(tried[near[:, 0]], tried[near[:, 1]], 17).astype(int), tried
        )
        if not len(more):
            return Line(x[tried], rss)
        order = np.argsort(np.r_[tried, more])
        tried, rss = np.r_[tried, more][order], np.r_[rss, profile.rss(x[more])][order]


def spread_points(count: int, along: list[Array]) -> Array:
    """Points that fill the ranges evenly, each unknown being as dense as the values `along` it.

    They are multiples of one irrational vector, from Roberts's generalised golden ratio.
    """
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (len(along) + 1))
    cube = (0.5 + np.outer(np.arange(1, count + 1), ratio ** -np.arange(1.0, len(along) + 1))) % 1
    return np.column_stack(
        [np.interp(u, np.linspace(0, 1, len(x)), x) for u, x in zip(cube.T, along, strict=True)]
    )


def _marks(profile: Profile, k: int) -> Array:
    """Where the unknown could be a place among the rows; and near 0, if it could be a scale."""
    ranges, some = profile.ranges, profile.inputs[:: max(1, len(profile) // 500), :4]
    low, high = ranges.low[k], ranges.high[k]
    theta = np.sort(some, axis=0)[np.linspace(0, len(some) - 1, 9).astype(int)].ravel()
    if low <= 0 <= high:
        theta = np.r_[theta, np.outer([low, high], 10.0 ** -np.arange(2, 9)).ravel()]
    return ranges.x(_placed(ranges.low, k, theta[(low < theta) & (theta < high)]))[:, k]


def _placed(through: Array, k: int, values: Array) -> Array:
    x = np.tile(through, (len(values), 1))
    x[:, k] = values
    return x
