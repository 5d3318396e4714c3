"""A curve's unknowns θ as a smooth function of coordinates y that run over the whole real line."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt

from plumbfit.arrays import Array
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.graphs import shared
from plumbfit.spec import Problem


@dataclass(frozen=True, eq=False)
class Bounds:
    """y is the logit of θ's place between its ends, or the log of its height above its only one.

    Attributes:
        ends: For each unknown by number, after any that it must exceed.
        below: For an unknown in an ordered list, the one before it, which raises its lower end.
    """

    ends: dict[int, tuple[float, float]]
    below: dict[int, int]

    @classmethod
    def of(cls, problem: Problem, order: tuple[tuple[int, ...], ...] = ()) -> Self:
        """With no `order`, y is each parameter's usual coordinate."""
        own = [problem.parameters[key].support or (0.0, math.inf) for key in problem.curve_keys]
        ends = {
            k: (own[k][0], min(own[later][1] for later in chain[i:]))
            for chain in order
            for i, k in enumerate(chain)
        }
        below = {k: chain[i - 1] for chain in order for i, k in enumerate(chain) if i}
        return cls(ends | {k: x for k, x in enumerate(own) if k not in ends}, below)

    def __call__(self, y: Tensor, xp: Any = pt) -> tuple[list[Tensor], Tensor]:
        """θ, and log det dθ/dy. `xp` is NumPy for an array, or `pytensor.tensor` for a variable."""
        theta: dict[int, Tensor] = {}
        log_det = 0.0
        for k, ends in self.ends.items():
            low, high = (shared(x, "end") for x in ends) if xp is pt else ends
            if k in self.below:
                low = xp.maximum(low, theta[self.below[k]])
            if math.isinf(ends[1]):
                theta[k], log_slope = low + xp.exp(y[k]), y[k]
            else:
                theta[k] = low + (high - low) / (1 + xp.exp(-y[k]))
                log_slope = xp.log(high - low) - y[k] - 2 * xp.log1p(xp.exp(-y[k]))
            log_det += log_slope
        return [theta[k] for k in range(len(theta))], log_det

    def near(self, theta: Array, margins: Array) -> Array:
        """The y of θ, once that is moved as far as `margins` inside its ends, if there is room."""
        theta, y = theta.copy(), np.empty(len(theta))
        for k, (low, high) in self.ends.items():
            if k in self.below:
                low = max(low, theta[self.below[k]])
            margin = min(margins[k], (high - low) / 4)
            above, under = (max(gap, margin) for gap in (theta[k] - low, high - theta[k]))
            y[k] = math.log(above if math.isinf(high) else above / under)
            theta[k] = low + (above if math.isinf(high) else (high - low) * above / (above + under))
        return y
