"""The nodes in α and β, which every node of the lattice shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from plumbfit.analytic.axis import Axis
from plumbfit.analytic.grid import log_volume
from plumbfit.analytic.integrand import Integrand, combinations
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.nonlinear.integrand import CurveIntegrand, log_evidence_table
from plumbfit.arrays import Array


class OverTheta(Integrand):
    """p(y, α, β): the integrand of a curve, summed over K values of θ with these log volumes."""

    def __init__(self, whole: CurveIntegrand, spectra: Spectra, log_volume: Array) -> None:
        vars(self).update(vars(whole))
        self.keys, self.effects, self.constant = ["alpha", "beta"], [], 0.0
        self.tails, self.each, self.log_volume = whole.tails, spectra, log_volume

    def relative_log_evidence(self, *axes: Array, where: np.ndarray | None = None) -> Array:
        table = log_evidence_table(self.each, *combinations(axes).T) + self.log_volume[:, None]
        return log_sums(table).reshape([*map(len, axes)])


@dataclass(frozen=True, eq=False)
class Precisions:
    """A grid over log α and log β.

    Attributes:
        axes: Fine enough for a marginal at any one θ.
        stride: The nodes are this many times as far apart, which is enough for an integral.
        centre: The means of log α and log β at the θ for which the axes were made.
        kept: Which of the nodes matter; by default, all.
    """

    integrand: CurveIntegrand
    axes: tuple[Axis, ...]
    stride: float
    centre: Array
    kept: np.ndarray | None = None

    @cached_property
    def nodes(self) -> tuple[Array, Array, Array]:
        """log α, log β, and the log of each node's volume times its hyperprior."""
        axes = [replace(axis, step=axis.step * self.stride) for axis in self.axes]
        x = combinations([axis.x for axis in axes]).T
        log_weight = log_volume(axes).ravel() + self.integrand.log_precisions_prior(*x)
        kept = slice(None) if self.kept is None else self.kept
        return x[0, kept], x[1, kept], log_weight[kept]

    @property
    def on_edge(self) -> np.ndarray:
        """Which nodes have the least or the greatest of either coordinate, if it is unknown."""
        pairs = zip(self.axes, self.nodes, strict=False)
        return np.asarray(
            np.any([(not a.fixed) & ((x == x.min()) | (x == x.max())) for a, x in pairs], axis=0)
        )

    def widened(self, means: Array, mass: Array) -> Self:
        """Made to suit K values of θ, with these masses and means of (log α, log β); or itself."""
        live, axes = mass > 1e-7 * mass.max(), list(self.axes)
        for k, (axis, own) in enumerate(zip(self.axes, means[live].T, strict=True)):
            if axis.fixed:
                continue
            middle = np.average(own, weights=mass[live])
            sd, shift = (
                np.sqrt(np.average((own - middle) ** 2, weights=mass[live])),
                middle - self.centre[k],
            )
            if np.hypot(3 * sd, shift) < 0.6 * min(axis.scales):
                continue
            factor = float(np.hypot(1, 5 * sd / min(axis.scales)))
            axes[k] = Axis(
                tuple(c + shift for c in axis.centres),
                tuple(s * factor for s in axis.scales),
                axis.low + own.min() - self.centre[k],
                axis.high + own.max() - self.centre[k],
                axis.step / factor,
            )
        if tuple(axes) == self.axes:
            return self
        return replace(
            self, axes=tuple(axes), centre=np.average(means, axis=0, weights=mass), kept=None
        )

    def pruned(self, log_mass: Array, least: float) -> Self:
        """Without the nodes whose masses, and whose parts in the noise's variance, are so small."""
        kept = log_mass > log_mass.max() + np.log(least)
        if self.integrand.tails.finite_variances.data_only:
            moment = log_mass - self.nodes[1]
            kept |= moment > moment.max() + np.log(least)
        return replace(self, kept=kept)


def log_sums(table: Array) -> Array:
    """log Σ exp, down each column."""
    top = table.max(axis=0)
    return np.asarray(top + np.log(np.exp(table - top).sum(axis=0)))


def standing_in(table: Array, log_beta: Array, tolerance: float) -> tuple[np.ndarray, Array] | None:
    """A few of a table's K rows, and log factors with which they have the sums of its columns."""
    from scipy.optimize import nnls

    top = table.max(axis=1)
    given = np.exp(table - top[:, None])
    mean = given @ log_beta / given.sum(axis=1)
    order = np.argsort(mean)
    places = np.searchsorted(mean[order], np.linspace(mean.min(), mean.max(), 100))
    some = np.unique(order[np.r_[places.clip(max=len(mean) - 1), : len(mean) : len(mean) // 100]])
    sums = np.exp(top - top.max()) @ given
    factors, missed = nnls(given[some].T / sums[:, None], np.ones(len(sums)), maxiter=10_000)
    some, factors = some[factors > 0], factors[factors > 0]
    return (some, np.log(factors) + top.max() - top[some]) if missed < tolerance else None


def gauss_rules(
    x: Array, mass: Array, share: Array, tolerance: float
) -> tuple[Array, Array] | None:
    """For each row of masses at the values `x` of log β, a few nodes and their weights, as (K, q).

    q is the least that gives the CDF of the mixture of Gaussians for the row with the largest
    `share`. None if that is many. Most rows are that one but for a shift, and take its rule.
    """
    mean, best = mass @ x, share.argmax()
    centred = x - mean[:, None]
    variance = np.vecdot(mass, centred**2)
    cost = share * np.abs(variance - variance[best])
    order = np.argsort(cost)
    own = order[np.cumsum(cost[order]) > tolerance]
    z = np.array([[0.5], [1], [2], [3], [4], [6]])
    exact = ndtr(-z * np.exp(centred[best].clip(-50, 50) / 2)) @ mass[best]
    for count in range(2, min(len(x) // 2, 13)):
        nodes, weights = _golub_welsch(centred[[best]], mass[[best]], count)
        found = ndtr(-z * np.exp(nodes.clip(-50, 50) / 2)) @ weights[0]
        if np.abs(found - exact).max() < tolerance:
            nodes, weights = nodes.repeat(len(mass), axis=0), weights.repeat(len(mass), axis=0)
            nodes[own], weights[own] = _golub_welsch(centred[own], mass[own], count)
            return nodes + mean[:, None], weights
    return None


def _golub_welsch(x: Array, mass: Array, order: int) -> tuple[Array, Array]:
    """By the eigenvectors of the recurrence of each row's orthogonal polynomials."""
    matrix, before, now = np.zeros((len(x), order, order)), np.zeros(()), np.sqrt(mass)
    for k in range(order):
        after = x * now
        matrix[:, k, k] = np.vecdot(after, now)
        if k + 1 < order:
            after -= matrix[:, k, k, None] * now + matrix[:, k, k - 1, None] * before
            matrix[:, k + 1, k] = np.sqrt(np.vecdot(after, after))
            before, now = now, after / (matrix[:, k + 1, k, None] + 1e-300)
    nodes, vectors = np.linalg.eigh(matrix)
    return nodes, vectors[:, 0] ** 2
