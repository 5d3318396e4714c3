"""The rows of a curve as a sum of squares, with Φ and the offset rebuilt at each θ."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plumbfit.analytic.components import noise_terms
from plumbfit.analytic.grid import UNSEEN
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.linear.reducer import Readings, Reducer, clipped
from plumbfit.analytic.linear.squares import Squares
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import EPS, Array, blocks
from plumbfit.design.curve.curve import Curve
from plumbfit.design.curve.projection import orthonormalised, zeroed
from plumbfit.design.rows import Points
from plumbfit.parallel import map_blocks
from plumbfit.spec import Nonlinear, Problem

# An unknown noise is never taken to be under this share of the spread of y, or of its size. The
# curve's rounding differs from one θ to the next, and would otherwise swamp a perfect fit.
LEAST_NOISE = 1e-10, 1e-12


def reducer_of(problem: Problem) -> Reducer:
    return CurveReducer(problem) if problem.design.curve else Reducer(problem)


def unknowns(problem: Problem, theta: Theta) -> Array:
    """The values of the curve's unknowns, as (K, d), from their coordinates."""
    values = [
        Link.of(problem.parameters[key].prior).value(theta[key]) for key in problem.curve_keys
    ]
    return np.hstack([theta["beta"][:, :0], *values])


class Reduced(NamedTuple):
    """The `Squares`; and the triangle of Φ as the weak prior takes it, unless that is theirs."""

    squares: Squares
    unweighted: Array | None


class CurveReducer(Reducer):
    """Where the curve is not finite at some row, the likelihood is 0."""

    @property
    def curve(self) -> Curve:
        assert self.problem.design.curve is not None
        return self.problem.design.curve

    def squares(self, theta: Theta) -> Squares:
        return self.reduced(theta).squares

    def reduced(self, theta: Theta) -> Reduced:
        n, width, count = len(self._rows), self.curve.weight_count, len(theta["beta"])
        some = [
            {key: x[part] for key, x in theta.items()}
            for part in blocks(count, n * (width + 1), 1 << 16)
        ]
        r, rss, log_errors, unweighted = map(
            np.concatenate, zip(*map_blocks(self._reduce, some), strict=True)
        )
        rounding = np.full(count, (16 * EPS) ** 2 * self._size**2 or EPS**4)
        squares = Squares(
            n,
            r[..., :-1],
            r[..., -1],
            np.maximum(rss, rounding),
            self.log_unit(theta),
            log_errors,
            rounding,
        )
        if (owner := self.problem.component(Nonlinear)) and owner.anchors is not None:
            return Reduced(
                squares, np.concatenate([self._triangle(at, owner.anchors) for at in some])
            )
        return Reduced(squares, unweighted[..., :-1] if self._is_weighted else None)

    def weak_root(self, theta: Theta) -> Array:
        """A root of V0(θ)⁻¹, as (K, D, D), under the weak prior that follows θ."""
        owner, (squares, unweighted) = self.problem.component(Nonlinear), self.reduced(theta)
        assert owner is not None
        factor = squares.factor if unweighted is None else unweighted
        floor = np.broadcast_to(owner.floor * self.problem.prior.root, factor.shape)
        return np.asarray(
            np.linalg.qr(np.concatenate([factor / owner.width, floor], axis=1), mode="r")
        )

    def values(self, theta: Theta) -> Array:
        return unknowns(self.problem, theta)

    def at(self, theta: Theta, points: Points) -> tuple[Array, Array]:
        """Φ as (K, M, D), and the offset as (K, M)."""
        assert points.inputs is not None
        stack = self.curve.columns(points.inputs, unknowns(self.problem, theta))
        return stack[:, :-1].mT, stack[:, -1]

    def readings(
        self, theta: Theta, points: Points, left_out: np.ndarray | None = None
    ) -> Readings:
        (phi, offset), (variance, is_fitted) = (
            self.at(theta, points),
            noise_terms(self.problem, theta, points),
        )
        if self.coupled is None or not is_fitted:
            return Readings(phi, offset, variance, is_fitted)
        variance = variance.copy()
        for part in blocks(len(phi), len(self._rows) * (phi.shape[2] + 1), 1 << 20):
            some = {key: x[part] for key, x in theta.items()}
            stack, r, _ = self._orthonormal(some)
            noise = self.coupled.with_columns(stack.mT)
            given = (
                noise.at(some, points, variance[part])
                if left_out is None
                else noise.left_out(some, left_out)
            )
            along, variance[part] = given.mean[..., :-1] @ r, given.variance
            phi[part] -= along[..., :-1]
            offset[part] += along[..., -1] + given.mean[..., -1]
        return Readings(phi, offset, variance, is_fitted)

    @cached_property
    def least_rss(self) -> float:
        """That of `LEAST_NOISE`."""
        y = self._rows.y
        return float(
            max(LEAST_NOISE[0] * np.linalg.norm(y - y.mean()), LEAST_NOISE[1] * self._size) ** 2
        )

    def _orthonormal(self, theta: Theta) -> tuple[Array, Array, np.ndarray]:
        """Q and the residuals of least squares as (K, D + 1, N); R; and where it is not finite."""
        rows = self._rows
        assert rows.inputs is not None
        stack = self.curve.columns(rows.inputs, unknowns(self.problem, theta))
        np.subtract(rows.y, stack[:, -1], out=stack[:, -1])
        undefined = zeroed(stack)
        return stack, orthonormalised(stack, self.curve.weight_count), undefined

    def _triangle(self, theta: Theta, inputs: Array) -> Array:
        stack = self.curve.columns(inputs, unknowns(self.problem, theta))
        zeroed(stack)
        return orthonormalised(stack[:, :-1], self.curve.weight_count)

    def _reduce(self, theta: Theta) -> tuple[Array, Array, Array, Array]:
        """[factor, target], rss, `log_errors`, and the same triangle without weights."""
        theta, width = clipped(theta), self.curve.weight_count
        stack, unweighted, undefined = self._orthonormal(theta)
        r, log_errors = unweighted, np.zeros(len(stack))
        if self.coupled:
            noise = self.coupled.with_columns(stack.mT)
            turn, log_errors = noise.reduce(theta, np.exp(self.log_unit(theta)))
            turn = np.pad(turn, ((0, 0), (0, max(width - turn.shape[1], 0)), (0, 0)))
            turn, rss = turn[:, :width], np.sum(turn[:, width:, width] ** 2, axis=1)
        else:
            if self._is_weighted:
                at = (
                    theta
                    if len(self.problem.components) > 1
                    else {k: x[:1] for k, x in theta.items()}
                )
                variance = noise_terms(self.problem, at, self._rows)[0]
                sd = np.sqrt(variance * np.exp(-self.log_unit(at))[:, None])
                stack /= sd[:, None]
                turn, log_errors = (
                    orthonormalised(stack, width),
                    log_errors + np.log(sd).sum(axis=1),
                )
            rss = np.vecdot(stack[:, -1], stack[:, -1])
        if self._is_weighted:
            r = turn[..., :-1] @ unweighted
            r[..., -1] += turn[..., -1]
        rss += self._floor
        return r, rss, np.where(undefined, -UNSEEN, log_errors), unweighted

    @cached_property
    def _floor(self) -> float:
        return 0.0 if self.problem.noise_is_known else self.least_rss

    @cached_property
    def _size(self) -> float:
        return float(np.linalg.norm(self._rows.y))

    @cached_property
    def _is_weighted(self) -> bool:
        acting = (c for c in self.problem.components[1:] if c.needs_rows)
        return self._rows.err is not None or any(acting)

    @cached_property
    def _columns(self) -> Array:
        """Coupled noise is given its columns afresh at each θ."""
        return np.empty((len(self._rows), 0))
