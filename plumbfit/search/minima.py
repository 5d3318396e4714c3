"""Every local minimum of the rss that is near the least."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.design.curve.steps import Steps
from plumbfit.design.curve.symmetry import swaps
from plumbfit.errors import InputError
from plumbfit.search.descent import Points, descend, near_a_better, polish
from plumbfit.search.profile import Profile
from plumbfit.search.scan import Line, scan_gaps, scan_line, spread_points

# A minimum is dropped once its log likelihood is this far below the best.
_DEPTH = 45.0
# A place is plausible down to this far.
_PLAUSIBLE = 7.0
# Points are spread through the ranges, and first followed downhill, on at most this many rows.
_SOME_ROWS = 2000
# The most points that are spread through the ranges, and the most such points times rows.
_MOST_SPREAD, _SPREAD_CELLS = 30_000, 5e6
# Lines are scanned through the best minimum until it stays the best, or this many times.
_PASSES = 8
_EXTREME, _MOST_TIES = 1e100, 8
_MOST_TWINS, _TWIN_ROUNDS = 48, 2


@dataclass(frozen=True, eq=False)
class Minima:
    """What the search found.

    Attributes:
        points: The minima, the best first.
        tried: Every place that was scanned, with its rss, which is infinite if the curve is.
        variance: That of the noise, in units of any error bars, if it is known.
    """

    profile: Profile
    steps: Steps
    points: Points
    tried: Line
    variance: float | None

    @property
    def theta(self) -> Array:
        return self.profile.ranges.theta(self.points.x)

    @cached_property
    def best(self) -> Array:
        """The θ of least squares, to nearly all of its digits; a row for each, if several tie."""
        profile, (x, rss, _) = self.profile, self.points
        if not x.size:
            return x
        close = x[rss <= rss[0] * (1 + 0.01 / len(profile)) + profile.rounding][:_MOST_TIES]
        x = np.array([polish(profile, each, _moving(self.steps, x.shape[1])) for each in close])
        rss = profile.rss(x)
        slack = 1e-12 * rss.min() + 4 * math.sqrt(rss.min() * profile.rounding)
        return profile.ranges.theta(x[rss <= rss.min() + slack])

    @cached_property
    def plausible(self) -> Array:
        """Values of θ that fit well: up to 6 sds from the best along each unknown, and others."""
        profile, x = self.profile, self.points.x[0]
        if not len(x):
            return self.theta
        covariance = np.linalg.inv(self.precision[0])
        reach = 6 * covariance / np.sqrt(np.abs(np.diag(covariance)))[:, None]
        near = np.vstack([x + share * reach for share in (-1, -0.5, 0, 0.5, 1)])
        near, least = near.clip(*profile.ranges.ends), float(self.points.rss[0])
        near = near[profile.rss(near) <= _limit(least, profile, self.variance, 3 * _PLAUSIBLE)]
        places, rss = map(np.concatenate, zip(self.points[:2], self.tried, strict=True))
        good = places[rss <= _limit(least, profile, self.variance, _PLAUSIBLE)]
        some = good[:: len(good) * max(len(profile), 2000) // 400_000 + 1]
        ends = good[np.r_[good.argmin(axis=0), good.argmax(axis=0)]]
        return profile.ranges.theta(np.vstack([near, some, ends]))

    @cached_property
    def precision(self) -> Array:
        """Of x about each minimum, by Gauss and Newton, with a range counting as its own sd."""
        _, rss, gram = self.points
        free = max(len(self.profile) - self.profile.curve.weight_count - gram.shape[1], 1)
        variance = np.full(len(rss), self.variance) if self.variance else rss / free
        # No posterior is resolved more finely than this.
        variance = np.maximum(variance, (1e-11 * self.profile.size) ** 2 / len(self.profile))
        found = gram / variance[:, None, None] + np.diag(12 / self.profile.ranges.width**2)
        return np.asarray(found * (1 + 1e-13 * np.eye(gram.shape[1])))

    @cached_property
    def shares(self) -> Array:
        """Roughly, each minimum's share of the posterior under a prior that is flat in x."""
        rss, n = self.points.rss + self.profile.rounding, len(self.profile)
        log_mass = -rss / (2 * self.variance) if self.variance else -n / 2 * np.log(rss)
        log_mass = log_mass - np.linalg.slogdet(self.precision)[1] / 2
        mass = np.exp(log_mass - log_mass.max())
        return np.asarray(mass / mass.sum())

    def with_twins(self) -> Self:
        """With each rearrangement that gives the same curve, and is in range.

        Of two that tie, the nearer to the middle of the ranges comes first.
        """
        found, ranges = self, self.profile.ranges
        for swap in swaps(self.profile.curve) * _TWIN_ROUNDS:
            order, (i, j) = np.arange(len(ranges.low)), np.transpose(swap.pairs)
            order[i], order[j] = j, i
            theta = found.theta[:_MOST_TWINS, order]
            fits = np.flatnonzero(((ranges.low <= theta) & (theta <= ranges.high)).all(axis=1))
            if len(fits):
                some = replace(found, points=found.points.picked(fits))
                twins = some.moved(ranges.x(theta[fits]), np.tile(order, (len(fits), 1)))
                both = found.points.joined(twins.points)
                off = (ranges.theta(both.x) - ranges.low) / (ranges.high - ranges.low) - 0.5
                both = both.picked(np.argsort(np.vecdot(off, off), kind="stable"))
                found = replace(self, points=_distinct(both, self.profile, self.variance))
        return found

    def moved(self, x: Array, order: np.ndarray) -> Self:
        """With the minima at `x`, each having its unknowns in a new `order`; less any twins."""
        gram = self.points.gram[np.arange(len(x))[:, None, None], order[..., None], order[:, None]]
        slopes = np.exp(
            self.profile.ranges.log_slope(x)
            - np.take_along_axis(self.profile.ranges.log_slope(self.points.x), order, 1)
        )
        points = Points(x, self.points.rss, gram * slopes[..., None] * slopes[:, None])
        return replace(self, points=_distinct(points, self.profile, self.variance))


def search(profile: Profile, variance: float | None) -> Minima:
    """With one unknown the scan is complete. With more, it is as fine as a fixed effort allows."""
    curve, ranges, d = profile.curve, profile.ranges, len(profile.curve.unknowns)
    steps = Steps.of(curve, profile.inputs, ranges.low, ranges.high)
    state = _Search(profile, steps, variance)
    if not d:
        state.add(Points(np.empty((1, 0)), profile.rss(np.empty((1, 0))), np.empty((1, 0, 0))))
    elif d == 1:
        state.scan_lines(ranges.ends[0])
    else:
        state.spread(128 * 2 ** min(d, 6), list(ranges.ends.T))
        for done in range(_PASSES):
            least = state.least
            lines = state.scan_lines(
                state.found.x[0] if least < np.inf else ranges.ends.mean(axis=0)
            )
            if not done:
                wanted = math.prod(max(len(x) / 6, 1.0) for x in lines)
                state.spread(int(min(wanted, _MOST_SPREAD, _SPREAD_CELLS / len(state.some))), lines)
            if not state.least * (1 + 0.1 / len(profile)) + profile.rounding < least:
                break
    if state.least == np.inf:
        where = " and ".join(
            f"{n} from {a:g} to {b:g}"
            for n, a, b in zip(curve.unknowns, ranges.low, ranges.high, strict=True)
        )
        raise InputError(
            f"The curve is not finite at every row{f', for any {where} that was tried' * bool(d)}. "
            "Look for a division by zero, an overflow, or a root or a log of a negative number."
        )
    tried = Line(*map(np.concatenate, zip(*state.tried, strict=True)))
    minima = Minima(profile, steps, state.found, tried, variance)
    _require_moderate_columns(minima)
    curve.require_row_by_row(profile.inputs, minima.theta[:1])
    return minima


def _require_moderate_columns(minima: Minima) -> None:
    """A better fit, or much of the posterior, could lie where a column under- or overflows."""
    profile, theta = minima.profile, minima.theta[:1]
    sizes = np.abs(profile.curve.columns(profile.inputs, theta)[0, :-1]).max(axis=1)
    is_extreme = (sizes > 0) & ((sizes < 1 / _EXTREME) | (sizes > _EXTREME))
    if is_extreme.any() and (np.diag(minima.precision[0]) * profile.ranges.width**2 > 100).any():
        where = profile.curve.in_words(theta[0])
        raise InputError(
            f"Near {where}, a term of the curve is about {sizes[is_extreme][0]:.0e} times its "
            "weight, which is beyond what floats can work with. Count from a value among the rows, "
            "as in exp(-(t - 2000) / tau), or narrow the ranges."
        )


class _Search:
    """The minima so far, and the places tried."""

    def __init__(self, profile: Profile, steps: Steps, variance: float | None) -> None:
        d = len(profile.curve.unknowns)
        self.profile, self.some, self.steps = profile, profile.thinned(_SOME_ROWS), steps
        self.variance, self.moving = variance, _moving(steps, d)
        self.found = Points(np.empty((0, d)), np.empty(0), np.empty((0, d, d)))
        self.tried = [Line(np.empty((0, d)), np.empty(0))]

    @property
    def least(self) -> float:
        return float(self.found.rss.min(initial=np.inf))

    def add(self, more: Points) -> None:
        self.found = _distinct(self.found.joined(more), self.profile, self.variance)

    def spread(self, count: int, along: list[Array]) -> None:
        """Go downhill from the best of `count` points, and from a few others."""
        x, d = spread_points(max(count, 64), along), len(along)
        rss = self.some.rss(x)
        self.tried.append(Line(x, rss * (len(self.profile) / len(self.some))))
        order = np.argsort(rss)[: np.isfinite(rss).sum()]
        best, others = order[: 2 * d * d], order[2 * d * d :: len(x) // (2 * d * d)][: d * d]
        if len(best):
            found = descend(self.some, x[np.r_[best, others]], self.moving)
            if self.some is not self.profile:
                found = descend(
                    self.profile, _distinct(found, self.some, self.variance).x[:8], self.moving
                )
            self.add(found)

    def scan_lines(self, through: Array) -> list[Array]:
        """Go downhill from each dip that could be deep enough. Returns each line's coordinates."""
        profile, ranges, lines = self.profile, self.profile.ranges, list[Line]()
        for k in range(len(through)):
            if k in self.steps.crossings:
                places = self.steps.places(k, profile.inputs, ranges.low[k], ranges.high[k])
                lines.append(scan_gaps(profile, through, k, places))
            else:
                lines.append(scan_line(profile, through, k))
        self.tried += lines
        least, starts = min(self.least, *(line.rss.min() for line in lines)), []
        for x, rss in lines:
            padded = np.pad(rss, 1, constant_values=np.inf)
            dips = np.flatnonzero((rss < padded[:-2]) & (rss <= padded[2:]))
            padded = np.pad(rss, 1, mode="edge")
            # Between two points, the rss can fall by about as much as it rises to the next.
            hope = 2 * rss[dips] - np.maximum(padded[:-2], padded[2:])[dips]
            is_wanted = hope < _limit(least, profile, self.variance)
            if len(through) > 1:  # The other unknowns have yet to adjust.
                is_wanted[np.argsort(rss[dips])[: 4 if self.some is profile else 2]] = True
            starts.append(x[dips[is_wanted]])
        if len(x := np.vstack(starts)):
            self.add(descend(profile, x, self.moving))
        return [line.x[:, k] for k, line in enumerate(lines)]


def _moving(steps: Steps, d: int) -> np.ndarray:
    return ~np.isin(np.arange(d), list(steps.crossings))


def _limit(least: float, profile: Profile, variance: float | None, depth: float = _DEPTH) -> float:
    """The rss at which the log likelihood is `depth` below that at the `least`."""
    free = max(len(profile) - profile.curve.weight_count, 1)
    unknown = (least + profile.rounding) * math.exp(2 * depth / free)
    return max(unknown, least + 2 * depth * (variance or 0.0))


def _distinct(points: Points, profile: Profile, variance: float | None) -> Points:
    """In order, without those that are far worse than the best, or all but the same as another."""
    points = points.picked(np.argsort(points.rss, kind="stable"))
    limit = _limit(float(points.rss[0]), profile, variance)
    points = points.picked(np.isfinite(points.rss) & (points.rss <= limit))
    is_twin = np.zeros(len(points.rss), dtype=bool)
    first = points.picked(slice(300))
    is_twin[:300] = near_a_better(
        first._replace(rss=first.rss + 1e6 * profile.rounding), len(profile), 1.0
    )
    return points.picked(~is_twin)
