"""Everything that a Gaussian likelihood needs to know about the rows, in D² numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from plumbfit.arrays import EPS, Array, column_lengths
from plumbfit.design.triangular import triangular, triangular_factor


class LeastSquares(NamedTuple):
    """Σ ((y_n - v·φ_n) / err_n)² = |factor @ v - target|² + rss, for every v.

    `factor` has full row rank: it has a row for each direction that the data determine.
    """

    factor: Array
    target: Array
    rss: float

    @property
    def rank(self) -> int:
        return len(self.target)

    def solve(self, targets: Array) -> Array:
        """v with factor @ v = targets, a vector or columns: the shortest, in units of each term."""
        lengths = column_lengths(self.factor)
        return np.asarray(
            (np.linalg.lstsq(self.factor / lengths, targets, rcond=0)[0].T / lengths).T
        )


@dataclass(frozen=True, eq=False)
class Summary:
    """The rows, reduced. Without error bars, every err_n is 1.

    Attributes:
        r: The upper triangular factor of [Φ y] / err, of shape (min(N, D + 1), D + 1).
        n: N, the number of rows.
        log_errors: Σ log err_n.
        precision: Σ 1 / err_n².
        without_errors: The same rows without their error bars, and Σ err_n², which together scale
            the default priors. Only `observed` adds them.
    """

    r: Array
    n: int
    log_errors: float
    precision: float
    without_errors: "tuple[Summary, float] | None" = None

    @classmethod
    def of(cls, phi: Array, y: Array, err: Array | None = None) -> Self:
        """Reduce rows in one pass, without copying `phi`."""
        r = triangular_factor(phi, y, err)
        if err is None:
            return cls(r, len(y), 0.0, float(len(y)))
        return cls(r, len(y), float(np.log(err).sum()), float(np.sum(err**-2.0)))

    @classmethod
    def observed(cls, phi: Array, y: Array, err: Array | None = None) -> Self:
        """As `of`, for rows that default priors may be scaled from."""
        summary = cls.of(phi, y, err)
        if err is None:
            return summary
        with np.errstate(over="ignore"):
            return replace(summary, without_errors=(cls.of(phi, y), float(err @ err)))

    def __add__(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows together."""
        without_errors = None
        if self.without_errors or other.without_errors:
            squares = self.squared_errors + other.squared_errors
            without_errors = self.unweighted + other.unweighted, squares
        return Summary(
            triangular(np.vstack([self.r, other.r])),
            self.n + other.n,
            self.log_errors + other.log_errors,
            self.precision + other.precision,
            without_errors,
        )

    @cached_property
    def unweighted(self) -> "Summary":
        """With every row counted alike; or, if that was not kept, with a mean weight of 1."""
        if self.without_errors:
            return self.without_errors[0]
        if self.precision == self.n:
            return self
        return Summary(self.r * (self.n / self.precision) ** 0.5, self.n, 0.0, float(self.n))

    @property
    def squared_errors(self) -> float:
        """Σ err_n²; or, if that was not kept, its least value for this precision."""
        return self.without_errors[1] if self.without_errors else self.n * self.n / self.precision

    @property
    def width(self) -> int:
        """D, the number of weights."""
        return int(self.r.shape[1]) - 1

    @cached_property
    def rounding(self) -> float:
        """The residual sum of squares that rounding y to doubles could explain."""
        return float((16 * EPS * np.linalg.norm(self.r[:, -1])) ** 2) or EPS**4

    @cached_property
    def least_squares(self) -> LeastSquares:
        """The sum of squares, with directions that only rounding determines taken out.

        Rank is judged on columns of unit length, so it does not depend on their units. Where
        rows are left over, `rss` is at least `rounding`: a perfect fit then has a proper
        posterior, with the noise at the level to which y is stored.
        """
        factor, y = self.r[:, :-1], self.r[:, -1]
        unit = factor / column_lengths(factor)
        tolerance = EPS * max(256.0, self.width, 4 * self.n**0.5)
        rank = self.width
        if rank and (len(y) < rank or lapack.dtrcon(unit[:rank])[0] < rank * tolerance):
            q, pivoted, _ = linalg.qr(unit, pivoting=True)
            rank = int(np.sum(np.abs(np.diag(pivoted)) > tolerance))
            if rank < self.width:
                factor, y = q.T @ factor, q.T @ y
        rss = max(float(y[rank:] @ y[rank:]), self.rounding) if self.n > rank else 0.0
        return LeastSquares(factor[:rank], y[:rank], rss)
