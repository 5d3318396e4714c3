"""A smooth map from standard normal t to a few scalars x whose posterior has ridges and plateaus.

It is close to the Knothe-Rosenblatt map: x_1 follows its marginal quantiles, x_2 its quantiles
given x_1, and so on. Those are found at a grid of t, and `spline` joins them up smoothly. Each
x_k rises with t_k whatever the grid holds, so a poor fit only slows the sampler.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from plumbfit.arrays import Array

# The knots of each t run from -REACH to REACH. At first there are these, by the number of scalars.
REACH = 4.5
_KNOTS = {1: (25,), 2: (17, 13), 3: (13, 9, 9), 4: (13, 9, 7, 7)}
_MOST_NODES = 9000
_BEND = 1.0  # In conditional sds. A greater bend at a likely knot calls for more knots.
_UNEVEN = 0.6  # So does this log ratio of neighbouring steps.
_ROUNDS = 12
_DEPTH = 15.0  # A log density this far below its peak lies beyond the outer knots.
_FRACTIONS = np.arange(6) / 6  # Where a density is interpolated between two knots.


@dataclass(frozen=True, eq=False)
class TriangularMap:
    """`quantiles[k]` holds x_k at the knots, with an axis for each of t_0 to t_k."""

    quantiles: list[Array]

    @classmethod
    def fitted(cls, log_p: Callable[[Array], Array], ranges: Sequence[tuple[float, float]]) -> Self:
        """`log_p` takes a row for each point. The search for each x starts from its range."""
        counts = _first_shape(len(ranges))
        first = [
            np.broadcast_to(np.linspace(*ends, counts[k]), (1, *counts[: k + 1]))
            for k, ends in enumerate(ranges)
        ]
        found = [x[0] for x in _search(log_p, np.zeros((1, 0)), first)[0]]
        # Where the later scalars change abruptly between knots, halve the step.
        while (k := _most_bent(found)) is not None and 2 * found[-1].size < _MOST_NODES:
            found[k:] = [_with_midpoints(x, k) for x in found[k:]]
            for j in range(k, len(found)):
                given = cls(found[:j]).nodes
                guesses = [x.reshape(len(given), *x.shape[j:]) for x in found[j:]]
                better = _search(log_p, given, guesses)[0]
                found[j:] = [x.reshape(old.shape) for x, old in zip(better, found[j:], strict=True)]
        return cls(found)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(x.shape[-1] for x in self.quantiles)

    @property
    def is_refined(self) -> bool:
        return self.shape != _first_shape(len(self.shape))

    @property
    def nodes(self) -> Array:
        """x, with a row for each node of the grid."""
        columns = [np.repeat(x, self.quantiles[-1].size // x.size) for x in self.quantiles]
        return np.column_stack(columns) if columns else np.zeros((1, 0))

    def detrended(self) -> tuple[Array, Array]:
        """`nodes` less their linear trends in the earlier scalars, and the slopes of those trends.

        A trend goes on beyond the knots, where an interpolation levels off.
        """
        trend = np.zeros((len(self.shape), len(self.shape)))
        for k, x in enumerate(self.quantiles[1:], 1):
            trend[k, :k] = type(self)(self.quantiles[:k])._trend(x[..., x.shape[-1] // 2].ravel())
        return self.nodes - self.nodes @ trend.T, trend

    def _trend(self, values: Array) -> Array:
        """The slopes in x of values at the nodes, by least squares that favour the likely ones."""
        nodes, near = self.nodes, _nearness(self.shape).ravel()
        design = np.c_[nodes - nodes[len(nodes) // 2], np.ones(len(nodes))]
        return np.asarray(np.linalg.lstsq(near[:, None] * design, near * values)[0][:-1])


def _first_shape(scalars: int) -> tuple[int, ...]:
    return _KNOTS.get(scalars, (5,) * scalars)


def _nearness(shape: tuple[int, ...]) -> Array:
    """exp(-|t|² / 8) at each node."""
    t = np.meshgrid(*(np.linspace(-REACH, REACH, count) for count in shape), indexing="ij")
    return np.asarray(np.exp(-np.sum(np.square(t), axis=0) / 8))


def _most_bent(quantiles: list[Array]) -> int | None:
    """The axis along which a later scalar is worst interpolated, if that is bad anywhere."""
    worst = np.zeros(len(quantiles) + 1)
    if quantiles:
        # The first scalar's own steps change abruptly where it crosses a valley between two modes.
        change = np.abs(np.diff(np.log(np.diff(quantiles[0]))))
        worst[0] = (change * (_nearness(quantiles[0].shape)[1:-1] > 0.2)).max() / _UNEVEN
    for j, x in enumerate(quantiles):
        scale = np.gradient(x, 2 * REACH / (x.shape[-1] - 1), axis=-1) / _nearness(x.shape)
        for k in range(j):
            # A bend that only follows the spacing of x_k is interpolated well.
            along, step = np.moveaxis(x, k, -1), np.diff(quantiles[k])
            step = np.expand_dims(step, tuple(range(k, j)))
            bend = np.diff(np.diff(along) / step) * np.minimum(step[..., 1:], step[..., :-1])
            worst[k] = max(worst[k], np.abs(bend / np.moveaxis(scale, k, -1)[..., 1:-1]).max())
    return int(worst.argmax()) if worst.max() > _BEND else None


def _with_midpoints(x: Array, axis: int) -> Array:
    twice = np.arange(2 * x.shape[axis] - 1)
    return np.asarray((x.take(twice // 2, axis) + x.take((twice + 1) // 2, axis)) / 2)


def _search(
    log_p: Callable[[Array], Array], given: Array, first: list[Array]
) -> tuple[list[Array], Array]:
    """For each row of `given`, the quantiles of the remaining scalars and the log of their mass.

    `first` has the guesses at those quantiles. They move until they nearly reproduce themselves.
    """
    if not first:
        with np.errstate(all="ignore"):
            return [], np.nan_to_num(log_p(given), nan=-1e300, posinf=-1e300, neginf=-1e300)
    found, log_mass = [np.array(x) for x in first], np.empty(len(given))
    moving = np.arange(len(given))
    for _ in range(_ROUNDS):
        x = found[0][moving]
        points = np.c_[np.repeat(given[moving], x.shape[1], axis=0), x.ravel()]
        guesses = [later[moving].reshape(x.size, *later.shape[2:]) for later in found[1:]]
        inner, values = _search(log_p, points, guesses)
        better, log_mass[moving] = _quantiles(x, values.reshape(x.shape))
        found[0][moving] = better
        for later, new in zip(found[1:], inner, strict=True):
            later[moving] = _carried(new.reshape(*x.shape, *new.shape[1:]), x, better)
        spacing = np.minimum(np.gradient(better, axis=1), np.gradient(x, axis=1))
        moving = moving[(np.abs(better - x) > spacing)[:, 1:-1].any(axis=1)]
        if not len(moving):
            break
    return found, log_mass


def _carried(later: Array, x: Array, better: Array) -> Array:
    """The quantiles of a later scalar, which were found at each x, interpolated to `better`."""
    line = np.arange(len(x))[:, None]
    left = np.sum(better[..., None] >= x[:, None, 1:-1], axis=2)
    fraction = (better - x[line, left]) / (x[line, left + 1] - x[line, left])
    fraction = fraction.reshape(*x.shape, *(1,) * (later.ndim - 2))
    change, inside = later[line, left + 1] - later[line, left], np.clip(fraction, 0, 1)
    median = change[..., later.shape[-1] // 2, None]
    return np.asarray(
        later[line, left] + inside * change + np.clip(fraction - inside, -3, 3) * median
    )


def _quantiles(x: Array, log_p: Array) -> tuple[Array, Array]:
    """Each row is a density at a few points. Its quantiles at the knots, and its log mass."""
    peak = log_p.max(axis=1, keepdims=True)
    depth = peak - log_p
    # Walls are made less steep, so that the search narrows by a limited factor in each round.
    f = -np.minimum(depth, _DEPTH) - _DEPTH * np.log(np.maximum(depth / _DEPTH, 1))
    grid, values = _refined(x, f)
    top, knots = values.max(axis=1, keepdims=True), np.linspace(-REACH, REACH, x.shape[1])
    p = np.exp(np.maximum(values - top, -4 * _DEPTH))
    cells = np.diff(grid) * np.sqrt(p[:, 1:] * p[:, :-1])
    mass = cells.sum(axis=1, keepdims=True)
    t = ndtri(np.clip(np.pad(np.cumsum(cells, axis=1), ((0, 0), (1, 0))) / mass, 1e-12, 1 - 1e-12))
    apart = 20.0 * np.arange(len(x))[:, None]  # So that one interpolation serves every row.
    found = np.interp(knots + apart, (t + apart).ravel(), grid.ravel()) + 1e-9 * knots
    # A leap to a far mode of little mass would be a cliff for NUTS, and a heavy tail in t is not.
    growth = np.exp(0.6 * (knots[1] - knots[0]))
    for side in (found, found[:, ::-1]):
        for i in np.flatnonzero(knots > 3.01):
            limit = growth * np.abs(side[:, i - 1] - side[:, i - 2])
            side[:, i] = side[:, i - 1] + np.clip(side[:, i] - side[:, i - 1], -limit, limit)
    return found, (peak + top + np.log(mass))[:, 0]


def _refined(x: Array, f: Array) -> tuple[Array, Array]:
    """f on a finer grid: cubics that barely overshoot, and a straight tail at either end."""
    h, rise = np.diff(x), np.diff(f)
    chord = rise / h
    before, after = chord[:, :-1], chord[:, 1:]
    slope = (before * h[:, 1:] + after * h[:, :-1]) / (h[:, 1:] + h[:, :-1])
    at_turn = 3 / np.maximum(h[:, 1:], h[:, :-1])
    limit = np.where(before * after > 0, 3 * np.minimum(np.abs(before), np.abs(after)), at_turn)
    slope = np.c_[chord[:, 0], np.clip(slope, -limit, limit), chord[:, -1]]
    s, (left, right) = _FRACTIONS, (slope[:, :-1] * h - rise, slope[:, 1:] * h - rise)
    values = f[:, :-1, None] + s * rise[..., None]
    values += s * (1 - s) * ((1 - s) * left[..., None] - s * right[..., None])
    grid = x[:, :-1, None] + s * h[..., None]
    falls = np.maximum(slope[:, [0, -1]] * [1, -1], 0)[..., None]
    span = np.minimum(x[:, -1] - x[:, 0], 30)[:, None, None]
    beyond = np.linspace(0, 1, 13) / np.maximum(falls / _DEPTH, 0.5 / span)
    tails = f[:, [0, -1], None] - falls * beyond
    return (
        np.c_[x[:, :1] - beyond[:, 0, :0:-1], grid.reshape(len(x), -1), x[:, -1:] + beyond[:, 1]],
        np.c_[tails[:, 0, :0:-1], values.reshape(len(x), -1), tails[:, 1]],
    )
