"""Cut the ranges into a box for each mode, and map each box so that its posterior is simple.

Along each axis in turn, given those before it,

    x = centre + scale z        z = 3 sinh(τ / 3)        τ = t, bent to stay within the box

`centre` and log `scale` are polynomials in the earlier z, which straightens a curved ridge. The
sinh shortens long tails. The bend takes each edge of the box to infinity, and leaves t alone
elsewhere. So in t the density is smooth and falls away on all sides, and equally spaced nodes
integrate it with an error that shrinks geometrically.

Along an axis on which the curve jumps, t counts the gaps between the places where it does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit

from plumbfit.analytic.grid import UNSEEN
from plumbfit.analytic.nonlinear.space import Space
from plumbfit.arrays import Array

_STRETCH, _BEND, _DEGREE = 3.0, 1.7, 4


class _Line(NamedTuple):
    """One axis at K points: its centre and scale, and the τ of the two edges of the box."""

    centre: Array
    scale: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Patches:
    """Q boxes that fill the ranges. A point is given by the number of its patch, and by t or x.

    Attributes:
        low, high: The corners of each box, as (Q, d).
        centres, log_scales: For each axis, the coefficients (Q, T) of its `_terms`.
    """

    space: Space
    low: Array
    high: Array
    centres: tuple[Array, ...]
    log_scales: tuple[Array, ...]

    @classmethod
    def around(cls, space: Space, modes: Array, covariance: Array) -> Self:
        """For modes (Q, d), each with a covariance to begin from."""
        root = np.linalg.cholesky(covariance)
        low, high = np.empty((2, *modes.shape))
        sd = np.sqrt(np.linalg.diagonal(covariance))
        for q, corners in _boxes(space, np.arange(len(modes)), modes, sd, space.ranges.ends):
            low[q], high[q] = corners
        centres, log_scales = [], []
        for k in range(len(space)):
            padding = np.zeros((len(modes), len(_degrees(k)) - 1))
            centres.append(np.column_stack([modes[:, k], root[:, k, :k], padding[:, k:]]))
            log_scales.append(np.column_stack([np.log(root[:, k, k]), padding]))
        return cls(space, low, high, tuple(centres), tuple(log_scales))

    def __len__(self) -> int:
        return len(self.low)

    def to_x(self, patch: np.ndarray, t: Array) -> tuple[Array, Array]:
        """x, and log |dx/dt|, which is `UNSEEN` for a point out of range or out of order."""
        x, z, log_slope = np.empty_like(t), np.empty_like(t), np.zeros(len(t))
        for k in range(t.shape[1]):
            line = self._line(k, patch, x, z)
            if k in self.space.places:
                x[:, k], more = self._in_gaps(k, t[:, k], x)
            else:
                tau, more = _bent(t[:, k], line.low, line.high)
                x[:, k] = line.centre + line.scale * _STRETCH * np.sinh(tau / _STRETCH)
                more += np.log(line.scale * np.cosh(tau / _STRETCH))
            z[:, k], log_slope = (x[:, k] - line.centre) / line.scale, log_slope + more
        return x, log_slope

    def to_t(self, patch: np.ndarray, x: Array) -> Array:
        t, z = np.empty_like(x), np.empty_like(x)
        for k in range(x.shape[1]):
            line = self._line(k, patch, x, z)
            z[:, k] = (x[:, k] - line.centre) / line.scale
            if (places := self.space.places.get(k)) is not None:
                t[:, k] = np.interp(
                    self.space.along(k).theta(x[:, k]), places, np.arange(len(places))
                )
            else:
                t[:, k] = _unbent(_shortened(z[:, k]), line.low, line.high)
        return t

    def containing(self, x: Array) -> np.ndarray:
        """The patch of each point."""
        inside = ((self.low <= x[:, None]) & (x[:, None] <= self.high)).all(axis=2)
        return np.asarray(inside.argmax(axis=1))

    def refitted(self, q: int, index: np.ndarray, x: Array, mass: Array, step: Array) -> Self:
        """With the map of patch q fitted to the masses at its nodes, which are in order.

        Each line of nodes along an axis gives a centre and a scale. They are taken in τ, where a
        long tail counts for little.
        """
        patch, (old, z) = np.full(len(x), q), np.empty((2, *x.shape))
        centres, log_scales = [c.copy() for c in self.centres], [s.copy() for s in self.log_scales]
        for k in range(x.shape[1]):
            line = self._line(k, patch, x, old)
            old[:, k] = (x[:, k] - line.centre) / line.scale
            is_first = np.r_[True, np.diff(index[:, :k], axis=0).any(axis=1)]
            number, tau = np.cumsum(is_first) - 1, _shortened(old[:, k])
            total = np.bincount(number, mass) + 1e-300
            mean = np.bincount(number, mass * tau) / total
            sd = np.sqrt(
                np.bincount(number, mass * (tau - mean[number]) ** 2) / total + (0.3 * step[k]) ** 2
            )
            centre = line.centre[is_first] + line.scale[is_first] * _STRETCH * np.sinh(
                mean / _STRETCH
            )
            scale = line.scale[is_first] * np.cosh(mean / _STRETCH) * sd
            terms, degrees = _terms(z[is_first, :k]), _degrees(k)
            counts = (total / total.max()) ** 0.2 * (total > 1e-7 * total.max())
            typical = np.average(centre, weights=total)
            spread = np.sqrt(np.average((centre - typical) ** 2 + scale**2, weights=total))
            centres[k][q] = _regression(
                terms, centre - typical, counts / scale, 30 * spread / 3.0**degrees
            )
            centres[k][q, 0] += typical
            level = np.average(np.log(scale), weights=total)
            allowed = np.where(degrees > 2, 1e-9, 3 / 3.0**degrees) * ((degrees != 1) + 1e-9)
            log_scales[k][q] = _regression(
                terms, np.log(scale) - level, 3 * counts, allowed + _is_softened(k) / 2
            )
            log_scales[k][q, 0] += level
            terms = _terms(z[:, :k])
            z[:, k] = (x[:, k] - terms @ centres[k][q]) / _scale(terms, log_scales[k][q])
        return replace(self, centres=tuple(centres), log_scales=tuple(log_scales))

    def _line(self, k: int, patch: np.ndarray, x: Array, z: Array) -> _Line:
        """From the first k columns of x and of z."""
        terms, low = _terms(z[:, :k]), self.low[patch, k]
        centre, scale = (
            np.vecdot(terms, self.centres[k][patch]),
            _scale(terms, self.log_scales[k][patch]),
        )
        if (j := self.space.follows.get(k)) is not None:
            low = np.maximum(low, self.space.along(k).x(self.space.along(j).theta(x[:, j])))
        return _Line(
            centre,
            scale,
            *(_shortened((end - centre) / scale) for end in (low, self.high[patch, k])),
        )

    def _in_gaps(self, k: int, t: Array, x: Array) -> tuple[Array, Array]:
        places, ranges = self.space.places[k], self.space.along(k)
        theta = np.interp(t, np.arange(len(places)), places)
        own, width = (
            ranges.x(theta),
            np.diff(places)[np.floor(t).astype(int).clip(0, len(places) - 2)],
        )
        log_slope = np.where(
            (t > 0) & (t < len(places) - 1), np.log(width) - ranges.log_slope(own), UNSEEN
        )
        if (j := self.space.follows.get(k)) is not None:  # Of a cell on the diagonal, half counts.
            ahead = (theta - self.space.along(j).theta(x[:, j])) / width
            log_slope += np.where(ahead > 1e-6, 0.0, np.where(ahead > -1e-6, np.log(0.5), UNSEEN))
        return own, log_slope


def _boxes(
    space: Space, which: np.ndarray, modes: Array, sd: Array, corners: Array
) -> Iterator[tuple[int, Array]]:
    """Cut between the modes, along the axis on which they are furthest apart."""
    if len(which) == 1:
        yield int(which[0]), corners
        return
    order = np.argsort(modes[which], axis=0)
    at, wide = (np.take_along_axis(each[which], order, axis=0) for each in (modes, sd))
    apart = np.diff(at, axis=0) / (wide[1:] + wide[:-1])
    apart[:, list(space.places)] = -1.0
    k = int(apart.max(axis=0).argmax())
    after = np.flatnonzero(apart[:, k] >= min(2.0, apart[:, k].max()))
    cuts = np.r_[corners[0, k], at[after, k] + apart[after, k] * wide[after, k], corners[1, k]]
    for j, part in enumerate(np.split(which[order[:, k]], after + 1)):
        inner = corners.copy()
        inner[:, k] = cuts[j : j + 2]
        yield from _boxes(space, part, modes, sd, inner)


def _shortened(z: Array) -> Array:
    return _STRETCH * np.arcsinh(z / _STRETCH)


def _bent(t: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """τ and log dτ/dt. It takes a logistic variable t to the same one, cut off at the two edges."""
    a, b, t = _BEND * low, _BEND * np.maximum(high, low), _BEND * t
    above, below = t + log_expit(b) - log_expit(a), t + log_expit(-b) - log_expit(-a)
    first, second = log_expit(-above), log_expit(-below)
    with np.errstate(divide="ignore"):
        log_slope = above + first + second + np.log(-np.expm1(a - b))
    return (a - first + second) / _BEND, np.maximum(log_slope, UNSEEN)


def _unbent(tau: Array, low: Array, high: Array) -> Array:
    a, b = _BEND * low, _BEND * np.maximum(high, low + 1e-12)
    least = 1e-6 * np.minimum(b - a, 1)  # A point on an edge is taken a little inside.
    inside = np.clip(_BEND * tau - a, least, b - a - least)
    odds = inside + np.log(np.expm1(-inside) / np.expm1(inside - (b - a)))
    return np.asarray((odds - log_expit(b) + log_expit(a)) / _BEND)


@cache
def _products(k: int) -> list[tuple[int, ...]]:
    return [p for n in range(1, _DEGREE + 1) for p in combinations_with_replacement(range(k), n)]


@cache
def _degrees(k: int) -> np.ndarray:
    return np.array([0, *[1] * k, *map(len, _products(k))])


def _is_softened(k: int) -> np.ndarray:
    return np.asarray((_degrees(k) == 1) & (np.arange(len(_degrees(k))) > k))


def _terms(z: Array) -> Array:
    """1, each z, and the products of their τ, which grow only slowly where no node has been."""
    tau, found = _shortened(z), {(): np.ones(len(z))}
    for product in _products(z.shape[1]):
        found[product] = found[product[:-1]] * tau[:, product[-1]]  # type: ignore[index]
    first, *rest = found.values()
    return np.column_stack([first, z, *rest])


def _scale(terms: Array, coefficients: Array) -> Array:
    level = coefficients[..., 0]
    return np.asarray(np.exp(level + 8 * np.tanh((np.vecdot(terms, coefficients) - level) / 8)))


def _regression(terms: Array, values: Array, weight: Array, prior_sd: Array) -> Array:
    matrix = np.vstack([terms * weight[:, None] * prior_sd, np.eye(len(prior_sd))])
    return np.asarray(
        np.linalg.lstsq(matrix, np.r_[values * weight, np.zeros(len(prior_sd))])[0] * prior_sd
    )
