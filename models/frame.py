"""m and L: the mean and the scale by which the fast form whitens the weights.

With v = centre + B u, the columns of B are chosen so that the likelihood and the prior are both
diagonal in u. Then m(α, β) and L(α, β) are vectors, and u = m + L e costs O(D). The density is
still evaluated from R B and root B in full, so nothing rests on their being diagonal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from scipy import linalg

from plumbfit.arrays import EPS, Array
from plumbfit.design.summary import Summary
from plumbfit.models.symbolic import Tensor, held
from plumbfit.spec import Prior, Problem


class Spring(NamedTuple):
    """A sum of squares along each u_i alone: stiffness u² - 2 pull u + a constant."""

    stiffness: Tensor
    pull: Tensor

    def held(self, name: str) -> "Spring":
        return Spring(held(self.stiffness, f"{name}_stiffness"), held(self.pull, f"{name}_pull"))


class Linear(NamedTuple):
    """A linear function of v, as one of u. Large offsets cancel only once, at the centre."""

    at_centre: Array
    slopes: Array

    def __call__(self, u: Tensor, name: str) -> Tensor:
        return held(self.at_centre, f"{name}_at_centre") + held(self.slopes, f"{name}_slopes") @ u

    def spring(self, precision: Array | float = 1.0) -> Spring:
        """That of the sum of its squares, each multiplied by its precision."""
        weighted = self.slopes.T * precision
        return Spring(np.einsum("ij,ji->i", weighted, self.slopes), -weighted @ self.at_centre)


def whitening(
    xp: Any, data: Spring, root: Spring, level: Spring, a: Tensor, b: Tensor
) -> tuple[Tensor, Tensor]:
    """m and log L, when the prior's precision has grown by exp(a) and the data's by exp(b)."""
    alpha, beta = xp.exp(a), xp.exp(b)
    precision = beta * data.stiffness + (alpha * root.stiffness + level.stiffness)
    pull = beta * data.pull + (alpha * root.pull + level.pull)
    return pull / precision, -0.5 * xp.log(precision)


def whiten_in_full(squares: dict[str, tuple[Linear, Tensor]], e: Tensor) -> tuple[Tensor, Tensor]:
    """m + L e and log det L by a Cholesky factorisation, for precisions that do not keep in step.

    `squares` has the linear functions that are normal about zero, each with its precisions.
    """
    stiffness, pull = 0.0, 0.0
    for name, (linear, precision) in squares.items():
        slopes = held(linear.slopes, f"{name}_slopes")
        weighted = slopes.T * precision
        stiffness += weighted @ slopes
        pull -= weighted @ held(linear.at_centre, f"{name}_at_centre")
    lower = pt.linalg.cholesky(stiffness)
    half = pt.linalg.solve_triangular(lower, pull, lower=True, b_ndim=1)
    u = pt.linalg.solve_triangular(lower.T, half + e, lower=False, b_ndim=1)
    diagonal = pt.sum(held(np.eye(linear.slopes.shape[1]), "identity") * lower, axis=0)
    return u, -pt.sum(pt.log(diagonal))


def is_affordable(problem: Problem) -> bool:
    """Whether `whiten_in_full` takes under a millisecond or so."""
    width = problem.summary.width
    return (width + (problem.summary.n if problem.needs_rows else width)) * width**2 < 5e6


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates u, made for one guess at the precisions. Here a and b are offsets from it.

    Attributes:
        summary: The rows, each divided by its guessed σ_n.
        root: The prior's root, each row multiplied by its guessed √α.
        basis: B.
    """

    summary: Summary
    prior: Prior
    root: Array
    basis: Array
    centre: Array

    @classmethod
    def of(cls, summary: Summary, prior: Prior, log_alpha: Array) -> Self:
        root = prior.root * np.exp(log_alpha / 2).reshape(-1, 1)
        basis = _diagonalise(summary.least_squares.factor, root)
        return cls(summary, prior, root, basis, prior.mean)

    def misfit(self, matrix: Array, target: Array) -> Linear:
        """matrix @ v - target.

        A column of slopes that is all rounding error is made zero, as the precision that will
        multiply it can be of any size.
        """
        slopes = matrix @ self.basis
        error = 16 * EPS * np.linalg.norm(matrix, axis=0) @ np.abs(self.basis)
        slopes[:, np.linalg.norm(slopes, axis=0) <= error] = 0.0
        return Linear(matrix @ self.centre - target, slopes)

    def from_prior_mean(self, matrix: Array) -> Linear:
        """matrix @ (v - the prior's mean)."""
        return self.misfit(matrix, matrix @ self.prior.mean)

    @cached_property
    def springs(self) -> list[Spring]:
        """Those of the data, of the prior's root and of its level."""
        factor, target, _ = self.summary.least_squares
        level = np.zeros(len(self.centre)) if self.prior.intercept is None else self.prior.intercept
        parts = [self.misfit(factor, target), *map(self.from_prior_mean, (self.root, level[None]))]
        return [part.spring() for part in parts]

    def conditional(self, a: float, b: float) -> tuple[Array, Array]:
        """The mean of v given the precisions, and a square root of its covariance."""
        data, root, level = self.springs
        m, log_l = whitening(np, data, root, level, a, b)
        return self.centre + self.basis @ m, self.basis * np.exp(log_l)

    def centred(self, a: float, b: float) -> Self:
        """The same coordinates, with the conditional mean as their origin."""
        return replace(self, centre=self.conditional(a, b)[0])

    def log_evidence(self, ratio: Array, b: Array) -> Array:
        """log p(y | a, b) at a = ratio + b, up to a constant. The level's prior is taken as flat.

        The centre must still be the prior's mean.
        """
        (c2, pull), (s2, _), _ = self.springs
        n, (_, target, rss) = self.summary.n, self.summary.least_squares
        shrunk, width = self.root.shape
        s2 = np.where(np.arange(width) < width - shrunk, 0.0, s2)
        c2 = np.where(np.arange(width) < len(target), c2, 0.0)
        squares = np.divide(pull**2, c2, out=np.zeros(width), where=c2 > 0)
        prior = np.exp(ratio)[..., None] * s2
        misfit = rss + (prior / (c2 + prior)) @ squares
        log_det = np.log(c2 + prior).sum(axis=-1) - shrunk * ratio
        return np.asarray(0.5 * ((n + shrunk - width) * b - log_det - np.exp(b) * misfit))


def _diagonalise(data: Array, prior: Array) -> Array:
    """B such that data @ B and prior @ B each have orthogonal columns, the data's longest first."""
    stack = np.vstack([data, prior])
    largest_first = np.argsort(-np.abs(stack).max(axis=1))
    q = np.empty_like(stack)
    q[largest_first], r, pivots = linalg.qr(stack[largest_first], mode="economic", pivoting=True)
    _, lengths, axes = np.linalg.svd(q[: len(data)])
    # Lengths near 1 all look alike. The prior's along the same axes are small, and differ.
    alike = axes[: np.count_nonzero(lengths > 0.7)]
    alike[:] = np.linalg.svd(q[len(data) :] @ alike.T)[2][::-1] @ alike
    return np.asarray(linalg.solve_triangular(r, axes.T)[np.argsort(pivots)])
