"""From a problem's rows to their `Squares` at any θ, and to what they say of new readings."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.components import effects, noise_terms
from plumbfit.analytic.components.coupled import PINNED, CoupledNoise, Pinned
from plumbfit.analytic.linear.squares import Squares
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import EPS, Array, blocks
from plumbfit.design.rows import Points, Rows
from plumbfit.design.triangular import triangular_factor
from plumbfit.parallel import map_blocks
from plumbfit.spec import Problem

# Up to this many rows, one stacked QR is quicker than a pass over the rows for each θ.
_FEW_ROWS = 4000
# Beyond this coordinate a variance could overflow, and only the rows' common scale still changes.
_FAR = 600.0


class Readings(NamedTuple):
    """Given v, θ and the rows, y = phi @ v + offset + noise, at M points and K values of θ.

    Where the rows' noise is independent, `phi` is the points' own Φ and `offset` is 0.

    Attributes:
        variance, is_fitted: Of the noise, as from `noise_terms`.
    """

    phi: Array
    offset: Array
    variance: Array
    is_fitted: bool


class Reducer:
    """Weights one problem's rows by their precisions at any θ, and reduces them to `Squares`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def squares(self, theta: Theta) -> Squares:
        summary, count = self.problem.summary, len(theta["beta"])
        if not self.problem.needs_rows:
            return Squares.of(summary, count)
        rank, parts = summary.least_squares.rank, blocks(count, self._columns.size)
        some = [{key: x[part] for key, x in theta.items()} for part in parts]
        r, log_errors = map(np.concatenate, zip(*map_blocks(self._triangles, some), strict=True))
        factors = (
            r[:, :rank, :rank]
            if self._to_columns is None
            else r[:, :rank, :rank] @ self._to_columns
        )
        target = r[:, :rank, rank] + factors @ self._fitted
        rss = np.sum(r[:, rank:, rank] ** 2, axis=1)
        rounding = (16 * EPS) ** 2 * (np.sum(target**2, axis=1) + rss)
        rounding[rounding == 0] = EPS**4  # y is 0 throughout.
        # Errors in x add data beside y, whose misfit is there however few the rows are.
        rss = np.maximum(rss, rounding) * (summary.n > rank or self.pinned is not None)
        return Squares(summary.n, factors, target, rss, self.log_unit(theta), log_errors, rounding)

    def log_likelihood(self, theta: Theta, v: Array) -> Array:
        """log p(y | v, β, θ) at K values of each. Errors in x add log p(x) and a constant."""
        squares = self.squares(self.with_pinned(theta, v))
        misfit = np.sum((np.matvec(squares.factor, v) - squares.target) ** 2, axis=1)
        return squares.log_likelihood(misfit + squares.rss, theta["beta"][:, 0])

    def with_pinned(self, theta: Theta, v: Array) -> Theta:
        """With the coordinate of any pinned weight, from K rows of weights."""
        return {**theta, PINNED: self.pinned.coordinate(v)[:, None]} if self.pinned else theta

    def pin(self, squares: Squares, theta: Theta) -> Squares:
        """With one more row, which holds the `pinned` weight to its value in θ.

        The row is a Gaussian a thousand times narrower than the weight's posterior can be. So the
        integral over θ is that over the weight, and no variance changes by more than 1e-6.
        """
        if self.pinned is None:
            return squares
        n, factor, target, rss, log_unit, log_errors, rounding = squares
        row, rank = self.pinned.row, target.shape[1]
        root = 1e3 * np.linalg.norm(factor @ (row / (row @ row)), axis=1, keepdims=True)
        last = root * np.column_stack(
            [np.tile(row, (len(root), 1)), self.pinned.value(theta[PINNED])]
        )
        solved = self.problem.summary.least_squares.solve(np.eye(rank))
        r = np.concatenate([last[:, None], np.dstack([factor, target])], axis=1)
        r[..., -1] -= r[..., :-1] @ self._fitted
        r = np.linalg.qr(np.dstack([r[..., :-1] @ solved, r[..., -1]]), mode="r")
        factor = r[:, :rank, :rank] @ self.problem.summary.least_squares.factor
        target, rss = r[:, :rank, rank] + factor @ self._fitted, rss + r[:, rank, rank] ** 2
        return Squares(
            n + 1, factor, target, rss, log_unit, log_errors - np.log(root[:, 0]), rounding
        )

    def readings(
        self, theta: Theta, points: Points, left_out: np.ndarray | None = None
    ) -> Readings:
        """New readings at the points; or the rows at the positions `left_out`, which they are."""
        variance, is_fitted = noise_terms(self.problem, theta, points)
        if self.coupled is None or not (is_fitted or self.pinned):
            return Readings(points.phi[None], np.zeros((1, 1)), variance, is_fitted)
        if left_out is None:
            mean, variance = self.coupled.at(theta, points, variance)
        else:
            mean, variance = self.coupled.left_out(theta, left_out)
        assert self._to_columns is not None
        phi = mean[..., :-1] @ self._to_columns
        return Readings(points.phi - phi, mean[..., -1] + phi @ self._fitted, variance, is_fitted)

    @cached_property
    def coupled(self) -> CoupledNoise | None:
        found = (effect for effect in effects(self.problem) if effect.component.couples_rows)
        return next((effect.coupled_noise(self.problem, self._columns) for effect in found), None)

    @property
    def pinned(self) -> Pinned | None:
        return self.coupled.pinned if self.coupled else None

    def log_unit(self, theta: Theta) -> Array:
        """`Squares.log_unit`, with no pass over the rows."""
        if not self.problem.needs_rows:
            return np.zeros(len(theta["beta"]))
        near = clipped(theta)
        beyond = {key: np.nan_to_num(x - near[key])[:, 0] for key, x in theta.items()}
        growth = sum(effect.noise_growth(beyond) for effect in effects(self.problem))
        return np.log(noise_terms(self.problem, near, self._typical_row)[0][:, 0]) - growth

    def _triangles(self, theta: Theta) -> tuple[Array, Array]:
        """R of the weighted columns and residuals, and `log_errors`, at each θ."""
        theta = clipped(theta)
        if self.coupled:
            return self.coupled.reduce(theta, np.exp(self.log_unit(theta)))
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
        if self._to_columns is not None:
            phi = phi @ least_squares.solve(np.eye(least_squares.rank))
        return np.column_stack([phi, residual])

    @cached_property
    def _to_columns(self) -> Array | None:
        """Φ is the first `_columns` times this; None if it is just those."""
        factor = self.problem.summary.least_squares.factor
        return factor if len(factor) < factor.shape[1] or self.problem.coupling else None


def clipped(theta: Theta) -> Theta:
    return {key: x.clip(-_FAR, _FAR) for key, x in theta.items()}
