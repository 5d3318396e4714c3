"""Does a prior fight the data? Least squares, against what the prior expected it to give."""

import math

import numpy as np
from scipy import linalg, special

from plumbfit.analytic import Posterior
from plumbfit.analytic.hyperpriors import Link, bounded_exp, coordinate_prior
from plumbfit.analytic.linear.spectra import Spectra
from plumbfit.analytic.linear.squares import Squares
from plumbfit.arrays import Array, column_lengths
from plumbfit.design.summary import Summary
from plumbfit.diagnose.findings import LEVEL, Finding, short_of_warning
from plumbfit.diagnose.residuals import Residuals, medians
from plumbfit.digits import number
from plumbfit.sampled.tails import nearest_exact
from plumbfit.spec import LogUniform, Nonlinear, Precision, Problem, Uniform, Unknown


def check_prior(
    problem: Problem, posterior: Posterior, residuals: Residuals | None
) -> Finding | None:
    """In the spectrum, least squares gives d_i ~ N(0, σ² + c_i² / α s_i²) under the prior.

    σ comes from least squares too: the posterior's own σ grows to absorb a conflict.
    """
    if not len(problem.basis):
        return None
    if problem.prior.kind == "flat":
        return Finding("prior", "ok", "The prior is flat, so it cannot fight the data")
    if (owner := problem.component(Nonlinear)) and owner.width:
        return Finding("prior", "ok", "The prior on the weights is scaled to suit every good fit")
    summary, variance, free = data_alone(problem, posterior, residuals)
    prior = nearest_exact(problem).prior
    spectra = Spectra.of(Squares.of(summary), prior)
    c, s, d = (part[0, spectra.both] for part in (spectra.c, spectra.s, spectra.d))
    p = 1.0
    if len(d):
        prior_variance = bounded_exp(2 * np.log(c / s) - log_quantiles(prior.alpha)[:, None])
        squares = d**2 / (variance + prior_variance)
        together = special.fdtrc(len(d), free, squares.mean(axis=1))
        worst = len(d) * special.fdtrc(1, free, squares.max(axis=1))
        p = float(np.minimum(2 * np.minimum(together, worst), 1.0).mean())
    if p >= LEVEL:
        subject = "The prior on the weights"
        return short_of_warning(
            "prior", p, f"{subject} agrees with the data", f"{subject} may be at odds with the data"
        )
    detail = (
        "The data alone put the weights where the prior all but rules them out, so the posterior "
        "is a compromise that suits neither."
    )
    advice = 'Widen the prior and check its units, or use prior="auto".'
    return Finding("prior", "warning", "The prior fights the data", detail, advice, p)


def check_unknowns_prior(problem: Problem) -> Finding | None:
    """Whether some good fit has each of a curve's unknowns where its hyperprior could put it.

    One that is level over a range cannot resist the data, except at its ends.
    """
    owner, curve = problem.component(Nonlinear), problem.design.curve
    if owner is None or curve is None:
        return None
    minima, found = problem.minima, list[tuple[float, int]]()
    good = minima.shares > LEVEL * minima.shares.max()
    x, ranges = minima.points.x[good], minima.profile.ranges
    slopes = np.exp(ranges.log_slope(x))
    sd = np.sqrt(np.linalg.diagonal(np.linalg.inv(minima.precision[good]))) * slopes
    for k, prior in enumerate(owner.priors):
        if not isinstance(prior.hyperprior, Uniform | LogUniform):
            gaps = minima.theta[good, k] - Link.of(prior).value(log_quantiles(prior))[:, None]
            below = special.ndtr(gaps / sd[:, k]).mean(axis=0)
            found.append((2 * float(np.minimum(below, 1 - below).max()), k))
    if not found:
        return None
    p, k = min(found)
    p, subject = min(p * len(found), 1.0), f"The prior on {curve.unknowns[k]}"
    if p >= LEVEL:
        headlines = f"{subject} agrees with the data", f"{subject} may be at odds with the data"
        return short_of_warning("unknown_prior", p, *headlines)
    detail = (
        f"The data alone give {curve.unknowns[k]} = {number(minima.theta[0, k])}, far out in "
        f"{owner.priors[k].hyperprior}."
    )
    advice = "Widen that hyperprior and check its units, or give a range."
    return Finding("unknown_prior", "warning", f"{subject} fights the data", detail, advice, p)


def check_noise_prior(problem: Problem) -> Finding | None:
    """Whether the hyperprior on the noise could have given so large or so small a residual."""
    beta, summary = problem.noise.beta, problem.summary
    rss, free = summary.least_squares.rss, summary.n - summary.least_squares.rank
    if not (isinstance(beta, Unknown) and beta.proper) or problem.needs_rows:
        return None
    if rss <= 100 * summary.rounding:
        return None
    below = float(special.chdtr(free, bounded_exp(log_quantiles(beta) + math.log(rss))).mean())
    p = 2 * min(below, 1 - below)
    # A hyperprior that is level near σ = 0 gives small noise little mass, but does not resist it.
    # So a conflict must also move log β by half of its sd.
    at = np.log(free / rss) + np.array([-0.01, 0.01])
    shift = abs(np.diff(coordinate_prior(beta).log_density(at))[0] / 0.02) * math.sqrt(2 / free)
    agrees = "The prior on the noise agrees with the data"
    if shift < 0.5:
        return Finding(
            "noise_prior", "ok", agrees, "It hardly moves the noise from the data's own."
        )
    if p >= LEVEL:
        doubtful = "The prior on the noise may be at odds with the data"
        return short_of_warning("noise_prior", p, agrees, doubtful)
    name, value = ("σ", math.sqrt(rss / free)) if beta.on == "sd" else ("β", free / rss)
    detail = f"The data alone give {name} = {number(value)}, far out in {beta.hyperprior}."
    advice = "Widen that hyperprior and check its units, or leave it to the default."
    return Finding(
        "noise_prior", "warning", "The prior on the noise fights the data", detail, advice, p
    )


def data_alone(
    problem: Problem, posterior: Posterior, residuals: Residuals | None
) -> tuple[Summary, float, float]:
    """The weighted rows, the variance of a row of unit weight, and its degrees of freedom.

    What a change in a curve's unknowns could explain says nothing of the weights, and is taken out.
    """
    summary, beta, taken = problem.summary, problem.noise.beta, 0
    if problem.needs_rows and residuals:
        width, y = len(problem.basis), residuals.y
        if problem.design.curve:
            y = residuals.linear.all_rows("This check").y
        both = residuals.whitened(np.column_stack([residuals.columns, y]).__getitem__)
        if (slopes := both[:, width:-1]).size:
            q = linalg.orth(slopes / column_lengths(slopes))
            both, taken = both - q @ (q.T @ both), q.shape[1]
        summary, beta = Summary.of(both[:, :width], both[:, -1]), 1.0
    free = max(summary.n - summary.least_squares.rank - taken, 0)
    estimate = summary.least_squares.rss / max(free, 1)
    if not isinstance(beta, Unknown):
        return summary, max(1 / beta, estimate), 1e9
    if free:
        return summary, estimate, free
    return summary, medians(posterior)["sigma"].item() ** 2, 1e9


def log_quantiles(precision: Precision, count: int = 2000) -> Array:
    """Equally likely values of the log of a precision under its prior."""
    if not isinstance(precision, Unknown):
        return np.array([math.log(precision)])
    draw = coordinate_prior(precision).draw
    assert draw is not None
    return np.sort(draw(np.random.default_rng(0), 50 * count))[25::50]
