"""Point estimates: maximum likelihood, the posterior mode, and the evidence approximation.

See Bishop (2006), sections 1.2.5, 3.1 and 3.5.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from plumbfit.analytic.grid import LogFunction
from plumbfit.analytic.hyperpriors import Link
from plumbfit.analytic.integrand import Integrand, combinations
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.linear.squares import Squares
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.modes import scanned
from plumbfit.analytic.nodes import Nodes
from plumbfit.analytic.nonlinear.posterior import CurvePosterior
from plumbfit.analytic.nonlinear.reducer import reducer_of, unknowns
from plumbfit.analytic.posterior import ExactPosterior
from plumbfit.analytic.solving import integrand_of, solve
from plumbfit.analytic.theta import Theta
from plumbfit.arrays import Array
from plumbfit.design.rows import Points
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec import LogNormal, Precision, Problem, Unknown

# So much further out in a coordinate, a maximum at infinity has been reached but for rounding.
_FAR = 40.0


@dataclass(frozen=True, eq=False)
class PointEstimate:
    """One value of v, α, β and θ.

    Attributes:
        theta: Their coordinates. log α is -∞ where no prior takes part.
        effective: γ, the effective number of parameters: the trace of the hat matrix.
        node: With V_N, where the predictive distribution keeps the weights' uncertainty.
    """

    problem: Problem
    v: Array
    theta: Theta
    effective: float
    log_evidence: float | None = None
    node: Nodes | None = None

    @property
    def values(self) -> dict[str, float]:
        """α, β and each θ, by their names in a summary."""
        parameters = self.problem.parameters
        own = ((p, self.theta[key][0, 0]) for key, p in parameters.items())
        return {
            p.name: float(Link(p.support).value(x)) if p.support else math.exp(x) for p, x in own
        }

    @property
    def alpha(self) -> float:
        return self.values["alpha"]

    @property
    def beta(self) -> float:
        return self.values["beta"]

    @property
    def sum_of_squares(self) -> float:
        """E(w) = ½ Σ ((y_n - w·φ_n) / err_n)²."""
        return _squares(self.problem.summary, self.v) / 2

    @property
    def regularised(self) -> float:
        """E(w) + (λ/2) |w|² with λ = α/β; in general, E(w) less the log prior's kernel over β."""
        prior, alpha = self.problem.prior, self.alpha
        if not 0 < alpha < math.inf:
            return self.sum_of_squares
        penalty = alpha * float(np.sum((prior.root @ (self.v - prior.mean)) ** 2))
        if prior.intercept is not None:
            penalty += float(prior.intercept @ (self.v - prior.mean)) ** 2
        return self.sum_of_squares + penalty / (2 * math.exp(self.theta["beta"].item()))

    @property
    def rms(self) -> float:
        """√(2 E / N); with error bars, the root of the precision-weighted mean square."""
        return math.sqrt(2 * self.sum_of_squares / self.problem.summary.precision)

    @property
    def log_likelihood(self) -> float:
        """log p(y | w, β, θ)."""
        return reducer_of(self.problem).log_likelihood(self.theta, self.v[None]).item()

    def mean_at(self, points: Points) -> Array:
        """The curve at each point."""
        curve = self.problem.design.curve
        if curve is None or points.inputs is None:
            return points.phi @ self.v
        return curve.values(points.inputs, unknowns(self.problem, self.theta), self.v[None]).ravel()

    def reading(self, points: Points) -> Mixture:
        """The plug-in predictive, N(w·φ, σ²), plus φᵀ V_N φ if there is a `node`."""
        phi, offset, variance, is_fitted = reducer_of(self.problem).readings(self.theta, points)
        variance = variance.T * (math.exp(-self.theta["beta"].item()) if is_fitted else 1.0)
        if self.node is not None:
            variance = variance + self.node.curve(phi)[1]
        sd, offsets = np.sqrt(variance[:, 0]), np.zeros((len(points), 1))
        return Mixture(np.ones(1), (phi @ self.v + offset)[0], sd, offsets, variance)


def maximum_likelihood(problem: Problem) -> PointEstimate:
    """w_ML by least squares, and 1/β_ML, the mean squared residual, whatever noise was given.

    Any θ is that at which the likelihood is greatest, with w_ML refitted at each.
    """
    if not all(component.needs_rows for component in problem.components):
        problem = replace(problem, components=tuple(c for c in problem.components if c.needs_rows))
    if not all(component.closed_form for component in problem.components):
        raise InputError(
            f"With {problem.sampled_because}, least squares is not maximum likelihood. "
            "Fit without it for fit.ml."
        )
    integrand = integrand_of(problem, _wide_for_theta(problem))
    _refuse_pinned(integrand)
    fits_beta = not any(component.replaces_beta for component in problem.components)

    def fitted(outer: Array) -> tuple[Squares, Array]:
        squares = integrand.reducer.squares(integrand.theta(integrand.unsheared_theta(outer)[0]))
        with np.errstate(divide="ignore"):
            log_beta = np.log(squares.n / squares.rss) + squares.log_unit
        return squares, log_beta if fits_beta else np.zeros(len(outer))

    def profile(*axes: Array) -> Array:
        squares, log_beta = fitted(combinations(axes))
        return squares.log_likelihood(squares.rss, log_beta).reshape([*map(len, axes)])

    spans, outer = integrand.theta_spans, np.empty(0)
    if spans:
        axes, free = scanned(spans, 1.0), np.array([isinstance(span, tuple) for span in spans])
        outer = _climb(profile, combinations(axes)[profile(*axes).argmax()], 1.0 * free)
        if problem.curve_keys:
            outer = _best_curve(integrand, profile, outer, free)
        outer[_endless(profile, outer, free, problem.summary.n)] = np.inf
    squares, log_beta = fitted(outer[None])
    theta = _by_key(
        integrand, np.r_[integrand.unsheared_theta(outer[None])[0][0], -np.inf, log_beta]
    )
    factor, target = squares.factor[0], squares.target[0]
    if problem.design.curve:
        problem, is_new = problem.referred_to(unknowns(problem, theta)[0]), np.diag(factor) != 0
        factor, target, summary = factor[is_new], target[is_new], problem.summary
        if len(problem.components) == 1:  # The rss of `squares` has a floor.
            theta["beta"][:] = math.log(summary.n / (summary.least_squares.rss or summary.rounding))
    return PointEstimate(
        problem, _least_squares(problem, factor, target), theta, float(len(target))
    )


def _best_curve(
    integrand: Integrand, profile: LogFunction, outer: Array, free: np.ndarray
) -> Array:
    """`outer`, with the curve's unknowns at their best. For plain noise, that is least squares."""
    problem = integrand.problem
    minima, count = problem.minima, len(problem.curve_keys)
    links = [Link.of(problem.parameters[key].prior) for key in problem.curve_keys]

    def placed(theta: Array) -> Array:
        own = [link.coordinate(x) for link, x in zip(links, theta, strict=True)]
        return np.array([*own, *outer[count:]])

    def log_prior(x: Array) -> float:
        """It settles a tie, as between twins or aliases, the way that the posterior does."""
        own = (integrand.hyperpriors[key] for key in problem.curve_keys)
        total = sum(p.log_density(u) for p, u in zip(own, x, strict=False))
        if problem.prior.kind != "weak":
            theta = [link.value(u) for link, u in zip(links, x, strict=False)]
            v = minima.profile.weights(minima.profile.ranges.x(np.array([theta])))[0]
            given = problem.prior.alpha if isinstance(problem.prior.alpha, float) else 0.0
            total -= given * np.sum((problem.prior.root @ (v - problem.prior.mean)) ** 2) / 2
        return float(total)

    if len(problem.components) == 1:
        return max(map(placed, minima.best), key=log_prior)
    ranges, found = minima.profile.ranges, []
    for x, precision in zip(minima.points.x[:5], minima.precision[:5], strict=True):
        nudge = np.diag(precision) ** -0.5 * np.where(x > ranges.ends.mean(axis=0), -1, 1)
        start = placed(ranges.theta(x))
        step = np.abs(placed(ranges.theta(x + nudge)) - start).clip(max=1) + free
        for _ in range(2):  # A simplex can collapse on its way along a ridge.
            start = _climb(profile, start, step)
        found.append(start)
    heights = np.array([profile(*x[:, None]).item() for x in found])
    return max(np.array(found)[heights > heights.max() - 1e-6], key=log_prior)  # type: ignore[no-any-return]


def posterior_mode(posterior: ExactPosterior) -> PointEstimate:
    """w_MAP given α, β and θ. Where unknown, they are at the mode of their logs' posterior."""
    integrand = posterior.integrand
    _refuse_pinned(integrand)
    links = [Link.of(integrand.priors[key]) for key in posterior.problem.curve_keys]

    def log_density(*axes: Array) -> Array:
        """In a curve's unknowns it is a density of their values, and not of their coordinates."""
        slopes = (link.log_slope(u) for link, u in zip(links, np.ix_(*axes), strict=False))
        return integrand.log_density(*axes) - sum(slopes)

    return replace(_given(integrand, _maximise(log_density, posterior)), node=None)


def maximum_evidence(problem: Problem) -> PointEstimate:
    """The α, β and θ that maximise p(y | α, β, θ), whatever α and noise were given."""
    if reason := problem.sampled_because:
        raise InputError(f"Empirical Bayes needs the evidence, and a model with {reason} has none.")
    _refuse_pinned(integrand_of(problem))
    # A grid under very wide hyperpriors has nodes on every peak of the evidence.
    posterior = solve(problem, _wide_for_theta(problem) | _wide_for_precisions(problem))
    integrand = posterior.integrand
    free = np.isin(integrand.keys, list(integrand.hyperpriors.keys() - set(problem.curve_keys)))
    x = _maximise(integrand.relative_log_evidence, posterior)
    endless = _endless(integrand.relative_log_evidence, x, free, problem.summary.n)
    # Once α is infinite the weights are at the prior mean, whatever the rest.
    pushed = np.arange(len(x)) == len(x) - 2 if endless[-2] else endless
    best = integrand.relative_log_evidence(*x[:, None]).item() + integrand.constant
    point = _given(integrand, x + _FAR * pushed)
    limits = {key: np.full((1, 1), np.inf) for key in np.array(integrand.keys)[endless]}
    return replace(
        point,
        theta={**point.theta, **limits},
        log_evidence=None if problem.prior.flat_directions else best,
    )


def ridge(problem: Problem, penalty: float) -> ExactPosterior:
    """The posterior whose mean minimises E(w) + (λ/2) |root @ (v - mean)|²."""
    prior = replace(problem.prior, alpha=penalty, intercept=None)
    return solve(replace(problem, prior=prior, noise=replace(problem.noise, beta=1.0)))


def turning_points(problem: Problem) -> Array:
    """For each direction, the λ = α/β at which the prior takes half of it from the data."""
    spectra = Spectra.of(Squares.of(problem.summary), problem.prior)
    return (spectra.c[0, spectra.both] / spectra.s[0, spectra.both]) ** 2


def _given(integrand: Integrand, x: Array) -> PointEstimate:
    """w_N, V_N and γ = β tr(Φᵀ Φ V_N) at one node."""
    node = integrand.nodes(x[:, None])
    gaussians, spectra = node.gaussians, node.gaussians.spectra
    v = spectra.origin + gaussians.mean_of(spectra.basis)[0, :, 0]
    trace = gaussians.variance_of(np.diag(spectra.c[0])[None]).sum()
    x = np.array(integrand.unsheared(x))
    log_alpha = x[-2] if len(integrand.problem.prior.root) else -np.inf
    theta = _by_key(integrand, np.r_[x[:-2], log_alpha, x[-1]])
    effective = math.exp(gaussians.log_beta.item()) * float(trace)
    problem = integrand.problem
    if problem.design.curve:
        problem = problem.referred_to(unknowns(problem, theta)[0])
    return PointEstimate(problem, v, theta, effective, node=node)


def _refuse_pinned(integrand: Integrand) -> None:
    if integrand.reducer.pinned and (coupling := integrand.problem.coupling):
        raise InputError(
            f"With {coupling.keyword} the noise depends on a weight, and there is no such point "
            "estimate. Use fit.summary()."
        )


def _by_key(integrand: Integrand, x: Array) -> Theta:
    return dict(zip(integrand.keys, x[:, None, None], strict=True))


def _maximise(function: LogFunction, posterior: ExactPosterior) -> Array:
    """From the best node of the grid, along its free axes."""
    grid = posterior.grid
    if isinstance(posterior, CurvePosterior):
        starts, steps = posterior.peaks()
        found = [
            _climb(function, _climb(function, x, by), by)
            for x, by in zip(starts, steps, strict=True)
        ]
        return max(found, key=lambda x: function(*x[:, None]).item())
    # On a plateau, the grid's own weights break the tie in favour of a node that is near.
    table = function(*grid.x) + 1e-6 * grid.log_weight
    best = list(zip(grid.axes, np.unravel_index(table.argmax(), table.shape), strict=True))
    step = [0.0 if axis.fixed else math.exp(axis.log_spacing[i]) for axis, i in best]
    return _climb(function, np.array([axis.x[i] for axis, i in best]), np.array(step))


def _climb(function: LogFunction, start: Array, step: Array) -> Array:
    """The maximum near `start`. Coordinates with a `step` of 0 stay as they are."""
    from scipy.optimize import minimize

    x, free = start.copy(), step > 0

    def depth(moving: Array) -> float:
        x[free] = moving
        return -function(*x[:, None]).item()

    if free.any():
        simplex = start[free] + np.vstack([0 * step[free], np.diag(step[free])])
        bounds = np.add.outer(start[free], [-_FAR, _FAR])
        options = {"initial_simplex": simplex, "xatol": 1e-9, "fatol": math.inf}
        x[free] = minimize(depth, x[free], method="Nelder-Mead", bounds=bounds, options=options).x
    return x


def _endless(function: LogFunction, x: Array, free: np.ndarray, n: int) -> np.ndarray:
    """Along which coordinates the function is as high, but for rounding, at +∞ as at `x`."""
    best, *far = (function(*at[:, None]).item() for at in (x, *(x + _FAR * np.diag(free))))
    return np.asarray(free & (np.array(far) >= best - 1e-12 * (abs(best) + n)))


def _wide_for_theta(problem: Problem) -> dict[str, Precision]:
    """For a θ that is the size of the noise. Any other keeps its value or its hyperprior."""
    keys = [key for key, p in list(problem.parameters.items())[2:] if p.name == "beta"]
    marks = {key: integrand_of(problem).search_marks(key) or [0.0] for key in keys}
    return {key: Unknown(LogNormal(float(np.mean(marks[key])), 10.0)) for key in keys}


def _wide_for_precisions(problem: Problem) -> dict[str, Precision]:
    summary, found = problem.summary, dict[str, Precision]()
    log_beta = math.log(summary.n / (_squares(summary, problem.prior.mean) + summary.rounding))
    if problem.noise.kind != "absolute":
        found["beta"] = Unknown(LogNormal(log_beta, 10.0))
    elif not problem.components:
        log_beta = 0.0
    if len(problem.prior.root) and len(ratios := turning_points(problem)):
        found["alpha"] = Unknown(LogNormal(log_beta + np.log(ratios).mean(), 10.0))
    return found


def _least_squares(problem: Problem, factor: Array, target: Array) -> Array:
    """Where many weights fit equally well, those of least length as named."""
    if len(target) == len(problem.basis):
        return np.asarray(linalg.solve_triangular(factor, target))
    q, r = linalg.qr(problem.basis.named_columns(factor).T, mode="economic")
    return problem.basis.working(q @ linalg.solve_triangular(r, target, trans="T"))


def _squares(summary: Summary, v: Array) -> float:
    factor, target, rss = summary.least_squares
    return float(np.sum((factor @ v - target) ** 2)) + rss
