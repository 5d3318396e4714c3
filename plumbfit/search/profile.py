"""The residuals of a curve at any θ, with its weights at their least-squares values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.arrays import EPS, Array, blocks
from plumbfit.design.curve.curve import Curve
from plumbfit.design.curve.projection import ROUNDING, orthonormalised, solved, zeroed
from plumbfit.parallel import map_blocks
from plumbfit.search.ranges import Ranges

# The number of random directions by which the span of the columns is recognised.
_SKETCH = 8


@dataclass(frozen=True, eq=False)
class Profile:
    """Every method takes K rows of coordinates x. Residuals are in units of any error bars."""

    curve: Curve
    ranges: Ranges
    inputs: Array
    y: Array
    err: Array | None

    def __len__(self) -> int:
        return len(self.y)

    def thinned(self, most: int) -> Self:
        """On a random sample of the rows, if there are more."""
        if len(self) <= most:
            return self
        some = np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))
        err = None if self.err is None else self.err[some]
        return replace(self, inputs=self.inputs[some], y=self.y[some], err=err)

    @cached_property
    def size(self) -> float:
        """The length of y, or 1 if that is 0."""
        return float(np.linalg.norm(self.y if self.err is None else self.y / self.err)) or 1.0

    @property
    def rounding(self) -> float:
        """The rss that rounding could explain."""
        return (16 * EPS * self.size) ** 2

    def residuals(self, x: Array) -> Array:
        """Of shape (K, N). They are infinite where the curve is not finite."""
        return self._in_blocks(lambda part: self._fitted(part)[0][:, -1], x)

    def rss(self, x: Array) -> Array:
        def of(part: Array) -> Array:
            residuals = self._fitted(part)[0][:, -1]
            return np.asarray(np.vecdot(residuals, residuals))

        return self._in_blocks(of, x)

    def weights(self, x: Array) -> Array:
        def of(part: Array) -> Array:
            r = self._fitted(part)[1]
            return solved(r[..., :-1], r[..., -1])

        return self._in_blocks(of, x)

    def triangles(self, theta: Array) -> tuple[Array, Array]:
        """[R, Qᵀ (y - offset)] and the rss, at K values of θ itself."""
        found = []
        for part in self._blocks(len(theta)):
            stack, r = self._fitted_at(theta[part])
            found.append((r, np.vecdot(stack[:, -1], stack[:, -1])))
        r, rss = map(np.concatenate, zip(*found, strict=True))
        return r, rss

    def sketch(self, x: Array) -> Array:
        """The rss, and then numbers that tell how the set of curves at each x has turned.

        The distance between two rows of those is about the angle between the two sets, in radians.
        """

        def of(part: Array) -> Array:
            # Columns that are nearly collinear span a direction that is mostly rounding.
            stack = self._fitted(part, least=1e-9)[0]
            seen, rss = stack @ self._directions, np.vecdot(stack[:, -1], stack[:, -1])
            span = (seen[:, :-1].mT @ seen[:, :-1]).reshape(len(part), -1) / (
                2 * _SKETCH * (_SKETCH + 1)
            ) ** 0.5
            scale = np.sqrt(_SKETCH * (np.minimum(rss, 1e300) + self._spread**2))
            return np.column_stack(
                [rss, span, np.nan_to_num(seen[:, -1] / scale[:, None], posinf=0, neginf=0)]
            )

        with np.errstate(invalid="ignore"):
            return self._in_blocks(of, x)

    @cached_property
    def _spread(self) -> float:
        y = self.y - self.y.mean()
        return float(np.linalg.norm(y if self.err is None else y / self.err)) + 1e-9 * self.size

    @cached_property
    def _directions(self) -> Array:
        return np.random.default_rng(0).standard_normal((len(self), _SKETCH))

    def _fitted(self, x: Array, least: float = ROUNDING) -> tuple[Array, Array]:
        return self._fitted_at(self.ranges.theta(x), least)

    def _fitted_at(self, theta: Array, least: float = ROUNDING) -> tuple[Array, Array]:
        """Q and the residuals, as (K, D + 1, N); and R."""
        stack = self.curve.columns(self.inputs, theta)
        np.subtract(self.y, stack[:, -1], out=stack[:, -1])
        if self.err is not None:
            with np.errstate(over="ignore"):
                stack /= self.err
        undefined = zeroed(stack)
        r = orthonormalised(stack, self.curve.weight_count, least)
        stack[undefined, -1] = np.inf
        return stack, r

    def _blocks(self, count: int) -> list[slice]:
        return blocks(count, len(self) * (self.curve.weight_count + 1))

    def _in_blocks(self, function: Callable[[Array], Array], x: Array) -> Array:
        parts = [x[part] for part in self._blocks(len(x))]
        return function(x) if len(parts) < 2 else np.concatenate(list(map_blocks(function, parts)))
