"""One axis of a quadrature grid: dense near its centres, and reaching far into the tails."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Axis:
    """Nodes evenly spaced in t(x) = Σ asinh((x - centre) / scale).

    The map is analytic, so the trapezoid rule in t converges geometrically: if every other node
    gives nine digits, all of them give about eighteen. An axis without scales is one fixed point.

    Attributes:
        low, high: The nodes cover at least this range of x.
        step: The spacing in t.
    """

    centres: tuple[float, ...]
    scales: tuple[float, ...]
    low: float
    high: float
    step: float = 1.0

    @classmethod
    def point(cls, x: float) -> Self:
        return cls((x,), (), x, x)

    @property
    def fixed(self) -> bool:
        return not self.scales

    @cached_property
    def t(self) -> Array:
        """An odd number of nodes, so that every other one spans the same range."""
        low, high = self.to_t(np.array([self.low, self.high])) / (2 * self.step)
        return self.step * np.arange(2 * np.floor(low), 2 * np.ceil(high) + 1)

    @cached_property
    def x(self) -> Array:
        return np.array(self.centres) if self.fixed else self.to_x(self.t)

    @cached_property
    def log_spacing(self) -> Array:
        """The log of each node's quadrature weight."""
        return np.zeros(1) if self.fixed else np.log(self.step / self.density(self.x))

    def to_t(self, x: Array) -> Array:
        return np.asarray(np.arcsinh((x[..., None] - self.centres) / self.scales).sum(axis=-1))

    def density(self, x: Array) -> Array:
        """dt/dx."""
        return np.asarray((1 / np.hypot(x[..., None] - self.centres, self.scales)).sum(axis=-1))

    def to_x(self, t: Array) -> Array:
        if len(self.centres) == 1:
            return self.centres[0] + self.scales[0] * np.sinh(t)
        table = np.sort(
            (np.outer(np.sinh(np.linspace(-30, 30, 601)), self.scales) + self.centres).ravel()
        )
        x = np.interp(t, self.to_t(table), table)
        for _ in range(4):
            x = x - (self.to_t(x) - t) / self.density(x)
        return np.asarray(x)

    def refined_at(self, node: int, alive: np.ndarray) -> Self:
        """The axis with nodes twice as dense around one of them, cut to those that are `alive`."""
        x = self.x[node : node + 1]
        centres, scales, added = self.centres, self.scales, float(self.density(x)[0])
        # Each centre costs nodes all along the tails, so one that is here already gives way.
        if len(centres) > 1 and abs(centres[-1] - x[0]) < scales[-1] / 4:
            centres, scales, added = centres[:-1], scales[:-1], added + 1 / scales[-1]
        first, last = np.flatnonzero(alive)[[0, -1]]
        low, high = self.x[max(first - 1, 0) : last + 2][[0, -1]]
        return type(self)((*centres, float(x[0])), (*scales, 1 / added), low, high, self.step)

    def reaching(self, x: float) -> Self:
        return replace(self, high=x) if x > self.x[-1] else self

    def extended(self, below: bool, above: bool) -> Self:
        reach = 2 * (self.x[-1] - self.x[0])
        return replace(self, low=self.low - reach * below, high=self.high + reach * above)
