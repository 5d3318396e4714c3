"""The exact posterior: a finite mixture of Gaussians, one for each node of the grid.

With α, β and θ all known there is one node, and this is the N(w_N, V_N) of `textbook`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from plumbfit.analytic.components import noise_terms
from plumbfit.analytic.draws import draw_from_grid, draw_weights, named_draws
from plumbfit.analytic.grid import Grid
from plumbfit.analytic.hyperparameters import hyperparameter_marginals
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.integrand import Integrand
from plumbfit.analytic.interface import Hyperparameter
from plumbfit.analytic.linear.moments import Moments
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.nodes import Nodes
from plumbfit.analytic.smoothing import Smoothing
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.spec import Problem, Unknown


def improper_hyperpriors(integrand: Integrand) -> str:
    """In words; empty if all are proper."""
    unknown = (prior for prior in integrand.priors.values() if isinstance(prior, Unknown))
    return " and ".join(str(prior.hyperprior) for prior in unknown if not prior.proper)


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    """p(w, θ, α, β | y), to the accuracy of its grid. `Posterior` says what its methods mean."""

    integrand: Integrand
    grid: Grid

    @property
    def exact(self) -> bool:
        return True

    @property
    def problem(self) -> Problem:
        return self.integrand.problem

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """The mixture's nodes, as a column of coordinates each, and their log weights."""
        return self.grid.nodes(self.integrand.variances)

    @cached_property
    def nodes(self) -> Nodes:
        return self.integrand.nodes(self.rule[0])

    @cached_property
    def weight(self) -> Array:
        return np.exp(self.rule[1])

    @property
    def size(self) -> int:
        return len(self.weight)

    @property
    def error(self) -> float:
        """The quadrature's own bound on its error, in sds, rounded up to a power of ten."""
        error = max(self.grid.error, self.grid.accuracy.tolerance)
        return float(10 ** np.ceil(np.log10(error)))

    @property
    def mode(self) -> Array:
        """The coordinates of the node with most weight."""
        return self.rule[0][:, self.weight.argmax()]

    @property
    def log_evidence(self) -> float:
        """log p(y), every constant included."""
        if reason := self.improper_prior:
            raise InputError(f"The evidence is undefined under an improper prior: {reason}.")
        coupled = self.integrand.reducer.coupled
        given = coupled.log_normaliser() if coupled else 0.0
        return self.grid.log_integral + self.integrand.constant - given

    @property
    def improper_prior(self) -> str | None:
        if self.problem.prior.flat_directions:
            return "the prior on the weights is flat"
        improper = improper_hyperpriors(self.integrand)
        return f"the noise has the prior {improper}" if improper else None

    @cached_property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        return hyperparameter_marginals(self.integrand, self.grid)

    def log_marginal(self, at: Mapping[str, Array]) -> Array:
        """The log density of some coordinates, up to a constant, with an axis for each in `at`."""
        keys, grid = self.integrand.keys, self.grid
        if any(keys[k] in at for k in self.integrand.shifts(list(self.mode))):
            raise InputError("This model has no such surface, as its grid is sheared across it.")
        table = self.integrand.log_density(*map(at.get, keys, grid.x))
        for key, spacing in zip(keys, np.ix_(*(a.log_spacing for a in grid.axes)), strict=True):
            table = table if key in at else table + spacing
        table = np.moveaxis(table, [keys.index(key) for key in at], range(len(at)))
        return np.asarray(logsumexp(table, axis=tuple(range(len(at), len(keys)))))

    @cached_property
    def mean(self) -> Array:
        """The mean of v. Where the tails are too heavy for one, the mean of the nodes' w_N."""
        spectra, u = self.nodes.gaussians.spectra, self.moments.mean
        return np.asarray(spectra.origin + spectra.basis[self.moments.reference, :, : len(u)] @ u)

    def curve(self, phi: Array) -> Mixture:
        nodes, moments = self.nodes, self.moments
        u = nodes.loadings(phi)
        offsets = u[moments.reference, :, : len(moments.mean)] @ moments.offsets
        variances = nodes.listed(nodes.gaussians.variance_of(u))
        spread = self._smoothed(nodes.listed(offsets), variances)
        return Mixture(self.weight, phi @ self.mean, moments.sd(u[moments.reference]), *spread)

    def curve_at(self, points: Points) -> Mixture:
        return self.curve(points.phi)

    def mean_at(self, points: Points) -> Array:
        return points.phi @ self.mean

    def curve_sd(self, phi: Array) -> Array:
        """`curve(phi).sd`, at a cost free of the number of nodes."""
        return self.moments.sd(self.nodes.loadings(phi, self.moments.reference))

    def covariance(self, phi: Array) -> Array:
        return self.moments.covariance(self.nodes.loadings(phi, self.moments.reference))

    def reading(self, points: Points) -> Mixture:
        if self.is_conditional(points):
            return self.conditional_reading(points)[0]
        curve = self.curve(points.phi)
        sd = np.sqrt(curve.sd**2 + self.noise_variance(points))
        variances = curve.variances + self.nodes.noise_variance(points)
        return Mixture(self.weight, curve.mean, sd, curve.offsets, variances)

    def is_conditional(self, points: Points) -> bool:
        """Whether the rows say anything about the noise at these points."""
        return bool(self.problem.coupling and points.extras)

    def conditional_reading(self, points: Points) -> tuple[Mixture, Array]:
        """A reading whose noise depends on that of the rows, and that noise's mean variance."""
        means, from_weights, noise = self.nodes.reading(points)
        mean = means @ self.weight
        offsets, variances = means - mean[:, None], from_weights + noise
        # Where a moment diverges, so does that of a reading far from every row.
        infinite = np.where(
            np.isinf(self.curve_sd(points.phi) + self.noise_variance(points)), np.inf, 0.0
        )
        sd = np.sqrt((offsets**2 + variances) @ self.weight) + infinite
        reading = Mixture(self.weight, mean, sd, *self._smoothed(offsets, variances))
        return reading, noise @ self.weight + infinite

    def noise_variance(self, points: Points) -> Array:
        variance, is_fitted = noise_terms(self.problem, self.nodes.theta, points)
        return np.asarray(self._mean_inverse_beta @ variance) if is_fitted else variance[0]

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Independent draws: θ, α and β from their continuous posterior, then v given them."""
        x = np.array(self.integrand.unsheared(draw_from_grid(self.grid, count, rng)))
        theta = {key: row[:, None] for key, row in zip(self.integrand.keys, x, strict=True)}
        return {"v": draw_weights(self.integrand, x, rng), **named_draws(self.problem, theta)}

    @cached_property
    def moments(self) -> Moments:
        spectra = self.nodes.gaussians.spectra
        heavy = [not finite for finite in self.integrand.tails.finite_variances]
        heavy[0] &= spectra.intercept is None
        counts = np.diff([0, spectra.both.start, spectra.both.stop, len(spectra.origin)])
        log_weight = self.nodes.tabled(self.rule[1])
        return Moments.of(self.nodes.gaussians, log_weight, np.repeat(heavy, counts))

    def _smoothed(self, offsets: Array, variances: Array) -> tuple[Array, Array]:
        return self._smoothing(offsets, variances) if self._smoothing else (offsets, variances)

    @cached_property
    def _smoothing(self) -> Smoothing | None:
        return Smoothing(self.grid, *self.rule) if self.integrand.reducer.pinned else None

    @cached_property
    def _mean_inverse_beta(self) -> Array:
        """Σ weight / β over the nodes of each θ. It is summed in logs, for heavy tails."""
        sums = bounded_exp(self.nodes.tabled(self.rule[1]) - self.nodes.log_beta).sum(axis=1)
        return (
            sums if self.integrand.tails.finite_variances.data_only else np.full(len(sums), np.inf)
        )
