"""A quadrature grid over θ, α and β, and the accuracy that is asked of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.axis import Axis
from plumbfit.arrays import Array

# The log density at nodes that were passed over, as they lie far below their neighbours.
UNSEEN = -1e100

# From a vector for each axis to a table of logs, or to what broadcasts to that table. The last two
# axes are cheap. With several others, a log density also takes `where`, a mask over those.
type LogFunction = Callable[..., Array]
# A fixed coordinate, or a range that holds the modes, give or take a few units.
type Span = float | tuple[float, float]


class Accuracy(NamedTuple):
    """How fine a grid is to be.

    Attributes:
        step: Of each axis.
        tolerance: The error allowed in the integral, and in a mean as a fraction of an sd.
        stride: 2 to keep only every other node, whose error the whole grid measures. 1 to keep them
            all, whose error is extrapolated from those of every second and every fourth node.
    """

    step: float
    tolerance: float
    stride: int

    @classmethod
    def affordable(cls, spans: Sequence[Span]) -> "Accuracy":
        """For the spans of θ, then α and β. Each θ costs a pass over the rows."""
        free = [isinstance(span, tuple) for span in spans]
        if sum(free[:-2]) > 1:
            return cls(0.15, 1e-3, 1)
        return cls(0.05, 1e-9 if sum(free) < 3 else 1e-7, 2)

    @property
    def is_fine(self) -> bool:
        """Whether the grid is twice as fine as its tolerance needs."""
        return self.stride == 2

    @property
    def depth(self) -> float:
        """How far below the peak, in the log, the density is followed."""
        return math.inf if self.is_fine else -math.log(self.tolerance / 1000)


@dataclass(frozen=True, eq=False)
class Grid:
    """A product of axes, with a weight at each node. The weights sum to one.

    Attributes:
        error: Its own estimate, as in `Accuracy`.
    """

    axes: tuple[Axis, ...]
    log_weight: Array
    log_integral: float
    accuracy: Accuracy
    error: float

    @property
    def x(self) -> list[Array]:
        return [axis.x for axis in self.axes]

    @property
    def log_spacing(self) -> Array:
        """The log of each node's volume."""
        return log_volume(self.axes)

    def coordinates(self, indices: Sequence[np.ndarray]) -> Array:
        """A column for each of the nodes that have these indices along the axes."""
        return np.array([axis.x[index] for axis, index in zip(self.axes, indices, strict=True)])

    def log_marginal(self, axis: int) -> Array:
        """The log weights along one axis, summed over the others."""
        table = _along(self.log_weight, axis)
        top = table.max(axis=1)
        return np.asarray(top + np.log(np.exp(table - top[:, None]).sum(axis=1)))

    def nodes(self, means: Sequence[LogFunction] = ()) -> tuple[Array, Array]:
        """The coordinates and log weights of the fewest nodes that keep the accuracy."""
        stride = self.accuracy.stride
        log_weight = self.log_weight[(slice(None, None, stride),) * len(self.axes)]
        x, keep = [axis.x[::stride] for axis in self.axes], np.zeros(log_weight.shape, dtype=bool)
        for terms in (log_weight, *(log_weight + function(*x) for function in means)):
            keep |= terms > terms.max() + np.log(
                self.accuracy.tolerance / (100 if self.accuracy.is_fine else 500)
            )
        coordinates = self.coordinates([stride * index for index in np.nonzero(keep)])
        return coordinates, log_weight[keep] - log_sum(log_weight[keep])


def log_sum(values: Array) -> float:
    """log Σ exp(values)."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


def log_volume(axes: Sequence[Axis]) -> Array:
    return reduce(np.add.outer, (axis.log_spacing for axis in axes))


def _along(table: Array, axis: int) -> Array:
    """With a row for each node of one axis, and all the other axes as columns."""
    return table.swapaxes(0, axis).reshape(table.shape[axis], -1)
