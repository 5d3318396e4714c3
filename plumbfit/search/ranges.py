"""The range of each unknown, and the coordinate x in which it is searched."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plumbfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Ranges:
    """x is θ itself; or, if its range spans a large factor on one side of 0, ± log |θ|.

    Arrays of θ or of x have a last axis with an entry for each unknown.
    """

    low: Array
    high: Array

    @cached_property
    def sign(self) -> Array:
        """That of θ where x is a log, and 0 elsewhere."""
        above, below = (
            (self.low > 0) & (self.high > 4 * self.low),
            (self.high < 0) & (self.low < 4 * self.high),
        )
        return np.asarray(1.0 * above - below)

    @cached_property
    def ends(self) -> Array:
        """The lowest x, and the highest."""
        return self.x(np.array([self.low, self.high]))

    @cached_property
    def width(self) -> Array:
        return np.asarray(self.ends[1] - self.ends[0])

    def x(self, theta: Array) -> Array:
        sign = self.sign
        return np.where(sign, sign * np.log(np.maximum(sign * theta, 1e-300)), theta)

    def theta(self, x: Array) -> Array:
        return np.where(self.sign, self.sign * np.exp(self.sign * x), x).clip(self.low, self.high)

    def log_slope(self, x: Array) -> Array:
        """log dθ/dx."""
        return self.sign * x
