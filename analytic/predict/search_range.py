"""How far to look for x in inverse prediction, when the user gives no range.

The range starts as that of the rows, and each side grows until the density there is negligible.
It follows a peak to its end, and seeks no new one beyond a deep valley: the far branch of a
polynomial, which no row supports, stays out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plumbfit.analytic.predict.inverse import Density
from plumbfit.arrays import Array

# How many times the range may double in all, and how many once the curve reaches the readings.
_MOST_STEPS, _MOST_ONCE_REACHED = 30, 6
# As shares of one tail of the interval: the mass beyond an end at which the search stops, and that
# at which the range is said to shape the answer.
_NEGLIGIBLE, SHAPING = 1 / 250, 1 / 5


@dataclass(frozen=True)
class RangeSearch:
    """The search, for one set of readings.

    Attributes:
        holds: Whether the curve's basis holds at all of these x.
        is_reached: Whether the curve comes near the readings within a density's range.
        marks: As for `Density.of`.
        tail: The probability outside one end of the interval that is wanted.
    """

    log_likelihood: Callable[[Array], Array]
    holds: Callable[[Array], bool]
    is_reached: Callable[[Density], bool]
    marks: Array
    tail: float

    def density(self, low: float, high: float) -> Density:
        """On a range that holds `low` to `high`."""
        ends, step, growing, since_reached = [low, high], (high - low) / 4, {0, 1}, 0
        for _ in range(_MOST_STEPS):
            density = Density.of(self.log_likelihood, ends[0], ends[1], self.marks)
            reached, beyond = self.is_reached(density), density.mass_beyond
            since_reached += reached
            sides = [side for side in growing if beyond[side] > _NEGLIGIBLE * self.tail]
            if not sides or since_reached > _MOST_ONCE_REACHED:
                break
            for side in sides:
                goal = ends[side] + (step if side else -step)
                depth = np.log(SHAPING * self.tail / beyond[side]) if reached else np.inf
                ends[side] = self._valley(ends[side], self._furthest(ends[side], goal), depth)
                growing -= {side} if ends[side] != goal else set()
            step *= 2
        return density

    def _furthest(self, start: float, goal: float) -> float:
        """The point nearest to `goal` up to which the basis holds."""
        if self.holds(np.linspace(start, goal, 33)):
            return goal
        for _ in range(40):
            middle = (start + goal) / 2
            start, goal = (middle, goal) if self.holds(np.array([middle])) else (start, middle)
        return start

    def _valley(self, start: float, goal: float, depth: float) -> float:
        """The first minimum with log(density / that at `start`) under `depth`; or `goal`."""
        x = np.linspace(start, goal, 65)
        logs = self.log_likelihood(x)
        rises = np.diff(logs) > 1e-9
        # Until the readings are reached, a rise from the start may be the way to them.
        is_minimum = rises & np.r_[depth < np.inf, ~rises[:-1]] & (logs[:-1] - logs[0] < depth)
        return float(x[is_minimum.argmax()]) if is_minimum.any() else goal
