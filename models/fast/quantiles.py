"""Smooth maps that turn a standard normal t into a log precision with a given, awkward density.

The posterior of log α or log β can be flat for a long way and then fall steeply, so that no one
step size suits NUTS. A map close to x = F⁻¹(Φ(t)) straightens it. Its Jacobian is that of the map
as built, so a poor guess at F only slows the sampler.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pytensor.tensor as pt
from scipy.special import ndtri

from plumbfit.arrays import Array
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.graphs import Transformed, shared, softplus

type LogP = Callable[[Array], Array]

_STEP = 0.25
_KNOTS = np.arange(-18, 19) * _STEP
_ROUNDING = 0.5 * _STEP  # The width over which each corner is rounded.
_DEPTH = 16.0  # A log density this far below its peak lies beyond the outer knots.
_REACH = 300.0


@dataclass(frozen=True, eq=False)
class QuantileMap:
    """The broken line through `values` at evenly spaced t, with its corners rounded."""

    values: Array

    @classmethod
    def of(cls, x: Array, log_p: Array) -> Self:
        """The quantiles of a density that is given on an even grid."""
        p = np.exp(np.maximum(log_p - log_p.max(), -2 * _DEPTH))
        below = (np.cumsum(p) - p / 2) / p.sum()
        return cls(np.interp(_KNOTS, ndtri(np.clip(below, 1e-15, 1 - 1e-15)), x) + 1e-9 * _KNOTS)

    @classmethod
    def fitted(cls, log_p: LogP, near: Array | float) -> Self:
        """The quantiles of a density that has its mass somewhere around `near`."""
        return cls.of(*locate(log_p, np.array(near), 129))

    @property
    def median(self) -> float:
        return float(self.values[len(_KNOTS) // 2])

    def __call__(self, t: Tensor, name: str) -> Transformed:
        """x(t) and log dx/dt, in a graph. Beyond the knots the line runs straight on."""
        slopes = np.diff(self.values) / _STEP
        slope, bends = shared(slopes[0], f"{name}_slope"), shared(np.diff(slopes), f"{name}_bends")
        offset = shared(self.values[0] - slopes[0] * _KNOTS[0], f"{name}_offset")
        past = (t - _KNOTS[1:-1]) / _ROUNDING
        x = offset + slope * t + _ROUNDING * pt.sum(bends * softplus(past))
        return Transformed(x, pt.log(slope + pt.sum(bends * (1 + pt.tanh(past / 2)) / 2)))


def locate(log_p: LogP, near: Array, points: int) -> tuple[Array, Array]:
    """An even grid that just covers the mass of a density, and the log density on it.

    The grid runs along a new last axis, and each entry of `near` is a search of its own.
    """
    low, high = near - _REACH, near + _REACH
    for _ in range(12):
        x = np.linspace(low, high, points, axis=-1)
        with np.errstate(all="ignore"):
            values = np.nan_to_num(log_p(x), nan=-1e300, posinf=-1e300, neginf=-1e300)
        inside = values >= values.max(axis=-1, keepdims=True) - _DEPTH
        first, spare = inside.argmax(axis=-1), inside[..., ::-1].argmax(axis=-1)
        if np.all(first + spare < points // 3):
            break
        step = (high - low) / (points - 1)
        low, high = low + step * np.maximum(first - 1, 0), high - step * np.maximum(spare - 1, 0)
    return x, values
