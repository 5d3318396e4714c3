"""Make the terms of a mixture overlap along the axis of a pinned weight.

That weight has no variance at a node, so its CDF would be a staircase. Each term is widened by
κ = 0.6 of the step to the next, and moved uphill by as much as undoes the widening to second order.
What remains is of order κ⁴, under 1e-3 sd.
"""

import numpy as np

from plumbfit.analytic.grid import Grid
from plumbfit.arrays import Array

_KAPPA = 0.6


class Smoothing:
    """For the nodes `x` of a grid, along its first axis."""

    def __init__(self, grid: Grid, x: Array, log_weight: Array) -> None:
        order, own = np.lexsort(x), np.arange(len(log_weight))
        place = np.searchsorted(grid.x[0], x[0, order])
        follows = (np.diff(place) == grid.accuracy.stride) & ~np.diff(x[1:, order]).any(axis=0)
        first, second = order[:-1][follows], order[1:][follows]
        # A node that lacks a neighbour stands in for it.
        self.before, self.after = own.copy(), own.copy()
        self.before[second], self.after[first] = first, second
        self.sides = np.maximum((self.before != own) * 1 + (self.after != own), 1)
        self.uphill = (log_weight[self.after] - log_weight[self.before]) / self.sides

    def __call__(self, offsets: Array, variances: Array) -> tuple[Array, Array]:
        before, after = offsets[:, self.before], offsets[:, self.after]
        step, bend = (
            (after - before) / self.sides,
            (after + before - 2 * offsets) * (self.sides == 2),
        )
        shift = _KAPPA**2 / 2 * (step * self.uphill + bend)
        return offsets + shift, variances + (_KAPPA * step) ** 2
