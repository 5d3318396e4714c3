"""Normal scores, Φ⁻¹(F(x)): exactly N(0, 1) for right draws, whatever the shape of F.

So a posterior with two modes, or with no variance, is checked as a Gaussian one is. A mixture's F
costs a term for each node, so it is tabulated, and the table refined until it interpolates.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from plumbfit.analytic.mixture import Mixture
from plumbfit.arrays import Array, blocks
from plumbfit.verify.checks import probit

# The probability beyond each end of a table, and that of all the nodes that are left out.
_BEYOND, _DROPPED = 1e-6, 1e-7
_FIRST_CELLS, _CELLS = 8, 512


class Scores(NamedTuple):
    """Normal scores of shape (M, chain, draw), and how they respond to errors.

    Attributes:
        slope: The mean of dz/dx, which for a Gaussian is 1 / sd.
        stretch: The relative change in their sd for one in the sd of x; 1 for a Gaussian.
    """

    z: Array
    slope: Array
    stretch: Array


def narrow_width(mixture: Mixture) -> Array:
    """The scale of the finest detail that matters: the geometric mean of the components' sds."""
    return np.asarray(np.exp(np.log(mixture.scales) @ mixture.weight))


def normal_scores(mixture: Mixture, centred: Array) -> Scores:
    """Of draws less `mixture.mean`, with shape (M, chain, draw)."""
    if len(mixture.weight) == 1:
        slope = 1 / mixture.scales[:, 0]
        return Scores(centred * slope[:, None, None], slope, np.ones_like(slope))
    order = np.argsort(mixture.weight)
    kept = order[np.cumsum(mixture.weight[order]) > _DROPPED]
    weight, offsets, scales = (
        mixture.weight[kept],
        mixture.offsets[:, kept],
        mixture.scales[:, kept],
    )
    weight = weight / weight.sum()
    # Knots are even in t = asinh((x - centre) / unit): dense at the peak, sparse in the tails.
    pull = weight / scales
    centre = np.vecdot(pull, offsets) / pull.sum(axis=1)
    offsets = offsets - centre[:, None]
    unit = 2 * np.exp(np.log(np.hypot(scales, offsets)) @ weight)
    offsets, scales = offsets / unit[:, None], scales / unit[:, None]
    reach = scales * -ndtri(np.minimum(_BEYOND / weight, 0.5))
    low, high = np.arcsinh((offsets - reach).min(axis=1)), np.arcsinh((offsets + reach).max(axis=1))
    knots = np.sinh(np.linspace(low, high, _CELLS + 1, axis=1))
    table = _tabulate(weight, offsets, scales, knots, 0.5 / np.sqrt(centred[0].size))
    z = np.empty(centred.shape)
    for rows in blocks(len(z), centred[0].size, 1 << 15):
        t = np.arcsinh((centred[rows] - centre[rows, None, None]) / unit[rows, None, None])
        place = (t - low[rows, None, None]) * (_CELLS / (high - low)[rows, None, None])
        z[rows] = _interpolate(table[rows], place)
    middle, rise = (table[:, 1:] + table[:, :-1]) / 2, np.diff(table)
    density = np.exp(-0.5 * middle**2) * rise**2 / (np.sqrt(2 * np.pi) * np.diff(knots))
    stretch = np.vecdot(density, middle * (knots[:, 1:] + knots[:, :-1]) / 2)
    return Scores(z, density.sum(axis=1) / unit, stretch)


def _tabulate(
    weight: Array, offsets: Array, scales: Array, knots: Array, tolerance: float
) -> Array:
    """The scores at the knots. Halving the cells cuts the error of the last guess some 16 times."""

    def exact(rows: np.ndarray, at: slice) -> Array:
        x = knots[rows, at]
        parts = [
            ndtr((x[part, :, None] - offsets[rows[part], None]) / scales[rows[part], None]) @ weight
            for part in blocks(len(rows), x.shape[1] * len(weight))
        ]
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
