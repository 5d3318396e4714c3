"""p(y, θ, α, β) for a curve, whose Φ, offset and weak prior are rebuilt at each θ."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plumbfit.analytic.components import log_prior_precision
from plumbfit.analytic.grid import Span
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.linear.squares import Squares
from plumbfit.analytic.nonlinear.reducer import CurveReducer, Reduced
from plumbfit.arrays import Array, blocks
from plumbfit.design.curve.projection import ROUNDING
from plumbfit.spec import Nonlinear, Prior


class CurveIntegrand(Integrand):
    """Its `spans` hold the curve's unknowns at their best fit. The lattice is what moves them."""

    @cached_property
    def reducer(self) -> CurveReducer:
        return CurveReducer(self.problem)

    @cached_property
    def component(self) -> Nonlinear:
        found = self.problem.component(Nonlinear)
        assert found is not None
        return found

    def shifts(self, x: Sequence[Array]) -> dict[int, Array]:
        """None: the lattice follows ridges by itself."""
        return {}

    def spectra(self, outer: Array) -> Spectra:
        """Only the last is remembered, as a lattice never returns to a node."""
        if len(outer) > 1:
            return self.diagonalise(outer)
        if self._spectra is None or outer.tobytes() not in self._positions:
            self._spectra, self._positions = self.diagonalise(outer), {outer.tobytes(): 0}
        return self._spectra

    def diagonalise(self, outer: Array, reduced: Reduced | None = None) -> Spectra:
        theta, prior = self.theta(outer), self.problem.prior
        squares, unweighted = reduced or self.reducer.reduced(theta)
        factors, width = log_prior_precision(self.problem, theta), len(prior.mean)
        if not len(prior.root) and prior.intercept is None:
            return _under_flat_prior(squares, prior, self._least_diagonal)
        if len(prior.root) < width or factors.any():
            factor = squares.factor + _raised(squares.factor, self._least_diagonal)
            return Spectra.of(squares._replace(factor=factor), prior, factors, self.log_ratio)
        basis, following = self._inverse_root[None], self.component.width
        if following and unweighted is not None:
            _, lengths, axes = np.linalg.svd(unweighted @ basis)
            basis = basis @ axes.mT / np.hypot(lengths / following, self.component.floor)[:, None]
        left, c, axes = np.linalg.svd(squares.factor @ basis)
        basis, c = basis @ axes.mT, np.maximum(c, ROUNDING * c[:, :1] + 1e-100)
        if following and unweighted is None:  # The prior is diagonal in the same coordinates.
            s = np.hypot(c / following, self.component.floor)
            basis, c = basis / s[:, None], c / s
        d = np.vecmat(squares.target - squares.factor @ prior.mean, left)
        return _spectra(squares, prior, slice(0, width), basis, c, np.ones_like(c), d, 0.0)

    @cached_property
    def theta_spans(self) -> list[Span]:
        best = zip(self.problem.curve_keys, self.problem.minima.theta[0], strict=True)
        fixed = {key: float(Link.of(self.priors[key]).coordinate(np.array(x))) for key, x in best}
        keys = self.keys[:-2]
        return [fixed[k] if k in fixed else self._span(k, self.search_marks(k)) for k in keys]

    def log_precisions_prior(self, log_alpha: Array, log_beta: Array) -> Array:
        """The log density of those of the two that are unknown."""
        pairs = (("alpha", log_alpha), ("beta", log_beta))
        unknown = (
            self.hyperpriors[key].log_density(x) for key, x in pairs if key in self.hyperpriors
        )
        return sum(unknown, np.zeros(np.broadcast_shapes(log_alpha.shape, log_beta.shape)))

    def log_hyperprior(self, *axes: Array, but: str | None = None) -> Array:
        *theta, log_alpha, log_beta = self.mesh(*axes)
        own = (
            self.hyperpriors[k].log_density(x)
            for k, x in zip(self.keys, theta, strict=False)
            if k in self.hyperpriors
        )
        return sum(own, self.log_precisions_prior(log_alpha, log_beta))

    def is_singular(self, outer: Array) -> np.ndarray:
        """Where a column of Φ is all but nothing, or all but a combination of the others."""
        factor = self.reducer.squares(self.theta(outer)).factor
        return np.asarray(
            (np.abs(np.linalg.diagonal(factor)) < 1e3 * self._least_diagonal).any(axis=1)
        )

    @cached_property
    def _inverse_root(self) -> Array:
        return np.asarray(np.linalg.inv(self.problem.prior.root))

    @cached_property
    def _least_diagonal(self) -> Array:
        """Under this, a column counts as lost to rounding beside its size at the reference."""
        columns = self.problem.summary.unweighted.r[:, :-1]
        return np.asarray(ROUNDING * np.linalg.norm(columns, axis=0) + 1e-100)


def log_evidence_table(spectra: Spectra, log_alpha: Array, log_beta: Array) -> Array:
    """log p(y | θ, α, β) as (K, P), for P pairs of α and β."""
    table = np.empty((len(spectra), len(log_beta)))
    for rows in blocks(len(table), (len(spectra.origin) + 2) * len(log_beta), 1 << 16):
        gaussians = Gaussians.at(spectra[rows], log_alpha[None], log_beta[None])
        table[rows] = gaussians.log_evidence_without_rss - gaussians.misfit
    return table


def _raised(factor: Array, least: Array) -> Array:
    """What to add to triangles so that they have inverses."""
    return np.asarray(
        np.maximum(least - np.abs(np.linalg.diagonal(factor)), 0)[..., None] * np.eye(len(least))
    )


def _under_flat_prior(squares: Squares, prior: Prior, least: Array) -> Spectra:
    factor, width = squares.factor + _raised(squares.factor, least), len(prior.mean)
    log_det = -np.log(np.abs(np.linalg.diagonal(factor))).sum(axis=1)
    c, d = np.ones_like(squares.target), squares.target - factor @ prior.mean
    return _spectra(
        squares, prior, slice(width, width), np.linalg.inv(factor), c, 0 * c, d, log_det
    )


def _spectra(
    squares: Squares,
    prior: Prior,
    both: slice,
    basis: Array,
    c: Array,
    s: Array,
    d: Array,
    log_det: Array | float,
) -> Spectra:
    """As `Spectra.of`, which is several times slower for thousands of small matrices."""
    n, _, _, rss, log_unit, log_errors, rounding = squares
    constant = log_det - log_errors - n / 2 * math.log(2 * math.pi)
    return Spectra(n, prior.mean, both, basis, c, s, d, None, rss, rounding, log_unit, constant)
