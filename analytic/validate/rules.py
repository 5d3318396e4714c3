"""Quadrature rules over (θ, log α, log β) that can tell whether they suit one row.

Adding or removing a row multiplies their posterior by that row's density, or by its inverse. Among
many rows the factor is nearly flat and a few nodes integrate it; an outlier's can move the mass off
the grid. So each rule carries checks, and a row that fails them goes on to a finer rule.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from plumbfit.analytic.grid import Grid, log_sum
from plumbfit.analytic.integrand import combinations
from plumbfit.analytic.nonlinear.errors import parities
from plumbfit.analytic.nonlinear.interpolation import chebyshev_terms
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.predict.thinning import few_weights
from plumbfit.arrays import Array, blocks
from plumbfit.design.rows import Rows

# With fewer rows, each moves the posterior too far for the Gauss rules.
_MANY_ROWS = 500


@dataclass(frozen=True, eq=False)
class Rule:
    """J nodes.

    Attributes:
        x: A column of coordinates for each.
        used: 1 at the nodes that give the answer, and 0 at those that only check it.
        checks: Rows that, applied to masses on the nodes, give errors in units of a tolerance.
    """

    x: Array
    log_weight: Array
    used: Array
    checks: Array

    @classmethod
    def on_grid(cls, grid: Grid, log_weight: Array, stride: int = 1) -> Self:
        """Those weights wherever the grid has mass.

        The checks are that little mass is on the edge, and that every other node alone gives
        nearly the same. The error of all the nodes is about the square of that difference;
        or its cube, where the difference is as large as a coarse grid's.
        """
        tolerance, nodes = _tolerance(grid), (slice(None, None, stride),) * len(grid.axes)
        keep = grid.log_weight[nodes] > grid.log_weight.max() + 2 * math.log(tolerance)
        index, free = np.nonzero(keep), [k for k, axis in enumerate(grid.axes) if not axis.fixed]
        inside = keep.copy()
        for k in free:
            lines, kept = inside.swapaxes(0, k), keep.swapaxes(0, k)
            lines[1:-1] &= kept[:-2] & kept[2:]
            lines[[0, -1]] = False
        allowed = tolerance ** (1 / 2 if grid.accuracy.is_fine else 1 / 3)
        halves = [(-1.0) ** index[k] / allowed for k in free]
        checks = np.array([*halves, ~inside[index] / tolerance])
        log_weight = log_weight[nodes][keep] + len(free) * math.log(stride)
        x = grid.coordinates([stride * each for each in index])
        return cls(x, log_weight, np.ones(len(log_weight)), checks)

    @classmethod
    def on_lattice(cls, posterior: CurvePosterior, is_sparse: bool) -> Self:
        """The same for a curve. A sparse one takes only two lattices with longer steps."""
        lattice, tolerance = posterior.lattice, posterior.error
        signs = 1.0 - 2 * parities(lattice)[:, ~lattice.layout.space.is_level]
        log_weight = lattice.values.table - lattice.log_integral
        keep = log_weight > log_weight.max() + 2 * math.log(tolerance)
        if is_sparse:
            every = 4 if signs.shape[1] == 1 else 1
            signs = 1.0 - 2 * (lattice.index // every % 2)
            keep &= ((lattice.index % every == 0) & (signs == signs[:, :1])).all(axis=1)[:, None]
        on_edge = log_weight < log_weight.max() + 2 * math.log(tolerance) + 1
        on_edge |= ~lattice.is_inner[:, None] | lattice.layout.precisions.on_edge
        k, p = np.nonzero(keep)
        x = np.vstack(
            [lattice.values.outer[k].T, np.array(lattice.layout.precisions.nodes[:2])[:, p]]
        )
        checks = np.vstack([signs[k].T / (10 * tolerance), on_edge[keep] / tolerance])
        return cls(x, log_weight[keep] - log_sum(log_weight[keep]), np.ones(len(k)), checks)

    @classmethod
    def matching_moments(cls, posterior: CurvePosterior) -> Self | None:
        """Few nodes with one mode's moments up to the fourth, checked by some up to the third."""
        from scipy.optimize import nnls

        lattice, whole = posterior.lattice, cls.on_lattice(posterior, is_sparse=True)
        if np.bincount(lattice.patch, lattice.mass).max() < 1 - posterior.error / 10:
            return None
        mass, x = np.exp(whole.log_weight), whole.x[np.ptp(whole.x, axis=1) > 0].T
        x = x - mass @ x
        u = x @ np.linalg.inv(np.linalg.cholesky(x.T * mass @ x)).T / 4
        chance, parts = np.sqrt(mass) / np.sqrt(mass).sum(), []
        for degree in (4, 3):
            moments = sum(mass[p] @ chebyshev_terms(u[p], degree) for p in blocks(len(u), 100))
            some = np.unique(np.random.default_rng(degree).choice(len(u), 1000, p=chance))
            weight, missed = nnls(chebyshev_terms(u[some], degree).T, moments)
            if missed > 1e-10:
                return None
            parts.append((some[weight > 0], weight[weight > 0]))
        some, weight = map(np.concatenate, zip(*parts, strict=True))
        used = np.repeat([1.0, 0.0], [len(part[0]) for part in parts])
        return cls(whole.x[:, some], np.log(weight), used, (2 * used[None] - 1) / posterior.error)

    @classmethod
    def gauss(cls, grid: Grid) -> Self | None:
        """Three nodes along each axis, checked by two. None if the axes are too dependent."""
        fine, coarse = _product_rule(grid, 3), _product_rule(grid, 2)
        *x, weight = np.hstack([fine, coarse])
        if weight.min() <= 0:
            return None
        used = np.repeat([1.0, 0.0], [fine.shape[1], coarse.shape[1]])
        return cls(np.array(x), np.log(weight), used, (2 * used[None] - 1) / 10 / _tolerance(grid))

    @classmethod
    def thinned(cls, posterior: ExactPosterior, rows: Rows) -> Self | None:
        """Few nodes that predict such rows as all do, checked by another such set."""
        fine, other = (few_weights(posterior, rows, np.array([[p], [1 - p]])) for p in (0.01, 0.15))
        if fine is None or other is None:
            return None
        kept, total = fine + other > 0, fine + other
        checks = (fine - other)[None, kept] / total[kept] / _tolerance(posterior.grid)
        return cls(posterior.rule[0][:, kept], np.log(total[kept] / 2), np.ones(kept.sum()), checks)

    def reweighted(self, log_factor: Array) -> tuple[Array, Array, np.ndarray]:
        """For factors (J, M): the log of each one's mean, the new weights, and which pass."""
        terms = self.log_weight[:, None] + log_factor
        top = terms.max(axis=0)
        mass = np.exp(terms - top)
        total = self.used @ mass
        passed = (np.abs(self.checks @ mass) < total).all(axis=0)
        mass *= self.used[:, None]
        return top + np.log(total), mass / total, passed


def by_cheapest_rule(
    posterior: ExactPosterior, rows: Rows, count: int, evaluate: Callable[[Rule, np.ndarray], Array]
) -> tuple[Array, np.ndarray]:
    """A table with a column for each of `count` such `rows`, and the rows that no rule suited.

    `evaluate` gives the columns at some positions, with a last line that is 1 where the rule's
    checks pass.
    """
    rules, pending = _rules(posterior, rows, count), np.arange(count)
    table = evaluate(next(rules), pending)
    while len(pending := np.flatnonzero(table[-1] == 0)) and (rule := next(rules, None)):
        table[:, pending] = evaluate(rule, pending)
    return table[:-1], pending


def _tolerance(grid: Grid) -> float:
    """The error allowed in a row's log density. A grid over several θ is coarser."""
    return 1e-7 if grid.accuracy.is_fine else 3e-4


def _rules(posterior: ExactPosterior, rows: Rows, count: int) -> Iterator[Rule]:
    if isinstance(posterior, CurvePosterior):
        if len(posterior.lattice.layout.space) and not posterior.lattice.layout.space.places:
            if count >= _MANY_ROWS and (few := Rule.matching_moments(posterior)):
                yield few
            yield Rule.on_lattice(posterior, is_sparse=True)
        yield Rule.on_lattice(posterior, is_sparse=False)
        return
    grid, rule = posterior.grid, None
    is_point = grid.log_weight.size == 1
    if posterior.problem.summary.n >= _MANY_ROWS and not is_point and grid.accuracy.is_fine:
        rule = Rule.gauss(grid)
    elif count >= _MANY_ROWS and not grid.accuracy.is_fine:
        rule = Rule.thinned(posterior, rows)
    if rule:
        yield rule
    for stride in range(1 if is_point else grid.accuracy.stride, 0, -1):
        yield Rule.on_grid(grid, grid.log_weight, stride)


def _product_rule(grid: Grid, order: int) -> Array:
    """Each marginal's Gauss nodes; then a row of weights, which fit the joint moments."""
    weight, nodes = np.exp(grid.log_weight), []
    for k, axis in enumerate(grid.axes):
        x, lagrange = _gauss_nodes(axis.x, np.exp(grid.log_marginal(k)), order)
        weight = np.tensordot(weight, lagrange, (0, 0))
        nodes.append(x)
    return np.vstack([combinations(nodes).T, weight.ravel()])


def _gauss_nodes(x: Array, mass: Array, order: int) -> tuple[Array, Array]:
    """The nodes for masses at x (Golub-Welsch), and their Lagrange polynomials at x."""
    if len(x) == 1:
        return x, np.ones((1, 1))
    mean = mass @ x
    sd = np.sqrt(mass @ (x - mean) ** 2)
    z = (x - mean) / sd
    powers = np.vander(z, order, increasing=True)
    q = np.linalg.qr(np.sqrt(mass)[:, None] * powers)[0]
    nodes = np.linalg.eigvalsh(q.T @ (z[:, None] * q))
    return mean + sd * nodes, powers @ np.linalg.inv(np.vander(nodes, increasing=True))
