"""Normal scores, Φ⁻¹(F(x)): exactly N(0, 1) for right draws, whatever the shape of F.

So a posterior with two modes, or with no variance, is checked as a Gaussian one is. A mixture's F
costs a term for each node, so it is tabulated, and the table refined until it interpolates.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array, blocks
from plumbfit.verdict.checks import probit

# How many draws may be expected beyond the ends of a table, or in the nodes that it leaves out.
_MISSED = 0.01
_FIRST_CELLS, _CELLS = 8, 512
_MANY_NODES = 100


class Scores(NamedTuple):
    """Normal scores of shape (M, chain, draw), and how they respond to errors.

    Attributes:
        slope: The mean of dz/dx, which for a Gaussian is 1 / sd.
        stretch: The relative change in their sd for one in the sd of x; 1 for a Gaussian.
    """

    z: Array
    slope: Array
    stretch: Array


def typical_width(mixture: Mixture) -> Array:
    """The geometric mean of the components' sds."""
    return np.asarray(np.exp(np.log(mixture.scales) @ mixture.weight))


def spike_blur(mixture: Mixture, width: Array) -> Array:
    """The sd of the noise that smooths a spike which no table could follow; 0 if there is none."""
    distance = np.abs(mixture.offsets - _peak(mixture)[:, None])
    spikes = (mixture.scales < 0.05 * np.maximum(width[:, None], distance)) * mixture.weight
    mass = spikes.sum(axis=1)
    far = np.vecdot(spikes, distance) / np.maximum(mass, 1e-3)
    return np.where(mass > 1e-3, np.maximum(0.3 * width, 0.05 * far), 0.0)


def normal_scores(mixture: Mixture, centred: Array) -> Scores:
    """Of draws less `mixture.mean`, with shape (M, chain, draw)."""
    if len(mixture.weight) == 1:
        slope = 1 / mixture.scales[:, 0]
        return Scores(centred * slope[:, None, None], slope, np.ones_like(slope))
    count = max(centred[0].size, 1000)
    missed, centre = _MISSED / count, _peak(mixture)
    weight, offsets, scales = _fewer(mixture, centre, missed, count**-0.25)
    # Knots are even in t = asinh((x - centre) / unit): dense at the peak, sparse in the tails.
    unit = 2 / (weight / np.hypot(scales, offsets)).sum(axis=1)
    offsets, scales = offsets / unit[:, None], scales / unit[:, None]
    reach = scales * -ndtri(missed / np.maximum(weight, 2 * missed))
    low, high = np.arcsinh((offsets - reach).min(axis=1)), np.arcsinh((offsets + reach).max(axis=1))
    knots = np.sinh(np.linspace(low, high, _CELLS + 1, axis=1))
    table = _tabulate(weight, offsets, scales, knots, 0.5 * count**-0.5)
    z = np.empty(centred.shape)
    for rows in blocks(len(z), centred[0].size, 1 << 15):
        t = np.arcsinh((centred[rows] - centre[rows, None, None]) / unit[rows, None, None])
        place = (t - low[rows, None, None]) * (_CELLS / (high - low)[rows, None, None])
        z[rows] = _interpolate(table[rows], place)
    middle, rise = (table[:, 1:] + table[:, :-1]) / 2, np.diff(table)
    density = np.exp(-0.5 * middle**2) * rise**2 / (np.sqrt(2 * np.pi) * np.diff(knots))
    stretch = np.vecdot(density, middle * (knots[:, 1:] + knots[:, :-1]) / 2)
    return Scores(z, density.sum(axis=1) / unit, stretch)


def _peak(mixture: Mixture) -> Array:
    """The offset of the component with the highest density."""
    highest = (mixture.weight / mixture.scales).argmax(axis=1)
    return np.asarray(mixture.offsets[np.arange(len(highest)), highest])


def _fewer(mixture: Mixture, centre: Array, missed: float, step: float) -> Array:
    """Weights, offsets from `centre` and sds, each (M, K), of nearly the same distributions.

    Negligible nodes are dropped. If many are left, those whose log sds and offsets in sds are
    within `step` become one Gaussian with their mean and variance.
    """
    order = np.argsort(mixture.weight)
    kept = order[np.cumsum(mixture.weight[order]) > missed]
    offsets, scales = mixture.offsets[:, kept] - centre[:, None], mixture.scales[:, kept]
    weight = np.broadcast_to(mixture.weight[kept] / mixture.weight[kept].sum(), scales.shape)
    if len(kept) <= _MANY_NODES:
        return np.array([weight, offsets, scales])
    level = np.rint(np.log(scales) / step)
    place = np.rint(offsets / (4 * step * np.exp(step * level)))
    order = np.argsort(key := level + 1e5 * place, axis=1)
    steps = np.diff(np.take_along_axis(key, order, axis=1), axis=1, prepend=np.nan) != 0
    group = np.empty_like(order)
    np.put_along_axis(group, order, np.cumsum(steps, axis=1) - 1, axis=1)
    shape = (len(group), int(group.max()) + 1)
    group += shape[1] * np.arange(len(group))[:, None]

    def total(values: Array) -> Array:
        sums = np.bincount(group.ravel(), (weight * values).ravel(), shape[0] * shape[1])
        return np.asarray(sums.reshape(shape), dtype=np.float64)

    mass = np.maximum(total(np.ones(1)), 1e-300)
    mean = total(offsets) / mass
    variance = total(scales**2 + (offsets - mean.take(group)) ** 2) / mass
    return np.array([mass, mean, np.sqrt(np.where(variance > 0, variance, variance[:, :1]))])


def _tabulate(
    weight: Array, offsets: Array, scales: Array, knots: Array, tolerance: float
) -> Array:
    """The scores at the knots. Halving the cells cuts the error of the last guess some 16 times."""

    def exact(rows: np.ndarray, at: slice) -> Array:
        parts = []
        for part in blocks(len(rows), knots[0, at].size * weight.shape[1]):
            some = rows[part]
            standardised = (knots[some, at, None] - offsets[some, None]) / scales[some, None]
            parts.append(np.matvec(ndtr(standardised), weight[some]))
        return probit(np.concatenate(parts))

    step, rows = _CELLS // _FIRST_CELLS, np.arange(len(knots))
    table = np.empty(knots.shape)
    table[:, ::step] = exact(rows, slice(None, None, step))
    while step > 1:
        between = slice(step // 2, None, step)
        table[:, between] = _midpoints(table[:, ::step])
        if len(rows):
            truth = exact(rows, between)
            error = np.abs(truth - table[rows, between]) * np.exp(-0.25 * truth**2)
            table[rows, between] = truth
            rows = rows[error.max(axis=1) > tolerance]
        step //= 2
    return table


def _midpoints(y: Array) -> Array:
    """Between evenly spaced values, by the cubic through the nearest four."""
    ends = np.array([4.0, -6.0, 4.0, -1.0])
    y = np.column_stack([y[:, :4] @ ends, y, y[:, :-5:-1] @ ends])
    middle = (9 * (y[:, 1:-2] + y[:, 2:-1]) - y[:, :-3] - y[:, 3:]) / 16
    return np.asarray(np.clip(middle, y[:, 1:-2], y[:, 2:-1]))


def _interpolate(table: Array, place: Array) -> Array:
    """Linearly, at positions counted in cells. Scores keep growing beyond the table."""
    inside = np.clip(place, 0, _CELLS - 1e-9)
    cell = inside.astype(np.intp)
    index = cell + (_CELLS + 1) * np.arange(len(table))[:, None, None]
    left = table.take(index)
    return np.asarray(
        left + (table.take(index + 1) - left) * (inside - cell) + (place - inside) * (10 / _CELLS)
    )
