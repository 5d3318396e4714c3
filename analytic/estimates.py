"""Point estimates: maximum likelihood, the posterior mode, and the evidence approximation.

See Bishop (2006), sections 1.2.5, 3.1 and 3.5.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from plumbfit.analytic.integrate import Grid, LogDensity
from plumbfit.analytic.linear.gaussians import Gaussians
from plumbfit.analytic.linear.spectrum import Spectrum
from plumbfit.analytic.mixture import Mixture
from plumbfit.analytic.posterior import ExactPosterior, solve
from plumbfit.analytic.surface import Surface
from plumbfit.arrays import Array
from plumbfit.design.rows import Points, Rows
from plumbfit.design.summary import Summary
from plumbfit.errors import InputError
from plumbfit.spec import LogNormal, Problem, Unknown

# So much further out in log α or log β, a maximum at infinity has been reached but for rounding.
_FAR = 40.0


@dataclass(frozen=True, eq=False)
class Point:
    """One value of v, α and β.

    Attributes:
        alpha: 0 where no prior takes part.
        effective: γ, the effective number of parameters: the trace of the hat matrix.
        spread: V_N, where the predictive distribution keeps the weights' uncertainty.
    """

    problem: Problem
    v: Array
    alpha: float
    beta: float
    effective: float
    log_evidence: float | None = None
    spread: Gaussians | None = None

    @property
    def sum_of_squares(self) -> float:
        """E(w) = ½ Σ ((y_n - w·φ_n) / err_n)²."""
        return _squares(self.problem.summary, self.v) / 2

    @property
    def regularised(self) -> float:
        """E(w) + (λ/2) |w|² with λ = α/β; in general, E(w) less the log prior's kernel over β."""
        prior = self.problem.prior
        if not 0 < self.alpha < math.inf:
            return self.sum_of_squares
        penalty = self.alpha * float(np.sum((prior.root @ (self.v - prior.mean)) ** 2))
        if prior.level is not None:
            penalty += float(prior.level @ (self.v - prior.mean)) ** 2
        beta = 1.0 if self.problem.noise.kind == "scatter" else self.beta
        return self.sum_of_squares + penalty / (2 * beta)

    @property
    def rms(self) -> float:
        """√(2 E / N); with error bars, the root of the precision-weighted mean square."""
        return math.sqrt(2 * self.sum_of_squares / self.problem.summary.precision)

    @property
    def log_likelihood(self) -> float:
        """log p(y | w, β)."""
        if self.problem.noise.kind == "scatter":
            summary = _with_scatter(self.problem.all_rows("Scatter"), 1 / self.beta)
            return _log_likelihood(summary, self.v, 1.0)
        return _log_likelihood(self.problem.summary, self.v, self.beta)

    def reading(self, points: Points) -> Mixture:
        """The plug-in predictive, N(w·φ, 1/β), plus φᵀ V_N φ if there is a `spread`."""
        known, factor = self.problem.noise.terms(points)
        variance = known + factor / self.beta
        if self.spread is not None:
            variance += self.spread.variance_of(points.phi @ self.spread.spectrum.basis)[:, 0]
        mean, offsets = points.phi @ self.v, np.zeros((len(points), 1))
        return Mixture(np.ones(1), mean, np.sqrt(variance), offsets, variance[:, None])


def maximum_likelihood(problem: Problem) -> Point:
    """w_ML by least squares, and 1/β_ML, the mean squared residual, whatever noise was given."""
    noise, summary = problem.noise, problem.summary
    if noise.nu is not None or noise.kind == "log_sigma":
        raise InputError(
            f"With {problem.sampled_because}, least squares is not maximum likelihood. "
            "Fit without it for fit.ml."
        )
    if noise.kind == "scatter":
        rows = problem.all_rows("Scatter")
        variance = _likeliest_scatter(problem, rows)
        summary = _with_scatter(rows, variance)
    else:
        variance = summary.least_squares.rss / summary.n
    if noise.kind == "absolute":
        problem = replace(problem, noise=replace(noise, kind="relative"))
    beta, rank = 1 / variance if variance else math.inf, summary.least_squares.rank
    return Point(problem, _least_squares(problem, summary), 0.0, beta, float(rank))


def posterior_mode(posterior: ExactPosterior) -> Point:
    """w_MAP given α and β. Where unknown, they are at the mode of p(log α, log β | y)."""
    surface = posterior.surface
    a, b = _maximise(surface.log_density, posterior.grid)
    return replace(_given(surface, a, b), spread=None)


def maximum_evidence(problem: Problem) -> Point:
    """The α and β that maximise p(y | α, β), whatever values or hyperpriors they were given."""
    if reason := problem.sampled_because:
        raise InputError(f"Empirical Bayes needs the evidence, and a model with {reason} has none.")
    # A grid under very wide hyperpriors has nodes on every peak of the evidence.
    posterior = solve(_with_wide_hyperpriors(problem))
    surface, grid = posterior.surface, posterior.grid
    a, b = _maximise(surface.log_evidence, grid)
    (best, far_b), (far_a, _) = surface.log_evidence(
        np.array([a, a + _FAR]), np.array([b, b + _FAR])
    )
    level = best - 1e-12 * (abs(best) + problem.summary.n)
    endless_a, endless_b = far_a >= level and not grid.a.fixed, far_b >= level and not grid.b.fixed
    point = _given(surface, a + _FAR * endless_a, b + _FAR * (endless_b and not endless_a))
    return replace(
        point,
        problem=problem,
        alpha=math.inf if endless_a else point.alpha,
        beta=math.inf if endless_b else point.beta,
        log_evidence=None if problem.prior.flat_directions else float(best) + surface.constant,
    )


def ridge(problem: Problem, penalty: float) -> ExactPosterior:
    """The posterior whose mean minimises E(w) + (λ/2) |root @ (v - mean)|²."""
    prior = replace(problem.prior, alpha=penalty, level=None)
    return solve(replace(problem, prior=prior, noise=replace(problem.noise, beta=1.0)))


def turning_points(problem: Problem) -> Array:
    """For each direction, the λ = α/β at which the prior takes half of it from the data."""
    spectrum = Spectrum.of(problem.summary, problem.prior)
    return (spectrum.c[spectrum.both] / spectrum.s[spectrum.both]) ** 2


def _given(surface: Surface, a: float, b: float) -> Point:
    """w_N, V_N and γ = β tr(Φᵀ Φ V_N) at one pair."""
    _, spectrum, at = next(surface.spectra(np.array([b])))
    gaussian = Gaussians.at(spectrum, np.array([a]), at)
    v = spectrum.origin + gaussian.mean_of(spectrum.basis)[:, 0]
    effective = math.exp(at[0]) * gaussian.variance_of(np.diag(spectrum.c)).sum()
    alpha = math.exp(a) if len(surface.problem.prior.root) else 0.0
    return Point(surface.problem, v, alpha, math.exp(b), float(effective), spread=gaussian)


def _maximise(function: LogDensity, grid: Grid) -> tuple[float, float]:
    """From the best node of the grid, along its free axes."""
    # On a plateau, the grid's own weights break the tie in favour of a node that is near.
    table = function(grid.a.x, grid.b.x) + 1e-6 * grid.log_weight
    i, j = np.unravel_index(table.argmax(), table.shape)
    x, free = np.array([grid.a.x[i], grid.b.x[j]]), np.array([not grid.a.fixed, not grid.b.fixed])

    def height(moving: Array) -> float:
        x[free] = moving
        return float(function(x[:1], x[1:])[0, 0])

    if free.any():
        spacing = np.exp([grid.a.log_spacing[i], grid.b.log_spacing[j]])
        x[free] = _climb(height, x[free], spacing[free])
    return float(x[0]), float(x[1])


def _climb(height: Callable[[Array], float], start: Array, step: Array) -> Array:
    from scipy.optimize import minimize

    simplex = np.vstack([start, start + np.diag(step)])
    bounds = np.add.outer(start, [-_FAR, _FAR])
    options = {"initial_simplex": simplex, "xatol": 1e-9, "fatol": math.inf}
    return np.asarray(
        minimize(
            lambda x: -height(x), start, method="Nelder-Mead", bounds=bounds, options=options
        ).x
    )


def _with_wide_hyperpriors(problem: Problem) -> Problem:
    summary, prior, noise = problem.summary, problem.prior, problem.noise
    b = 0.0
    if noise.kind != "absolute":
        b = math.log(summary.n / (_squares(summary, prior.mean) + summary.rounding))
        rescale = math.log(summary.precision / summary.n) if noise.kind == "scatter" else 0.0
        noise = replace(noise, beta=Unknown(LogNormal(b + rescale, 10.0)))
    if len(ratios := turning_points(problem)):
        prior = replace(prior, alpha=Unknown(LogNormal(b + np.log(ratios).mean(), 10.0)))
    return replace(problem, prior=prior, noise=noise)


def _least_squares(problem: Problem, summary: Summary) -> Array:
    """Where many weights fit equally well, those of least length as named."""
    factor, target, _ = summary.least_squares
    if len(target) == summary.width:
        return np.asarray(linalg.solve_triangular(factor, target))
    q, r = linalg.qr(problem.basis.named_columns(factor).T, mode="economic")
    return problem.basis.working(q @ linalg.solve_triangular(r, target, trans="T"))


def _likeliest_scatter(problem: Problem, rows: Rows) -> float:
    """The 1/β that maximises the likelihood, with w_ML refitted at each. It can be zero."""
    assert rows.err is not None

    def profile(log_variance: Array) -> float:
        summary = _with_scatter(rows, math.exp(log_variance[0]))
        return _log_likelihood(summary, _least_squares(problem, summary), 1.0)

    misfit = rows.y - rows.phi @ _least_squares(problem, problem.summary)
    least = rows.err.min()
    scan = np.arange(2 * math.log(least) - 6, 2 * math.log(np.abs(misfit).max(initial=least)) + 1)
    best = _climb(profile, max(scan[:, None], key=profile), np.ones(1))
    gain = profile(best) - profile(np.array([-np.inf]))
    return math.exp(best[0]) if gain > 1e-12 * len(rows) else 0.0


def _with_scatter(rows: Rows, variance: float) -> Summary:
    assert rows.err is not None
    return Summary.of(rows.phi, rows.y, np.sqrt(rows.err**2 + variance))


def _squares(summary: Summary, v: Array) -> float:
    factor, target, rss = summary.least_squares
    return float(np.sum((factor @ v - target) ** 2)) + rss


def _log_likelihood(summary: Summary, v: Array, beta: float) -> float:
    if beta == math.inf:
        return math.inf
    spread = summary.n * math.log(beta / (2 * math.pi)) - beta * _squares(summary, v)
    return spread / 2 - summary.log_errors
