"""A well-conditioned stand-in for the columns x, x², … x^M."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from plumbfit.arrays import Array
from plumbfit.errors import InputError

MAX_DEGREE = 100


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
        """The stand-in that suits the range of `x`."""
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
        """Column k holds the coefficients of 1, x, … x^M in stand-in k, correctly rounded."""
        centre, radius = Fraction(self.centre), Fraction(self.radius)
        one = np.array([Fraction(1)] + [Fraction(0)] * (self.degree + 1))

        def times_u(series: np.ndarray) -> np.ndarray:
            return np.asarray((np.roll(series, 1) - centre * series) / radius)

        x = np.roll(one, 1)
        previous, current = (one, times_u(one)) if self.intercept else (times_u(x), x)
        columns = []
        for _ in range(self.degree):
            columns.append(current[:-1])
            previous, current = current, 2 * times_u(current) - previous
        try:
            return np.array(columns, dtype=np.float64).T
        except OverflowError:
            raise InputError(
                f"The weights of powers() of degree {self.degree} overflow. Rescale x."
            ) from None
