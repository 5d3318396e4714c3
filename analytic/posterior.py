"""The exact posterior: a finite mixture of Gaussians, one for each node of the grid.

Known α and β are the case of one node.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plumbfit.analytic.draws import draw_from_grid
from plumbfit.analytic.hyperpriors import bounded_exp
from plumbfit.analytic.integrate import Grid, Tilt, covering, integrate
from plumbfit.analytic.interface import Hyperparameter
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.gsvd import BEYOND_PRECISION
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.moments import Moments
from plumbfit.analytic.scalar import ScalarMarginal
from plumbfit.analytic.surface import Surface
from plumbfit.arrays import EPS, Array
from plumbfit.design.rows import Points
from plumbfit.errors import InputError
from plumbfit.spec import Noise, Problem, Unknown

# Each hyperparameter is exp(power × x), for x on this axis of the grid.
_HYPERPARAMETERS = {"sigma": (1, -0.5), "alpha": (0, 1.0), "beta": (1, 1.0)}


def _power(axis: int, power: float) -> Tilt:
    return lambda a, b: power * (a, b)[axis]


def solve(problem: Problem) -> "ExactPosterior":
    """Integrate out the weights in closed form, then unknown α and β by quadrature."""
    if reason := problem.sampled_because:
        raise InputError(f"A model with {reason} has no exact posterior.")
    posterior = _solve(Surface(problem))
    if not posterior.surface.spectrum.resolved:
        a, b, log_weight = posterior.nodes
        best = log_weight.argmax()
        _, _, at = next(posterior.surface.spectra(b[best : best + 1]))
        posterior = _solve(Surface(problem, float(np.clip(a[best] - at[0], -400, 400))))
    if _can_cancel(problem):
        # A prior can pin w down far more tightly than the terms of w = T v, which then cancel.
        to_named = problem.basis.to_named
        terms = np.abs(to_named) @ posterior.curve_sd(np.eye(len(to_named)))
        if np.any(np.isfinite(terms) & (EPS * terms > 1e-6 * posterior.curve_sd(to_named))):
            raise InputError(BEYOND_PRECISION)
    return posterior


def require_precision(problem: Problem) -> None:
    """For a model with no closed form: refuse it if rounding would decide its Gaussian kin."""
    if not _can_cancel(problem):
        return
    prior, noise = problem.prior, replace(problem.noise, nu=None)
    if noise.gamma is not None:
        noise = Noise("constant", math.exp(-2 * noise.gamma.mean[0]))
    if prior.kind == "ard":
        prior = replace(prior, kind="shrink", alpha=1.0)
    solve(replace(problem, prior=prior, noise=noise))


def _can_cancel(problem: Problem) -> bool:
    return bool(problem.basis.polynomials) and problem.prior.kind not in ("flat", "weak")


def _solve(surface: Surface) -> "ExactPosterior":
    problem = surface.problem
    if not surface.converges():
        beta = problem.noise.beta
        assert isinstance(beta, Unknown)
        raise InputError(
            f"The posterior is improper: the data do not bound the noise under its improper "
            f"prior, {beta.hyperprior} ({problem.summary.n:,} rows, {len(problem.basis):,} "
            "weights). Use a proper hyperprior, such as HalfNormal on sigma or Gamma on beta."
        )
    grid = integrate(surface.log_density, *surface.spans(), surface.variance_tilts)
    return ExactPosterior(surface, grid)


def _finite_moments(surface: Surface, axis: int, power: float) -> int:
    return sum(surface.converges(_power(axis, order * power)) for order in (1, 2))


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    """p(w, α, β | y), to a relative 1e-9. See `Posterior` for what its methods mean."""

    surface: Surface
    grid: Grid

    @property
    def exact(self) -> bool:
        return True

    @property
    def problem(self) -> Problem:
        return self.surface.problem

    @cached_property
    def nodes(self) -> tuple[Array, Array, Array]:
        """log α, log β and log weight of each component."""
        return self.grid.nodes(self.surface.variance_tilts)

    @cached_property
    def weight(self) -> Array:
        return np.exp(self.nodes[2])

    @property
    def size(self) -> int:
        return len(self.weight)

    @cached_property
    def components(self) -> list[tuple[slice, Gaussians]]:
        """Runs of the nodes that share a spectrum: all of them, but for scatter."""
        a, b, _ = self.nodes
        return [(run, Gaussians.at(s, a[run], at)) for run, s, at in self.surface.spectra(b)]

    @property
    def log_evidence(self) -> float:
        """log p(y), every constant included."""
        if reason := self.improper_prior:
            raise InputError(f"The evidence is undefined under an improper prior: {reason}.")
        return self.grid.log_integral + self.surface.constant

    @property
    def improper_prior(self) -> str | None:
        beta = self.problem.noise.beta
        if self.problem.prior.flat_directions:
            return "the prior on the weights is flat"
        if isinstance(beta, Unknown) and not beta.proper:
            return f"the noise has the prior {beta.hyperprior}"
        return None

    @cached_property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        """Their moments can lie far out in a tail, so the grid is taken there only for them."""
        forms = {name: _HYPERPARAMETERS[name] for name in self.problem.hyperparameters}
        finite = {name: _finite_moments(self.surface, *form) for name, form in forms.items()}
        tilts = [_power(k, finite[name] * p) for name, (k, p) in forms.items() if finite[name]]
        orders = finite.get("alpha", 0), finite.get("beta", 0)
        far = np.array([self.surface.plateau_peak(k, order) for k, order in enumerate(orders)])
        grid, found = covering(self.grid, self.surface.log_density, tilts, far), {}
        for name, (axis, power) in forms.items():
            top = grid.log_weight.max(axis=1 - axis, keepdims=True)
            log_mass = top.ravel() + np.log(np.exp(grid.log_weight - top).sum(axis=1 - axis))
            marginal = ScalarMarginal((grid.a, grid.b)[axis], log_mass, power, finite[name])
            found[name] = Hyperparameter((name,), marginal)
        return found

    @cached_property
    def mean(self) -> Array:
        """The mean of v. Where the tails are too heavy for one, the mean of the nodes' w_N."""
        u = self._moments.mean
        return self.problem.prior.mean + self.surface.spectrum.basis[:, : len(u)] @ u

    def curve(self, phi: Array) -> Mixture:
        u = self._loadings(phi)
        variances = [
            g.variance_of(u if g.spectrum is self.surface.spectrum else phi @ g.spectrum.basis)
            for _, g in self.components
        ]
        offsets = u[:, : len(self._moments.mean)] @ self._moments.offsets.T
        return Mixture(
            self.weight,
            phi @ self.mean,
            self._moments.sd(u),
            offsets,
            variances[0] if len(variances) == 1 else np.hstack(variances),
        )

    def curve_sd(self, phi: Array) -> Array:
        """`curve(phi).sd`, at a cost free of the number of nodes."""
        return self._moments.sd(self._loadings(phi))

    def covariance(self, phi: Array) -> Array:
        return self._moments.covariance(self._loadings(phi))

    def reading(self, points: Points) -> Mixture:
        curve = self.curve(points.phi)
        known, factor = self.problem.noise.terms(points)
        noise = known[:, None] + factor[:, None] * bounded_exp(-self.nodes[1])
        sd = np.sqrt(curve.sd**2 + self.noise_variance(points))
        return Mixture(self.weight, curve.mean, sd, curve.offsets, curve.variances + noise)

    def noise_variance(self, points: Points) -> Array:
        known, factor = self.problem.noise.terms(points)
        return known + factor * self._mean_noise_variance if factor.any() else known

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Independent draws: α and β from their continuous posterior, then v given them."""
        a, b = draw_from_grid(self.grid, count, rng)
        v = self.surface.draw_weights(a, b, rng)
        values = {"sigma": bounded_exp(-b / 2), "alpha": bounded_exp(a), "beta": bounded_exp(b)}
        return {"v": v} | {name: values[name] for name in self.problem.hyperparameters}

    def _loadings(self, phi: Array) -> Array:
        basis = self.problem.basis
        # T is mostly the identity, and up to 5,000 square.
        if len(phi) == len(basis) and phi is basis.to_named:
            return basis.named(self.surface.spectrum.basis.T).T
        return phi @ self.surface.spectrum.basis

    @cached_property
    def _moments(self) -> Moments:
        spectrum = self.surface.spectrum
        flat, rank = spectrum.both.start, spectrum.both.stop
        heavy = [not finite for finite in self.surface.finite_variances]
        heavy[0] &= spectrum.level is None
        counts = [flat, rank - flat, len(spectrum.c) - rank]
        return Moments.of(spectrum, self.components, self.nodes[2], np.repeat(heavy, counts))

    @cached_property
    def _mean_noise_variance(self) -> float:
        if not self.surface.finite_variances[0]:
            return math.inf
        _, b, log_weight = self.nodes
        return float(bounded_exp(log_weight - b).sum())
