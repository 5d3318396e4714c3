"""Well-conditioned working columns in place of x, x², … x^M."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import InputError

MAX_DEGREE = 100
# A column whose range is under this share of its size is far from zero.
FAR = 1e-6


@dataclass(frozen=True)
class Polynomial:
    """Chebyshev polynomials T_k of u = (x - centre) / radius that span the same curves.

    With an intercept in column 0 they are T_1(u) … T_M(u). Without one, they must vanish at
    x = 0 as the powers do, so they are x T_0(u) … x T_{M-1}(u).

    Attributes:
        start: The column that holds x; the higher powers follow it.
    """

    start: int
    degree: int
    centre: float
    radius: float
    intercept: bool

    @classmethod
    def over(cls, x: Array, start: int, degree: int, intercept: bool) -> Self:
        """Those that suit the range of `x`."""
        low, high = float(x.min()), float(x.max())
        return cls(start, degree, (low + high) / 2, (high - low) / 2 or 1.0, intercept)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.degree)

    def replace_powers(self, phi: Array) -> None:
        """Overwrite the raw powers in `phi`."""
        x = phi[:, self.start].copy()
        u = (x - self.centre) / self.radius
        previous, current = (1.0, u) if self.intercept else (x * u, x)
        for column in range(self.start, self.start + self.degree):
            phi[:, column] = current
            previous, current = current, 2 * u * current - previous

    @cached_property
    def coefficients(self) -> Array:
        """Column k holds the coefficients of 1, x, … x^M in working column k.

        They come from the same recurrence in exact fractions, so each is correctly rounded.
        """
        slope = 1 / Fraction(self.radius)
        offset = -Fraction(self.centre) * slope  # u = offset + slope x
        columns: list[list[Any]] = (
            [[1], [offset, slope]] if self.intercept else [[0, 1], [0, offset, slope]]
        )
        while len(columns[-1]) <= self.degree:
            previous, current = columns[-2:]
            terms = zip_longest(current, [0, *current], previous, fillvalue=0)
            columns.append([2 * (offset * a + slope * b) - c for a, b, c in terms])
        padded = [
            [*c, *[0] * (self.degree + 1 - len(c))]
            for c in columns[self.intercept :][: self.degree]
        ]
        try:
            return np.array(padded, dtype=np.float64).T
        except OverflowError:
            raise InputError(
                f"The weights of powers() of degree {self.degree} overflow. Rescale x."
            ) from None
