"""Coordinates for a = log α and b = log β in which their posterior is close to standard normal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import softmax

from plumbfit.arrays import Array
from plumbfit.models.fast.graphs import Transformed
from plumbfit.models.fast.quantiles import QuantileMap, locate


@dataclass(frozen=True, eq=False)
class JointMap:
    """The ratio a - b, then b given that ratio: b = middle + exp(log_width) shape.

    With more weights than rows, signal and noise can each explain y, and the posterior is an L
    with two long arms. The ratio runs along it, and b is near normal across it.
    """

    ratio: QuantileMap
    middle: QuantileMap
    log_width: QuantileMap
    shape: QuantileMap

    @classmethod
    def fitted(cls, log_p: Callable[[Array, Array], Array], a: float, b: float) -> Self:
        """From log p(ratio, b), which has its mass somewhere around the given a and b."""

        def across(ratio: Array, points: int) -> tuple[Array, Array]:
            return locate(lambda x: log_p(ratio[:, None], x), np.full(len(ratio), b), points)

        def marginal(ratio: Array) -> Array:
            x, values = across(ratio, 33)
            return np.asarray(np.logaddexp.reduce(values, axis=1) + np.log(x[:, 1] - x[:, 0]))

        ratio = QuantileMap.fitted(marginal, a - b)
        x, values = across(ratio.values, 129)
        p = softmax(values, axis=1)
        middle = np.sum(p * x, axis=1, keepdims=True)
        width = np.sqrt(np.sum(p * (x - middle) ** 2, axis=1, keepdims=True))
        shape = QuantileMap.of(((x - middle) / width)[len(x) // 2], values[len(x) // 2])
        return cls(ratio, QuantileMap(middle[:, 0]), QuantileMap(np.log(width[:, 0])), shape)

    @property
    def median(self) -> tuple[Array, Array]:
        return np.asarray(self.ratio.median + self.middle.median), np.asarray(self.middle.median)

    @property
    def least_shrunk(self) -> tuple[Array, Array]:
        """The plausible a and b at which the prior matters least."""
        return self.ratio.values[0] + self.middle.values[0], self.middle.values[0]

    def declare(self, name: str) -> Transformed:
        """The pair (a, b), from free variables of the current model. `name` is that of exp(b)."""
        t = pm.Flat("t_ratio")
        ratio, shape = self.ratio(t, "ratio"), self.shape(pm.Flat(f"t_{name}"), name)
        log_width = self.log_width(t, "log_width").value
        b = self.middle(t, "middle").value + pt.exp(log_width) * shape.value
        log_jacobian = ratio.log_jacobian + log_width + shape.log_jacobian
        return Transformed((ratio.value + b, b), log_jacobian)
