"""The rows as a sum of D squares, at each of K values of θ."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plumbfit.analytic.components import Theta, effects, noise_terms
from plumbfit.arrays import EPS, Array, blocks
from plumbfit.design.rows import Rows
from plumbfit.design.summary import Summary
from plumbfit.design.triangular import triangular_factor
from plumbfit.spec import Problem

# Up to this many rows, one stacked QR is quicker than a pass over the rows for each θ.
_FEW_ROWS = 4000
# Beyond this coordinate a variance could overflow, and only the rows' common scale still changes.
_FAR = 500.0


class Squares(NamedTuple):
    """Σ (y_n - v·φ_n)² / σ_n² = (β / unit) (|factor @ v - target|² + rss), for every v.

    Attributes:
        factor, target, rss: As in `LeastSquares`, with a first axis of K.
        log_unit: The log of the unit, β σ_n² in a typical row. It keeps the rest from overflowing.
        log_errors: Σ log(β σ_n² / unit) / 2.
        rounding: The rss that rounding y to doubles could explain.
    """

    n: int
    factor: Array
    target: Array
    rss: Array
    log_unit: Array
    log_errors: Array
    rounding: Array

    @classmethod
    def of(cls, summary: Summary, count: int = 1) -> Self:
        """The same summary `count` times."""
        parts = (*summary.least_squares, 0.0, summary.log_errors, summary.rounding)
        stacks = (np.asarray(x)[None] for x in parts)
        return cls(summary.n, *(x if count == 1 else x.repeat(count, axis=0) for x in stacks))


class Reducer:
    """Weights one problem's rows by their precisions at any θ, and reduces them to `Squares`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def squares(self, theta: Theta) -> Squares:
        summary, count = self.problem.summary, len(theta["beta"])
        if not self.problem.needs_rows:
            return Squares.of(summary, count)
        factor, rank = summary.least_squares.factor, summary.least_squares.rank
        parts = [
            self._triangles({key: x[part] for key, x in theta.items()})
            for part in blocks(count, summary.n * (rank + 1), 1 << 19)
        ]
        r, log_errors = map(np.concatenate, zip(*parts, strict=True))
        factors = r[:, :rank, :rank] if rank == summary.width else r[:, :rank, :rank] @ factor
        target = r[:, :rank, rank] + factors @ self._fitted
        rss = np.sum(r[:, rank:, rank] ** 2, axis=1)
        rounding = np.maximum((16 * EPS) ** 2 * (np.sum(target**2, axis=1) + rss), EPS**4)
        rss = np.maximum(rss, rounding) * (summary.n > rank)
        return Squares(summary.n, factors, target, rss, self.log_unit(theta), log_errors, rounding)

    def log_unit(self, theta: Theta) -> Array:
        """`Squares.log_unit`, with no pass over the rows."""
        if not self.problem.needs_rows:
            return np.zeros(len(theta["beta"]))
        near = _clipped(theta)
        beyond = {key: np.nan_to_num(x - near[key])[:, 0] for key, x in theta.items()}
        growth = sum(effect.noise_growth(beyond) for effect in effects(self.problem))
        return np.log(noise_terms(self.problem, near, self._typical_row)[0][:, 0]) - growth

    def _triangles(self, theta: Theta) -> tuple[Array, Array]:
        """R of the weighted columns and residuals, and `log_errors`, at each θ."""
        theta = _clipped(theta)
        variance = noise_terms(self.problem, theta, self._rows)[0]
        sd, columns = np.sqrt(variance * np.exp(-self.log_unit(theta))[:, None]), self._columns
        if len(columns) <= _FEW_ROWS:
            r = np.linalg.qr(columns / sd[..., None], mode="r")
        else:
            r = np.array([triangular_factor(columns[:, :-1], columns[:, -1], each) for each in sd])
        return r, np.log(sd).sum(axis=1)

    @cached_property
    def _rows(self) -> Rows:
        return self.problem.all_rows("This model")

    @cached_property
    def _typical_row(self) -> Rows:
        rows, middle = self._rows, len(self._rows) // 2
        return rows[np.array([middle if rows.err is None else np.argsort(rows.err)[middle]])]

    @cached_property
    def _fitted(self) -> Array:
        least_squares = self.problem.summary.unweighted.least_squares
        return least_squares.solve(least_squares.target)

    @cached_property
    def _columns(self) -> Array:
        """Independent columns that span Φ, then the residuals of least squares.

        Weighting y itself would round a large signal differently at each θ.
        """
        phi, least_squares = self._rows.phi, self.problem.summary.least_squares
        residual = self._rows.y - phi @ self._fitted
        if least_squares.rank < phi.shape[1]:
            phi = phi @ least_squares.solve(np.eye(least_squares.rank))
        return np.column_stack([phi, residual])


def _clipped(theta: Theta) -> Theta:
    return {key: x.clip(-_FAR, _FAR) for key, x in theta.items()}
