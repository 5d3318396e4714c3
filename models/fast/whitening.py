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
from plumbfit.models.effects import Tensor
from plumbfit.models.fast.graphs import shared
from plumbfit.spec import Prior


class Factor(NamedTuple):
    """A Gaussian factor in each u_i alone: exp(information u - precision u² / 2)."""

    precision: Tensor
    information: Tensor

    def as_input(self, name: str) -> "Factor":
        return Factor(*(shared(x, f"{name}_{field}") for field, x in self._asdict().items()))


class Linear(NamedTuple):
    """A linear function of v, as one of u. Large offsets cancel only once, at the centre."""

    at_centre: Array
    slopes: Array

    def __call__(self, u: Tensor, name: str) -> Tensor:
        return (
            shared(self.at_centre, f"{name}_at_centre") + shared(self.slopes, f"{name}_slopes") @ u
        )

    def factor(self, precision: Array | float = 1.0) -> Factor:
        """The diagonal of the factor in which each entry is N(0, 1/precision)."""
        weighted = self.slopes.T * precision
        return Factor(np.einsum("ij,ji->i", weighted, self.slopes), -weighted @ self.at_centre)


def mean_and_scale(
    xp: Any, data: Factor, root: Factor, intercept: Factor, a: Tensor, b: Tensor
) -> tuple[Tensor, Tensor]:
    """m and log L, when the prior's precision has grown by exp(a) and the data's by exp(b).

    `xp` is NumPy for arrays, or `pytensor.tensor` for variables.
    """
    alpha, beta = xp.exp(a), xp.exp(b)
    precision = beta * data.precision + (alpha * root.precision + intercept.precision)
    information = beta * data.information + (alpha * root.information + intercept.information)
    return information / precision, -0.5 * xp.log(precision)


def whiten_in_full(squares: dict[str, tuple[Linear, Tensor]], e: Tensor) -> tuple[Tensor, Tensor]:
    """m + L e and log det L by a Cholesky factorisation, where precisions change by unlike factors.

    `squares` has the linear functions that are normal about zero, each with its precisions.
    """
    total, information = 0.0, 0.0
    for name, (linear, precision) in squares.items():
        slopes = shared(linear.slopes, f"{name}_slopes")
        weighted = slopes.T * precision
        total += weighted @ slopes
        information -= weighted @ shared(linear.at_centre, f"{name}_at_centre")
    lower = pt.linalg.cholesky(total)
    half = pt.linalg.solve_triangular(lower, information, lower=True, b_ndim=1)
    u = pt.linalg.solve_triangular(lower.T, half + e, lower=False, b_ndim=1)
    diagonal = pt.sum(shared(np.eye(linear.slopes.shape[1]), "identity") * lower, axis=0)
    return u, -pt.sum(pt.log(diagonal))


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coordinates u, made for one guess at the precisions.

    a and b are the logs of the factors by which the prior's and the data's precisions exceed it.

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
    def of(cls, summary: Summary, prior: Prior, precision: Array) -> Self:
        root = prior.root * np.sqrt(precision)[:, None]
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
    def factors(self) -> list[Factor]:
        """Those of the data, of the prior's root and of the prior on the intercept."""
        factor, target, _ = self.summary.least_squares
        intercept = self.prior.stacked[len(self.root) :]
        parts = [self.misfit(factor, target), *map(self.from_prior_mean, (self.root, intercept))]
        return [part.factor() for part in parts]

    def conditional(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The mean of v given the precisions, and a square root of its covariance."""
        data, root, intercept = self.factors
        m, log_l = mean_and_scale(np, data, root, intercept, a, b)
        return self.centre + self.basis @ m, self.basis * np.exp(log_l)

    def centred(self, a: Array, b: Array) -> Self:
        """The same coordinates, with the conditional mean as their origin."""
        return replace(self, centre=self.conditional(a, b)[0])

    def log_volume(self, a: Array, b: Array) -> Array:
        """log det L, for each pair of a and b."""
        data, root, intercept = self.factors
        log_l = mean_and_scale(np, data, root, intercept, a[..., None], b[..., None])[1]
        return np.asarray(log_l.sum(axis=-1))

    def log_evidence(self, ratio: Array, b: Array) -> Array:
        """log p(y | a, b) at a = ratio + b, up to a constant.

        The intercept's prior is taken as flat. The centre must still be the prior's mean.
        """
        (c2, information), (s2, _), _ = self.factors
        n, (_, target, rss) = self.summary.n, self.summary.least_squares
        shrunk, width = self.root.shape
        s2 = np.where(np.arange(width) < width - shrunk, 0.0, s2)
        c2 = np.where(np.arange(width) < len(target), c2, 0.0)
        squares = np.divide(information**2, c2, out=np.zeros(width), where=c2 > 0)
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
    # Singular values near 1 are too close to tell their axes apart. The prior's are then small,
    # so its SVD can.
    alike = axes[: np.count_nonzero(lengths > 0.7)]
    alike[:] = np.linalg.svd(q[len(data) :] @ alike.T)[2][::-1] @ alike
    return np.asarray(linalg.solve_triangular(r, axes.T)[np.argsort(pivots)])
