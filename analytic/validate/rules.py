"""Quadrature rules over (log α, log β) that can tell whether they suit one row.

Adding or removing a row multiplies the posterior of α and β by that row's density, or by its
inverse. Among many rows the factor is nearly flat and a few nodes integrate it; an outlier's can
move the mass off the grid. So each rule carries checks, and a row that fails them is passed on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from plumbfit.analytic.integrate import Grid
from plumbfit.analytic.linear.spectrum import Spectrum
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.surface import Surface
from plumbfit.arrays import Array
from plumbfit.design.rows import Rows

# How far two Gauss rules may differ, and a grid from every other node of it (the grid's own error
# is about the square of that); and the mass that may lie on a grid's edge.
_GAUSS_TOLERANCE, _HALF_GRID_TOLERANCE, _EDGE_TOLERANCE = 1e-6, 3e-4, 1e-7
# Nodes this far below the heaviest, in the log, are dropped.
_DEPTH = 32.0
# With fewer rows, each moves the posterior too far for the Gauss rules.
_MANY_ROWS = 500


@dataclass(frozen=True, eq=False)
class Rule:
    """K nodes, in runs of equal b.

    Attributes:
        used: 1 at the nodes that give the answer, and 0 at those that only check it.
        checks: Rows that, applied to masses on the nodes, give errors in units of a tolerance.
    """

    a: Array
    b: Array
    log_weight: Array
    used: Array
    checks: Array

    @classmethod
    def on_grid(cls, grid: Grid, log_weight: Array, stride: int = 1) -> Self:
        """Those weights wherever the grid has mass, checked by half of them and at the edge."""
        nodes = np.s_[::stride, ::stride]
        keep = grid.log_weight[nodes] > grid.log_weight.max() - _DEPTH
        padded, inside = np.pad(keep, 1), keep.copy()
        j, i = np.nonzero(keep.T)
        checks = []
        if not grid.a.fixed:
            inside &= padded[:-2, 1:-1] & padded[2:, 1:-1]
            checks.append((-1.0) ** i / _HALF_GRID_TOLERANCE)
        if not grid.b.fixed:
            inside &= padded[1:-1, :-2] & padded[1:-1, 2:]
            checks.append((-1.0) ** j / _HALF_GRID_TOLERANCE)
        checks.append(~inside[i, j] / _EDGE_TOLERANCE)
        i, j, spacing = i * stride, j * stride, (len(checks) - 1) * np.log(stride)
        log_weight = log_weight[i, j] + spacing
        return cls(grid.a.x[i], grid.b.x[j], log_weight, np.ones(len(i)), np.array(checks))

    @classmethod
    def gauss(cls, grid: Grid) -> Self | None:
        """Three nodes along each axis, checked by two. None if α and β are too dependent."""
        fine, coarse = _product_rule(grid, 3), _product_rule(grid, 2)
        a, b, weight = np.hstack([fine, coarse])
        if weight.min() <= 0:
            return None
        used = np.repeat([1.0, 0.0], [fine.shape[1], coarse.shape[1]])
        return cls(a, b, np.log(weight), used, (2 * used[None] - 1) / _GAUSS_TOLERANCE)

    def tilted(self, log_factor: Array) -> tuple[Array, Array, np.ndarray]:
        """For factors (K, M): the log of each one's mean, the new weights, and which to trust."""
        terms = self.log_weight[:, None] + log_factor
        top = terms.max(axis=0)
        mass = np.exp(terms - top)
        total = self.used @ mass
        trusted = (np.abs(self.checks @ mass) < total).all(axis=0)
        mass *= self.used[:, None]
        return top + np.log(total), mass / total, trusted

    def runs(self, surface: Surface) -> list["Run"]:
        """The nodes, grouped by the spectrum that they share."""
        scatter = surface.problem.noise.kind == "scatter"
        return [
            Run(spectrum, self.a[run], at, float(self.b[run][0]) if scatter else None)
            for run, spectrum, at in surface.spectra(self.b)
        ]


@dataclass(frozen=True, eq=False)
class Run:
    """Nodes at which row n has the noise variance scale_n² / exp(b)."""

    spectrum: Spectrum
    a: Array
    b: Array
    log_scatter_precision: float | None

    def scale(self, rows: Rows) -> Array:
        if rows.err is None:
            return np.ones(len(rows))
        if self.log_scatter_precision is None:
            return rows.err
        log_variance = np.logaddexp(2 * np.log(rows.err), -self.log_scatter_precision)
        return np.asarray(np.exp((log_variance + self.b[0]) / 2))


def by_cheapest_rule(
    posterior: ExactPosterior, count: int, evaluate: Callable[[Rule, np.ndarray], Array]
) -> tuple[Array, np.ndarray]:
    """A table with a column for each of `count` rows, and the rows that no rule suited.

    `evaluate` gives the columns at some positions, with a last line that is 1 where trusted.
    """
    rules, pending = _rules(posterior), np.arange(count)
    table = evaluate(next(rules), pending)
    while len(pending := np.flatnonzero(table[-1] == 0)) and (rule := next(rules, None)):
        table[:, pending] = evaluate(rule, pending)
    return table[:-1], pending


def _rules(posterior: ExactPosterior) -> Iterator[Rule]:
    many = posterior.problem.summary.n >= _MANY_ROWS and posterior.grid.log_weight.size > 1
    if many and (rule := Rule.gauss(posterior.grid)):
        yield rule
    for stride in (2, 1) if posterior.grid.log_weight.size > 1 else (1,):
        yield Rule.on_grid(posterior.grid, posterior.grid.log_weight, stride)


def _product_rule(grid: Grid, order: int) -> Array:
    """Lines of a, b and weight: each marginal's Gauss nodes, weighted to fit the joint moments."""
    mass = np.exp(grid.log_weight)
    a, along_a = _gauss_nodes(grid.a.x, mass.sum(axis=1), order)
    b, along_b = _gauss_nodes(grid.b.x, mass.sum(axis=0), order)
    weight = along_b.T @ mass.T @ along_a
    return np.array([np.tile(a, len(b)), np.repeat(b, len(a)), weight.ravel()])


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
